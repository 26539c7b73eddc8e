"""Mining a signal: frequent itemsets of movements give its phases, and iterated Viterbi fits their HMM."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from detectors.traffic.events import Findings
from detectors.traffic.hmm import SignalModel
from detectors.traffic.itemsets import closed_itemsets
from detectors.traffic.rules import Evidence, Phase, Route, Signal
from detectors.traffic.sampling import TICK
from tracking.tracks import Floats, Integers

IN_BOX_TICKS = 8  # a vehicle counts for this long after it enters; one that waits to turn would blur phases
LONGEST_LULL = 240  # ticks; a longer stretch with nothing in it is cut to this
MOST_PHASES = 10


@dataclass
class Activity:
    """Counts for each tick."""

    routes: list[Route]
    lanes: list[str]
    entering: Floats
    waiting: Floats
    route_entering: Floats
    route_waiting: Floats


def mine_signal(findings: Findings, routes: list[Route]) -> Signal | None:
    """None where the traffic does not take turns as it does under a signal."""
    if not findings.transactions:
        return None
    activity = _tabulate(findings, routes)
    phases = _first_guess(activity, _movements_that_go_together(activity))
    parts = np.empty(0, np.int64)
    for _ in range(8):
        if len(phases) < 2:
            return None
        model = SignalModel(phases)
        before, parts = parts, model.part_of[model.viterbi(activity.entering, activity.waiting)]
        estimated = _estimate(activity, parts, len(phases))
        if (spare := _spare_phase(estimated, parts)) is not None:
            phases = _without(estimated, spare)
            continue
        phases = estimated
        if len(before) and np.mean(before != parts) < 0.01:
            break
    cycle = _cycle_seconds(parts // 2)
    if len(phases) < 2 or cycle is None or not _stops_everyone(phases, routes):
        return None
    return Signal(_in_running_order(phases, routes), cycle)


def _tabulate(findings: Findings, routes: list[Route]) -> Activity:
    lanes = sorted({route.entry for route in routes})
    ticks = np.array([transaction.time // TICK for transaction in findings.transactions], np.int64)
    rows = np.cumsum(np.minimum(np.diff(ticks, prepend=ticks[0]), LONGEST_LULL))
    entering, waiting = np.zeros((2, rows[-1] + 1, len(lanes)))
    column = {lane: i for i, lane in enumerate(lanes)}
    for row, transaction in zip(rows.tolist(), findings.transactions, strict=True):
        for table, names in ((entering, transaction.entering), (waiting, transaction.waiting)):
            for lane in column.keys() & names:
                table[row, column[lane]] = 1

    route_entering, route_waiting = np.zeros((2, len(entering), len(routes)))
    index = {route.name: i for i, route in enumerate(routes)}
    cleared = dict.fromkeys(lanes, 0)
    for window in sorted(findings.sequence_windows, key=lambda window: window.start):
        if window.route in index:
            route = index[window.route]
            row = rows[min(np.searchsorted(ticks, window.start // TICK), len(rows) - 1)]
            lane = routes[route].entry
            route_entering[row, route] += 1
            # Whoever enters next from a lane is the one who was waiting in it.
            route_waiting[cleared[lane] : row, route] = waiting[cleared[lane] : row, column[lane]]
            cleared[lane] = row
    return Activity(routes, lanes, entering, waiting, route_entering, route_waiting)


def _movements_that_go_together(activity: Activity) -> list[set[str]]:
    """Light traffic shows one phase as several itemsets, so join those that hold no pair that takes turns."""
    movements = sorted({route.movement for route in activity.routes})
    belongs = np.array([[route.movement == name for name in movements] for route in activity.routes])
    entered = np.cumsum(np.vstack((np.zeros((IN_BOX_TICKS, len(movements))), activity.route_entering @ belongs)), 0)
    present = entered[IN_BOX_TICKS:] > entered[:-IN_BOX_TICKS]
    present = present[present.any(axis=1)]
    if not len(present):
        return []
    together = present.T.astype(float) @ present
    by_chance = np.outer(together.diagonal(), together.diagonal()) / len(present)
    take_turns = {
        (movements[a], movements[b])
        for a, b in np.argwhere((together < 0.3 * by_chance) & (by_chance > IN_BOX_TICKS))
    }
    transactions = ([name for name, here in zip(movements, row, strict=True) if here] for row in present.tolist())
    itemsets = closed_itemsets(transactions, max(IN_BOX_TICKS, len(present) // 200))

    groups: list[set[str]] = []
    for itemset in sorted(itemsets, key=lambda items: (len(items) == 1, -itemsets[items])):
        fits = [group for group in [*groups, set()] if not take_turns & {(a, b) for a in itemset | group for b in itemset}]
        if fits and not any(itemset <= group for group in groups):
            group = max(fits, key=lambda group: len(group & itemset))
            if not group:
                groups.append(group)
            group |= itemset
    return groups[:MOST_PHASES]


def _first_guess(activity: Activity, groups: list[set[str]]) -> list[Phase]:
    names = [f"phase {number}" for number in range(1, len(groups) + 1)]
    change = Evidence(dict.fromkeys(activity.lanes, 0.1), dict.fromkeys(activity.lanes, 1.0))
    phases = []
    for name, movements in zip(names, groups, strict=True):
        going = {route.entry for route in activity.routes if route.movement in movements}
        green = Evidence(
            {lane: 1.0 if lane in going else 0.02 for lane in activity.lanes},
            {lane: 0.3 if lane in going else 1.0 for lane in activity.lanes},
        )
        followed_by = {other: 1.0 for other in names if other != name}
        phases.append(Phase(name, sorted(movements), 25.0, [], followed_by, green, change))
    return phases


def _estimate(activity: Activity, parts: Integers, count: int) -> list[Phase]:
    """The phases that a labelling of the ticks implies."""
    member = np.eye(2 * count)[parts].T
    ticks = member.sum(axis=1, keepdims=True)

    def relative_rates(counts: Floats, floor: float) -> list[dict[str, float]]:
        # A short part is drawn towards the lane's overall rate, and a lane with few events says little.
        rates = (member @ counts + 0.2) / (ticks + 0.2 / np.maximum(counts.mean(axis=0), 1e-9))
        relative = np.maximum(rates / rates.max(axis=0), floor).round(4)
        return [dict(zip(activity.lanes, row, strict=True)) for row in relative.tolist()]

    evidence = list(map(Evidence, relative_rates(activity.entering, 0.003), relative_rates(activity.waiting, 0.1)))
    entries, waits = (member[::2] @ counts for counts in (activity.route_entering, activity.route_waiting))
    rates = entries / np.maximum(ticks[::2], 1)
    expected = rates.max(axis=0) * ticks[::2]
    # Held: far fewer go than in the route's own phase, and those at the line stay there. A turn on red does not.
    held = (entries < 0.15 * expected) & np.where(waits >= 40, entries < 0.02 * waits, (expected > 10) & (entries < 0.02 * expected))

    sequence = _runs(parts // 2)[0]
    follows = Counter(pairwise(sequence.tolist()))
    phases = []
    for i in range(count):
        runs = max(np.sum(sequence == i), 1)
        going = (rates[i] > 0.15 * rates.max(axis=0)) & ~held[i]
        phases.append(
            Phase(
                name=f"phase {i + 1}",
                movements=sorted({route.movement for route, goes in zip(activity.routes, going, strict=True) if goes}),
                seconds=round(float(ticks[2 * i : 2 * i + 2].sum() * TICK / runs), 1),
                held=[route.name for route, stays in zip(activity.routes, held[i], strict=True) if stays],
                followed_by={
                    f"phase {j + 1}": round(max(follows[i, j] / float(runs), 0.01), 3) for j in range(count) if j != i
                },
                green=evidence[2 * i],
                change=evidence[2 * i + 1],
            )
        )
    return phases


def _spare_phase(phases: list[Phase], parts: Integers) -> int | None:
    """A phase that hardly occurs, or that lets nothing go which a longer one does not."""
    runs = np.bincount(_runs(parts // 2)[0], minlength=len(phases))
    time = np.bincount(parts // 2, minlength=len(phases))
    for i in np.argsort(time).tolist():
        others = [other for j, other in enumerate(phases) if j != i]
        if runs[i] < 0.15 * runs.max() or any(set(phases[i].movements) <= set(other.movements) for other in others):
            return i
    return None


def _without(phases: list[Phase], index: int) -> list[Phase]:
    return phases[:index] + phases[index + 1 :]


def _runs(labels: Integers) -> tuple[Integers, Integers]:
    """The label and the first index of each unbroken run."""
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    return labels[starts], starts


def _cycle_seconds(phase_of_tick: Integers) -> float | None:
    """The time in which the phases come round, if they do so steadily. Gaps in give-way traffic do not."""
    sequence, starts = _runs(phase_of_tick)
    sequence, starts = sequence[1:], starts[1:]  # the first began before the recording
    cycles = [np.diff(starts[sequence == phase]) * TICK for phase in np.unique(sequence)]
    steady = [
        float(np.median(lengths))
        for lengths in cycles
        if len(lengths) == 1 or (len(lengths) and np.median(abs(np.diff(lengths))) < 0.3 * np.median(lengths))
    ]
    return float(np.median(steady)) if steady and 25 <= np.median(steady) <= 300 else None


def _stops_everyone(phases: list[Phase], routes: list[Route]) -> bool:
    """A signal holds most traffic at some time. A major road at a priority junction is never held."""
    held = {name for phase in phases for name in phase.held}
    return sum(route.vehicles for route in routes if route.name in held) > 0.6 * sum(r.vehicles for r in routes)


def _in_running_order(phases: list[Phase], routes: list[Route]) -> list[Phase]:
    """Number the phases as they follow each other, from the one with most traffic."""
    order = [max(phases, key=lambda phase: sum(r.vehicles for r in routes if r.movement in phase.movements))]
    while remaining := [phase for phase in phases if phase not in order]:
        order.append(max(remaining, key=lambda phase: order[-1].followed_by[phase.name]))
    names = {phase.name: f"phase {number}" for number, phase in enumerate(order, 1)}
    return [
        replace(
            phase,
            name=names[phase.name],
            followed_by={names[other]: share for other, share in phase.followed_by.items() if other in names},
        )
        for phase in order
    ]

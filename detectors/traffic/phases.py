"""Mining a signal: frequent itemsets of movements give its phases, and iterated Viterbi fits their HMM."""

from collections import Counter
from itertools import compress, pairwise

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from detectors.traffic.activity import Activity, tabulate
from detectors.traffic.events import Findings
from detectors.traffic.hmm import CHANGE_TICKS, SignalModel
from detectors.traffic.rules import MOST_PHASES, Phase, Route, Rules, Signal
from detectors.traffic.sampling import TICK
from detectors.traffic.signal_groups import signal_groups
from tracking.tracks import Floats, Integers

LOOSE, STEADY = 0.5, 0.08  # least spread of a phase's length, as a share of it


def mine_signal(findings: Findings, rules: Rules) -> Signal | None:
    """None where the traffic does not take turns as it does under a signal."""
    if not findings.transactions:
        return None
    activity, routes = tabulate(findings, rules), rules.routes
    # Loose timing first, to settle whether there is a cycle: steady timing would find one anywhere.
    phases, parts = _fit(activity, _first_guess(activity, signal_groups(activity)), LOOSE)
    if len(phases) < 2 or not _cycle_seconds(parts // 2) or not _stops_the_major_road(activity, parts):
        return None
    phases, parts = _fit(activity, _estimate(activity, parts, len(phases), STEADY), STEADY)
    cycle = len(phases) > 1 and _cycle_seconds(parts // 2)
    return Signal(_in_running_order(phases, routes), cycle) if cycle else None


def _fit(activity: Activity, phases: list[Phase], least_spread: float) -> tuple[list[Phase], Integers]:
    """Label the ticks with the model and estimate the model from the labels, until they agree."""
    parts = np.empty(0, np.int64)
    for _ in range(MOST_PHASES + 4):
        if len(phases) < 2:
            break
        model = SignalModel(phases)
        decode = model.viterbi if least_spread == LOOSE else model.smooth
        before, parts = parts, _anchored(decode(activity.entering, activity.waiting), activity, model.going)
        seeds, phases = phases, _estimate(activity, parts, len(phases), least_spread)
        if least_spread == LOOSE:
            # Loose timing would let one phase take in its neighbour's traffic, and then the neighbour.
            phases = [replace(new, entering=old.entering) for old, new in zip(seeds, phases, strict=True)]
        if (spare := _spare_phase(activity, phases, parts)) is not None:
            del phases[spare]
        elif len(before) and np.mean(before != parts) < 0.03:
            break
    return phases, parts


def _anchored(parts: Integers, activity: Activity, going: NDArray[np.bool_]) -> Integers:
    """Start each phase as its first waiting vehicle goes, not anywhere in the quiet before that."""
    sequence, starts = _runs(parts // 2)
    parts = parts.copy()
    set_off = activity.entering * np.roll(activity.waiting, 4, axis=0)
    for old, new, start, end in zip(
        sequence, sequence[1:], starts[1:], [*starts[2:], len(parts)], strict=False
    ):
        released = going[new] & ~going[old]
        first = start + activity.entering[start:end, released].any(axis=1).argmax() - 1
        if first > start and set_off[first + 1, released].any():
            parts[max(start - CHANGE_TICKS, 0) : first] = 2 * old
            parts[max(first - CHANGE_TICKS, 0) : first] = 2 * old + 1
    return parts


def _first_guess(activity: Activity, groups: list[set[str]]) -> list[Phase]:
    names = [f"phase {number}" for number in range(1, len(groups) + 1)]
    phases = []
    for name, movements in zip(names, groups, strict=True):
        going = {route.entry for route in activity.routes if route.movement in movements}
        entering = {lane: 1.0 if lane in going else 0.005 for lane in activity.lanes}
        followed_by = {other: 1.0 for other in names if other != name}
        phases.append(Phase(name, sorted(movements), 25.0, 25.0 * LOOSE, [], followed_by, entering))
    return phases


def _estimate(activity: Activity, parts: Integers, count: int, least_spread: float) -> list[Phase]:
    """The phases that a labelling of the ticks implies."""
    member = np.eye(2 * count)[parts].T[::2]  # the greens
    ticks = member.sum(axis=1, keepdims=True)

    # A short phase is drawn towards the lane's overall rate, so that a lane with few entries says little.
    lane_rates = (member @ activity.entering + 0.2) / (
        ticks + 0.2 / np.maximum(activity.entering.mean(axis=0), 1e-9)
    )
    entering = np.maximum(lane_rates / lane_rates.max(axis=0), 0.003).round(4)
    entries, waits = (member @ counts for counts in (activity.route_entering, activity.route_waiting))
    rates = entries / np.maximum(ticks, 1)
    expected = rates.max(axis=0) * ticks
    same_lane = np.array([[a.entry == b.entry for a in activity.routes] for b in activity.routes])
    # A route too rare to speak for itself is held when the rest of its lane is.
    held = _held(entries, waits, expected) | (
        (entries == 0) & _held(entries @ same_lane, waits @ same_lane, expected @ same_lane)
    )

    sequence, starts = _runs(parts // 2)
    lengths = np.diff(starts, append=len(parts)) * TICK
    follows = Counter(pairwise(sequence.tolist()))
    phases = []
    for i in range(count):
        runs = max(np.sum(sequence == i), 1)
        short, usual, long = (
            np.percentile(lengths[sequence == i], [10, 50, 90]) if i in sequence else (0, 0, 0)
        )
        going = (rates[i] > 0.15 * rates.max(axis=0)) & ~held[i]
        phases.append(
            Phase(
                name=f"phase {i + 1}",
                movements=sorted(
                    {route.movement for route, goes in zip(activity.routes, going, strict=True) if goes}
                ),
                seconds=round(float(usual), 1),
                spread=round(float(max((long - short) / 2.5, least_spread * usual)), 1),
                held=[route.name for route, stays in zip(activity.routes, held[i], strict=True) if stays],
                followed_by={
                    f"phase {j + 1}": round(max(follows[i, j] / float(runs), 0.01), 3)
                    for j in range(count)
                    if j != i
                },
                entering=dict(zip(activity.lanes, entering[i].tolist(), strict=True)),
            )
        )
    return phases


def _held(entries: Floats, waits: Floats, expected: Floats) -> NDArray[np.bool_]:
    """Far fewer go than in their own phase, and those at the line stay there, as a turn on red does not."""
    chances = waits + expected
    return (entries < 0.15 * expected) & (entries < 0.025 * chances) & (chances > 30)


def _spare_phase(activity: Activity, phases: list[Phase], parts: Integers) -> int | None:
    """A phase that hardly occurs, or that is only a quiet stretch of another."""
    runs = np.bincount(_runs(parts // 2)[0], minlength=len(phases))
    for i in np.argsort(np.bincount(parts // 2, minlength=len(phases))).tolist():
        queues = activity.straight & (activity.route_waiting[parts == 2 * i].sum(axis=0) > 4 * runs[i])
        stopped = {
            route.movement for route in compress(activity.routes, queues) if route.name in phases[i].held
        }
        wider = [
            other
            for other in phases
            if other is not phases[i] and set(phases[i].movements) <= set(other.movements)
        ]
        if runs[i] < 0.15 * runs.max() or any(stopped.isdisjoint(other.movements) for other in wider):
            return i
    return None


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


def _stops_the_major_road(activity: Activity, parts: Integers) -> bool:
    """Whether through traffic of the busiest phase is held in another. At a give-way it never is."""
    member = np.eye(parts.max() + 1)[parts].T[::2]
    entries, waits = member @ activity.route_entering, member @ activity.route_waiting
    major = activity.straight & (entries.argmax(axis=0) == entries.sum(axis=1).argmax())
    held = (waits > 20 * (entries + 1)) & (entries < 0.15 * entries.sum(axis=0))
    return bool(held[:, major if major.any() else slice(None)].any())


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

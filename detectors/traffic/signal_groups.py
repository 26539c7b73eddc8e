"""Which movements have the green together: frequent itemsets, joined where nothing in them takes turns.

Each time a vehicle enters, another movement is seen to go, seen to wait, or not seen at all.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from detectors.traffic.activity import Activity
from detectors.traffic.itemsets import closed_itemsets
from detectors.traffic.rules import MOST_PHASES
from tracking.tracks import Floats

AT_ONCE_TICKS = 4  # less than lies between the last on one green and the first on the next
STILL_WAITING_TICKS = 6  # more than a driver takes to start
SELDOM = 0.15


def signal_groups(activity: Activity) -> list[set[str]]:
    movements = np.unique([route.movement for route in activity.routes])
    belongs = np.array([route.movement == movements for route in activity.routes])
    entries, waits = activity.route_entering @ belongs, activity.route_waiting @ belongs > 0
    goes = maximum_filter1d(entries, 2 * AT_ONCE_TICKS + 1, axis=0) > 0
    waits &= np.roll(waits, -STILL_WAITING_TICKS, axis=0) & ~goes
    busy = entries.any(axis=1)
    if not busy.any():
        return []
    entries, goes, waits = entries[busy], goes[busy], waits[busy]

    transactions = (movements[row].tolist() for row in goes)
    itemsets = closed_itemsets(transactions, max(3, len(goes) // 300))
    rivals = {tuple(movements[pair].tolist()) for pair in np.argwhere(_take_turns(entries, goes, waits))}
    groups = _join(sorted(itemsets, key=lambda items: (len(items) == 1, -itemsets[items])), rivals)

    # A protected turn has a green of its own besides the one that it shares.
    members = np.array([np.isin(movements, list(group)) for group in groups])
    straight_waits = waits & (activity.straight @ belongs)
    while 0 < len(groups) < MOST_PHASES:
        unexplained = entries * ~((straight_waits @ members.T == 0) @ members)
        if not (often := unexplained.sum(axis=0) > 4 + SELDOM * entries.sum(axis=0)).any():
            break
        first = np.argmax(often * unexplained.sum(axis=0))
        then = unexplained[:, first] > 0
        member = goes[then].sum(axis=0) > np.maximum(waits[then].sum(axis=0), SELDOM * then.sum())
        if (members == member).all(axis=1).any():
            break
        members = np.vstack((members, member))
        groups.append(set(movements[member].tolist()))
    return groups[:MOST_PHASES]


def _take_turns(entries: Floats, goes: NDArray[np.bool_], waits: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Pairs that seldom go together, though each often sees the other wait or chance would have them meet."""
    together, passed = entries.T @ goes, entries.T @ waits
    by_chance = np.outer(entries.sum(axis=0), goes.mean(axis=0))
    chances = np.maximum(np.minimum(passed, passed.T), np.minimum(by_chance, by_chance.T))
    return (np.minimum(together, together.T) < SELDOM * chances) & (chances > 2)


def _join(itemsets: list[frozenset[str]], rivals: set[tuple[str, ...]]) -> list[set[str]]:
    """Light traffic shows one phase as several itemsets."""
    groups: list[set[str]] = []
    for itemset in itemsets:
        fits = [
            group
            for group in [*groups, set()]
            if rivals.isdisjoint((a, b) for a in itemset | group for b in itemset)
        ]
        if fits and not any(itemset <= group for group in groups):
            group = max(fits, key=lambda group: len(group & itemset))
            if not group:
                groups.append(group)
            group |= itemset
    return groups

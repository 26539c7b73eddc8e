"""Closed frequent itemsets, by the prefix-preserving closure of LCM (Uno, Kiyomi and Arimura 2004)."""

from collections import Counter
from collections.abc import Iterable


def closed_itemsets(transactions: Iterable[Iterable[str]], minimum_support: int) -> dict[frozenset[str], int]:
    """Sets of items that enough transactions hold, and to which no item can be added without losing one."""
    weights = Counter(map(frozenset, transactions))
    closed = {}

    def grow(holders: list[frozenset[str]], itemset: frozenset[str], after: str | None) -> None:
        if itemset:
            closed[itemset] = sum(weights[holder] for holder in holders)
        for item in sorted(frozenset().union(*holders) - itemset):
            if after is not None and item <= after:
                continue
            narrowed = [holder for holder in holders if item in holder]
            closure = frozenset.intersection(*narrowed)
            # A closure that gains an earlier item is reached from that item instead.
            if (
                sum(weights[holder] for holder in narrowed) >= minimum_support
                and min(closure - itemset) == item
            ):
                grow(narrowed, closure, item)

    if weights and weights.total() >= minimum_support:
        grow(list(weights), frozenset.intersection(*weights), None)
    return closed

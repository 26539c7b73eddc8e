"""VAT, iVAT and single linkage, all read from one minimum spanning tree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from detectors.sensors.measures import Dissimilarity
from tracking.tracks import Floats, Integers

PAIRS_AT_ONCE = 4096


@dataclass(frozen=True)
class Vat:
    order: Integers
    """The objects as Prim's algorithm reaches them, from one end of the largest dissimilarity."""
    links: Floats
    """For each position in `order`, the length of the edge that reached it; the first is 0."""


def vat(between: Dissimilarity, count: int) -> Vat:
    """Order `count` objects in O(count) memory."""
    everyone = np.arange(count)
    farthest = [between(everyone[i : i + 1], everyone[i:]).max() for i in range(count)]
    return _prim(lambda i, others: between(everyone[i : i + 1], others), count, np.argmax(farthest))


def vat_of_matrix(matrix: Floats) -> Vat:
    farthest = [matrix[i : i + 64, i:].max(axis=1) for i in range(0, len(matrix), 64)]
    return _prim(
        lambda i, others: matrix[i].take(others, mode="clip"), len(matrix), np.concatenate(farthest).argmax()
    )


def _prim(row: Callable[[int, Integers], Floats], count: int, chosen: np.integer) -> Vat:
    order, links = np.empty(count, np.int64), np.empty(count)
    waiting, nearest = np.arange(count), np.full(count, np.inf)
    nearest[chosen] = 0
    for position in range(count):
        order[position], links[position] = waiting[chosen], nearest[chosen]
        waiting[chosen], nearest[chosen] = waiting[-1], nearest[-1]
        waiting, nearest = waiting[:-1], nearest[:-1]
        if len(waiting):
            chosen = np.minimum(nearest, row(order[position], waiting), out=nearest).argmin()
    return Vat(order, links)


def vat_image(between: Dissimilarity, order: Integers) -> Floats:
    """The dissimilarities of the objects in `order`."""
    blocks = np.array_split(order, min(len(order), 1 + len(order) ** 2 // PAIRS_AT_ONCE))
    return np.vstack([between(rows[:, None], order[None]) for rows in blocks])


def ivat_image(links: Floats, positions: Integers) -> Floats:
    """For each pair of the rising `positions`, the longest link on the path between them."""
    longest = np.maximum.reduceat(links[: positions[-1] + 1], np.r_[0, positions[:-1] + 1])
    upper = np.maximum.accumulate(np.triu(np.tile(longest, (len(positions), 1)), 1), axis=1)
    return upper + upper.T


def spaced_positions(count: int, most: int) -> Integers:
    """All of `count` positions, or `most` of them spaced evenly."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def single_linkage(links: Floats, clusters: int) -> Integers:
    """The positions at which a new cluster starts. Objects that coincide are never parted."""
    longest = np.argsort(-links, kind="stable")[: clusters - 1]
    return np.sort(longest[links[longest] > 0])

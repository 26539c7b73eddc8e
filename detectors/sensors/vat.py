"""VAT, iVAT and single linkage, all read from one minimum spanning tree."""

from dataclasses import dataclass

import numpy as np

from detectors.sensors.measures import Dissimilarity
from tracking.tracks import Floats, Integers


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
    order, links = np.empty(count, np.int64), np.empty(count)
    waiting, nearest = everyone.copy(), np.full(count, np.inf)
    chosen = np.argmax(farthest)
    nearest[chosen] = 0
    for position in range(count):
        order[position], links[position] = waiting[chosen], nearest[chosen]
        waiting[chosen], nearest[chosen] = waiting[-1], nearest[-1]
        waiting, nearest = waiting[:-1], nearest[:-1]
        if len(waiting):
            chosen = np.minimum(
                nearest, between(order[position : position + 1], waiting), out=nearest
            ).argmin()
    return Vat(order, links)


def vat_image(between: Dissimilarity, order: Integers) -> Floats:
    """The dissimilarities of the objects in `order`."""
    return np.array([between(order[i : i + 1], order) for i in range(len(order))])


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

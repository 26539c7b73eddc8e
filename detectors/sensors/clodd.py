"""CLODD: the blocks along an ordered dissimilarity image that are darkest and have the sharpest edges."""

import numpy as np

from tracking.tracks import Floats, Integers

SQUARENESS_WEIGHT = 0.5
SMALL_SHARE = 0.05
"""A block under this share of the objects marks a partition down. A lone object makes it score 0."""


class Blocks:
    """Scores partitions in O(blocks) each. `cuts` has a row for each: the positions where blocks start."""

    def __init__(self, image: Floats) -> None:
        self.size = len(image)
        self._area = np.pad(image.cumsum(axis=0).cumsum(axis=1), (1, 0))
        self._edge = np.pad(np.abs(np.diff(image)).cumsum(axis=0), (1, 0))

    def squareness(self, cuts: Integers) -> Floats:
        """The mean between blocks, less the mean within them off the diagonal."""
        bounds = self._bounds(cuts)
        low, high, area = bounds[:, :-1], bounds[:, 1:], self._area
        within = (area[high, high] - area[low, high] - area[high, low] + area[low, low]).sum(axis=1)
        cells = ((high - low) ** 2).sum(axis=1)
        return (area[-1, -1] - within) / (self.size**2 - cells) - within / (cells - self.size).clip(1)

    def edginess(self, cuts: Integers) -> Floats:
        """The mean step across each cut, over the rows of the two blocks beside it."""
        bounds = self._bounds(cuts)
        low, high = bounds[:, :-2], bounds[:, 2:]
        return ((self._edge[high, cuts] - self._edge[low, cuts]) / (high - low)).mean(axis=1)

    def objective(self, cuts: Integers) -> Floats:
        smallest = np.diff(self._bounds(cuts)).min(axis=1)
        x = (smallest / (SMALL_SHARE * self.size)).clip(0, 1)
        size_factor = np.where(x <= 0.5, 2 * x**2, 1 - 2 * (1 - x) ** 2) * (smallest > 1)
        contrast = SQUARENESS_WEIGHT * self.squareness(cuts) + (1 - SQUARENESS_WEIGHT) * self.edginess(cuts)
        return size_factor * contrast

    def _bounds(self, cuts: Integers) -> Integers:
        return np.pad(cuts, ((0, 0), (1, 1)), constant_values=(0, self.size))


def clodd(image: Floats, counts: range) -> Integers:
    """The cuts of the best partition into one of `counts` blocks; none if no partition scores above 0.

    The original searches by particle swarm. This adds the best cut, then moves each cut to its best place
    until none moves, which gives the same answer on every run.
    """
    best, best_score = np.empty(0, np.int64), 0.0
    if not image.any():
        return best
    blocks, cuts = Blocks(image / image.max()), best
    for count in range(2, min(counts.stop, len(image) // 2 + 1)):
        cuts, score = _add_best_cut(blocks, cuts)
        while count > 2:
            moves = (_add_best_cut(blocks, np.delete(cuts, k)) for k in range(len(cuts)))
            moved, moved_score = max(moves, key=lambda move: move[1])
            if moved_score <= score:
                break
            cuts, score = moved, moved_score
        if count in counts and score > best_score:
            best, best_score = cuts, score
    return best


def _add_best_cut(blocks: Blocks, cuts: Integers) -> tuple[Integers, float]:
    free = np.setdiff1d(np.arange(1, blocks.size), cuts)
    candidates = np.sort(np.column_stack([np.tile(cuts, (len(free), 1)), free]), axis=1)
    scores = blocks.objective(candidates)
    return candidates[scores.argmax()], float(scores.max())

"""Boxes are rows of left, top, right and bottom, in the source's pixels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tracking.tracks import Floats, Integers

Flags = NDArray[np.bool_]
Box = Floats | tuple[float, float, float, float]

CLASSES = ("vehicle", "car", "truck", "bus", "motorcycle", "bicycle", "pedestrian")
MOTORCYCLE, BICYCLE, PEDESTRIAN = map(CLASSES.index, ("motorcycle", "bicycle", "pedestrian"))
STRONG = 0.5
"""The score from which a detection may start a track. Weaker ones only continue tracks."""
MAXIMUM_OBJECTS = 2000
"""In one frame. Matching costs the square of this."""


@dataclass(frozen=True)
class Detections:
    """What a detector saw in one frame."""

    boxes: Floats = field(default_factory=lambda: np.empty((0, 4)))
    scores: Floats = field(default_factory=lambda: np.empty(0))
    """From 0 to 1, on a scale that puts `STRONG` in the same place for every detector."""
    classes: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    """Indices into `CLASSES`."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Flags | Integers | slice) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows], self.classes[rows])


class Look(NamedTuple):
    found: Detections
    could_see: Callable[[Floats], Flags] = lambda boxes: np.ones(len(boxes), np.bool_)
    """Which of some boxes would have been found, had a road user been in them."""


def join(parts: list[Detections]) -> Detections:
    return Detections(
        *map(np.concatenate, zip(*((p.boxes, p.scores, p.classes) for p in parts), strict=True))
    )


def from_centres(centred: Floats) -> Floats:
    """From rows of centre x, centre y, width and height."""
    half = centred[..., 2:] / 2
    return np.concatenate([centred[..., :2] - half, centred[..., :2] + half], axis=-1)


def to_centres(boxes: Floats) -> Floats:
    size = boxes[..., 2:] - boxes[..., :2]
    return np.concatenate([boxes[..., :2] + size / 2, size], axis=-1)


def cut_off(boxes: Floats, picture: tuple[int, int]) -> Flags:
    """For each edge of each box, whether it lies on the picture's."""
    limits = np.array(picture * 2)
    return np.abs(boxes - limits * (0, 0, 1, 1)) < 0.01 * limits


@njit(cache=True)
def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@njit(cache=True)
def shared_area(a: Box, b: Box) -> float:
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0.0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0.0)


@njit(cache=True)
def overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared) if shared else 0.0


@njit(cache=True)
def distinct(boxes: Floats, scores: Floats, most_overlap: float) -> Integers:
    """The scored rows that no better box overlaps. Class is ignored: a van may come as car and as truck."""
    keep = scores > 0
    for i in range(len(boxes)):
        for j in range(i):
            if scores[i] > 0 and scores[j] > 0 and overlap(boxes[i], boxes[j]) > most_overlap:
                keep[i if scores[i] <= scores[j] else j] = False
    return np.flatnonzero(keep)


@njit(cache=True)
def most_shared(boxes: Floats, others: Floats) -> Floats:
    """For each box, the largest share of it that lies within one of the `others`."""
    shares = np.zeros(len(boxes))
    for i in range(len(boxes)):
        for other in others:
            shares[i] = max(shares[i], shared_area(boxes[i], other) / max(area(boxes[i]), 1.0))
    return shares

"""Which detection belongs to which track."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from tracking.boxes import MOTORCYCLE, PEDESTRIAN, STRONG, Detections, area, overlap
from tracking.life import is_driving
from tracking.tracks import Floats, Integers

STRONG_OVERLAP = 0.3
WEAK_OVERLAP = 0.45
MOST_GROWTH = 1.7
"""A box this much taller than a standing road user is another, which has come in front of it."""


def match(tracks: NDArray, expected: Floats, found: Detections) -> Integers:
    """For each detection, its track's row or -1. Strong detections choose first, then weak ones."""
    owners = np.full(len(found), -1)
    strong, weak = _affinity(tracks, expected, found.boxes, found.scores, found.classes)
    if _claim(owners, strong, weak, *linear_sum_assignment(strong, maximize=True)):
        _claim(owners, weak, weak, *linear_sum_assignment(weak, maximize=True))
    return owners


@njit(cache=True)
def _claim(owners: Integers, affinity: Floats, remaining: Floats, picks: Integers, rows: Integers) -> bool:
    """Settle the pairs with any affinity, and take their tracks out of `remaining`. Says if any is left."""
    for k in range(len(picks)):
        if affinity[picks[k], rows[k]] > 0:
            owners[picks[k]] = rows[k]
            remaining[:, rows[k]] = 0
    return bool(remaining.any())


@njit(cache=True)
def _affinity(
    tracks: NDArray, expected: Floats, boxes: Floats, scores: Floats, classes: Integers
) -> tuple[Floats, Floats]:
    """Of the strong and of the weak detections, with each track."""
    affinity = np.zeros((2, len(boxes), len(tracks)))
    for row in range(len(tracks)):
        track, box = tracks[row], expected[row]
        if not track["alive"]:
            continue
        # Both boxes grow by the doubt about the position, so that a fast newcomer still meets its detection.
        dx = min(np.sqrt(track["covariance"][0, 0, 0]), (box[2] - box[0]) / 2)
        dy = min(np.sqrt(track["covariance"][1, 0, 0]), (box[3] - box[1]) / 2)
        grown = (box[0] - dx, box[1] - dy, box[2] + dx, box[3] + dy)
        kind, last = track["votes"].argmax(), track["last_box"]
        for i in range(len(boxes)):
            seen = (boxes[i, 0] - dx, boxes[i, 1] - dy, boxes[i, 2] + dx, boxes[i, 3] + dy)
            shared = overlap(grown, seen)
            if track["stood"]:
                if boxes[i, 3] - boxes[i, 1] > MOST_GROWTH * max(last[3] - last[1], box[3] - box[1]):
                    continue
                shared = max(shared, overlap(last, boxes[i]))
            if shared < (STRONG_OVERLAP if scores[i] >= STRONG else WEAK_OVERLAP):
                continue
            if _may_be_same(kind, classes[i]) and not (is_driving(track) and _turns_back(track, boxes[i])):
                affinity[int(scores[i] < STRONG), i, row] = shared + overlap(box, boxes[i])
    return affinity[0], affinity[1]


@njit(cache=True)
def _may_be_same(kind: int, other: int) -> bool:
    """A rider may be taken for a pedestrian, but a car is not."""
    return max(kind, other) < PEDESTRIAN or min(kind, other) >= MOTORCYCLE


@njit(cache=True)
def _turns_back(track: np.void, box: Floats) -> bool:
    """Whether the track would have to reverse at once: another road user has come where it left."""
    last, size = track["last_box"], np.sqrt(area(box))
    vx, vy = track["heading"]
    speed = np.hypot(vx, vy)
    first_corner = ((box[0] - last[0]) * vx + (box[1] - last[1]) * vy) / speed
    second_corner = ((box[2] - last[2]) * vx + (box[3] - last[3]) * vy) / speed
    return min(first_corner, second_corner) < -0.1 * size and max(first_corner, second_corner) < 0.02 * size

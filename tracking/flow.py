"""How boxes moved between two frames, by Lucas-Kanade optical flow on a grid of points in each."""

import cv2
import numpy as np
from numba import njit

from tracking.boxes import Flags
from tracking.frames import Frame
from tracking.tracks import Floats

SIDE = 4
SPREAD = 0.6
"""The share of a box's width and height that its points span. Its corners show the road."""
WINDOW = 9
LEVELS = 2
LEAST_POINTS = 4
ROUND_TRIP = 1.0
"""Pixels by which a point followed there and back may miss its start."""
NOISE = np.array([0.005, 0.005, 0.01, 0.01])
"""The least error of a step, in box sizes."""


def follow(before: Frame, after: Frame, boxes: Floats, guess: Floats) -> tuple[Flags, Floats, Floats]:
    """Which boxes could be followed, where they are now, and the error of that, given a `guess` of the shift."""
    scale = before.grey.shape[1] / before.size[0]
    line = np.linspace(0.5 - SPREAD / 2, 0.5 + SPREAD / 2, SIDE)
    grid = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    size = boxes[:, 2:] - boxes[:, :2]
    points = boxes[:, None, :2] + grid * size[:, None]
    good = _in_sight(points, boxes)
    moved = points.copy()
    if good.any():
        start = (points[good] * scale).astype(np.float32)
        hint = (guess[good.nonzero()[0]] * scale).astype(np.float32)
        there, found = _lucas_kanade(before, after, start, start + hint)
        back, returned = _lucas_kanade(after, before, there, there - hint)
        moved[good] = there / scale
        good[good.nonzero()] = found & returned & (np.abs(back - start).max(axis=1) < ROUND_TRIP)
    followed, result, scatter = _fit(boxes, points, moved, good)
    return followed, result, size.take((0, 1, 0, 1), axis=1) * NOISE + scatter[:, None]


def _lucas_kanade(
    before: Frame, after: Frame, points: np.ndarray, guess: np.ndarray
) -> tuple[np.ndarray, Flags]:
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        before.grey,
        after.grey,
        points,
        guess,
        winSize=(WINDOW, WINDOW),
        maxLevel=LEVELS,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return moved, status.ravel() == 1


@njit(cache=True)
def _in_sight(points: Floats, boxes: Floats) -> Flags:
    """Points that no nearer box covers. Nearer is lower in the picture."""
    visible = np.ones(points.shape[:2], np.bool_)
    for i in range(len(boxes)):
        for left, top, right, bottom in boxes:
            if bottom > boxes[i, 3] > top and left < boxes[i, 2] and right > boxes[i, 0]:
                for k in range(points.shape[1]):
                    visible[i, k] &= not (left < points[i, k, 0] < right and top < points[i, k, 1])
    return visible


@njit(cache=True)
def _fit(boxes: Floats, points: Floats, moved: Floats, good: Flags) -> tuple[Flags, Floats, Floats]:
    """The median shift and growth of each box's good points, and how far they scatter about that."""
    followed, result, scatter = np.zeros(len(boxes), np.bool_), boxes.copy(), np.zeros(len(boxes))
    for i in range(len(boxes)):
        a, b = points[i][good[i]], moved[i][good[i]]
        if len(a) < LEAST_POINTS:
            continue
        growth = np.median(
            np.array(
                [
                    np.hypot(b[j, 0] - b[k, 0], b[j, 1] - b[k, 1])
                    / np.hypot(a[j, 0] - a[k, 0], a[j, 1] - a[k, 1])
                    for j in range(len(a))
                    for k in range(j)
                ]
            )
        )
        for axis in range(2):
            offsets = b[:, axis] - growth * a[:, axis]
            offset = np.median(offsets)
            scatter[i] += np.median(np.abs(offsets - offset))
            result[i, axis] = growth * boxes[i, axis] + offset
            result[i, axis + 2] = growth * boxes[i, axis + 2] + offset
        followed[i] = True
    return followed, result, scatter

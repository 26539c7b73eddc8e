"""How boxes moved between two frames, by Lucas-Kanade optical flow on a grid of points in each."""

import cv2
import numpy as np
from numba import njit

from tracking.boxes import Flags
from tracking.frames import Frame, Image
from tracking.tracks import Floats

SIDE = 4
SPREAD = 0.7
"""The share of a box's width and height that its points span. Its corners show the road."""
WINDOW = 7
LEVELS = 2
LEAST_POINTS = 4
NOISE = np.array([0.005, 0.005, 0.02, 0.02])
"""The least error of a step in centre and size, in box sizes."""
PATCH = 16
"""Pixels to which a box is shrunk when it is searched for."""
REACH = 1.2
"""Box sizes that a road user may have moved in a step."""
LEAST_LIKENESS = 0.55
"""The correlation below which a search has found nothing."""
MOST_SCATTER = 0.1
"""Box sizes. Points that disagree by more are not on one body."""
BRISK = 1.0
"""Pixels a step, from which a moving point can be told from a still one."""
MARGIN = 3
"""Pixels around a nearer box in which flow sees that box too."""

_LINE = np.linspace(0.5 - SPREAD / 2, 0.5 + SPREAD / 2, SIDE)
_GRID = np.stack(np.meshgrid(_LINE, _LINE), axis=-1).reshape(-1, 2)


def follow(before: Frame, after: Frame, boxes: Floats, guess: Floats) -> tuple[Flags, Floats, Floats]:
    """Which boxes could be followed, where they are now, and the error of that.

    `guess` is each box's likely shift, or NaN where nothing is known.
    """
    scale = before.grey.shape[1] / before.size[0]
    guess = guess * scale
    for row in np.flatnonzero(np.isnan(guess[:, 0])):
        guess[row] = _search(before.grey, after.grey, boxes[row] * scale)
    size = boxes[:, 2:] - boxes[:, :2]
    points = boxes[:, None, :2] + _GRID * size[:, None]
    good = _in_sight(points, boxes, MARGIN / scale) & ~np.isnan(guess[:, :1])
    moved, chosen = points.copy(), good.nonzero()
    if good.any():
        start = points[chosen] * scale
        there, found, _ = cv2.calcOpticalFlowPyrLK(
            before.grey,
            after.grey,
            start.astype(np.float32),
            (start + guess[chosen[0]]).astype(np.float32),
            winSize=(WINDOW, WINDOW),
            maxLevel=LEVELS,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        moved[chosen], good[chosen] = there / scale, found.ravel()
    good &= ~_left_behind(moved - points, guess / scale, good, BRISK / scale)
    followed, result, scatter = _fit(boxes, points, moved, good)
    followed &= scatter < MOST_SCATTER * np.sqrt(size.prod(axis=1)) + 0.5 / scale
    return followed, result, size.take((0, 1, 0, 1), axis=1) * NOISE + scatter[:, None]


def _left_behind(shifts: Floats, guess: Floats, good: Flags, brisk: float) -> Flags:
    """Points that stay put while their box moves on. They are on the road, a post or a reflection."""
    expected = np.square(guess).sum(axis=1, keepdims=True)
    still = (np.square(shifts).sum(axis=2) < 0.4**2 * expected) & (expected > brisk**2)
    return still & ((good & ~still).sum(axis=1, keepdims=True) >= LEAST_POINTS)


def _search(before: Image, after: Image, box: Floats) -> Floats:
    """A rough shift by template matching, which reaches much further than Lucas-Kanade. NaN if none fits."""
    centre, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
    step = max(np.sqrt(size.prod()) / PATCH, 1)

    def around(image: Image, extent: Floats) -> np.ndarray:
        shape = np.maximum(extent / step / 2, 2).astype(int) * 2
        to_image = np.column_stack([np.eye(2) * step, centre - shape / 2 * step])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, to_image, shape.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    patch, area = around(before, 0.9 * size), around(after, size + 2 * REACH * np.sqrt(size.prod()))
    likeness = cv2.matchTemplate(area, patch, cv2.TM_CCOEFF_NORMED)
    rows, columns = (np.arange(side) - side // 2 for side in likeness.shape)
    if likeness.max() < LEAST_LIKENESS:
        return np.full(2, np.nan)
    # Of two look-alikes in a queue, the nearer is the one.
    likeness -= 0.15 * np.hypot(rows[:, None], columns) / PATCH
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    return np.array([columns[column], rows[row]]) * step


@njit(cache=True)
def _in_sight(points: Floats, boxes: Floats, margin: float) -> Flags:
    """Points that no nearer box covers. Nearer is lower in the picture."""
    visible = np.ones(points.shape[:2], np.bool_)
    for i in range(len(boxes)):
        for j in range(len(boxes)):
            left, top, right, bottom = (
                boxes[j, 0] - margin,
                boxes[j, 1] - margin,
                boxes[j, 2] + margin,
                boxes[j, 3],
            )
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
        stretches = [
            _squared_distance(b, j, k) / _squared_distance(a, j, k) for j in range(len(a)) for k in range(j)
        ]
        growth = np.sqrt(np.median(np.array(stretches)))
        for axis in range(2):
            offsets = b[:, axis] - growth * a[:, axis]
            offset = np.median(offsets)
            scatter[i] += np.median(np.abs(offsets - offset))
            result[i, axis] = growth * boxes[i, axis] + offset
            result[i, axis + 2] = growth * boxes[i, axis + 2] + offset
        followed[i] = True
    return followed, result, scatter


@njit(cache=True, inline="always")
def _squared_distance(points: Floats, j: int, k: int) -> float:
    return (points[j, 0] - points[k, 0]) ** 2 + (points[j, 1] - points[k, 1]) ** 2

"""Background subtraction for high views, in which road users seldom hide each other.

The background learns only where nothing stands on it, so a queue stays in sight however long it waits.
A vehicle that was there at start-up leaves a ghost when it drives off. A ghost is still, and its outline
is much sharper in the background than in the frame.
"""

import cv2
import numpy as np

from tracking.activity import Activity
from tracking.boxes import MAXIMUM_OBJECTS, Detections, Look, most_shared
from tracking.frames import Frame, Image
from tracking.tracker import elapsed
from tracking.tracks import Floats

WORKING_SIDE = 1000
CONTRAST = 22
"""Levels by which a colour must differ from the background."""
LEAST_AREA = 24
"""Working pixels."""
LARGEST_SHARE = 0.25
"""A blob over more of the picture than this is a change of light or of view."""
STILL_SHARE = 0.03
"""A blob of which more has changed is no ghost, however sharp the markings under it."""
LEARNING_SECONDS = 10.0
_SQUARE = np.ones((3, 3), np.uint8)


class MotionDetector:
    def __init__(self, fast: bool) -> None:
        self.interval = 0.3 if fast else 0.15

    def new_search(self, picture: tuple[int, int]) -> "Background":
        return Background()


class Background:
    unfinished = False

    def __init__(self) -> None:
        self._mean: np.ndarray | None = None
        self._time = 0.0

    def look(self, frame: Frame, activity: Activity, tracked: Floats) -> Look:
        image, shrink = frame.image, -(-max(frame.size) // WORKING_SIDE)
        if shrink > 1:
            image = np.asarray(
                cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
            )
        if self._mean is None:
            self._mean, self._time = image.astype(np.float32), frame.time
        mean = self._mean
        # The typical pixel shows how the light has changed all over.
        light = np.median(image[::16, ::16] / (mean[::16, ::16] + 1e-3))
        if abs(light - 1) > 0.03 and light > 0.1:
            mean *= light
        background = cv2.convertScaleAbs(mean)
        foreground = _differing(image, background)
        boxes = []
        for outline in cv2.findContours(foreground, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            x, y, width, height = cv2.boundingRect(outline)
            if width * height < LEAST_AREA:
                continue
            box = np.array([[x, y, x + width, y + height]], np.float64) * shrink
            ghost = _is_ghost(outline, image, background) and activity.changed_share(box)[0] < STILL_SHARE
            if ghost or width * height > LARGEST_SHARE * foreground.size:
                around = np.s_[max(y - 1, 0) : y + height + 1, max(x - 1, 0) : x + width + 1]
                mean[around] = image[around]
            else:
                boxes.append(box)
        near_foreground = cv2.dilate(foreground, _SQUARE, iterations=2)
        rate = min(elapsed(self._time, frame.time) / LEARNING_SECONDS, 1)
        cv2.accumulateWeighted(image, mean, rate, mask=cv2.bitwise_not(near_foreground))
        self._time = frame.time
        found = np.array(boxes[:MAXIMUM_OBJECTS], np.float64).reshape(-1, 4)
        return _without_merged(found, tracked)


def _without_merged(blobs: Floats, tracked: Floats) -> Look:
    """A blob of several known road users says nothing about any of them. Flow carries them through."""
    merged = np.array(
        [np.count_nonzero(most_shared(tracked, blob[None]) > 0.8) > 1 for blob in blobs], np.bool_
    )
    single = blobs[~merged]
    found = Detections(single, np.ones(len(single)), np.zeros(len(single), np.int64))
    return Look(found, lambda boxes: most_shared(boxes, blobs[merged]) <= 0.8)


def _differing(image: Image, background: np.ndarray) -> np.ndarray:
    same = cv2.inRange(cv2.absdiff(image, background), np.zeros(3), np.full(3, CONTRAST, float))
    joined = cv2.morphologyEx(cv2.bitwise_not(same), cv2.MORPH_CLOSE, _SQUARE)
    return cv2.morphologyEx(joined, cv2.MORPH_OPEN, _SQUARE)


def _is_ghost(outline: np.ndarray, image: Image, background: np.ndarray) -> bool:
    x, y = outline[:, 0].T
    xs = np.clip([x + 1, x, x - 1, x], 0, image.shape[1] - 1)
    ys = np.clip([y, y + 1, y, y - 1], 0, image.shape[0] - 1)
    now, then = (picture[ys, xs].astype(np.int16) for picture in (image, background))
    return bool(1.5 * np.abs(now[:2] - now[2:]).sum() < np.abs(then[:2] - then[2:]).sum())

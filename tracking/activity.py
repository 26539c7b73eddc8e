"""Where the picture has changed since the detector last looked. All masks are of a thumbnail's size."""

import cv2
import numpy as np

from tracking.boxes import Flags
from tracking.frames import Frame, Image
from tracking.tracks import Floats, Integers

CHANGE = 20
"""Grey levels. Less is noise or light."""
LEAST_POINTS = 4
RESTLESS = 2.0
"""A point that changed before three looks in a row, and where no road user ever was, is a clock or leaves."""
MOST_RESTLESS_SHARE = 0.1
"""If more of the picture is restless, it is rain or snow, and vehicles could pass behind it."""


class Activity:
    def __init__(self, frame: Frame) -> None:
        self._scale = frame.thumbnail.shape[1] / frame.size[0]
        self._reference = self._latest = frame.thumbnail
        self._changed, self._road = np.zeros_like(self._reference), np.zeros_like(self._reference)
        self._restlessness = np.zeros(self._reference.shape, np.float32)
        self._heeded: Image = np.full_like(self._reference, 255)
        self.stirred = False
        """Whether anything has moved since the last look."""

    def observe(self, frame: Frame) -> None:
        self._latest = frame.thumbnail
        _, different = cv2.threshold(
            cv2.absdiff(self._latest, self._reference), CHANGE, 255, cv2.THRESH_BINARY
        )
        self._changed |= different
        self.stirred = cv2.countNonZero(self._changed & self._heeded) >= LEAST_POINTS

    def stirred_in(self, boxes: Floats) -> Flags:
        left, top, right, bottom = self._corners(boxes).T
        total = cv2.integral(self._changed & self._heeded)
        return (
            total[bottom, right] - total[top, right] - total[bottom, left] + total[top, left]
            >= LEAST_POINTS * 255
        )

    def restart(self, boxes: Floats) -> None:
        """Begin afresh after a look that found road users in `boxes`."""
        for left, top, right, bottom in self._corners(boxes).tolist():
            self._road[top:bottom, left:right] = 255
        cv2.accumulateWeighted(cv2.dilate(self._changed, np.ones((5, 5))), self._restlessness, 0.2)
        heeded = (
            np.asarray(cv2.compare(self._restlessness, np.array([RESTLESS * 0.2 * 255]), cv2.CMP_LT))
            | self._road
        )
        self._heeded[:] = (
            heeded if cv2.countNonZero(heeded) > (1 - MOST_RESTLESS_SHARE) * heeded.size else 255
        )
        self._reference = self._latest
        self._changed[:] = 0

    def _corners(self, boxes: Floats) -> Integers:
        outward = np.nan_to_num(boxes) * self._scale + (0, 0, 1, 1)
        return np.clip(outward, 0, self._road.shape[::-1] * 2).astype(np.int64)

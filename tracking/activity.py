"""Where the picture has changed since the detector last looked. All masks are of a thumbnail's size."""

import cv2
import numpy as np

from tracking.boxes import Flags
from tracking.frames import Frame, Image
from tracking.tracks import Floats, Integers

CHANGE = 20
"""Grey levels. Less is noise or light."""
LEAST_POINTS = 4
RESTLESS = 2.5
"""A place that changed before three recent looks, and where no road user ever was, is a clock or leaves."""
FORGIVENESS = 0.99
"""The share of its restlessness that a place keeps from one look to the next."""
MOST_RESTLESS_SHARE = 0.1
"""If more of the picture is restless, it is light, rain or snow, and vehicles could pass behind it."""
_NEARBY = np.ones((7, 41), np.uint8)  # wide, since a clock's slow digits lie beside its quick ones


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
        self._changed |= np.asarray(different, np.uint8)
        self.stirred = cv2.countNonZero(self._changed & self._heeded) >= LEAST_POINTS

    def stirred_in(self, boxes: Floats) -> Flags:
        return self._changed_points(boxes) >= LEAST_POINTS

    def changed_share(self, boxes: Floats) -> Floats:
        corners = self._corners(boxes)
        return self._changed_points(boxes) / (corners[:, 2:] - corners[:, :2]).prod(axis=1).clip(min=1)

    def restart(self, boxes: Floats) -> None:
        """Begin afresh after a look that found road users in `boxes`."""
        for left, top, right, bottom in self._corners(boxes).tolist():
            self._road[top:bottom, left:right] = 255
        self._restlessness *= FORGIVENESS
        unexplained = cv2.dilate(self._changed & ~self._road, _NEARBY) > 0
        if _is_small(unexplained):
            self._restlessness += unexplained
        ignored = (self._restlessness > RESTLESS) & (self._road == 0)
        self._heeded[:] = 255
        if _is_small(ignored):
            self._heeded[ignored] = 0
        self._reference = self._latest
        self._changed[:] = 0

    def _changed_points(self, boxes: Floats) -> Floats:
        left, top, right, bottom = self._corners(boxes).T
        total = cv2.integral(self._changed & self._heeded)
        return (total[bottom, right] - total[top, right] - total[bottom, left] + total[top, left]) / 255

    def _corners(self, boxes: Floats) -> Integers:
        outward = np.nan_to_num(boxes) * self._scale + (0, 0, 1, 1)
        return np.clip(outward, 0, self._road.shape[::-1] * 2).astype(np.int64)


def _is_small(places: Flags) -> bool:
    return bool(places.mean() < MOST_RESTLESS_SHARE)

"""Where the picture has changed since the detector last looked."""

import cv2
import numpy as np

from tracking.frames import Frame, Image
from tracking.tracks import Floats

CHANGE = 20
"""Grey levels. Less is noise or light."""
LEAST_POINTS = 4
RESTLESS = 100
"""Points that keep changing with no road user on them (a clock, leaves) count up to 255, and past this are ignored."""


class Activity:
    def __init__(self, frame: Frame) -> None:
        self._scale = frame.thumbnail.shape[1] / frame.size[0]
        self._reference = self._latest = frame.thumbnail
        self._restlessness = np.zeros_like(self._reference)
        self._calm = np.full_like(self._reference, 255)
        self.changed: Image = np.zeros_like(self._reference)
        self.stirred = False
        """Whether anything has moved since the last look."""

    def observe(self, frame: Frame) -> None:
        self._latest = frame.thumbnail
        _, different = cv2.threshold(
            cv2.absdiff(self._latest, self._reference), CHANGE, 255, cv2.THRESH_BINARY
        )
        self.changed |= different
        self.stirred = cv2.countNonZero(self.changed & self._calm) >= LEAST_POINTS

    def explain(self, boxes: Floats) -> None:
        """Start afresh after a look that found `boxes`."""
        self._reference = self._latest
        self.changed[:] = 0

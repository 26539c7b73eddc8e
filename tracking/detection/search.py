"""Where in the picture a network looks."""

from collections.abc import Callable
from dataclasses import dataclass

from tracking.activity import Activity
from tracking.boxes import Detections, Flags
from tracking.frames import Frame, Image
from tracking.tracks import Floats


@dataclass(frozen=True)
class NetworkDetector:
    detect: Callable[[Image], Detections]
    pixels: int
    """How many pixels the network takes in."""
    interval: float

    def new_search(self) -> "NetworkSearch":
        return NetworkSearch(self)


class NetworkSearch:
    def __init__(self, detector: NetworkDetector) -> None:
        self._detector = detector

    def look(self, frame: Frame, activity: Activity, tracked: Floats) -> tuple[Detections, Flags | bool]:
        return self._detector.detect(frame.image), True

"""What one camera shows now. Its thread writes this, and any number of browsers read it."""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from detectors.traffic.rules import Rules
from oddlane.evidence.overlay import rows_at
from oddlane.evidence.pictures import Picture
from tracking.camera import Camera
from tracking.tracks import Tracks, concatenate

SILENT_SECONDS = 15
"""A camera from which nothing at all arrives for this long is offline."""
MOMENTS_PER_BATCH = 5
KEPT_MOMENTS = 40
KEPT_BATCHES = 240


@dataclass
class Moment:
    """One frame of the live view."""

    time: float
    picture: bytes | None
    tracks: Tracks

    @cached_property
    def json(self) -> msgspec.Raw:
        """Made when the first browser asks, and then shared by all."""
        tracks, rows = self.tracks, rows_at(self.tracks, self.time)
        extents = [None] * len(rows) if tracks.extent is None else tracks.extent[rows].round(1).tolist()
        road_users = [
            {"id": tracks.ids[track], "class": tracks.classes[track], "position": xy, "extent": extent}
            for track, xy, extent in zip(tracks.track[rows], tracks.xy[rows].tolist(), extents, strict=True)
        ]
        return msgspec.Raw(
            msgspec.json.encode({"time": self.time, "picture": self.picture, "road_users": road_users})
        )


@dataclass
class Learning:
    """How far `oddlane watch` is with a camera's next rules."""

    seen: int = 0
    needed: int = 0
    note: str | None = None
    proposal: Rules | None = None
    requested: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class LiveCamera:
    name: str
    rules: Rules | None = None
    learning: Learning | None = None
    """None where rules are mined elsewhere."""
    phase: str | None = None
    feed: Camera | None = None
    """None where the camera is read elsewhere."""
    ended: bool = False
    view_accepted: threading.Event = field(default_factory=threading.Event)
    """Set when the engineer takes a moved camera's view for its usual one."""
    heard_at: float = field(default_factory=time.monotonic)
    batches: deque[Tracks] = field(default_factory=lambda: deque(maxlen=KEPT_BATCHES))
    moments: deque[Moment] = field(default_factory=lambda: deque(maxlen=KEPT_MOMENTS))

    def show(self, tracks: Tracks, pictures: Sequence[Picture] | None) -> None:
        """Take a batch and its pictures, or None for a source that has only tracks."""
        self.heard_at = time.monotonic()
        self.batches.append(tracks)
        if pictures is not None:
            self.moments.extend(Moment(picture.time, picture.jpeg, tracks) for picture in pictures)
        elif tracks.fault != "offline":
            times = np.linspace(tracks.start, tracks.end, MOMENTS_PER_BATCH, endpoint=False).tolist()
            self.moments.extend(Moment(moment, None, tracks) for moment in times)

    @property
    def health(self) -> str:
        if self.ended:
            return "ended"
        if time.monotonic() - self.heard_at > SILENT_SECONDS:
            return "offline"
        return (self.batches[-1].fault or "live") if self.batches else "connecting"

    def moments_after(self, after: float = -math.inf) -> list[Moment]:
        # Copying a deque is atomic; looping over one that another thread appends to is not.
        return [moment for moment in self.moments.copy() if moment.time > after]

    def recent_tracks(self) -> Tracks | None:
        batches = list(self.batches.copy())
        return concatenate(batches) if batches else None

    def picture(self) -> bytes | None:
        return self.moments[-1].picture if self.moments else None

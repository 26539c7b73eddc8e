"""Video to tracks, from a recording or from a live camera."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tracking.camera import TIMEOUT_SECONDS, Camera
from tracking.detection import Detector
from tracking.follower import INSTANT, OUTAGE_SECONDS, Follower, spans
from tracking.frames import Frame
from tracking.tracks import Tracks
from tracking.video import read_recording

OnFrame = Callable[[Frame], object] | None

log = logging.getLogger(__name__)


def track_recording(
    paths: Sequence[Path], detector: Detector, *, fps: float | None = None, on_frame: OnFrame = None
) -> Iterator[Tracks]:
    """Batches of at most 0.5 s from consecutive files. `on_frame` is called with every frame."""
    follower = Follower(detector)
    for frame in read_recording(paths, fps):
        if on_frame:
            on_frame(frame)
        yield from follower.push(frame)
    yield from follower.finish()


def with_fault_warnings(batches: Iterable[Tracks]) -> Iterator[Tracks]:
    """For output that has no place for a camera's faults."""
    fault, origin = None, None
    for batch in batches:
        origin = batch.start if origin is None else origin
        if batch.fault and batch.fault != fault:
            seconds = batch.start - origin
            log.warning("the camera seems %s at %.0f s; do not trust the tracks there", batch.fault, seconds)
        fault = batch.fault
        yield batch


def at_first_size(batches: Iterable[Tracks]) -> Iterator[Tracks]:
    """For output that states one picture size, though the camera's resolution may change."""
    first = None
    for batch in batches:
        first = first or batch.picture
        if first and batch.picture and batch.picture != first and batch.extent is not None:
            scale = np.divide(first, batch.picture)
            batch = replace(batch, xy=batch.xy * scale, extent=batch.extent * scale, picture=first)
        yield batch


def track_camera(
    url: str,
    detector: Detector,
    stop: threading.Event,
    on_frame: OnFrame = None,
    timeout: float = TIMEOUT_SECONDS,
) -> "LiveTracks":
    return LiveTracks(Camera(url, timeout), detector, stop, on_frame)


class LiveTracks:
    """Batches of at most 0.5 s on the Unix clock, until `stop` is set or a recording ends.

    During an outage they are empty, with the fault "offline". `camera` holds the counters.
    """

    def __init__(self, camera: Camera, detector: Detector, stop: threading.Event, on_frame: OnFrame) -> None:
        self.camera = camera
        self._detector, self._stop, self._on_frame = detector, stop, on_frame

    def __iter__(self) -> Iterator[Tracks]:
        camera = self.camera
        # A random prefix, so that no id comes again after a restart.
        follower = Follower(self._detector, prefix=f"{secrets.token_hex(4)}-")
        # A camera gets its whole time-out to connect before it is called offline.
        accounted, deadline = camera.now(), camera.now() + camera.timeout
        camera.open()
        try:
            while not self._stop.is_set() and not camera.ended:
                frame = camera.read(timeout=0.25)
                if frame is not None:
                    if frame.time >= accounted:
                        if self._on_frame:
                            self._on_frame(frame)
                        yield from follower.push(frame)
                        accounted, deadline = frame.time + INSTANT, camera.now() + OUTAGE_SECONDS
                elif (now := camera.now()) > max(deadline, accounted):
                    yield from follower.finish(accounted)
                    yield from (Tracks(start, end, fault="offline") for start, end in spans(accounted, now))
                    accounted = now
            yield from follower.finish()
        finally:
            camera.close()

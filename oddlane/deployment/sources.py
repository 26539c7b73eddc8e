"""Turns the cameras of the settings into feeds: live video, recordings and trajectory files."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import asdict
from prometheus_client import Counter, Gauge

from detectors.anomaly import Anomaly
from oddlane.evidence.recorder import Recorder
from oddlane.evidence.store import EvidenceStore
from oddlane.settings import CameraSettings, Settings
from streams.ingest.feed import Feed
from streams.ingest.spool import Spool
from streams.monitoring import Health
from tracking import tables
from tracking.detection import Detector, load_detector
from tracking.pipeline import LiveTracks, track_camera, track_recording
from tracking.tracks import Tracks
from tracking.video import is_video, recording_seconds

BATCH_SECONDS = 0.5

FRAMES = Counter("oddlane_frames", "Frames decoded", ["source"])
DROPS = Counter("oddlane_dropped_frames", "Frames that were damaged, or that came too fast", ["source"])
RECONNECTIONS = Counter("oddlane_reconnections", "Attempts to reach the camera again", ["source"])
FRAME_AGE = Gauge("oddlane_last_frame_age_seconds", "Since the last frame, or since the start", ["source"])


class Sources(ExitStack):
    """All of one process's cameras share one detector, which is loaded only if one of them has video."""

    def __init__(self, settings: Settings, health: Health) -> None:
        super().__init__()
        self.settings, self.health = settings, health
        self.stop = threading.Event()
        self.recorders: dict[str, Recorder] = {}

    @cached_property
    def detector(self) -> Detector:
        return load_detector(**asdict(self.settings.detector))

    def feed(self, name: str, camera: CameraSettings) -> Feed:
        storage, source = self.settings.storage, camera.source.reveal()
        file = storage.folder / "spool" / f"{self.settings.kafka.prefix}.{quote(name, safe='')}.sqlite"
        spool = self.enter_context(closing(Spool(file, storage.spool_megabytes * 10**6)))
        path = Path(source)
        is_live = "://" in source or source.isdecimal() or path.is_char_device()
        if is_live or (camera.real_time and is_video(path)):
            return Feed(name, self._live(name, source), spool)
        status = path.stat()
        recording = f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {camera.columns} {camera.fps}"
        if is_video(path):
            recording_seconds([path])  # refuses a bad file before the model is fetched
            count = FRAMES.labels(name).inc
            batches = track_recording([path], self.detector, fps=camera.fps, on_frame=lambda _: count())
            return Feed(name, batches, spool, recording)
        batches = tables.read_tracks(path, camera.columns, camera.fps).batches(BATCH_SECONDS)
        if camera.real_time:
            batches = self._paced(batches, spool.reached(recording))
        return Feed(name, batches, spool, recording)

    def cut_evidence(self, anomaly: Anomaly) -> None:
        if recorder := self.recorders.get(anomaly.source):
            recorder.add_anomaly(anomaly)

    def _live(self, name: str, source: str) -> Iterator[Tracks]:
        recorder = Recorder(name, EvidenceStore.from_settings(self.settings), share_picture=True)
        live = track_camera(source, self.detector, self.stop, on_frame=recorder.add_frame)
        self.recorders[name] = self.enter_context(recorder)
        camera, started = live.camera, live.camera.now()
        FRAME_AGE.labels(name).set_function(lambda: camera.now() - (camera.last_frame_time or started))
        return self._observed(name, live, recorder)

    def _observed(self, name: str, live: LiveTracks, recorder: Recorder) -> Iterator[Tracks]:
        camera, counted = live.camera, {FRAMES: 0, DROPS: 0, RECONNECTIONS: 0}
        for batch in live:
            recorder.add_tracks(batch)
            totals = {FRAMES: camera.frames, DROPS: camera.drops, RECONNECTIONS: camera.reconnections}
            for counter, total in totals.items():
                counter.labels(name).inc(total - counted[counter])
            counted = totals
            if batch.fault:
                self.health.fail(f"camera {name}", ": ".join(filter(None, [batch.fault, camera.problem])))
            else:
                self.health.recover(f"camera {name}")
            yield batch

    def _paced(self, batches: Iterable[Tracks], reached: float) -> Iterator[Tracks]:
        shift = None
        for batch in batches:
            if batch.end > reached:
                shift = time.monotonic() - batch.start if shift is None else shift
                self.stop.wait(batch.end + shift - time.monotonic())
            yield batch

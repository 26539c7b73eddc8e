"""Keeps a live camera's last minute, and cuts evidence from it when an anomaly is reported."""

import logging
import math
import threading
import time
from collections import deque
from typing import Self

import av

from detectors.anomaly import Anomaly
from oddlane.evidence.cut import clip_span, cut
from oddlane.evidence.pictures import SPACING, Picture, shrink, to_jpeg
from oddlane.evidence.store import EvidenceStore
from tracking.frames import Frame
from tracking.tracks import Tracks, concatenate

KEPT_SECONDS = 60
MOST_WAITING = 32
"""Anomalies that may wait for their clip. In a flood the rest get none, and tracking keeps its CPU."""
TICK_SECONDS = 0.5
PRUNE_SECONDS = 60

log = logging.getLogger(__name__)


class Recorder:
    """The `add_` methods are quick and may be called from any thread; the cutting has a thread of its own.

    With `share_picture` it also leaves the newest picture in the store, for `oddlane serve`.
    """

    def __init__(self, camera: str, store: EvidenceStore, share_picture: bool = False) -> None:
        self._camera, self._store, self._share_picture = camera, store, share_picture
        self._pictures: deque[Picture] = deque(maxlen=round(KEPT_SECONDS / SPACING))
        self._batches: deque[Tracks] = deque(maxlen=4 * KEPT_SECONDS)
        self._waiting: dict[str, Anomaly] = {}
        self._problem: str | None = None
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"evidence {camera}")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    def add_frame(self, frame: Frame) -> None:
        if not self._pictures or frame.time - self._pictures[-1].time >= SPACING:
            picture = Picture(frame.time, to_jpeg(shrink(frame)))
            with self._lock:
                self._pictures.append(picture)

    def add_tracks(self, tracks: Tracks) -> None:
        with self._lock:
            self._batches.append(tracks)

    def add_anomaly(self, anomaly: Anomaly) -> None:
        """Any revision of any anomaly: those that need no evidence from this camera are ignored."""
        if anomaly.source != self._camera or anomaly.kind == "learning":
            return
        with self._lock:
            is_new = anomaly.revision == 0 and len(self._waiting) < MOST_WAITING
            if is_new or anomaly.id in self._waiting:
                self._waiting[anomaly.id] = anomaly

    def pictures_between(self, start: float, end: float) -> list[Picture]:
        with self._lock:
            return [picture for picture in self._pictures if start <= picture.time < end]

    def _run(self) -> None:
        pruned, closing = -math.inf, False
        while not closing:
            closing = self._closing.wait(TICK_SECONDS)
            try:
                if time.monotonic() - pruned > PRUNE_SECONDS:
                    pruned = time.monotonic()
                    self._store.prune()
                self._cut_those_ready(closing)
                if self._share_picture and self._pictures:
                    self._store.share_picture(self._camera, self._pictures[-1])
            except (OSError, av.FFmpegError) as error:
                self._report(str(error))

    def _cut_those_ready(self, closing: bool) -> None:
        with self._lock:
            seen = math.inf if closing else self._batches[-1].end if self._batches else -math.inf
            ready = [anomaly for anomaly in self._waiting.values() if clip_span(anomaly)[1] <= seen]
            for anomaly in ready:
                del self._waiting[anomaly.id]
            pictures, batches = list(self._pictures), list(self._batches)
        for anomaly in ready:
            if not batches or self._store.find(f"{anomaly.id}.mp4"):
                continue
            if not self._store.has_room():
                self._report(f"the disk that holds {self._store.folder} is nearly full")
            elif evidence := cut(anomaly, pictures, concatenate(batches)):
                self._store.save(anomaly.id, evidence)
                self._problem = None

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("%s: no evidence is saved, but detection goes on: %s", self._camera, problem)
        self._problem = problem

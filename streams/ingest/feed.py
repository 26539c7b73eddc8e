"""One camera's way from its source into its spool."""

import math
import threading
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from prometheus_client import Counter

from streams.ingest.spool import Spool
from streams.messages import encode_tracks, split_to_fit
from streams.monitoring import Health
from tracking.tracks import Tracks

OBSERVATIONS = Counter("oddlane_ingested_observations", "Observations spooled", ["source"])
DROPPED = Counter("oddlane_spool_dropped_batches", "Oldest batches dropped from a full spool", ["source"])


@dataclass(frozen=True)
class Feed:
    camera: str
    batches: Iterable[Tracks]
    spool: Spool
    recording: str | None = None
    """Identifies a source that gives the same batches on every reading: it can wait, and be resumed."""

    def fill_spool(self, stop: threading.Event, health: Health, on_added: Callable[[], object]) -> None:
        """Until the batches end. A live source ends them itself when `stop` is set, after its last tracks."""
        sender, sequence = uuid.uuid4().hex[:12], 0
        reached = self.spool.reached(self.recording) if self.recording else -math.inf

        def add(tracks: Tracks, last: bool = False) -> None:
            nonlocal sequence
            self._make_room(stop, health)
            message = encode_tracks(tracks, self.camera, sender=sender, sequence=sequence, last=last)
            self.spool.add(message, self.recording, math.inf if last else tracks.end)
            sequence += 1
            OBSERVATIONS.labels(self.camera).inc(len(tracks))
            on_added()

        if reached == math.inf:
            return
        batch = None
        for batch in self.batches:
            if self.recording and stop.is_set():
                return
            for part in split_to_fit(batch):
                if part.end > reached:
                    add(part)
        if batch is not None and not stop.is_set():
            add(batch.between(batch.end, batch.end), last=True)

    def _make_room(self, stop: threading.Event, health: Health) -> None:
        part = f"spool of {self.camera}"
        if self.recording:
            while self.spool.is_full() and not stop.wait(0.05):
                pass
        elif self.spool.is_full():
            health.fail(part, "full, so the oldest tracks are being dropped")
            while self.spool.is_full():
                self.spool.remove_through(max((id for id, _ in self.spool.oldest(1)), default=0))
                DROPPED.labels(self.camera).inc()
        elif self.spool.size() < 0.9 * self.spool.most_bytes:
            health.recover(part)

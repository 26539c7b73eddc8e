"""The traffic worker's job: a Junction for each camera, fed from the tracks topic."""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import replace

import msgspec
from msgspec import Struct, field
from prometheus_client import Counter, Gauge

from detectors.traffic.events import Findings
from detectors.traffic.junction import Junction
from streams.messages import Events, SignalStates, TrackBatch, decode
from streams.monitoring import log
from streams.rules_store import Publication, RulesStore
from streams.settings import StreamSettings
from streams.topics import Topic
from streams.worker.job import Host, Job, Output, Record
from tracking.errors import InputError
from tracking.tracks import Tracks

REMEMBERED_SENDERS = 8
WINDOW_SECONDS = 10
MOST_TRACKS_A_WINDOW = 4_000
MOST_ROWS_A_WINDOW = 600_000

OBSERVATIONS = Counter("oddlane_observations", "Observations scored")
RULES = Gauge("oddlane_rules", "1 for the version in use; `none` while learning", ["source", "version"])
LAST_BATCH = Gauge("oddlane_last_batch_seconds", "When Kafka took the last batch processed", ["source"])


class Window(Struct):
    """What a camera has sent in one stretch of its clock. The limits on it bound a Junction's state."""

    number: int = 0
    ids: set[str] = set()
    rows: int = 0

    def with_batch(self, batch: TrackBatch) -> "Window":
        number = int(batch.start // WINDOW_SECONDS)
        before = self if number == self.number else Window(number)
        after = Window(number, before.ids.union(batch.ids), before.rows + len(batch.time))
        if len(after.ids) > MOST_TRACKS_A_WINDOW or after.rows > MOST_ROWS_A_WINDOW:
            limit = f"{MOST_TRACKS_A_WINDOW} tracks or {MOST_ROWS_A_WINDOW} rows"
            raise InputError(f"the camera has sent over {limit} for {WINDOW_SECONDS} s")
        return after


class Progress(Struct):
    """What a camera keeps besides its Junction."""

    publication: str | None = None
    """Of the rules in use."""
    seen: str | None = None
    """The latest publication dealt with, whose rules may have been unreadable."""
    end: float | None = None
    """Of the last batch of the recording under way."""
    received: float = 0
    """When Kafka took the last batch."""
    moved_for: str | None = None
    """The sender that saw the camera move. A later one knows only the new view, and takes it for sound."""
    sequences: dict[str, int] = {}
    window: Window = field(default_factory=Window)


def traffic_job(settings: StreamSettings) -> Job:
    store = RulesStore(settings)

    async def open_camera(source: str, saved: bytes | None) -> Camera:
        if saved is None:
            return Camera(store, source, Progress(), Junction(source, None))
        progress, state = msgspec.msgpack.decode(saved, type=tuple[Progress, bytes])
        if progress.publication is None:
            return Camera(store, source, progress, Junction(source, None, state))
        if publication := await asyncio.to_thread(store.get, source, progress.publication):
            return Camera(store, source, progress, Junction(source, publication.rules, state))
        log.warning("%s: the rules of its checkpoint are no longer in Redis, so it starts afresh", source)
        return Camera(store, source, Progress(sequences=progress.sequences), Junction(source, None))

    return Job("traffic", Topic.TRACKS, open_camera, _report_cameras)


async def _report_cameras(host: Host) -> None:
    """Keep the gauges to the cameras that this worker holds now, and to their present rules."""
    reported: dict[str, str] = {}
    while True:
        cameras: Mapping[str, Camera] = host.processors()
        versions = {name: each.rules_version for name, each in cameras.items()}
        for name, _ in reported.items() - versions.items():
            RULES.remove_by_labels({"source": name})
            LAST_BATCH.remove_by_labels({"source": name})
        for name, camera in cameras.items():
            RULES.labels(name, versions[name]).set(1)
            LAST_BATCH.labels(name).set(camera.progress.received)
        reported = versions
        await asyncio.sleep(1)


class Camera:
    def __init__(self, store: RulesStore, source: str, progress: Progress, junction: Junction) -> None:
        self.store, self.source, self.progress, self.junction = store, source, progress, junction
        self._rules_stamp: bytes | None = None
        self._rules_hold_until = -math.inf

    @property
    def rules_version(self) -> str:
        return self.junction.rules.version if self.junction.rules else "none"

    async def process(self, record: Record) -> list[Output]:
        batch, progress = decode(record.value, TrackBatch), self.progress
        if batch.source != self.source:
            raise InputError("`source` differs from the record's key")
        if batch.sequence <= progress.sequences.get(batch.sender, -1):
            return []
        progress.window = progress.window.with_batch(batch)
        publication = await self._due_rules(record.received)
        findings, phase = Findings(), self.junction.phase
        if progress.end is not None and batch.start < progress.end:
            log.warning("%s: time went back, so a new recording begins", self.source)
            self._end_recording(findings)
        if publication:
            self._switch(publication, findings)
        findings.extend(self.junction.process(self._tracks(batch)))
        self._count(batch, record)
        if batch.last:
            self._end_recording(findings)
        return self._messages(findings, record.offset, phase)

    def save(self) -> bytes:
        return msgspec.msgpack.encode((self.progress, self.junction.save()))

    async def _due_rules(self, received: float) -> Publication | None:
        stamp = await self.store.stamp(received)
        if stamp == self._rules_stamp and received < self._rules_hold_until:
            return None
        known, starting = self.progress.seen, self.progress.end is None
        following = await asyncio.to_thread(self.store.following, self.source, known)
        self._rules_stamp, self._rules_hold_until = stamp, following.applies_from if following else math.inf
        # A recording without rules takes the first ones from its start, even if they came later.
        if following is None or (received < following.applies_from and (known or not starting)):
            return None
        self._rules_hold_until = -math.inf
        return await asyncio.to_thread(self.store.in_force, self.source, received) or following

    def _tracks(self, batch: TrackBatch) -> Tracks:
        """A camera that moved stays so until the same sender sees it back, or rules are published."""
        progress = self.progress
        if batch.fault == "moved" and self.junction.rules:
            progress.moved_for = progress.moved_for or batch.sender
        elif batch.fault is None and progress.moved_for == batch.sender:
            progress.moved_for = None
        still_moved = progress.moved_for and not batch.fault
        if batch.last:
            progress.moved_for = None
        return replace(batch.tracks(), fault="moved") if still_moved else batch.tracks()

    def _switch(self, publication: Publication, findings: Findings) -> None:
        self.progress.seen = publication.id
        try:
            rules = publication.rules
        except InputError as error:
            log.error("%s: rules %s are not used: %s", self.source, publication.version, error)
            return
        self.progress.publication, self.progress.moved_for = publication.id, None
        log.info("%s: now using rules %s", self.source, rules.version)
        if self.progress.end is None:
            self.junction = Junction(self.source, rules)
        else:
            findings.extend(self.junction.adopt(rules))

    def _end_recording(self, findings: Findings) -> None:
        findings.extend(self.junction.finish())
        self.junction, self.progress.end = Junction(self.source, self.junction.rules), None
        self._rules_hold_until = -math.inf

    def _count(self, batch: TrackBatch, record: Record) -> None:
        sequences = self.progress.sequences
        self.progress.end, sequences[batch.sender] = batch.end, batch.sequence
        if len(sequences) > REMEMBERED_SENDERS:
            del sequences[next(iter(sequences))]
        OBSERVATIONS.inc(len(batch.time))
        self.progress.received = record.received

    def _messages(self, findings: Findings, offset: int, earlier_phase: str | None) -> list[Output]:
        lists: dict[Topic, list] = {
            Topic.ATOMIC_EVENTS: findings.atomic_events,
            Topic.SEQUENCE_WINDOWS: findings.sequence_windows,
            Topic.TRANSACTIONS: findings.transactions,
            Topic.JOURNEYS: findings.journeys,
        }
        messages: list[Output] = [(Topic.ANOMALIES, anomaly) for anomaly in findings.anomalies]
        for topic, events in lists.items():
            if events:
                messages.append((topic, Events(version=1, source=self.source, offset=offset, events=events)))
        if findings.signal_states or self.junction.phase != earlier_phase:
            states, phase = findings.signal_states, self.junction.phase
            message = SignalStates(version=1, source=self.source, offset=offset, events=states, current=phase)
            messages.append((Topic.SIGNAL_STATES, message))
        return messages

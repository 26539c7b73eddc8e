"""A camera's past, read back from the tracks topic."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import suppress

from aiokafka import TopicPartition

from streams.kafka import KAFKA_FAILURES, explain, open_reader, partition_of, read_range
from streams.messages import TrackBatch, decode
from streams.monitoring import log
from streams.settings import KafkaSettings
from streams.topics import Topic
from tracking.errors import InputError
from tracking.tracks import Tracks, concatenate

CLOCK_ERROR_SECONDS = 3600
"""How far a camera's clock may be ahead of the broker's without its first batches being passed over."""
CLOCK_STEP_SECONDS = 60
"""A smaller step back is a clock being set right, and only the overlap is left out."""
BATCHES_A_CHUNK = 1000
MOST_ROWS = 10_000_000
"""Half a day of a busy junction, which takes some 2 GB to mine."""


def read_tracks_topic(
    kafka: KafkaSettings, camera: str, start: float = -math.inf, end: float = math.inf
) -> Tracks:
    """What `camera` saw between two times on its own clock, but for spans when it had a fault.

    Where time went back, or the picture changed size or moved, only what came afterwards is returned.
    """
    try:
        chunks = asyncio.run(_read(kafka, camera, start, end))
    except KAFKA_FAILURES as error:
        raise InputError(explain(kafka, error)) from None
    if not chunks:
        when = " for that time; a file without dates starts at 0 s" if math.isfinite(start) else ""
        raise InputError(f"{Topic.TRACKS.on(kafka)} holds nothing from the camera {camera}{when}")
    return concatenate(chunks)


async def _read(kafka: KafkaSettings, camera: str, start: float, end: float) -> list[Tracks]:
    kept = _Newest()
    sequences: dict[str, int] = {}
    reached, picture, moved_for, ended = -math.inf, None, None, False
    async for batch in _batches(kafka, camera, start):
        if batch.sequence <= sequences.get(batch.sender, -1):
            continue
        sequences[batch.sender] = batch.sequence
        if batch.end <= start or batch.start >= end:
            continue
        if batch.fault:
            moved_for = batch.sender if batch.fault == "moved" else moved_for
            continue
        # A restart takes the new view for the usual one; without one, the old view has come back.
        has_new_view, moved_for = moved_for not in (None, batch.sender), None
        went_back = batch.start < reached - (0 if ended else CLOCK_STEP_SECONDS)
        if has_new_view or went_back or batch.picture not in (None, picture):
            if kept.rows:
                cause = "its clock went back" if went_back else "its picture changed"
                log.warning(
                    "%s: %s, so the %d observations before that are left out", camera, cause, kept.rows
                )
            kept, reached, picture = _Newest(), -math.inf, batch.picture
        first, last = max(start, reached, batch.start), min(end, batch.end)
        if first < last:
            whole = (first, last) == (batch.start, batch.end)
            kept.add(batch.tracks() if whole else batch.tracks().between(first, last))
            reached = last
        ended = batch.last
    if kept.dropped:
        log.warning(
            "%s: only the newest %d observations are read; --since and --until choose others",
            camera,
            kept.rows,
        )
    return [*kept.chunks, *kept.batches]


class _Newest:
    """The last batches added, up to MOST_ROWS."""

    def __init__(self) -> None:
        self.chunks: list[Tracks] = []
        self.batches: list[Tracks] = []
        self.rows, self.dropped = 0, False

    def add(self, batch: Tracks) -> None:
        self.batches.append(batch)
        self.rows += len(batch)
        if len(self.batches) == BATCHES_A_CHUNK:  # small batches take several times their rows' memory
            self.chunks.append(concatenate(self.batches))
            self.batches = []
        while self.rows > MOST_ROWS:
            self.rows -= len((self.chunks or self.batches).pop(0))
            self.dropped = True


async def _batches(kafka: KafkaSettings, camera: str, start: float) -> AsyncIterator[TrackBatch]:
    topic, key = Topic.TRACKS.on(kafka), camera.encode()
    async with open_reader(kafka) as reader:
        if not (partitions := (await reader._client.fetch_all_metadata()).partitions_for_topic(topic)):
            return
        where = TopicPartition(topic, partition_of(key, len(partitions)))
        # A batch reaches Kafka after it was seen, perhaps long after: so only the start can be looked up.
        earliest = round(max(0, start - CLOCK_ERROR_SECONDS) * 1000)
        if first := (await reader.offsets_for_times({where: earliest}))[where]:
            async for record in read_range(
                reader, where, first.offset, (await reader.end_offsets([where]))[where]
            ):
                if record.key == key:
                    with suppress(InputError):  # the worker reports these
                        yield decode(record.value or b"", TrackBatch)

"""One partition of a job's input: its sources' processors, and how far they have read."""

import asyncio
import time
from typing import Protocol

import msgspec
from aiokafka.errors import KafkaError
from prometheus_client import Counter

from detectors.anomaly import Anomaly
from streams.kafka import PATIENCE_SECONDS
from streams.messages import DeadLetter
from streams.monitoring import log
from streams.redis import RedisUnavailable
from streams.topics import MAXIMUM_INPUT_BYTES, MAXIMUM_OUTPUT_BYTES, Topic
from streams.worker.checkpoints import Checkpoint
from streams.worker.job import Job, Output, Processor, Record
from streams.worker.outlet import Outlet
from tracking.errors import InputError

MAXIMUM_SOURCES = 1000
MAXIMUM_KEY_BYTES = 256
QUIET_SECONDS = 60
"""After a dead letter is logged, so that a stream of them does not flood the log."""

RECORDS = Counter("oddlane_records", "Records read from the input topic")
DEAD_LETTERS = Counter("oddlane_dead_letters", "Records set aside")
ANOMALIES = Counter("oddlane_anomalies", "New anomalies published", ["source", "level"])


class OutputLost(KafkaError):
    """The producer gave up on a message. It may never work again, so the worker starts afresh."""


class KafkaRecord(Protocol):
    offset: int
    key: bytes | None
    value: bytes | None


class Partition:
    def __init__(self, job: Job, outlet: Outlet, number: int, token: str, offset: int) -> None:
        self.job, self.outlet = job, outlet
        self.number, self.token = number, token
        self.offset = self.committed = offset
        self.processors: dict[str, Processor] = {}
        self._states: dict[str, bytes] = {}
        """The saved form of each processor that has not changed since."""
        self._undelivered: set[asyncio.Future] = set()
        self._lost: BaseException | None = None
        self._quiet_until = 0.0

    async def restore(self, checkpoint: Checkpoint) -> None:
        for source, state in checkpoint.states.items():
            self.processors[source] = await self.job.open(source, state)

    async def take(self, record: KafkaRecord, received: float) -> None:
        """Process the next record, and hand its output to the producer."""
        try:
            encoded = [
                (topic, message, _encode(message)) for topic, message in await self._run(record, received)
            ]
        except RedisUnavailable:
            raise
        except Exception as error:
            # Even a fault of ours: stopping would stall every source behind this record, at each restart.
            letter = self._dead_letter(record, error)
            encoded = [(Topic.DEAD_LETTERS, letter, _encode(letter))]
        key = record.key and record.key[:MAXIMUM_KEY_BYTES]
        for topic, message, value in encoded:
            try:
                delivery = await self.outlet.send(topic, key, value)
            except KafkaError as error:
                raise OutputLost(repr(error)) from error
            self._undelivered.add(delivery)
            delivery.add_done_callback(self._settle)
            if isinstance(message, Anomaly) and message.revision == 0:
                ANOMALIES.labels(message.source, message.level).inc()
        self.offset = record.offset + 1
        RECORDS.inc()

    def snapshot(self) -> Checkpoint:
        for source in self.processors.keys() - self._states.keys():
            self._states[source] = self.processors[source].save()
        return Checkpoint(self.offset, dict(self._states))

    async def delivered(self) -> None:
        """Wait until Kafka holds all output so far."""
        if self._undelivered and (await asyncio.wait(self._undelivered, timeout=PATIENCE_SECONDS))[1]:
            raise TimeoutError("output is not getting through")
        if self._lost:
            raise OutputLost(repr(self._lost))

    async def _run(self, record: KafkaRecord, received: float) -> list[Output]:
        source = _source(record.key)
        if record.value is None:
            raise InputError("the record has no value")
        if len(record.value) > MAXIMUM_INPUT_BYTES:
            raise InputError(f"the record is over {MAXIMUM_INPUT_BYTES} bytes")
        if source not in self.processors and len(self.processors) >= MAXIMUM_SOURCES:
            raise InputError(f"its partition already holds {MAXIMUM_SOURCES} sources")
        processor = self.processors.get(source) or await self.job.open(source, None)
        self._states.pop(source, None)
        outputs = list(await processor.process(Record(record.value, record.offset, received)))
        self.processors[source] = processor
        return outputs

    def _dead_letter(self, record: KafkaRecord, error: Exception) -> DeadLetter:
        DEAD_LETTERS.inc()
        is_ours = not isinstance(error, InputError)
        reason = (f"internal error: {error!r}" if is_ours else str(error))[:500]
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + QUIET_SECONDS
            where = f"offset {record.offset} of partition {self.number}"
            log.warning("%s goes to %s: %r", where, Topic.DEAD_LETTERS, reason, exc_info=is_ours)
        return DeadLetter(
            version=1,
            topic=self.job.topic.on(self.outlet.kafka),
            partition=self.number,
            offset=record.offset,
            reason=reason,
            excerpt=(record.value or b"")[:1000].decode(errors="replace"),
        )

    def _settle(self, delivery: asyncio.Future) -> None:
        self._undelivered.discard(delivery)
        self._lost = self._lost or (
            asyncio.CancelledError() if delivery.cancelled() else delivery.exception()
        )


def _source(key: bytes | None) -> str:
    if not key or len(key) > MAXIMUM_KEY_BYTES:
        raise InputError(f"the key must be the source's name, in 1 to {MAXIMUM_KEY_BYTES} bytes")
    try:
        return key.decode()
    except UnicodeDecodeError:
        raise InputError("the key is not UTF-8 text") from None


def _encode(message: msgspec.Struct) -> bytes:
    value = msgspec.json.encode(message)
    if len(value) > MAXIMUM_OUTPUT_BYTES - 1000:
        raise InputError(f"its output would be over {MAXIMUM_OUTPUT_BYTES} bytes")
    return value

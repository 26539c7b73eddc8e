"""A worker's way out to Kafka: anomalies go at once, and the steady streams of events in bulk."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiokafka import AIOKafkaProducer

from streams.kafka import open_producer
from streams.settings import KafkaSettings
from streams.topics import Topic

STEADY = frozenset({Topic.ATOMIC_EVENTS, Topic.SEQUENCE_WINDOWS, Topic.TRANSACTIONS, Topic.JOURNEYS})
LINGER_MILLISECONDS = 500
"""A Kafka batch costs about as much CPU as a message of tracks takes to score, however little it holds."""


@dataclass(frozen=True)
class Outlet:
    kafka: KafkaSettings
    prompt: AIOKafkaProducer
    bulk: AIOKafkaProducer

    async def send(self, topic: Topic, key: bytes | None, value: bytes) -> asyncio.Future:
        """The future is done once Kafka has the message."""
        producer = self.bulk if topic in STEADY else self.prompt
        return await producer.send(topic.on(self.kafka), value, key)


@asynccontextmanager
async def open_outlet(kafka: KafkaSettings) -> AsyncIterator[Outlet]:
    async with (
        open_producer(kafka, max_batch_size=2**17) as prompt,
        open_producer(kafka, max_batch_size=2**17, linger_ms=LINGER_MILLISECONDS) as bulk,
    ):
        yield Outlet(kafka, prompt, bulk)

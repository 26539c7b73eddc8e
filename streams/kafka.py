"""Kafka clients made from the settings. Light enough for a sensor node."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import lru_cache
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import (
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    TopicAlreadyExistsError,
    for_code,
)
from aiokafka.partitioner import DefaultPartitioner
from aiokafka.structs import ConsumerRecord

from streams.settings import KafkaSettings
from streams.topics import MAXIMUM_OUTPUT_BYTES, Topic
from tracking.errors import InputError

PATIENCE_SECONDS = 15
KAFKA_FAILURES = (KafkaError, OSError)
"""What a client raises while the brokers are away. TimeoutError is an OSError."""


def client_options(kafka: KafkaSettings) -> dict[str, Any]:
    tls = kafka.tls_context()
    return {
        "bootstrap_servers": kafka.addresses,
        "client_id": "oddlane",
        "request_timeout_ms": PATIENCE_SECONDS * 1000,
        "retry_backoff_ms": 200,
        "security_protocol": ("SASL_" if kafka.password else "") + ("SSL" if tls else "PLAINTEXT"),
        "ssl_context": tls,
        "sasl_mechanism": kafka.mechanism,
        "sasl_plain_username": kafka.username,
        "sasl_plain_password": kafka.password and kafka.password.reveal(),
    }


def explain(kafka: KafkaSettings, error: BaseException) -> str:
    cause = "no connection" if isinstance(error, KafkaConnectionError) else str(error) or "no answer in time"
    return (
        f"cannot use Kafka at {', '.join(kafka.addresses)} ({cause.splitlines()[0]}); "
        "check that it runs, and the address, TLS and password under [kafka]"
    )


@asynccontextmanager
async def open_producer(kafka: KafkaSettings, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
    """A producer that keeps order and waits for every replica. Missing topics are created first."""
    await create_topics(kafka)
    producer = AIOKafkaProducer(
        **client_options(kafka),
        enable_idempotence=True,
        max_request_size=MAXIMUM_OUTPUT_BYTES,
        partitioner=lambda key, numbers, _available: partition_of(key or b"", len(numbers)),
        **options,
    )
    try:
        # It would wait for its producer id for ever.
        await asyncio.wait_for(producer.start(), PATIENCE_SECONDS)
        yield producer
    finally:
        await _briefly(producer.stop())
        if sender := producer._sender.sender_task:
            sender.cancel()
        await producer.client.close()


@asynccontextmanager
async def open_consumer(
    kafka: KafkaSettings, *topics: Topic, **options: Any
) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer that commits nothing by itself. Without `group_id` it reads every partition."""
    names = [topic.on(kafka) for topic in topics]
    consumer = AIOKafkaConsumer(*names, **client_options(kafka), enable_auto_commit=False, **options)
    try:
        await consumer.start()
        yield consumer
    finally:
        await stop_consumer(consumer)


async def stop_consumer(consumer: AIOKafkaConsumer) -> None:
    await _briefly(consumer.stop())
    await consumer._client.close()


async def _briefly(stop: Awaitable[None]) -> None:
    """While the brokers are away, a client's `stop` may never end, or end in a stray CancelledError."""
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(stop, return_exceptions=True), 2)


def open_reader(
    kafka: KafkaSettings, group: str | None = None
) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
    """A consumer for `read_range`. It can look up `group`'s offsets, and never joins it."""
    # A fetch that waits at the end of one range holds up the next request on its connection.
    return open_consumer(kafka, group_id=group, auto_offset_reset="earliest", fetch_max_wait_ms=20)


async def create_topics(kafka: KafkaSettings) -> None:
    """Create those that are missing. Topics that exist are left as they are."""
    admin = AIOKafkaAdminClient(**client_options(kafka))
    try:
        await admin.start()
        present = await admin.list_topics()
        if missing := [topic for topic in Topic if topic.on(kafka) not in present]:
            replicas = kafka.replicas or min(3, len((await admin.describe_cluster())["brokers"]))
            wanted = [
                NewTopic(
                    topic.on(kafka), kafka.partitions, replicas, topic_configs=topic.configuration(kafka)
                )
                for topic in missing
            ]
            for name, code, reason in (await admin.create_topics(wanted)).topic_errors:
                if for_code(code).retriable:
                    raise for_code(code)(reason)
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise InputError(f"Kafka refused to create the topic {name}: {reason}")
    finally:
        await admin.close()


@lru_cache(4096)  # the hash is written in Python
def partition_of(key: bytes, partitions: int) -> int:
    """Where Kafka's own clients put this key."""
    numbers = list(range(partitions))
    return DefaultPartitioner()(key, numbers, numbers)


async def read_range(
    consumer: AIOKafkaConsumer, partition: TopicPartition, start: int, end: int
) -> AsyncIterator[ConsumerRecord]:
    """The records from offset `start` up to `end`, as far as they are still kept."""
    consumer.assign([partition])
    try:
        consumer.seek(partition, start)
        while (position := await asyncio.wait_for(consumer.position(partition), PATIENCE_SECONDS)) < end:
            fetched = await consumer.getmany(timeout_ms=PATIENCE_SECONDS * 1000)
            if not fetched and await asyncio.wait_for(consumer.position(partition), 1) == position:
                raise KafkaTimeoutError(f"no answer from {partition.topic}")
            for record in fetched.get(partition, []):
                if record.offset < end:
                    yield record
    finally:
        consumer.unsubscribe()

"""Fills each camera's spool in a thread of its own, and empties them all into Kafka."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from aiokafka import AIOKafkaProducer
from prometheus_client import Counter, Gauge

from detectors.anomaly import Anomaly
from streams.ingest.feed import Feed
from streams.kafka import (
    KAFKA_FAILURES,
    PATIENCE_SECONDS,
    explain,
    open_consumer,
    open_producer,
    partition_of,
)
from streams.messages import decode
from streams.monitoring import Health, log, until_one_ends
from streams.settings import KafkaSettings
from streams.topics import Topic
from tracking.errors import InputError

RETRY_SECONDS = 1
FAREWELL_SECONDS = 5
MOST_BATCHES_AT_ONCE = 100

SENT = Counter("oddlane_sent_batches", "Batches that Kafka has taken", ["source"])
WAITING = Gauge("oddlane_spool_batches", "Batches that wait for Kafka", ["source"])
SPOOL_BYTES = Gauge("oddlane_spool_bytes", "Size of the spool", ["source"])


class Ingest:
    def __init__(
        self,
        feeds: Sequence[Feed],
        kafka: KafkaSettings,
        health: Health,
        stop: threading.Event,
        on_anomaly: Callable[[Anomaly], object] | None = None,
    ) -> None:
        """`stop` is set when it is time for the feeds' sources to end."""
        self.feeds, self.kafka, self.health, self.stop, self.on_anomaly = (
            feeds,
            kafka,
            health,
            stop,
            on_anomaly,
        )
        self._added = {feed.camera: asyncio.Event() for feed in feeds}
        for feed in feeds:
            WAITING.labels(feed.camera).set_function(feed.spool.__len__)
            SPOOL_BYTES.labels(feed.camera).set_function(feed.spool.size)

    async def run(self) -> None:
        """Until every source has ended and Kafka has it all, or until cancelled."""
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(len(self.feeds)) as threads:
            filling = [loop.run_in_executor(threads, self._fill, feed, loop) for feed in self.feeds]
            sending = asyncio.create_task(self._send())
            try:
                await until_one_ends(self._finish(filling), asyncio.shield(sending))
            finally:
                self.stop.set()
                await asyncio.wait(filling)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._emptied(), FAREWELL_SECONDS)
                sending.cancel()
                await asyncio.wait([sending])
                if left := sum(len(feed.spool) for feed in self.feeds):
                    log.warning("%d batches stay in the spool until the next start", left)

    def _fill(self, feed: Feed, loop: asyncio.AbstractEventLoop) -> None:
        feed.fill_spool(
            self.stop, self.health, partial(loop.call_soon_threadsafe, self._added[feed.camera].set)
        )

    async def _finish(self, filling: Sequence[asyncio.Future]) -> None:
        await asyncio.gather(*map(asyncio.shield, filling))
        await self._emptied()
        for feed in self.feeds:
            feed.spool.forget_recording()
        log.info("every source has ended, and Kafka has all its tracks")

    async def _emptied(self) -> None:
        while any(len(feed.spool) for feed in self.feeds):
            await asyncio.sleep(0.02)

    async def _send(self) -> None:
        while True:
            try:
                # Cameras often hang on slow links, and tracks pack to a third.
                async with open_producer(
                    self.kafka, compression_type="gzip", max_batch_size=2**19
                ) as producer:
                    self.health.recover("kafka")
                    duties = [self._empty_spool(feed, producer) for feed in self.feeds]
                    if self.on_anomaly:
                        duties.append(self._pass_on_anomalies(self.on_anomaly))
                    await until_one_ends(*duties)
            except KAFKA_FAILURES as error:
                self.health.fail("kafka", f"{explain(self.kafka, error)}. Tracks wait in the spool")
                await asyncio.sleep(RETRY_SECONDS)

    async def _empty_spool(self, feed: Feed, producer: AIOKafkaProducer) -> None:
        topic, key, added = Topic.TRACKS.on(self.kafka), feed.camera.encode(), self._added[feed.camera]
        partition = partition_of(key, len(await producer.partitions_for(topic)))
        while True:
            added.clear()
            # One Kafka batch at a time: it is stored whole or not at all, so no failure can change the order.
            batch, newest = producer.create_batch(), None
            for id, value in feed.spool.oldest(MOST_BATCHES_AT_ONCE):
                if batch.append(key=key, value=value, timestamp=None) is None:
                    break
                newest = id
            if newest is None:
                await added.wait()
                continue
            async with asyncio.timeout(PATIENCE_SECONDS):
                await (await producer.send_batch(batch, topic, partition=partition))
            feed.spool.remove_through(newest)
            SENT.labels(feed.camera).inc(batch.record_count())

    async def _pass_on_anomalies(self, on_anomaly: Callable[[Anomaly], object]) -> None:
        async with open_consumer(self.kafka, Topic.ANOMALIES, auto_offset_reset="latest") as consumer:
            async for record in consumer:
                with suppress(InputError):
                    on_anomaly(decode(record.value or b"", Anomaly))

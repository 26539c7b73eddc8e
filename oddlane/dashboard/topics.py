"""Feeds the board from the Kafka topics and the rules store."""

import asyncio
import logging
import math
import sqlite3
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.structs import ConsumerRecord

from detectors.anomaly import Anomaly
from detectors.sensors.messages import Clusters
from detectors.traffic.events import Journey
from oddlane.dashboard import history
from oddlane.dashboard.board import Board
from oddlane.dashboard.live import LiveCamera
from oddlane.evidence.pictures import Picture
from oddlane.settings import Settings
from streams.kafka import KAFKA_FAILURES, PATIENCE_SECONDS, create_topics, explain, open_consumer
from streams.messages import Events, SignalStates, TrackBatch, decode
from streams.redis import RedisUnavailable
from streams.rules_store import RulesStore
from streams.topics import Topic
from tracking.errors import InputError

STORED = (Topic.TRACKS, Topic.JOURNEYS, Topic.SIGNAL_STATES, Topic.ANOMALIES, Topic.CLUSTERS)
OFFSETS = ""
"""The source under which offsets are bookmarked, in the same transaction as what was read."""
MOST_SOURCES = 1000
RETRY_SECONDS = 2
PICTURE_SECONDS = 10
"""A camera whose shared picture is further than this from its tracks is drawn from above."""

log = logging.getLogger(__name__)


class Topics:
    def __init__(self, board: Board, settings: Settings) -> None:
        self._board, self._kafka, self._store = board, settings.kafka, RulesStore(settings)
        self._topics = {topic.on(settings.kafka): topic for topic in STORED}
        self._pictures: dict[str, deque[Picture]] = defaultdict(lambda: deque(maxlen=8))
        board.publish_rules = self._store.publish
        board.networks.update(history.sources_in(board.database, "sensor_windows"))
        for name in history.sources_in(board.database, "watched") | history.sources_in(
            board.database, "rules"
        ):
            board.cameras[name] = LiveCamera(name, history.stored_rules(board.database, name))

    async def __call__(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self._keep_trying(part, work))
                for part, work in (
                    ("kafka", self._store_all),
                    ("kafka", self._show_now),
                    ("redis", self._mirror),
                )
            ]
            await stop.wait()
            for task in tasks:
                task.cancel()

    async def _keep_trying(self, part: str, work: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await work()
            except RedisUnavailable as error:
                self._board.report(part, f"Rules cannot be read or changed: {error}.")
            except KAFKA_FAILURES as error:
                self._board.report(part, f"Nothing new arrives: {explain(self._kafka, error)}.")
            except (InputError, sqlite3.Error) as error:
                self._board.report(part, f"{error}.")
            await asyncio.sleep(RETRY_SECONDS)

    async def _store_all(self) -> None:
        """Read into the history, from where it stopped."""
        board = self._board
        await create_topics(self._kafka)
        async with open_consumer(self._kafka, *STORED, auto_offset_reset="earliest") as consumer:
            offsets = history.bookmarks(board.database, OFFSETS)
            for partition in consumer.assignment():
                if offset := offsets.get(_key(partition)):
                    consumer.seek(partition, offset)
            while True:
                if fetched := await self._fetch(consumer):
                    entries = await asyncio.to_thread(self._entries, fetched)
                    while not await asyncio.to_thread(board.record, entries):
                        await asyncio.sleep(RETRY_SECONDS)
                if sum(map(len, fetched.values())) < 500:
                    await asyncio.sleep(0.5)  # one transaction for all that arrives meanwhile

    async def _show_now(self) -> None:
        """Read into the live view, which must not wait behind a backlog."""
        await create_topics(self._kafka)
        async with open_consumer(self._kafka, Topic.TRACKS, auto_offset_reset="latest") as consumer:
            while True:
                for records in (await self._fetch(consumer)).values():
                    for record in records:
                        with suppress(InputError):  # the other reader reports it
                            self._show(record)

    async def _mirror(self) -> None:
        """Copy each camera's published rules."""
        await asyncio.to_thread(self._copy_rules)
        self._board.report("redis", None)

    async def _fetch(self, consumer: AIOKafkaConsumer) -> dict[TopicPartition, list[ConsumerRecord]]:
        fetched = await consumer.getmany(timeout_ms=5000, max_records=2000)
        if not fetched:
            # A consumer is as silent when the brokers are gone as when the roads are empty.
            await asyncio.wait_for(consumer.topics(), PATIENCE_SECONDS)
        self._board.report("kafka", None)
        return fetched

    def _entries(self, fetched: dict[TopicPartition, list[ConsumerRecord]]) -> list[history.Entry]:
        offsets = {_key(partition): records[-1].offset + 1 for partition, records in fetched.items()}
        entries = {OFFSETS: history.Entry(OFFSETS, bookmarks=offsets)}

        def entry(source: str) -> history.Entry:
            return entries.setdefault(source, history.Entry(source))

        for records in fetched.values():
            for record in records:
                try:
                    self._enter(self._topics[record.topic], record.value or b"", entry)
                except InputError as error:
                    log.warning(
                        "skipped %s/%d at %d: %s", record.topic, record.partition, record.offset, error
                    )
        return list(entries.values())

    def _enter(self, topic: Topic, value: bytes, entry: Callable[[str], history.Entry]) -> None:
        match topic:
            case Topic.TRACKS:
                batch = decode(value, TrackBatch)
                entry(self._camera(batch.source).name).add_tracks(batch.tracks())
            case Topic.JOURNEYS:
                journeys = decode(value, Events[Journey])
                entry(journeys.source).findings.journeys += journeys.events
            case Topic.SIGNAL_STATES:
                states = decode(value, SignalStates)
                entry(states.source).findings.signal_states += states.events
                self._camera(states.source).phase = states.current
            case Topic.ANOMALIES:
                anomaly = decode(value, Anomaly)
                entry(anomaly.source).findings.anomalies.append(anomaly)
            case Topic.CLUSTERS:
                clusters = decode(value, Clusters)
                entry(clusters.network).sensor_windows.append((clusters.end, value))
                self._board.networks.add(clusters.network)

    def _show(self, record: ConsumerRecord) -> None:
        batch = decode(record.value or b"", TrackBatch)
        camera, tracks = self._camera(batch.source), batch.tracks()
        camera.ended = batch.last
        # A picture is usually ahead of its tracks, and waits for them.
        pictures = self._pictures[camera.name]
        newest = self._board.evidence.shared_picture(camera.name)
        if newest and newest not in pictures:
            pictures.append(newest)
        if not newest or abs(newest.time - tracks.end) > PICTURE_SECONDS:
            camera.show(tracks, None)
        else:
            shown = camera.moments[-1].time if camera.moments else -math.inf
            camera.show(tracks, [picture for picture in pictures if shown < picture.time < tracks.end])

    def _copy_rules(self) -> None:
        for name in self._store.cameras():
            camera = self._camera(name)
            with self._board.rules_lock:
                newest = self._store.current(name)
                if newest and newest.version != (camera.rules and camera.rules.version):
                    history.record_rules(self._board.database, name, newest)
                    camera.rules = newest

    def _camera(self, name: str) -> LiveCamera:
        cameras = self._board.cameras
        if name not in cameras and len(cameras) >= MOST_SOURCES:
            raise InputError(f"the dashboard shows {MOST_SOURCES} cameras at most")
        return cameras.get(name) or cameras.setdefault(name, LiveCamera(name))


def _key(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"

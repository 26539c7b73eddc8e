"""The order of a worker's steps, which is why nothing is lost.

For each record, in order of offset:
    1. process it;
    2. hand its output to the producer.
For each partition, every `checkpoint_seconds`, before a rebalance and before stopping:
    3. save its processors' states, together with the offset that they have reached;
    4. wait until Kafka has acknowledged all output up to there;
    5. write that checkpoint to Redis, unless another worker has claimed the partition;
    6. commit the offset to Kafka.

Whatever fails, the partition goes back to its checkpoint and repeats from there. Processors are
deterministic, so the repeated output is the same, and consumers can drop it. The checkpoint's offset
is the one that counts: records before it are skipped, and any that Faust left out are fetched apart.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError
from faust.types import Message
from prometheus_client import Counter, Gauge

from streams.kafka import KAFKA_FAILURES, PATIENCE_SECONDS, explain, open_reader, read_range
from streams.monitoring import Health, log, until_one_ends
from streams.redis import RedisUnavailable
from streams.settings import StreamSettings
from streams.topics import Topic
from streams.worker.agent import Agent
from streams.worker.checkpoints import Checkpoints
from streams.worker.job import Job, Processor
from streams.worker.outlet import Outlet, open_outlet
from streams.worker.partition import OutputLost, Partition

REBALANCED = (CommitFailedError, IllegalStateError)
RETRY_SECONDS = 1
STALL_SECONDS = 3
MOST_RECORDS_AT_ONCE = 2000
FAREWELL_SECONDS = 5

LAG = Gauge("oddlane_lag_records", "Records that wait in a partition of this worker", ["partition"])
CHECKPOINTS = Counter("oddlane_checkpoints", "Checkpoints written")
REFETCHED = Counter("oddlane_refetched_records", "Records fetched again to get back from a checkpoint")


async def run_worker(job: Job, settings: StreamSettings, health: Health) -> None:
    """Until cancelled. It waits for servers that are away, at the start as later."""
    kafka, group = settings.kafka, f"{settings.kafka.prefix}.{job.name}"
    health.troubles["partitions"] = "not yet in the consumer group"
    while True:
        try:
            async with open_outlet(kafka) as outlet, open_reader(kafka, group) as reader:
                await Worker(job, settings, health, group, outlet, reader).run()
        except KAFKA_FAILURES as error:
            health.fail("kafka", explain(kafka, error))
            await asyncio.sleep(RETRY_SECONDS)


class Worker:
    def __init__(
        self,
        job: Job,
        settings: StreamSettings,
        health: Health,
        group: str,
        outlet: Outlet,
        reader: AIOKafkaConsumer,
    ) -> None:
        self.job, self.settings, self.health = job, settings, health
        self._outlet, self._reader = outlet, reader
        self._topic = job.topic.on(settings.kafka)
        self._agent = Agent(settings, group, self._topic, self._receive, self._reassign)
        self._checkpoints = Checkpoints(settings, job.name)
        self._assigned: set[int] = set()
        self._partitions: dict[int, Partition] = {}
        self._turn = asyncio.Lock()
        """Held while a processor's state and its partition's offset may disagree."""

    def partitions(self) -> set[int]:
        return set(self._assigned)

    def processors(self) -> Mapping[str, Processor]:
        return {name: each for held in self._partitions.values() for name, each in held.processors.items()}

    async def publish(self, topic: Topic, source: str, value: bytes) -> None:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await (await self._outlet.send(topic, source.encode(), value))

    async def run(self) -> None:
        duties = [self._agent.run(), self._checkpoint_regularly(), self._watch()]
        if self.job.background:
            duties.append(self.job.background(self))
        running = asyncio.create_task(until_one_ends(*duties))
        try:
            await asyncio.shield(running)
        finally:
            await self._reassign(set())  # while the agent is still there to commit
            running.cancel()
            await asyncio.wait([running])

    async def _receive(self, message: Message) -> None:
        while not await self._advance(message.partition, message.offset, message):
            await asyncio.sleep(RETRY_SECONDS)

    async def _advance(self, number: int, offset: int, message: Message | None = None) -> bool:
        """Steps 1 and 2: bring a partition up to `offset`, and take the message that is there."""
        async with self._turn:
            if number not in self._assigned:
                return True
            with self._back_to_checkpoint_on_failure(number):
                partition = self._partitions.get(number) or await self._claim(number)
                if partition.offset < offset:
                    await self._fetch_missing(partition, offset)
                if message and partition.offset == offset:
                    await partition.take(message, message.timestamp)
                return True
        return False

    async def _fetch_missing(self, partition: Partition, end: int) -> None:
        where = TopicPartition(self._topic, partition.number)
        async for record in read_range(self._reader, where, partition.offset, end):
            await partition.take(record, record.timestamp / 1000)
            REFETCHED.inc()
        partition.offset = end

    async def _claim(self, number: int) -> Partition:
        where = TopicPartition(self._topic, number)
        async with asyncio.timeout(PATIENCE_SECONDS):
            committed = await self._reader.committed(where) or 0
        # Kafka refuses this from a worker that has been replaced, which must not claim anything.
        await self._agent.commit(number, committed)
        token, checkpoint = await asyncio.to_thread(self._checkpoints.claim, number)
        self.health.recover("redis")
        end = (await self._reader.end_offsets([where]))[where]
        # A checkpoint past the end is of a topic that has since been emptied or made anew.
        offset = checkpoint.offset if checkpoint and checkpoint.offset <= end else min(committed, end)
        partition = Partition(self.job, self._outlet, number, token, offset)
        partition.committed = committed
        if checkpoint:
            await partition.restore(checkpoint)
        if number in self._assigned:
            self._partitions[number] = partition
        return partition

    async def _checkpoint(self, partition: Partition) -> None:
        """Steps 3 to 6."""
        number = partition.number
        with self._back_to_checkpoint_on_failure(number):
            async with self._turn:
                if self._partitions.get(number) is not partition or partition.offset == partition.committed:
                    return
                checkpoint = partition.snapshot()
            await partition.delivered()
            if not await asyncio.to_thread(self._checkpoints.save, number, partition.token, checkpoint):
                log.warning("partition %d has been claimed by another worker", number)
                self._partitions.pop(number, None)
                return
            CHECKPOINTS.inc()
            await self._agent.commit(number, checkpoint.offset)
            partition.committed = checkpoint.offset

    async def _checkpoint_all(self) -> None:
        await asyncio.gather(*map(self._checkpoint, self._partitions.values()))

    async def _checkpoint_regularly(self) -> None:
        while True:
            await asyncio.sleep(self.settings.worker.checkpoint_seconds)
            await self._checkpoint_all()

    async def _watch(self) -> None:
        """Report lag and health, and move on any partition that has stood still with records waiting."""
        waiting_at: dict[int, int] = {}
        while True:
            with self._back_to_checkpoint_on_failure(None):
                ends = await self._ends()
                self.health.recover("kafka")
                for number, end in ends.items():
                    if number not in self._partitions:
                        await self._advance(number, 0)
                    elif (offset := self._partitions[number].offset) == waiting_at.get(number):
                        await self._advance(number, min(end, offset + MOST_RECORDS_AT_ONCE))
                offsets = {number: held.offset for number, held in self._partitions.items() if number in ends}
                waiting_at = {number: offset for number, offset in offsets.items() if offset < ends[number]}
                for number, offset in offsets.items():
                    LAG.labels(number).set(max(0, ends[number] - offset))
            await asyncio.sleep(STALL_SECONDS)

    async def _ends(self) -> dict[int, int]:
        # Partition 0 is asked for too, so that a worker with none still notices an outage.
        asked = [TopicPartition(self._topic, number) for number in self._assigned | {0}]
        ends = await self._reader.end_offsets(asked)
        return {where.partition: end for where, end in ends.items() if where.partition in self._assigned}

    async def _reassign(self, numbers: set[int]) -> None:
        self._assigned = set()
        with suppress(TimeoutError, OutputLost):
            async with asyncio.timeout(FAREWELL_SECONDS):
                await self._checkpoint_all()
        self._partitions, self._assigned = {}, numbers
        LAG.clear()
        self.health.troubles.pop("partitions", None)
        if numbers:
            log.info("working on partitions %s", ", ".join(map(str, sorted(numbers))))

    @contextmanager
    def _back_to_checkpoint_on_failure(self, number: int | None) -> Iterator[None]:
        try:
            yield
        except KAFKA_FAILURES as error:
            if number is not None:
                self._partitions.pop(number, None)
            if isinstance(error, OutputLost):
                raise
            if isinstance(error, RedisUnavailable):
                self.health.fail("redis", str(error))
            elif not isinstance(error, REBALANCED):
                self.health.fail("kafka", explain(self.settings.kafka, error))

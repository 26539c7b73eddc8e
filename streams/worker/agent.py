"""The Faust app: it holds the worker's place in the consumer group, and feeds it raw records.

Faust is kept from decoding and from committing, because it does both before a record is safe.
"""

import asyncio
import logging
import tempfile
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.exceptions import ConsumerNotStarted
from faust.types import Message

from streams.kafka import PATIENCE_SECONDS, stop_consumer
from streams.monitoring import until_one_ends
from streams.settings import KafkaSettings, StreamSettings

ROUND_MILLISECONDS = 80


class Agent:
    def __init__(
        self,
        settings: StreamSettings,
        group: str,
        topic: str,
        on_record: Callable[[Message], Awaitable[None]],
        on_assignment: Callable[[set[int]], Awaitable[None]],
    ) -> None:
        """`on_assignment` gets no partitions when a rebalance begins, and the new ones when it ends."""
        logging.getLogger("faust").setLevel(logging.CRITICAL)
        logging.getLogger("mode").setLevel(logging.CRITICAL)
        self._topic = topic
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        session = settings.worker.session_seconds
        self._app = app = faust.App(
            group,
            broker=[f"kafka://{address}" for address in settings.kafka.addresses],
            broker_credentials=_credentials(settings.kafka),
            broker_session_timeout=session,
            broker_heartbeat_interval=min(session / 4, 1),
            broker_rebalance_timeout=2 * PATIENCE_SECONDS,
            broker_request_timeout=session + 3 * PATIENCE_SECONDS,
            broker_max_poll_records=200,
            stream_buffer_maxsize=200,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            loop=asyncio.get_running_loop(),
        )

        @app.agent(
            app.topic(topic, key_serializer="raw", value_serializer="raw", acks=False, allow_empty=True)
        )
        async def read(stream: Any) -> None:
            async for event in stream.events():
                try:
                    await on_record(event.message)
                except Exception as error:  # Faust would restart the agent and say nothing
                    self._failure.set_exception(error)
                    return

        @app.on_partitions_revoked.connect
        async def revoked(*_args: Any, **_: Any) -> None:
            await on_assignment(set())

        @app.on_partitions_assigned.connect
        async def assigned(*_args: Any, **_: Any) -> None:
            await self._with_consumer(_fetch_in_rounds)
            await on_assignment({partition.partition for partition in app.consumer.assignment()})

    async def run(self) -> None:
        """Until cancelled, or until Faust gives up."""
        with tempfile.TemporaryDirectory(prefix="oddlane-") as unused_folder:
            self._app.conf.datadir = Path(unused_folder)
            try:
                await until_one_ends(self._run_faust(), self._failure)
            finally:
                # Out of the group first, so that no half-stopped app can go on holding partitions.
                with suppress(ConsumerNotStarted, TimeoutError):
                    await self._with_consumer(stop_consumer)
                await asyncio.wait([asyncio.ensure_future(self._app.stop())], timeout=5)

    async def commit(self, partition: int, offset: int) -> None:
        """Raises a KafkaError unless the group still counts the partition as this worker's."""
        # Faust's own commit ends the app on most errors, and hides the rest.
        await self._with_consumer(
            lambda consumer: consumer.commit({TopicPartition(self._topic, partition): offset})
        )

    async def _with_consumer(self, use: Callable[[AIOKafkaConsumer], Coroutine[Any, Any, None]]) -> None:
        thread: Any = self._app.consumer._thread  # type: ignore[attr-defined]
        using = asyncio.run_coroutine_threadsafe(use(thread._ensure_consumer()), thread.thread_loop)
        await asyncio.wait_for(asyncio.wrap_future(using), PATIENCE_SECONDS)

    async def _run_faust(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()
        raise ConnectionError(f"the consumer stopped: {self._app.crash_reason!r}")


async def _fetch_in_rounds(consumer: AIOKafkaConsumer) -> None:
    """A fetch costs more CPU than scoring a batch does, and Faust has no setting to gather several."""
    consumer._fetcher._fetch_min_bytes = 2**17
    consumer._fetcher._fetch_max_wait_ms = ROUND_MILLISECONDS


def _credentials(kafka: KafkaSettings) -> Any:
    tls = kafka.tls_context()
    if kafka.password is None:
        return tls
    return faust.SASLCredentials(
        username=kafka.username, password=kafka.password.reveal(), ssl_context=tls, mechanism=kafka.mechanism
    )

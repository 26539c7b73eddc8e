"""A node's messages on their way to Kafka or MQTT. They wait here while the broker is away."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice

import msgspec
from prometheus_client import Counter, Gauge

from detectors.anomaly import Anomaly
from detectors.sensors.messages import Summary
from streams.kafka import KAFKA_FAILURES, PATIENCE_SECONDS, explain, open_producer
from streams.monitoring import Health
from streams.sensors.mqtt import Mqtt, topic_name
from streams.settings import KafkaSettings
from streams.topics import Topic

MOST_WAITING = 5000
"""Beyond this the node stops taking readings, which holds up their source."""
AT_ONCE = 200
POLL_SECONDS = 0.02

SENT = Counter("oddlane_sensor_messages_sent", "Messages that the broker has confirmed", ["topic"])
WAITING = Gauge("oddlane_sensor_messages_waiting", "Messages that the broker has not confirmed yet")


class Outbox:
    def __init__(self, network: str) -> None:
        self._network = network
        self.waiting: deque[tuple[Topic, bytes]] = deque()
        WAITING.set_function(self.waiting.__len__)

    def add(self, messages: Iterable[Summary | Anomaly]) -> None:
        for message in messages:
            topic = Topic.ELLIPSOIDS if isinstance(message, Summary) else Topic.ANOMALIES
            self.waiting.append((topic, msgspec.json.encode(message)))

    async def down_to(self, count: int) -> None:
        while len(self.waiting) > count:
            await asyncio.sleep(POLL_SECONDS)

    async def send_to_kafka(self, kafka: KafkaSettings, health: Health) -> None:
        while True:
            try:
                await self._connect_and_send(kafka, health)
            except KAFKA_FAILURES as error:
                health.fail("kafka", explain(kafka, error))
                await asyncio.sleep(1)

    async def send_to_mqtt(self, mqtt: Mqtt, prefix: str) -> None:
        with mqtt.connected():
            await self._send(
                lambda topic, value: mqtt.publish(topic_name(prefix, topic, self._network), value)
            )

    async def _connect_and_send(self, kafka: KafkaSettings, health: Health) -> None:
        async with open_producer(kafka) as producer:
            health.recover("kafka")
            key = self._network.encode()
            await self._send(
                lambda topic, value: asyncio.wait_for(
                    producer.send_and_wait(topic.on(kafka), value, key), PATIENCE_SECONDS
                )
            )

    async def _send(self, publish: Callable[[Topic, bytes], Awaitable[object]]) -> None:
        """A message leaves only once it is confirmed, so it may be sent twice."""
        while True:
            batch = list(islice(self.waiting, AT_ONCE))
            await asyncio.gather(*(publish(topic, value) for topic, value in batch))
            for topic, _ in batch:
                self.waiting.popleft()
                SENT.labels(topic).inc()
            await asyncio.sleep(0 if batch else POLL_SECONDS)

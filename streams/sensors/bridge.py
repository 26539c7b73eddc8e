"""Carries nodes' messages from MQTT into Kafka, and acknowledges each only once Kafka has it."""

import asyncio

import msgspec
from paho.mqtt.client import MQTTMessage

from detectors.anomaly import Anomaly
from detectors.sensors.messages import Summary
from streams.kafka import KAFKA_FAILURES
from streams.messages import DeadLetter, decode
from streams.monitoring import Health
from streams.sensors.lines import MOST_BYTES
from streams.sensors.mqtt import Mqtt, topic_name
from streams.sensors.outbox import POLL_SECONDS
from streams.settings import Secret
from streams.topics import Topic
from streams.worker.job import Host
from tracking.errors import InputError


async def run_bridge(host: Host, url: Secret, prefix: str, health: Health) -> None:
    """The broker keeps one session for all workers. It is used by the one that holds partition 0."""
    topics = tuple(topic_name(prefix, topic, "+") for topic in (Topic.ELLIPSOIDS, Topic.ANOMALIES))
    while True:
        mqtt = Mqtt(url, health, f"{prefix}-sensor-worker", topics)
        while 0 not in host.partitions():
            await asyncio.sleep(1)
        with mqtt.connected():
            while 0 in host.partitions():
                messages = mqtt.take()
                await asyncio.gather(*(_deliver(host, *_route(message)) for message in messages))
                for message in messages:
                    mqtt.acknowledge(message)
                await asyncio.sleep(POLL_SECONDS)


def _route(message: MQTTMessage) -> tuple[Topic, str, bytes]:
    """Its Kafka topic, key and value."""
    _, topic, network = message.topic.rsplit("/", 2)
    payload = bytes(message.payload)
    try:
        if len(payload) > MOST_BYTES:
            raise InputError(f"the message is over the limit of {MOST_BYTES:,} bytes")
        if topic == Topic.ELLIPSOIDS:
            return Topic.ELLIPSOIDS, decode(payload, Summary).network, payload
        anomaly = decode(payload, Anomaly)
        if anomaly.level != "reading" or anomaly.source != network:
            raise InputError("a node may only report readings of its own network")
        return Topic.ANOMALIES, network, msgspec.json.encode(anomaly)
    except InputError as error:
        excerpt = payload[:1000].decode(errors="replace")
        letter = DeadLetter(
            version=1,
            topic=f"mqtt:{message.topic[:200]}",
            partition=-1,
            offset=-1,
            reason=str(error),
            excerpt=excerpt,
        )
        return Topic.DEAD_LETTERS, network[:200], msgspec.json.encode(letter)


async def _deliver(host: Host, topic: Topic, key: str, value: bytes) -> None:
    while True:
        try:
            return await host.publish(topic, key, value)
        except KAFKA_FAILURES:
            await asyncio.sleep(1)

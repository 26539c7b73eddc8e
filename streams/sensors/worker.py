"""The sensor worker's job: a network's processor, and the clock that closes its windows."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import msgspec
from prometheus_client import Counter, Gauge

from detectors.sensors.clustering import Method
from detectors.sensors.messages import NODE_STATES, Clusters, Summary, Watermark
from detectors.sensors.network import Network
from streams.kafka import KAFKA_FAILURES
from streams.messages import decode
from streams.monitoring import Health, until_one_ends
from streams.sensors.bridge import run_bridge
from streams.sensors.node import CLOCK_SKEW
from streams.settings import Secret
from streams.topics import Topic
from streams.worker.job import Host, Job, Output, Record
from tracking.errors import InputError

TICK_SECONDS = 0.5
INPUT: Any = Summary | Watermark

WINDOWS = Counter("oddlane_sensor_windows", "Windows judged", ["source"])
NODES = Gauge("oddlane_sensor_nodes", "Nodes in the last window, by state", ["source", "state"])


class NetworkProcessor:
    def __init__(self, name: str, method: Method, saved: bytes | None) -> None:
        self._network = Network(name, method, saved)
        self._heard_at = self._opened_at = time.monotonic()
        self._added_at: dict[float, float] = {}
        """When each open window last got a summary."""
        self.sent: Watermark | None = None

    async def process(self, record: Record) -> list[Output]:
        message = decode(record.value, INPUT)
        if (message.last if isinstance(message, Summary) else message.time) > record.received + CLOCK_SKEW:
            raise InputError("its time is ahead of Kafka's clock; check the sender's")
        found = self._network.process(message)
        if isinstance(message, Summary):
            self._heard_at = self._added_at[message.end] = time.monotonic()
        for clusters in (each for each in found if isinstance(each, Clusters)):
            self._added_at.pop(clusters.end, None)
            WINDOWS.labels(clusters.network).inc()
            states = [view.state for view in clusters.nodes] + ["silent"] * len(clusters.silent)
            for state in NODE_STATES:
                NODES.labels(clusters.network, state).set(states.count(state))
        return [(Topic.CLUSTERS if isinstance(each, Clusters) else Topic.ANOMALIES, each) for each in found]

    def save(self) -> bytes:
        return self._network.save()

    def watermark(self, grace: float) -> Watermark | None:
        """A window is complete once it has ended and nothing has been added to it for `grace` seconds.

        So it is for a recording that is fed in, too, whose windows ended long ago.
        """
        state, name, settled = self._network.state, self._network.name, time.monotonic() - grace
        if state is None:
            return None
        if not state.waiting:
            unheard = (settled - self._heard_at) // state.window * state.window
            moment = min(state.judged_until + unheard, time.time())
            everyone_silent = all(map(state.incidents.is_silent, state.heard))
            return (
                None
                if unheard <= 0 or everyone_silent
                else Watermark(version=1, network=name, time=moment, idle=True)
            )
        complete = None
        for end in sorted(state.waiting):
            if end + grace > time.time() or self._added_at.get(end, self._opened_at) > settled:
                break
            complete = Watermark(version=1, network=name, time=end)
        return complete


def sensor_job(method: Method, grace: float, mqtt_url: Secret | None, prefix: str, health: Health) -> Job:
    async def open_network(name: str, saved: bytes | None) -> NetworkProcessor:
        return NetworkProcessor(name, method, saved)

    async def background(host: Host) -> None:
        bridge = [run_bridge(host, mqtt_url, prefix, health)] if mqtt_url else []
        await until_one_ends(_keep_time(host, grace), *bridge)

    return Job("sensors", Topic.ELLIPSOIDS, open_network, background)


async def _keep_time(host: Host, grace: float) -> None:
    """The clock's verdicts go into the input topic, where a worker that recovers meets them again."""
    while True:
        await asyncio.sleep(TICK_SECONDS)
        for name, processor in host.processors().items():
            if (watermark := processor.watermark(grace)) and watermark != processor.sent:
                with suppress(*KAFKA_FAILURES):
                    await host.publish(Topic.ELLIPSOIDS, name, msgspec.json.encode(watermark))
                    processor.sent = watermark

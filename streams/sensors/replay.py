"""The nodes and the worker in one process, on recorded readings."""

from collections.abc import Iterator

import numpy as np

from detectors.anomaly import Anomaly
from detectors.sensors.clustering import Method
from detectors.sensors.messages import Clusters, Summary, Watermark
from detectors.sensors.network import Network
from detectors.sensors.node import Gateway, Readings

BATCH = 200_000


def replay(readings: Readings, gateway: Gateway, method: Method) -> Iterator[Clusters | Anomaly]:
    network = Network(gateway.network, method)
    order = np.argsort(readings.time, kind="stable")
    for first in range(0, len(order), BATCH):
        rows = order[first : first + BATCH]
        sent = gateway.add(
            Readings(readings.names, readings.node[rows], readings.time[rows], readings.values[rows])
        )
        now = gateway.newest if first + BATCH < len(order) else np.inf
        sent += gateway.close(now)
        yield from (message for message in sent if isinstance(message, Anomaly))
        summaries = [message for message in sent if isinstance(message, Summary)]
        for summary in sorted(summaries, key=lambda summary: summary.end):
            yield from network.process(summary)
        yield from network.process(Watermark(version=1, network=gateway.network, time=now))

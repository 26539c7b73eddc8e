"""The Intel lab's readings, and what is known of its nodes' health."""

import csv
from pathlib import Path

import numpy as np

from detectors.anomaly import Anomaly, last_revisions
from detectors.sensors.baseline import DAY
from detectors.sensors.clustering import Method
from detectors.sensors.messages import Clusters
from detectors.sensors.node import Gateway, Readings
from streams.sensors.replay import replay
from streams.sensors.table import read_readings

DATA = Path(__file__).resolve().parents[3] / "shared" / "data" / "sensors"
CHANNELS = ["temperature", "humidity"]
IBRL_COLUMNS = ["date", "time", "_", "node", *CHANNELS, "light", "voltage"]
FIRST_DAY = 1_077_926_400
"""28 February 2004."""

Truth = dict[tuple[str, float], str]
"""A node's state on the day that starts at a time."""


def read_ibrl() -> Readings:
    return read_readings(DATA / "ibrl.txt.xz", CHANNELS, IBRL_COLUMNS, None)


def read_truth(name: str) -> Truth:
    with (DATA / f"{name}.truth.csv").open() as file:
        return {(row["node"], float(row["day"])): row["state"] for row in csv.DictReader(file)}


def select(readings: Readings, rows: np.ndarray) -> Readings:
    return Readings(readings.names, readings.node[rows], readings.time[rows], readings.values[rows])


def run(readings: Readings, window: int = DAY, **method: object) -> tuple[list[Anomaly], list[Clusters]]:
    channels = [*CHANNELS, *map(str, range(2, 16))][: readings.values.shape[1]]
    published = list(replay(readings, Gateway("lab", channels, window), Method(**method)))
    anomalies = last_revisions(message for message in published if isinstance(message, Anomaly))
    return anomalies, [message for message in published if isinstance(message, Clusters)]


def flagged(anomalies: list[Anomaly], truth: Truth) -> list[tuple[str, bool]]:
    """Each node-day's state, and whether a node or group anomaly overlaps it."""
    days = {
        (anomaly.node, day)
        for anomaly in anomalies
        if anomaly.level in ("node", "group")
        for day in range(int(anomaly.start // DAY * DAY), int(anomaly.end), DAY)
    }
    return [(state, node_day in days) for node_day, state in truth.items()]

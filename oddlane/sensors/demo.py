"""The demo's sensor part: made-up roadside weather sensors, some of which fail."""

from pathlib import Path

import numpy as np

from detectors.sensors.baseline import DAY
from detectors.sensors.clustering import Method
from detectors.sensors.node import Gateway, Readings
from oddlane.sensors.results import write_results

CHANNELS = ["temperature", "humidity"]
START = 1_748_822_400
"""A midnight, in June 2025."""
INTERVAL = 300


def healthy_readings(nodes: int, days: int, seed: int = 0) -> Readings:
    """All nodes share the weather, and each has its own offset, share of the sun, and noise."""
    random = np.random.default_rng(seed)
    day = np.arange(0, days * DAY, INTERVAL)[:, None] / DAY

    def weather(size: float) -> np.ndarray:
        return np.interp(day, range(days + 1), random.normal(0, size, days + 1))

    sun = -np.cos(2 * np.pi * (day - 0.1)) * (4 + weather(0.8)) * random.uniform(0.85, 1.15, nodes)
    temperature = 17 + weather(2) + sun + random.normal(0, 0.5, nodes)
    humidity = 60 + weather(4) - 2.2 * sun + random.normal(0, 1.5, nodes)
    values = np.column_stack([temperature.ravel(), humidity.ravel()])
    return Readings(
        names=[str(node + 1) for node in range(nodes)],
        node=np.tile(np.arange(nodes), len(day)),
        time=START + np.repeat(np.arange(len(day)) * float(INTERVAL), nodes),
        values=(values + random.normal(0, (0.05, 0.2), values.shape)).round(2),
    )


def run_demo(folder: Path) -> str:
    """Write readings.csv and its results into `folder`, and return a few lines to print."""
    readings = healthy_readings(nodes=24, days=10)
    node, day = readings.node + 1, (readings.time - START) / DAY
    temperature, humidity = readings.values.T
    temperature += 6 * ((node == 3) & (day >= 4) & (day < 7))
    temperature += 2.5 * (node == 7) * (day - 6).clip(0)
    humidity[(node == 12) & (day >= 5)] = 58
    humidity += np.random.default_rng(0).normal(0, 4, len(day)) * ((node == 15) & (day >= 7))
    humidity -= 30 * (np.isin(node, (20, 21, 22)) & (day >= 8))
    temperature[(node == 9) & (day == 3.5)] = -40
    heard = (node != 17) | (day < 6)
    readings = Readings(
        readings.names, readings.node[heard], readings.time[heard], readings.values[heard].round(2)
    )

    folder.mkdir(parents=True, exist_ok=True)
    table = np.column_stack([readings.time, node[heard], readings.values])
    header = ",".join(["time", "node", *CHANNELS])
    np.savetxt(folder / "readings.csv", table, "%d,%d,%.2f,%.2f", header=header, comments="")
    return write_results(folder, "readings.csv", readings, Gateway("sensors", CHANNELS, DAY), Method())

"""Simulated networks that are nothing like the Intel lab: roadside stations over a town, season by season."""

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from detectors.sensors.baseline import DAY
from detectors.sensors.node import Readings

CHANNELS = ["temperature", "humidity", "pressure", "particles", "wind", "light"]
START = 1_735_689_600
"""1 January 2025."""
INTERVAL = 600


def stations(nodes: int, days: int, random: np.random.Generator) -> Readings:
    """Weather is partly regional and partly local. Fog saturates humidity, and links fail for hours."""
    day = np.arange(0, days * DAY, INTERVAL)[:, None] / DAY
    places = random.random((nodes, 2))
    nearness = np.linalg.cholesky(np.exp(-cdist(places, places) / 0.4))

    def wander(hours: float, columns: int = 1) -> np.ndarray:
        keep = np.exp(-INTERVAL / 3600 / hours)
        steps = random.normal(size=(len(day), columns))
        steps[1:] *= np.sqrt(1 - keep**2)
        return lfilter([1], [1, -keep], steps, axis=0)

    def smooth(hours: float) -> np.ndarray:
        series = wander(hours)
        return lfilter([0.05], [1, -0.95], series - series[0], axis=0) + series[0]

    def local(hours: float) -> np.ndarray:
        return wander(hours, nodes) @ nearness.T

    def own(size: float) -> np.ndarray:
        return random.normal(0, size, nodes)

    season = -np.cos(2 * np.pi * (day / 365 + random.random()))
    clear = 1 / (1 + np.exp(-2 * smooth(24) - 0.5 * local(2)))
    sun = (0.3 * season - np.cos(2 * np.pi * day + own(0.05))).clip(0) * (0.15 + clear) * np.exp(own(0.2))
    air = 11 + 8 * season + 3.5 * smooth(72)
    temperature = air + 8 * sun - 2 * clear + 0.4 * local(6) + own(0.7)
    dew_point = air - 4 + 2 * smooth(36) + 0.3 * local(6)
    wind = np.exp(1 + 0.5 * smooth(18) + 0.15 * local(1) + own(0.25))
    channels = [
        (temperature + 0.05 * wander(0.01, nodes)).round(1),
        (100 * np.exp((dew_point - temperature) / 16) + own(2) + 0.4 * wander(0.01, nodes))
        .clip(0, 100)
        .round(),
        (1013 + 9 * smooth(96) + 0.1 * local(6) + own(2)).round(1),
        np.exp(2.3 + 0.7 * smooth(30) + 0.15 * local(3) + own(0.2) + 0.08 * wander(0.01, nodes)).round(1),
        (wind * np.exp(0.15 * wander(0.01, nodes))).round(1),
        (60_000 * sun).round(),
    ]
    heard = (wander(8, nodes) < 1.8) & (random.random((len(day), nodes)) > random.uniform(0, 0.3, nodes))
    moments, senders = np.nonzero(heard)
    values = np.stack(channels, axis=-1)[heard]
    return Readings(list(map(str, range(nodes))), senders, START + moments * float(INTERVAL), values)

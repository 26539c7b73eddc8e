"""Anomalies of the first order: readings that leap out of their own node's ellipsoid."""

import math
from bisect import bisect_left
from functools import cache

import numpy as np
from msgspec.structs import replace

from detectors.anomaly import Anomaly, anomaly_id
from detectors.sensors.ellipsoid import Ellipsoid
from tracking.tracks import Floats

ALARM_CHANCE = 1e-10
"""How often a Gaussian reading raises an alarm. At the ellipsoid's own level it would be one in a hundred."""
FEWEST_READINGS = 100
MEMORY = 3 * 86400
"""Seconds in which the readings' weight falls to 1/e: long enough to keep both day and night."""
RECENT = 15
"""A reading must also be far from the median of this many before it, as weather is not."""


@cache
def alarm_radius(channels: int) -> float:
    """The chi-square quantile's root, to a hundredth. SciPy would cost a node 30 MB."""

    def is_rare(hundredths: int) -> bool:
        half = (hundredths / 100) ** 2 / 2
        terms = (half**a / math.gamma(a + 1) for a in np.arange(channels / 2 - 1, -0.25, -1))
        return channels % 2 * math.erfc(half**0.5) + math.exp(-half) * sum(terms) < ALARM_CHANCE

    return bisect_left(range(2000), True, key=is_rare) / 100


class Alarms:
    """Scores one node's readings. Alarms less than a quarter of a window apart are one incident."""

    def __init__(self, network: str, node: str, channels: list[str], window: float) -> None:
        self._network, self._node, self._channels, self._window = network, node, channels, window
        self._first_time = np.inf
        self.usual = Ellipsoid.empty(len(channels))
        self._learned_at = -np.inf
        self._seen = 0.0
        self._resolution = np.full(len(channels), np.inf)
        self._recent = np.empty((0, len(channels)))
        self._incident: Anomaly | None = None

    def learn(self, time: float, readings: Floats, fit: Ellipsoid) -> None:
        self.usual = self.usual.forget(np.exp((self._learned_at - time) / MEMORY)).merge(fit)
        self._learned_at = time
        self._seen += fit.weight
        steps = np.abs(np.diff(readings, axis=0))
        self._resolution = np.minimum(self._resolution, steps.min(axis=0, where=steps > 0, initial=np.inf))

    def score(self, times: Floats, readings: Floats) -> list[Anomaly]:
        known = np.concatenate([self._recent, readings])
        self._recent = known[-RECENT:].copy()
        self._first_time = min(self._first_time, times[0])
        if self._seen < FEWEST_READINGS:
            return []
        whiten, limit = self._whitening(), alarm_radius(len(self._channels))
        if self._learned_at - self._first_time < 0.9 * self._window:
            limit *= 10  # it may have seen only the night
        outside = np.linalg.norm((readings - self.usual.mean) @ whiten, axis=1)
        rows = np.flatnonzero(outside > limit)
        if not len(rows):
            return []
        before = np.median(known[rows[:, None] + np.arange(RECENT)], axis=1)
        leaps = np.minimum(outside[rows], np.linalg.norm((readings[rows] - before) @ whiten, axis=1)) / limit
        published = []
        for k in np.flatnonzero(leaps > 1):
            published += self._alarm(float(times[rows[k]]), readings[rows[k]], before[k], float(leaps[k]))
        return published

    def close(self, now: float) -> list[Anomaly]:
        if self._incident is None or now <= self._incident.end + self._window / 4:
            return []
        closed, self._incident = replace(self._incident, revision=1, open=False), None
        return [closed]

    def _deviation(self) -> Floats:
        """Infinite for a channel that has never changed: nothing says what is far on it."""
        return np.hypot(self.usual.deviation, self._resolution)

    def _whitening(self) -> Floats:
        deviation = self._deviation()
        # Channels that move together make a thin ellipsoid, which any change in the weather would leave.
        correlation = 0.9 * self.usual.covariance / np.outer(deviation, deviation)
        np.fill_diagonal(correlation, 1)
        return np.linalg.inv(np.linalg.cholesky(correlation)).T / deviation[:, None]

    def _alarm(self, time: float, reading: Floats, before: Floats, leap: float) -> list[Anomaly]:
        published = self.close(time)
        score = round(leap / (1 + leap), 3)
        if self._incident and score <= self._incident.score:
            self._incident = replace(self._incident, end=time)
            return published
        k = int(np.argmax(np.abs(reading - before) / self._deviation()))
        start = self._incident.start if self._incident else time
        incident = Anomaly(
            version=1,
            id=anomaly_id(self._network, self._node, "reading", start),
            revision=0,
            open=True,
            source=self._network,
            level="reading",
            kind="outlier",
            start=start,
            end=time,
            detected_at=start,
            score=score,
            explanation=f"Node {self._node}'s {self._channels[k]} leapt from {before[k]:.4g} to "
            f"{reading[k]:.4g}; it is usually {self.usual.mean[k]:.4g} ± {2 * self.usual.deviation[k]:.2g}.",
            node=self._node,
            channel=self._channels[k],
        )
        is_new, self._incident = self._incident is None, incident
        return [*published, incident] if is_new else published

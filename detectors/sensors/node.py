"""What runs beside the sensors: readings in, one summary a window and reading anomalies out."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from detectors.anomaly import Anomaly
from detectors.sensors.alarms import Alarms
from detectors.sensors.ellipsoid import Ellipsoid, plausible
from detectors.sensors.messages import (
    LARGEST_VALUE,
    LATEST_TIME,
    LONGEST_NAME,
    MOST_CHANNELS,
    MOST_NODES,
    PARTS,
    Summary,
)
from tracking.errors import InputError
from tracking.tracks import Floats, Integers

BLOCK = 384
"""Readings are fitted this many at a time and the fits merged, so memory does not grow with the window."""
LOOKAHEAD = 32
"""A block waits for this many more, so that a window's last block is never too small to fit robustly."""


@dataclass(frozen=True)
class Readings:
    """Rows in any order. A value that is missing is NaN."""

    names: list[str]
    node: Integers
    """For each row, its index into `names`, or -1."""
    time: Floats
    values: Floats


class Window:
    """One node's readings in one window, reduced as they come."""

    def __init__(self, first: float, length: int, channels: int) -> None:
        self.first, self.start = first, first // length * length
        self.end = self.start + length
        self.waiting = np.empty((0, 1 + channels))
        """Rows of a time and its readings."""
        self.fit = Ellipsoid.empty(channels)
        self.jitter_sum = np.zeros(channels)
        self.part_counts, self.part_sums = np.zeros(PARTS), np.zeros((PARTS, channels))

    def absorb(self, count: int, alarms: Alarms) -> None:
        """Fit the first `count` waiting readings."""
        block = self.waiting[:count][plausible(self.waiting[:, 1:], alarms.usual.deviation)[:count]]
        self.waiting = self.waiting[count:].copy()
        if not len(block):
            return
        times, readings = block[:, 0], block[:, 1:]
        fit = Ellipsoid.fit(readings)
        self.fit = self.fit.merge(fit)
        self.jitter_sum += len(block) * jitter(readings)
        parts = ((times - self.start) / (self.end - self.start) * PARTS).astype(int).clip(max=PARTS - 1)
        self.part_counts += np.bincount(parts, minlength=PARTS)
        self.part_sums += np.transpose([np.bincount(parts, channel, PARTS) for channel in readings.T])
        alarms.learn(times[-1], readings, fit)


def jitter(readings: Floats) -> Floats:
    """The deviation of the noise, from second differences, which smooth change hardly moves.

    The largest few are left out: they are real steps, and gaps in the readings. Frequent spikes count.
    """
    bends = np.sort(np.abs(np.diff(readings, 2, axis=0)), axis=0)
    gaussian_mean = 1.86  # what is left averages this much, for noise of deviation 1
    kept = len(bends) - max(len(bends) // 50, min(len(bends) // 10, 4))
    return bends[:kept].sum(axis=0) / max(kept, 1) / gaussian_mean


class Node:
    """One sensor node. How its readings are batched changes nothing."""

    def __init__(self, network: str, name: str, channels: list[str], length: int) -> None:
        self._network, self._name, self._channels, self._length = network, name, channels, length
        self._alarms = Alarms(network, name, channels, length)
        self._window: Window | None = None
        self.last_row = np.full(1 + len(channels), -np.inf)

    def add(self, rows: Floats) -> list[Summary | Anomaly]:
        """Take rows of a time and its readings, with times that never fall below `last_row`'s."""
        published: list[Summary | Anomaly] = []
        while len(rows):
            published += self.close(rows[0, 0])
            window = self._window = self._window or Window(
                float(rows[0, 0]), self._length, len(self._channels)
            )
            count = min(int(np.searchsorted(rows[:, 0], window.end)), BLOCK + LOOKAHEAD - len(window.waiting))
            taken, rows = rows[:count], rows[count:]
            published += self._alarms.score(taken[:, 0], taken[:, 1:])
            self.last_row = taken[-1].copy()
            window.waiting = np.concatenate([window.waiting, taken])
            if len(window.waiting) == BLOCK + LOOKAHEAD:
                window.absorb(BLOCK, self._alarms)
        return published

    def close(self, now: float) -> list[Summary | Anomaly]:
        """Publish what has ended by `now`."""
        published: list[Summary | Anomaly] = [*self._alarms.close(now)]
        if self._window and self._window.end <= now:
            window, self._window = self._window, None
            window.absorb(len(window.waiting), self._alarms)
            if window.fit.weight:
                published.append(self._summarise(window))
        return published

    def _summarise(self, window: Window) -> Summary:
        parts = zip(window.part_sums, window.part_counts, strict=True)
        return Summary(
            version=1,
            network=self._network,
            node=self._name,
            start=window.start,
            end=window.end,
            first=window.first,
            last=float(self.last_row[0]),
            channels=self._channels,
            count=int(window.fit.weight),
            mean=window.fit.mean.tolist(),
            covariance=window.fit.covariance.tolist(),
            jitter=(window.jitter_sum / window.fit.weight).tolist(),
            profile=[(total / count).tolist() if count else None for total, count in parts],
        )


class Gateway:
    """Stands in for all the nodes whose readings pass through one process."""

    def __init__(self, network: str, channels: list[str], window: int) -> None:
        if len(channels) > MOST_CHANNELS:
            raise InputError(f"{len(channels)} channels are more than the limit of {MOST_CHANNELS}")
        for name in (network, *channels):
            _check_name(name)
        self.network, self.channels, self.window = network, channels, window
        self._nodes: dict[str, Node] = {}
        self.newest = -np.inf
        self.used = 0
        self.skipped: Counter[str] = Counter()
        """Readings left out, by reason."""

    def add(self, readings: Readings) -> list[Summary | Anomaly]:
        """Take a batch. If it is refused, nothing has changed."""
        for name in readings.names:
            _check_name(name)
        if len(self._nodes) + sum(name not in self._nodes for name in readings.names) > MOST_NODES:
            raise InputError(f"the network has more than the limit of {MOST_NODES:,} nodes; split it")
        complete = (readings.node >= 0) & (np.abs(readings.time) < LATEST_TIME)
        for channel in readings.values.T:
            complete &= np.abs(channel) < LARGEST_VALUE
        self.skipped["incomplete"] += len(complete) - int(complete.sum())
        order = np.flatnonzero(complete)
        order = order[np.argsort(readings.node[order].astype(np.int16), kind="stable")]
        bounds = np.searchsorted(readings.node[order], range(len(readings.names) + 1))
        published = []
        for name, (low, high) in zip(readings.names, pairwise(bounds), strict=True):
            if high > low:
                own = order[low:high]
                published += self._add_to(name, np.column_stack([readings.time[own], readings.values[own]]))
        return published

    def close(self, now: float, spare: Container[str] = ()) -> list[Summary | Anomaly]:
        """Publish what has ended by `now`, but for the nodes in `spare`."""
        return [found for name, node in self._nodes.items() if name not in spare for found in node.close(now)]

    def account(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items() if count)
        counts = {"reading": self.used, "node": len(self._nodes)}
        taken = " of ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return taken + (f" (left out: {reasons})" if reasons else "")

    def _add_to(self, name: str, rows: Floats) -> list[Summary | Anomaly]:
        if name not in self._nodes:
            self._nodes[name] = Node(self.network, name, self.channels, self.window)
        node = self._nodes[name]
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        in_order = rows[np.searchsorted(rows[:, 0], node.last_row[0]) :]
        fresh = in_order[np.diff(in_order, axis=0, prepend=node.last_row[None]).any(axis=1)]
        self.skipped.update(
            {"out of order": len(rows) - len(in_order), "repeated": len(in_order) - len(fresh)}
        )
        self.used += len(fresh)
        self.newest = max(self.newest, float(rows[-1, 0]))
        return node.add(fresh)


def _check_name(name: str) -> None:
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"the name {name[:LONGEST_NAME]!r} must have 1 to {LONGEST_NAME} characters")

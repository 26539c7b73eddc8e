"""What the network and each node are like when they are well."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from detectors.sensors.messages import PARTS
from tracking.tracks import Floats, Integers

Mask = NDArray[np.bool_]
Trail = NDArray[np.float32]

DAY = 86400
TRAIL = 6 * PARTS
"""The number of recent window parts that are kept for each node."""
CLIMATE_MEMORY = 7 * DAY


@dataclass
class Baseline:
    """A row for each node. Only healthy windows are learned, so a fault never becomes a node's normal."""

    windows: Integers
    """How many have been learned."""
    astray: Floats
    """Seconds for which the node has been out of tolerance, less half of those back within it."""
    faulty: Mask
    offset: Floats
    """From the network's level. This and what follows are by channel."""
    waywardness: Floats
    """How well its neighbours predict it: 1 is typical, 2 is twice the error."""
    jitter: Floats
    least_deviation: Floats
    swings: Trail
    """Its recent departures from the level plus its offset. Neighbours are the nodes that swing alike."""
    errors: Trail
    """Its recent departures from what its neighbours predict, healthy or not."""

    @classmethod
    def blank(cls, nodes: int, channels: int) -> "Baseline":
        shape = nodes, channels
        return cls(
            windows=np.zeros(nodes, np.int64),
            astray=np.zeros(nodes),
            faulty=np.zeros(nodes, bool),
            offset=np.zeros(shape),
            waywardness=np.ones(shape),
            jitter=np.zeros(shape),
            least_deviation=np.full(shape, np.inf),
            swings=np.zeros((*shape, TRAIL), np.float32),
            errors=np.full((*shape, TRAIL), np.nan, np.float32),
        )

    def __getitem__(self, rows: list[int]) -> "Baseline":
        return Baseline(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __setitem__(self, rows: list[int], other: "Baseline") -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)


@dataclass
class Climate:
    """Each channel at a typical healthy node."""

    windows: int
    level: Floats
    """In the last window that was learned."""
    mean: Floats
    variance: Floats
    """Over about a week, within windows and between them."""

    @classmethod
    def blank(cls, channels: int) -> "Climate":
        return cls(0, np.zeros(channels), np.zeros(channels), np.zeros(channels))

    def learn(self, level: Floats, deviation: Floats, window: float) -> None:
        self.windows += 1
        share = max(1 / self.windows, window / (window + CLIMATE_MEMORY))
        step = level - self.mean
        self.variance = (1 - share) * (self.variance + share * step**2) + share * deviation**2
        self.level, self.mean = level, self.mean + share * step


def extend(trail: Trail, parts: Floats) -> Trail:
    return np.concatenate([trail[..., PARTS:], parts], axis=-1, dtype=np.float32)

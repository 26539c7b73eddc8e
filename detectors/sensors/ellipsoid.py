"""The mean and covariance of readings, kept incrementally."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracking.tracks import Floats


@dataclass(frozen=True)
class Ellipsoid:
    """The surface (x - mean)' covariance^-1 (x - mean) = t^2, for a radius t that the user of it chooses."""

    weight: float
    """The number of readings, less what has been forgotten."""
    mean: Floats
    covariance: Floats

    @classmethod
    def empty(cls, channels: int) -> "Ellipsoid":
        return cls(0, np.zeros(channels), np.zeros((channels, channels)))

    @classmethod
    def fit(cls, readings: Floats) -> "Ellipsoid":
        if not len(readings):
            return cls.empty(readings.shape[1])
        # Measured from the first reading, a constant channel gets a variance of exactly zero.
        shifted = readings - readings[0]
        centre = shifted.mean(axis=0)
        shifted -= centre
        return cls(len(readings), readings[0] + centre, shifted.T @ shifted / len(readings))

    @property
    def deviation(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    def merge(self, other: "Ellipsoid") -> "Ellipsoid":
        """Exactly the ellipsoid of both sets of readings pooled."""
        if not self.weight:
            return other
        weight = self.weight + other.weight
        share = other.weight / weight
        step = other.mean - self.mean
        within = (1 - share) * self.covariance + share * other.covariance
        return Ellipsoid(
            weight, self.mean + share * step, within + share * (1 - share) * np.outer(step, step)
        )

    def forget(self, factor: float) -> "Ellipsoid":
        """The same shape, counting `factor` times as much in later merges."""
        return Ellipsoid(self.weight * factor, self.mean, self.covariance)


def plausible(readings: Floats, usual_deviation: Floats) -> NDArray[np.bool_]:
    """Mark the readings that a fit can trust: all but a few that lie far beyond the rest.

    The fence stands three widths outside the middle nine tenths of each channel. Weather stays inside it,
    and so does a fault that lasts, which the fit should show. `usual_deviation` is the least width, for
    channels that rest on one value for a while.
    """
    if len(readings) < 3:
        return np.ones(len(readings), bool)
    left_out = max(1, len(readings) // 20)
    low, high = np.sort(readings, axis=0)[[left_out, -1 - left_out]]
    width = np.maximum(high - low, usual_deviation)
    # The middle of a handful of readings says little about their range.
    margin = width * (3 if len(readings) >= 20 else 10)
    return ((readings >= low - margin) & (readings <= high + margin)).all(axis=1)

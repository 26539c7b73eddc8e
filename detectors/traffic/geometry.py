"""Plane geometry on arrays of points, shaped (n, 2)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from detectors.anomaly import Point
from tracking.tracks import Floats, Integers


def transform(homography: Floats, points: ArrayLike) -> Floats:
    # Not a matrix product, whose rounding would depend on how many points come at once.
    x, y = np.asarray(points, float).reshape(-1, 2).T
    u, v, w = (a * x + b * y + c for a, b, c in homography.tolist())
    return np.column_stack((u / w, v / w))


def to_source(ground: Floats, points: ArrayLike) -> list[Point]:
    """Ground points in the source's coordinates, rounded to about a centimetre of road."""
    inverse = np.linalg.inv(ground).astype(float)
    metre = lengths(np.diff(transform(inverse, [(0, 0), (1, 0)]), axis=0))[0]
    decimals = 2 - int(np.floor(np.log10(metre) + 0.5))
    return [(x, y) for x, y in transform(inverse, points).round(decimals).tolist()]


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def dot(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1]


def cross(a: Floats, b: Floats) -> Floats:
    """How far `b` reaches to the left of the unit vector `a`."""
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def travelled(points: Floats) -> Floats:
    return np.concatenate(([0.0], np.cumsum(lengths(np.diff(points[:, :2], axis=0)))))


def resample(points: Floats, spacing: float) -> Floats:
    """Evenly spaced points from the first to the last. Further columns, such as time, follow along."""
    along = travelled(points)
    stations = np.linspace(0, along[-1], max(2, round(along[-1] / spacing) + 1))
    return np.column_stack([np.interp(stations, along, column) for column in points.T])


def inside(outline: ArrayLike, points: Floats) -> NDArray[np.bool_]:
    """Which points lie in a polygon, by the even-odd rule."""
    corners = np.asarray(outline, float).tolist()
    x, y = points.T
    within = np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        if y0 != y1:
            within ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return within


class Line:
    """A directed line with a station about every metre, from which to measure along and across."""

    def __init__(self, points: Floats) -> None:
        self.points = resample(points, 1.0)
        self.along = travelled(self.points)
        self.length = float(self.along[-1])
        self.directions = unit(np.gradient(self.points, axis=0))
        self.normals = self.directions[:, ::-1] * (-1, 1)
        self._tree = KDTree(self.points)

    def nearest(self, points: Floats) -> Integers:
        return self._tree.query(points)[1]

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Each point's distance along the line and to its left. Beyond its ends the line goes straight on."""
        station = self.nearest(points)
        offset, direction = points - self.points[station], self.directions[station]
        return self.along[station] + dot(direction, offset), cross(direction, offset)

    def at(self, along: ArrayLike) -> Floats:
        return np.column_stack([np.interp(np.atleast_1d(along), self.along, axis) for axis in self.points.T])

    def between(self, start: float, end: float, spacing: float = 1.0) -> Floats:
        return self.at(np.linspace(start, end, max(2, round((end - start) / spacing) + 1)))


def departure(path: Floats, line: Line) -> float:
    """The furthest that a path keeps from a line for some eight metres; noise does not last as long."""
    gaps = abs(line.project(resample(path, 2.0))[1])
    run = min(5, len(gaps))
    return float(np.convolve(gaps, np.ones(run) / run, "valid").max())


def middle_line(paths: Sequence[Floats], guess: Line | None = None, trim: float = 0.35) -> Line:
    """The line that most of the paths follow. They may each cover only a part of it.

    At each station, the share `trim` of them on either side is left out of the mean.
    """
    points = np.concatenate(paths)
    if guess is None:
        by_reach = sorted(paths, key=lambda path: 2 * lengths(path[-1] - path[0]) - 0.5 * travelled(path)[-1])
        guess = Line(_smooth(by_reach[int(0.8 * len(paths))]))
    line = guess
    for _ in range(3):
        along, left = line.project(points)
        stations = np.linspace(0, line.length, max(2, round(line.length / 2) + 1))
        station = np.rint(along / max(stations[1], 1e-9)).astype(int)
        on_line = (station >= 0) & (station < len(stations))
        station, left = station[on_line], left[on_line]
        counts = np.bincount(station, minlength=len(stations))
        covered = np.flatnonzero(counts > 0.05 * np.percentile(counts, 75))
        if len(covered) < 2:
            break
        ordered, first = left[np.lexsort((left, station))], (np.cumsum(counts) - counts)[covered]
        sums, counts = np.concatenate(([0], np.cumsum(ordered))), counts[covered]
        cut = (trim * counts).astype(int)
        middle = (sums[first + counts - cut] - sums[first + cut]) / (counts - 2 * cut)
        # Few paths make a rough mean, which only a longer stretch evens out.
        nearby = np.exp(
            -0.5 * ((stations[covered, None] - stations[covered]) * np.sqrt(len(paths)) / 12) ** 2
        )
        middle = nearby @ (middle * counts) / (nearby @ counts)
        centres = line.at(stations[covered])
        line = Line(_smooth(centres + line.normals[line.nearest(centres)] * middle[:, None]))
    return line


def _smooth(points: Floats) -> Floats:
    for _ in range(2):
        points = np.concatenate((points[:1], (points[:-2] + 2 * points[1:-1] + points[2:]) / 4, points[-1:]))
    return points

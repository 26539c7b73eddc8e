"""Which part of a junction is drawn, and which way up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from detectors.anomaly import Point
from detectors.traffic.rules import Rules
from tracking.tracks import Floats, Tracks

Points = Sequence[Point] | Floats
Frame = tuple[float, float, float, float]
"""Least x, least y, width and height."""
WIDTH = 1000
ASPECT = 16 / 9
MAP_ASPECTS = (1.25, 2.6)
# Approaches can be many times as long as the box, where all that matters happens.
BOXES_ACROSS = 3.4


@dataclass(frozen=True)
class View:
    """Maps the source's coordinates into a drawing that is `WIDTH` wide, with y down."""

    origin: Point
    """The source's point at the drawing's top left corner."""
    scale: Point
    height: float

    def for_picture(self, picture: tuple[int, int] | None) -> "View":
        """The same drawing, for points in a picture that may have another resolution."""
        return replace(self, scale=(WIDTH / picture[0], self.height / picture[1])) if picture else self

    def project(self, points: Points) -> Floats:
        return (np.reshape(points, (-1, 2)) - self.origin) * self.scale

    def line(self, points: Points) -> str:
        """SVG path data."""
        return f"M{coordinates(self.project(points))}"


def coordinates(points: Floats) -> str:
    return " ".join([f"{value:.1f}" for value in points.ravel().tolist()])


def choose_view(tracks: Tracks | None, rules: Rules | None) -> View:
    """The whole picture where there is one; otherwise a map of the box or of the tracks."""
    if picture := (tracks.picture if tracks is not None else None) or (rules and rules.picture):
        scale = WIDTH / picture[0]
        return View((0, 0), (scale, scale), picture[1] * scale)
    if rules and rules.lanes:
        box = np.array(rules.box)
        reach = np.ptp(box, axis=0).max() * BOXES_ACROSS / 2
        lanes = np.concatenate([lane.centre for lane in rules.lanes])
        points = np.clip(lanes, box.mean(axis=0) - reach, box.mean(axis=0) + reach)
        width, height = np.ptp(points, axis=0)
        return map_of(points, float(np.clip(width / max(height, 1e-9), *MAP_ASPECTS)), rules.y_down)
    if tracks is not None and len(tracks):
        return map_of(np.quantile(tracks.xy[:: len(tracks) // 5000 + 1], (0.002, 0.998), axis=0))
    return map_of([(0, 0)])


def map_of(points: Points, aspect: float = ASPECT, y_down: bool = False) -> View:
    left, least_y, width, height = frame_around(np.array(points), 0.06, least_width=1e-6, aspect=aspect)
    top, scale = least_y if y_down else least_y + height, WIDTH / width
    return View((left, top), (scale, scale if y_down else -scale), WIDTH / aspect)


def frame_around(points: Floats, margin: float, least_width: float, aspect: float = ASPECT) -> Frame:
    low, high = points.min(axis=0), points.max(axis=0)
    width = max(float(((high - low) * (1, aspect)).max()) * (1 + 2 * margin), least_width)
    x, y = ((low + high) / 2).tolist()
    return x - width / 2, y - width / aspect / 2, width, width / aspect


def subdivide(line: Floats, count: int) -> Floats:
    """That many points at even distances along the line."""
    travelled = np.concatenate(([0], np.cumsum(np.hypot(*np.diff(line, axis=0).T))))
    marks = np.linspace(0, travelled[-1], count)
    return np.column_stack([np.interp(marks, travelled, axis) for axis in line.T])


def arrowhead(line: Floats, size: float) -> Floats | None:
    """Corners of a triangle on the line's end, or None if the line is too short to point anywhere."""
    # The last steps of a vehicle that stops are jitter, so the head points from further back.
    behind = line[np.hypot(*(line - line[-1]).T) > size]
    if not len(behind):
        return None
    along = (line[-1] - behind[-1]) * size / np.hypot(*(line[-1] - behind[-1]))
    across = along[::-1] * (0.42, -0.42)
    return line[-1] + np.array((along / 2, across - along / 2, -across - along / 2))

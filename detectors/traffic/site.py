"""What an engineer says about a junction. It travels inside the rules and outlives re-mining."""

from itertools import combinations
from math import isfinite
from typing import Annotated

from msgspec import Meta, Struct

from detectors.anomaly import Point
from detectors.traffic.names import BOX
from tracking.errors import InputError

Outline = Annotated[list[Point], Meta(min_length=3, max_length=1000)]
Names = Annotated[list[str], Meta(max_length=500)]
FourPoints = Annotated[list[Point], Meta(min_length=4, max_length=4)]


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """Four points on the road, in the source's coordinates and in metres."""

    source: FourPoints
    metres: FourPoints

    def __post_init__(self) -> None:
        source, metres = _bends(self.source), _bends(self.metres)
        if not all(abs(bend) > 1e-3 for bend in source + metres):
            raise InputError(
                "three of the calibration's points are on one line; choose four that enclose an area"
            )
        if len({(a > 0) == (b > 0) for a, b in zip(source, metres, strict=True)}) > 1:
            raise InputError("the calibration's source and metres list their points in different orders")


def _bends(points: list[Point]) -> list[float]:
    """For each three points, their triangle's share of the area, with the sign of the way it turns."""
    _require_finite([points])
    corners = [complex(*point) for point in points]
    size = max(abs(a - b) for a, b in combinations(corners, 2)) or 1
    return [((b - a).conjugate() / size * (c - a) / size).imag for a, b, c in combinations(corners, 3)]


def _require_finite(outlines: list[list[Point]]) -> None:
    if not all(isfinite(x + y) for outline in outlines for x, y in outline):
        raise InputError("a coordinate is not a finite number")


class DrawnZone(Struct, frozen=True, forbid_unknown_fields=True):
    """An area that overrides what was learned. The name `box` makes it the junction box."""

    name: str
    outline: Outline


class Site(Struct, frozen=True, forbid_unknown_fields=True):
    names: dict[str, Annotated[str, Meta(min_length=1, max_length=80)]] = {}
    """What to call an arm (`north`) or a movement (`north>east`) in sentences, counts and pictures."""
    calibration: Calibration | None = None
    masks: Annotated[list[Outline], Meta(max_length=100)] = []
    """Areas in which observations are dropped."""
    zones: Annotated[list[DrawnZone], Meta(max_length=100)] = []
    accept: Names = []
    """Routes (`north 1>east 2`) or movements that are lawful, however rare."""
    forbid: Names = []
    """Routes or movements that are unlawful, however common."""
    y_down: bool = False
    """Says that a table's y grows downwards, as in a picture."""
    sensitivity: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """Raising it finds more violations and raises more false alarms."""

    def __post_init__(self) -> None:
        _require_finite([*self.masks, *(zone.outline for zone in self.zones)])
        if both := sorted(set(self.accept) & set(self.forbid)):
            raise InputError(f"{both[0]!r} is both accepted and forbidden")

    @property
    def drawn_box(self) -> list[Point] | None:
        return next((zone.outline for zone in self.zones if zone.name == BOX), None)

    @property
    def patience(self) -> float:
        """How much evidence an anomaly needs, from 2 times the default down to half."""
        return 2 ** (1 - 2 * self.sensitivity)

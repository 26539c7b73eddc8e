"""What an engineer says about a junction. It travels inside the rules and outlives re-mining."""

from typing import Annotated

from msgspec import Meta, Struct

from detectors.anomaly import Point

Outline = Annotated[list[Point], Meta(min_length=3, max_length=1000)]
FourPoints = Annotated[list[Point], Meta(min_length=4, max_length=4)]


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """Four points on the road, in the source's coordinates and in metres."""

    source: FourPoints
    metres: FourPoints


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
    accept: list[str] = []
    """Routes (`north 1>east 2`) or movements that are lawful, however rare."""
    forbid: list[str] = []
    """Routes or movements that are unlawful, however common."""
    sensitivity: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """Raising it finds more violations and raises more false alarms."""

    @property
    def patience(self) -> float:
        """How much evidence an anomaly needs, from 2 times the default down to half."""
        return 2 ** (1 - 2 * self.sensitivity)

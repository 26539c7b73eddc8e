"""What the three levels publish. Times are seconds on the source's clock."""

from typing import Literal

from msgspec import Struct

from detectors.anomaly import Anomaly

Heading = Literal["along", "across", "against"]


class AtomicEvent(Struct, frozen=True):
    """A road user's zone, heading or motion changed."""

    track_id: str
    time: float
    zone: str
    heading: Heading
    moving: bool


class SequenceWindow(Struct, frozen=True):
    """The zones that a vehicle passed around the junction box, and the usual route nearest to them."""

    track_id: str
    start: float
    end: float
    zones: list[str]
    route: str | None
    edit_distance: int
    usual: bool = True
    """Whether the zones contain that route."""


class Transaction(Struct, frozen=True):
    """What happened together in one half second. None is published for one with nothing in it."""

    time: float
    routes: list[str]
    """The route of each vehicle in the box, as far as it is known yet."""
    entering: list[str]
    """Lanes whose stop line was crossed."""
    waiting: list[str]
    """Lanes with a vehicle standing at the stop line."""


class SignalState(Struct, frozen=True):
    """A finished stretch of one signal phase."""

    start: float
    end: float
    state: str


class Journey(Struct, frozen=True):
    """One road user, from first sight to last, with its broken tracks joined."""

    track_id: str
    start: float
    end: float
    road_user: str
    movement: str | None
    route: str | None


class Findings(Struct):
    """What one batch gave, a list for each topic."""

    atomic_events: list[AtomicEvent] = []
    sequence_windows: list[SequenceWindow] = []
    transactions: list[Transaction] = []
    signal_states: list[SignalState] = []
    journeys: list[Journey] = []
    anomalies: list[Anomaly] = []

    def extend(self, other: "Findings") -> None:
        for name in self.__struct_fields__:
            getattr(self, name).extend(getattr(other, name))

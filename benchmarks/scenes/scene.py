"""How a scene is declared, and the trips that are made in it. Units are metres and seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from oddlane.demo.camera import Camera
from tracking.tracks import Floats

VIEW = 62
"""Road users are seen this far from the centre."""
LEVELS = {
    **dict.fromkeys(["wrong_way", "off_road", "stall", "speeding", "jaywalk"], "point"),
    **dict.fromkeys(["wrong_lane_turn", "box_lane_change", "u_turn"], "sequence"),
    **dict.fromkeys(["red_run", "right_into_left", "edging_left"], "cooccurrence"),
    "": "normal",
    "doubtful": "ignore",
}


@dataclass(frozen=True)
class Arm:
    name: str
    """One capital letter. The movement from arm N to arm S is NS."""
    bearing: float
    lanes: tuple[str, ...]
    """For each inbound lane, from the kerb, the arms that it leads to."""
    exits: int
    flow: float
    """Vehicles an hour that arrive."""
    bend: float = 0
    """Degrees by which the arm curves within the view."""


@dataclass(frozen=True)
class Phase:
    green: str
    """Movements, in lower case if they give way. `xN` is the crossing over arm N."""
    seconds: float
    longest: float | None = None
    """If given, detectors stretch the phase up to this."""


@dataclass(frozen=True)
class Scene:
    arms: tuple[Arm, ...]
    phases: tuple[Phase, ...] = ()
    violations: Mapping[str, float] = field(default_factory=dict)
    """How many an hour of each kind in LEVELS."""
    control: Literal["traffic_light", "priority", "roundabout"] = "traffic_light"
    on_red: str = ""
    """Movements that may go on red after stopping."""
    left_hand: bool = False
    pedestrians: float = 0
    """An hour."""
    cyclists: float = 0
    trucks: float = 0.05
    """Shares of the flow."""
    jams: int = 0
    """How often an hour the first arm's exit is blocked, out of view."""
    detour: float = 0
    """How far roadworks push the first arm's lanes aside."""
    hertz: float = 10
    noise: float = 1
    camera: Camera | None = None
    then: Mapping[str, object] = field(default_factory=dict)
    """Fields that are different in the check hour."""

    def turn(self, movement: str) -> float:
        """Degrees turned: positive towards the kerb, negative across oncoming traffic."""
        origin, destination = (next(arm.bearing for arm in self.arms if arm.name == end) for end in movement)
        return ((destination - origin) % 360 - 180) * (-1 if self.left_hand else 1)


@dataclass(frozen=True)
class Green:
    start: float
    end: float
    phase: int
    movements: list[str]


@dataclass(frozen=True, eq=False)
class Trip:
    """One road user's true path."""

    road_user: str
    time: Floats
    xy: Floats
    movement: str = ""
    route: str = ""
    enters: float = np.nan
    leaves: float = np.nan
    """When its front passes the stop line, and the far edge of the box."""
    kind: str = ""
    span: tuple[float, float] = (-np.inf, np.inf)
    """When the violation is made."""

    @property
    def speed(self) -> Floats:
        return np.hypot(*np.gradient(self.xy, self.time, axis=0).T)

    @property
    def travelled(self) -> Floats:
        return np.append(0, np.hypot(*np.diff(self.xy, axis=0).T).cumsum())

    def at(self, times: Floats) -> Floats:
        return np.column_stack([np.interp(times, self.time, axis) for axis in self.xy.T])

    def retimed(self, time: Floats, **changes: object) -> "Trip":
        """The same path, passed at other times."""
        enters, leaves = np.interp((self.enters, self.leaves), self.time, time)
        return replace(self, time=time, enters=enters, leaves=leaves, **changes)

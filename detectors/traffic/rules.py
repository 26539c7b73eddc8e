"""The rules of one junction: the content of `rules.json`. Points are in the source's coordinates."""

import hashlib
from typing import Literal

import msgspec
from msgspec import Struct

from detectors.anomaly import Point
from detectors.traffic.site import Site
from tracking.errors import InputError

MAXIMUM_RULES_BYTES = 8 * 2**20


class Arm(Struct, frozen=True):
    name: str
    position: Point


class Lane(Struct, frozen=True):
    name: str
    arm: str
    inbound: bool
    centre: list[Point]
    """In the direction of travel, so an inbound lane ends at its stop line."""
    left_edge: list[Point]
    right_edge: list[Point]
    speeds: list[float] = []
    """At each point of `centre`, the speed on the ground that 97% stay under; 0 where unknown."""


class Route(Struct, frozen=True):
    """A usual way through the box, from lane to lane."""

    name: str
    movement: str
    entry: str
    exit: str
    vehicles: int
    centre: list[Point]
    speeds: list[float] = []
    wander: float = 0.0
    """Metres that a typical vehicle on it strays from it."""


class Phase(Struct, frozen=True):
    name: str
    movements: list[str]
    seconds: float
    """Usual length, the change to the next phase included."""
    spread: float = 0.0
    """Standard deviation of that length."""
    held: list[str] = []
    """Routes that may not enter."""
    followed_by: dict[str, float] = {}
    entering: dict[str, float] = {}
    """How often a vehicle enters from each lane, as a share of how often it does in the lane's best phase."""


class Signal(Struct, frozen=True):
    phases: list[Phase]
    cycle_seconds: float


class Basis(Struct, frozen=True):
    """The traffic that the rules rest on."""

    vehicles: int
    start: float
    end: float
    provisional: bool


class Rules(Struct, frozen=True, kw_only=True):
    format: Literal[1]
    version: str
    """A digest of the content."""
    basis: Basis
    picture: tuple[int, int] | None
    y_down: bool = False
    """Whether y grows downwards, as in a picture."""
    site: Site
    arms: list[Arm]
    lanes: list[Lane]
    box: list[Point]
    routes: list[Route]
    signal: Signal | None
    """None where no phases were found."""
    ground: list[tuple[float, float, float]] = []
    """Homography from the source's coordinates to metres, or to an estimate of them."""
    rare_routes: dict[str, int] = {}
    """Vehicles seen on each route that is not usual."""
    usual_atoms: dict[str, list[str]] = {}
    """For each zone, the kinds of point event that are too common there to be anomalies."""
    usual_dwell: dict[str, float] = {}
    """Seconds for which vehicles stand in a zone, where long stops are usual."""
    trails: dict[str, list[tuple[Point, Point]]] = {}
    """For pedestrians and cyclists, short steps that a usual number of them take."""
    unjudged: list[str] = []
    """Kinds of anomaly that the traffic learned from cannot tell from what is usual."""
    offence_rates: dict[str, float] = {}
    """For each level, the share of the vehicles learned from that broke it."""

    def centre_of(self, name: str) -> list[Point]:
        """The centre line of a lane or a route."""
        return {way.name: way.centre for ways in (self.lanes, self.routes) for way in ways}[name]

    def label(self, name: str) -> str:
        """The engineer's words for an arm, lane, movement, route or phase."""
        if name in self.site.names:
            return self.site.names[name]
        parts = (part.partition(" ") for part in name.split(">"))
        return ">".join(self.site.names.get(arm, arm) + space + rest for arm, space, rest in parts)


def revise(rules: Rules, site: Site) -> Rules:
    """The same learning under other corrections, as a new version."""
    revised = msgspec.structs.replace(rules, site=site, version="")
    digest = hashlib.blake2b(msgspec.json.encode(revised), digest_size=6).hexdigest()
    return msgspec.structs.replace(revised, version=digest)


def encode_rules(rules: Rules) -> bytes:
    return msgspec.json.format(msgspec.json.encode(rules))


def decode_rules(text: bytes) -> Rules:
    if len(text) > MAXIMUM_RULES_BYTES:
        raise InputError(f"larger than {MAXIMUM_RULES_BYTES >> 20} MB, the limit for a rules file")
    try:
        return msgspec.json.decode(text, type=Rules)
    except msgspec.DecodeError as error:
        raise InputError(f"not a rules file: {error}") from error

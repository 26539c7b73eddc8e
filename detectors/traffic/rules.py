"""The rules of one junction: the content of `rules.json`. Points are in the source's coordinates."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from detectors.anomaly import Point
from detectors.traffic.names import movement_name, route_name
from detectors.traffic.site import Outline, Site
from tracking.errors import InputError

FORMAT = 1
MAXIMUM_RULES_BYTES = 8 * 2**20
MOST_WAYS = 200  # lanes, and as many routes
MOST_PHASES = 10
LONGEST_WAY = 5000  # metres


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
    entering: dict[str, Annotated[float, Meta(gt=0, le=1)]] = {}
    """How often a vehicle enters from each lane, as a share of how often it does in the lane's best phase."""


class Signal(Struct, frozen=True):
    phases: Annotated[list[Phase], Meta(min_length=2, max_length=MOST_PHASES)]
    cycle_seconds: float


class Basis(Struct, frozen=True):
    """The traffic that the rules rest on."""

    vehicles: Annotated[int, Meta(gt=0)]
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
    lanes: Annotated[list[Lane], Meta(max_length=MOST_WAYS)]
    box: Outline
    routes: Annotated[list[Route], Meta(min_length=1, max_length=MOST_WAYS)]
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

    def resolve(self, written: Iterable[str]) -> dict[str, str]:
        """The movement or route that each name means, in our words or the engineer's. Others are left out."""
        entries, exits = ([lane.name for lane in self.lanes if lane.inbound == way] for way in (True, False))
        names = [
            make(entry, exit) for entry in entries for exit in exits for make in (movement_name, route_name)
        ]
        meanings = {_plain(spelling(name)): name for spelling in (self.label, str) for name in names}
        return {name: meanings[_plain(name)] for name in written if _plain(name) in meanings}

    def unmatched(self) -> list[str]:
        """The corrections that name nothing here, and so do nothing."""
        named = {arm.name for arm in self.arms} | {
            phase.name for phase in (self.signal.phases if self.signal else [])
        }
        written = [
            *(name for name in self.site.names if name not in named),
            *self.site.accept,
            *self.site.forbid,
        ]
        return sorted(set(written) - self.resolve(written).keys()) + self._out_of_view()

    def _out_of_view(self) -> list[str]:
        areas = {f"zone {zone.name}": zone.outline for zone in self.site.zones}
        if self.picture:
            areas |= {f"mask {number}": mask for number, mask in enumerate(self.site.masks, 1)}
        view = np.array([(0, 0), self.picture] if self.picture else [arm.position for arm in self.arms])
        margin = 0 if self.picture else 0.1 * np.ptp(view, axis=0).max()
        low, high = view.min(axis=0) - margin, view.max(axis=0) + margin
        return [
            f"{name}, which lies out of view"
            for name, outline in areas.items()
            if (np.min(outline, axis=0) > high).any() or (np.max(outline, axis=0) < low).any()
        ]


def _plain(name: str) -> str:
    return "".join(name.casefold().split())


def revise(rules: Rules, site: Site) -> Rules:
    """The same learning under other corrections, as a new version."""
    revised = msgspec.structs.replace(rules, site=site, version="")
    digest = hashlib.blake2b(msgspec.json.encode(revised), digest_size=6).hexdigest()
    return msgspec.structs.replace(revised, version=digest)


def encode_rules(rules: Rules) -> bytes:
    """Indented, but with each list of numbers or points on one line."""
    text = msgspec.json.format(msgspec.json.encode(rules))
    return re.sub(rb"\[\n[-+.,e\d\s\[\]]*\]", lambda numbers: b"".join(numbers[0].split()), text)


def decode_rules(text: bytes) -> Rules:
    if len(text) > MAXIMUM_RULES_BYTES:
        raise InputError(f"larger than {MAXIMUM_RULES_BYTES >> 20} MB, the limit for a rules file")
    try:
        if (written := msgspec.json.decode(text, type=_Header).format) > FORMAT:
            raise InputError(
                f"rules of format {written} need a later Oddlane; this one reads format {FORMAT}"
            )
        rules = msgspec.json.decode(text, type=Rules)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"not a rules file: {error}") from error
    if fault := next(_faults(rules), None):
        raise InputError(f"damaged rules: {fault}")
    return rules


class _Header(Struct):
    format: int


def _faults(rules: Rules) -> Iterator[str]:
    """What an edit by hand may have broken, in the order in which the checks lean on each other."""
    lanes = {lane.name: lane.inbound for lane in rules.lanes}
    if len(rules.ground) != 3 or not np.linalg.det(rules.ground):
        yield "`ground` is not a homography"
    for route in rules.routes:
        if (lanes.get(route.entry), lanes.get(route.exit)) != (True, False):
            yield f"route {route.name} does not lead from an inbound lane to an outbound one"
    for ways in (rules.lanes, rules.routes):
        for way in ways:
            if len(way.speeds) != len(way.centre) or len(set(way.centre)) < 2:
                yield f"{way.name} needs two or more points, each with a speed"
            mapped = np.column_stack((way.centre, np.ones(len(way.centre)))) @ np.transpose(rules.ground)
            if not abs(np.diff(mapped[:, :2] / mapped[:, 2:], axis=0)).sum() < LONGEST_WAY:
                yield f"{way.name} is over the limit of {LONGEST_WAY} m"
    phases = rules.signal.phases if rules.signal else []
    for phase in phases:
        followed = sum(phase.followed_by.get(other.name, 0) for other in phases) > 0
        if not followed or phase.entering.keys() != phases[0].entering.keys():
            yield f"{phase.name} needs a phase to follow it, and an entry rate for each lane"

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


class Route(Struct, frozen=True):
    """A usual way through the box, from lane to lane."""

    name: str
    movement: str
    entry: str
    exit: str
    vehicles: int
    centre: list[Point]


class Phase(Struct, frozen=True):
    name: str
    movements: list[str]
    seconds: float
    """Usual length, the change to the next phase included."""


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
    site: Site
    arms: list[Arm]
    lanes: list[Lane]
    box: list[Point]
    routes: list[Route]
    signal: Signal | None
    """None where no phases were found."""

    def label(self, name: str) -> str:
        """The engineer's words for an arm, lane, movement, route or phase."""
        return self.site.names.get(name, name)


def revise(rules: Rules, site: Site) -> Rules:
    """The same learning under other corrections, as a new version."""
    revised = msgspec.structs.replace(rules, site=site, version="")
    digest = hashlib.blake2b(msgspec.json.encode(revised), digest_size=6).hexdigest()
    return msgspec.structs.replace(revised, version=digest)


def encode_rules(rules: Rules) -> bytes:
    return msgspec.json.format(msgspec.json.encode(rules))


def decode_rules(text: bytes) -> Rules:
    try:
        return msgspec.json.decode(text, type=Rules)
    except msgspec.DecodeError as error:
        raise InputError(f"not a rules file: {error}") from error

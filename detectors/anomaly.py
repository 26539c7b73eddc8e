"""The record that every detector publishes."""

import hashlib
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Level = Literal["point", "sequence", "cooccurrence", "reading", "node", "group", "health"]
Point = tuple[float, float]


class Anomaly(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One incident. It is published again under the same id, with a higher revision, when it changes."""

    version: Literal[1]
    id: str
    revision: int
    open: bool
    source: str
    level: Level
    kind: str
    start: float
    end: float
    detected_at: float
    """Time of the newest observation that the first decision used. It never changes."""
    score: float
    """From 0 to 1; higher is further from what is usual."""
    explanation: str

    track_id: str | None = None
    place: str | None = None
    position: Point | None = None
    path: list[Point] | None = None
    """Where the road user went, in the source's coordinates."""
    route: str | None = None
    """The route taken, which `Site.accept` can make lawful."""
    usual_route: str | None = None
    usual_path: list[Point] | None = None
    """The centre line of the usual route or lane, in its direction of travel."""
    other_track_id: str | None = None
    other_path: list[Point] | None = None
    post_encroachment_time: float | None = None
    picture: tuple[int, int] | None = None
    """Width and height of the picture that these points are in, if they are pixels."""
    rules_version: str | None = None

    node: str | None = None
    channel: str | None = None


def anomaly_id(*identity: object) -> str:
    """An id that depends on the incident alone, so that every replay of it gives the same one."""
    return hashlib.blake2b("\0".join(map(str, identity)).encode(), digest_size=8).hexdigest()


def last_revisions(anomalies: Iterable[Anomaly]) -> list[Anomaly]:
    """What a consumer keeps, in order of detection."""
    newest = {anomaly.id: anomaly for anomaly in sorted(anomalies, key=lambda anomaly: anomaly.revision)}
    return sorted(newest.values(), key=lambda anomaly: (anomaly.detected_at, anomaly.id))

"""Finding stored anomalies, and the engineer's verdicts on them."""

from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from detectors.anomaly import Anomaly, Level
from oddlane.dashboard.database import Database
from oddlane.report.words import heading

Verdict = Literal["unreviewed", "confirmed", "fine"]
FAR = 1e12
SHELVES = (
    "shelf IN (SELECT id FROM shelves WHERE source = coalesce(?1, source)"
    " AND level = coalesce(?2, level) AND kind = coalesce(?3, kind))"
)
Time = Annotated[float, Meta(ge=-FAR, le=FAR)]


class Filter(Struct, forbid_unknown_fields=True):
    source: str | None = None
    level: Level | None = None
    kind: str | None = None
    verdict: Verdict | None = None
    since: Time = -FAR
    until: Time = FAR


class Search(Filter):
    before: str | None = None
    """The id of the previous page's last anomaly."""
    limit: Annotated[int, Meta(ge=1, le=200)] = 24
    drawings: bool = False


def find_anomalies(database: Database, search: Search) -> list[tuple[Anomaly, Verdict]]:
    """Newest first."""
    until, last_row = search.until, 0
    if search.before is not None:
        found = database.read("SELECT time, rowid FROM anomalies WHERE id = ?", search.before)
        until, last_row = found[0] if found else (-FAR, 0)
    rows = database.read(
        "SELECT body, verdict FROM anomalies WHERE rowid IN (SELECT rowid FROM anomalies"
        f" WHERE {SHELVES} AND verdict IN (?4, ?5, ?6)"
        " AND time BETWEEN ?7 AND ?8 AND (time < ?8 OR rowid < ?9)"
        " ORDER BY time DESC, rowid DESC LIMIT ?10) ORDER BY time DESC, rowid DESC",
        search.source,
        search.level,
        search.kind,
        *(search.verdict or verdict for verdict in get_args(Verdict)),
        search.since,
        until,
        last_row,
        search.limit,
    )
    return [_decode(*row) for row in rows]


def activity(database: Database, wanted: Filter) -> list[tuple[int, Verdict, int]]:
    """Start of an hour, verdict, and how many anomalies have both."""
    return database.read(
        f"SELECT hour, verdict, sum(anomalies) FROM tallies WHERE +{SHELVES}"
        " AND +verdict = coalesce(?4, verdict) AND hour > ?5 - 3600 AND hour < ?6 GROUP BY hour, verdict",
        wanted.source,
        wanted.level,
        wanted.kind,
        wanted.verdict,
        wanted.since,
        wanted.until,
    )


def find_anomaly(database: Database, anomaly_id: str) -> tuple[Anomaly, Verdict] | None:
    rows = database.read("SELECT body, verdict FROM anomalies WHERE id = ?", anomaly_id)
    return _decode(*rows[0]) if rows else None


def set_verdict(database: Database, anomaly_id: str, verdict: Verdict) -> None:
    database.write("UPDATE anomalies SET verdict = ? WHERE id = ?", verdict, anomaly_id)


def filter_choices(database: Database) -> dict[str, dict[str, str]]:
    """For each filter, the values that it can take and what they are called."""
    rows = database.read("SELECT source, level, kind FROM shelves")
    sources, levels, kinds = (sorted({row[column] for row in rows}) for column in range(3))
    return {
        "source": {source: source for source in sources},
        "level": {level: heading(level) for level in levels},
        "kind": {kind: heading(kind) for kind in kinds},
        "verdict": {verdict: heading(verdict) for verdict in get_args(Verdict)},
    }


def _decode(body: bytes, verdict: Verdict) -> tuple[Anomaly, Verdict]:
    return msgspec.json.decode(body, type=Anomaly), verdict

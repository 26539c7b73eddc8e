"""What is written to the history. Writing the same thing twice changes nothing."""

import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from detectors.anomaly import Anomaly
from detectors.traffic.events import Findings
from detectors.traffic.rules import Rules, decode_rules
from oddlane.dashboard.database import Database
from tracking.tracks import Tracks

JOIN_SECONDS = 2.0
"""A shorter break in watching is not a gap."""
KEPT_VERSIONS = 20


@dataclass
class Entry:
    """News from one source, which is stored whole or not at all."""

    source: str
    findings: Findings = field(default_factory=Findings)
    watched: list[tuple[float, float]] = field(default_factory=list)
    sensor_windows: list[tuple[float, bytes]] = field(default_factory=list)
    tracks: list[tuple[float, int, bytes]] = field(default_factory=list)
    """Time, observations and bytes of traffic to learn from."""
    bookmarks: dict[str, Any] = field(default_factory=dict)
    newest: float | None = None
    """The source's clock."""

    def add_tracks(self, tracks: Tracks) -> None:
        self.newest = tracks.end
        if not tracks.fault:
            joins = self.watched and 0 <= tracks.end - self.watched[-1][1] < JOIN_SECONDS
            self.watched.append((self.watched.pop()[0] if joins else tracks.start, tracks.end))


def record(database: Database, entries: Iterable[Entry]) -> None:
    with database.transaction() as connection:
        for entry in entries:
            source, findings = entry.source, entry.findings
            # The dashboard shows learning as a state, not as something to review.
            _record_anomalies(connection, [a for a in findings.anomalies if a.kind != "learning"])
            connection.executemany(
                "INSERT OR IGNORE INTO journeys VALUES (?, ?, ?, ?, ?, 1)",
                [(source, j.start, j.track_id, j.movement or "", j.road_user) for j in findings.journeys],
            )
            connection.executemany(
                "REPLACE INTO signal_states VALUES (?, ?, ?, ?)",
                [(source, state.end, state.start, state.state) for state in findings.signal_states],
            )
            connection.executemany(
                "REPLACE INTO sensor_windows VALUES (?, ?, ?)", [(source, *w) for w in entry.sensor_windows]
            )
            connection.executemany(
                "REPLACE INTO bookmarks VALUES (?, ?, ?)", [(source, *b) for b in entry.bookmarks.items()]
            )
            connection.executemany(
                "REPLACE INTO tracks VALUES (?, ?, ?, ?)", [(source, *t) for t in entry.tracks]
            )
            for start, end in entry.watched:
                _record_watched(connection, source, start, end)
            _record_clock(connection, entry)


def bookmarks(database: Database, source: str) -> dict[str, Any]:
    return dict(database.read("SELECT name, value FROM bookmarks WHERE source = ?", source))


def sources_in(database: Database, table: str) -> set[str]:
    return {name for (name,) in database.read(f"SELECT DISTINCT source FROM {table}")}


def record_rules(database: Database, camera: str, rules: Rules) -> None:
    """Make these the rules in use. A few earlier versions are kept, to go back to."""
    with database.transaction() as connection:
        row = (camera, rules.version, time.time(), msgspec.json.encode(rules))
        connection.execute("REPLACE INTO rules VALUES (?, ?, ?, ?)", row)
        connection.execute(
            "DELETE FROM rules WHERE rowid IN"
            " (SELECT rowid FROM rules WHERE source = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            (camera, KEPT_VERSIONS),
        )


def stored_rules(database: Database, camera: str, version: object = None) -> Rules | None:
    """That version, or the one in use."""
    rows = database.read(
        "SELECT body FROM rules WHERE source = ? AND version = coalesce(?, version)"
        " ORDER BY rowid DESC LIMIT 1",
        camera,
        version,
    )
    return decode_rules(rows[0][0]) if rows else None


def rules_versions(database: Database, camera: str) -> list[dict[str, object]]:
    rows = database.read("SELECT version, stored_at FROM rules WHERE source = ? ORDER BY rowid DESC", camera)
    return [{"version": version, "stored_at": stored_at} for version, stored_at in rows]


def _record_anomalies(connection: sqlite3.Connection, anomalies: list[Anomaly]) -> None:
    connection.executemany(
        "INSERT OR IGNORE INTO shelves (source, level, kind) VALUES (?, ?, ?)",
        {(anomaly.source, anomaly.level, anomaly.kind) for anomaly in anomalies},
    )
    connection.executemany(
        "INSERT INTO anomalies (id, time, revision, body, shelf)"
        " VALUES (?, ?, ?, ?, (SELECT id FROM shelves WHERE source = ? AND level = ? AND kind = ?))"
        " ON CONFLICT DO UPDATE SET revision = excluded.revision, body = excluded.body,"
        " shelf = excluded.shelf WHERE excluded.revision > revision",
        [
            (a.id, a.detected_at, a.revision, msgspec.json.encode(a), a.source, a.level, a.kind)
            for a in anomalies
        ],
    )


def _record_watched(connection: sqlite3.Connection, source: str, start: float, end: float) -> None:
    touching = connection.execute(
        "DELETE FROM watched WHERE source = ? AND time >= ? AND start <= ? RETURNING start, time",
        (source, start - JOIN_SECONDS, end + JOIN_SECONDS),
    )
    starts, ends = zip((start, end), *touching, strict=True)
    connection.execute("INSERT INTO watched VALUES (?, ?, ?)", (source, max(ends), min(starts)))


def _record_clock(connection: sqlite3.Connection, entry: Entry) -> None:
    times = [anomaly.detected_at for anomaly in entry.findings.anomalies]
    times += [journey.end for journey in entry.findings.journeys]
    times += [moment for moment, _ in entry.sensor_windows]
    times += [] if entry.newest is None else [entry.newest]
    if times:
        # One date from the future must not make everything else look old.
        now = time.time()
        connection.execute(
            "INSERT INTO sources VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
            " SET newest = excluded.newest, stored_at = excluded.stored_at WHERE excluded.newest > newest",
            (entry.source, min(max(times), now), now),
        )

"""Stored traffic counts and signal states of one camera over a span of time."""

import io
import math
import time
from collections import Counter, defaultdict
from datetime import tzinfo
from functools import cache, partial

from detectors.traffic.events import SignalState
from detectors.traffic.rules import Rules
from oddlane.dashboard.database import Database
from oddlane.dashboard.live import SILENT_SECONDS
from oddlane.report.counts import Span
from oddlane.report.words import clock
from oddlane.results import COUNT_COLUMNS, COUNT_SECONDS, write_csv

LIVE_LAG_SECONDS = 3600
TIMELINE_SECONDS = 3 * 3600


def present(database: Database, source: str) -> float:
    """The time now on a live source's clock, or where a replayed one stopped."""
    now = time.time()
    for newest, stored_at in database.read("SELECT newest, stored_at FROM sources WHERE name = ?", source):
        # The last seconds of a live camera are not stored yet, and are no outage.
        if stored_at - newest > LIVE_LAG_SECONDS or now - newest < SILENT_SECONDS:
            return newest
    return now


def totals(database: Database, camera: str, span: Span, step: int) -> tuple[Counter[str], Counter[float]]:
    """Vehicles by movement, with the empty name for unknown ones, and by the start of their step."""
    rows = database.read(
        "SELECT movement, CAST(time / ?4 AS INTEGER) * ?4, sum(vehicles)"
        f" FROM {'journeys' if step < COUNT_SECONDS else 'counts'}"
        " WHERE source = ?1 AND time >= ?2 AND time < ?3 AND class != 'pedestrian' GROUP BY 2, 1",
        camera,
        *span,
        step,
    )
    turns: Counter[str] = Counter()
    volumes: Counter[float] = Counter()
    for movement, start, vehicles in rows:
        turns[movement] += vehicles
        volumes[start] += vehicles
    return turns, volumes


def export(database: Database, camera: str, rules: Rules | None, span: Span, zone: tzinfo) -> bytes:
    """Replay's counts.csv for each quarter of an hour in the span, and how much of it was watched."""
    first = int(span[0] // COUNT_SECONDS * COUNT_SECONDS)
    rows = database.read(
        "SELECT CAST(time AS INTEGER), movement, class, vehicles FROM counts"
        " WHERE source = ? AND time >= ? AND time < ? AND movement != ''",
        camera,
        first,
        span[1],
    )
    seconds: dict[int, float] = defaultdict(float)
    for start, end in watched(database, camera, (first, span[1] + COUNT_SECONDS)):
        for quarter in range(int(start // COUNT_SECONDS * COUNT_SECONDS), math.ceil(end), COUNT_SECONDS):
            seconds[quarter] += min(end, quarter + COUNT_SECONDS) - max(start, quarter)
    label, date = cache(rules.label if rules else str), cache(partial(clock, zone=zone))
    table = io.StringIO()
    write_csv(
        table,
        (*COUNT_COLUMNS, "start_time", "watched_seconds"),
        (
            (start, start + COUNT_SECONDS, label(movement), kind, count, date(start), round(seconds[start]))
            for start, movement, kind, count in rows
        ),
    )
    return table.getvalue().encode()


def watched(database: Database, camera: str, span: Span) -> list[Span]:
    return database.read(
        "SELECT max(start, ?2), min(time, ?3) FROM watched WHERE source = ?1 AND time > ?2 AND start < ?3",
        camera,
        *span,
    )


def gaps(database: Database, camera: str, span: Span) -> list[Span]:
    """When the camera was not watched, or could not be trusted."""
    edges = [span[0], *(edge for stretch in watched(database, camera, span) for edge in stretch), span[1]]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if end > start]


def signal_states(database: Database, camera: str, span: Span) -> list[SignalState]:
    """The states of the span's last hours: more would be too many to look at."""
    rows = database.read(
        "SELECT start, time, state FROM signal_states"
        " WHERE source = ? AND time > ? AND time <= ? ORDER BY time",
        camera,
        max(span[0], span[1] - TIMELINE_SECONDS),
        span[1],
    )
    return [SignalState(*row) for row in rows]

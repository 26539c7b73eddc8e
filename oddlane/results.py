"""The tables of a replay's output folder."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from detectors.traffic.events import Findings, Journey
from detectors.traffic.rules import Rules
from oddlane.output import write_anomalies

COUNT_SECONDS = 900
COUNT_COLUMNS = ("start", "end", "movement", "class", "count")


def write_results(folder: Path, found: Findings, rules: Rules | None) -> None:
    label = rules.label if rules else str
    journeys = sorted(found.journeys, key=lambda journey: journey.start)
    tables: dict[str, tuple[Sequence[str], Iterable[Sequence[object]]]] = {
        "journeys": (
            ("track_id", "start", "end", "class", "movement", "route"),
            (
                (j.track_id, j.start, j.end, j.road_user, label(j.movement or ""), label(j.route or ""))
                for j in journeys
            ),
        ),
        "phases": (
            ("start", "end", "state"),
            ((s.start, s.end, label(s.state)) for s in found.signal_states),
        ),
        "counts": (COUNT_COLUMNS, count_rows(journeys, rules)),
    }
    for name, (columns, rows) in tables.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            write_csv(file, columns, rows)
    write_anomalies(folder, found.anomalies)


def count_rows(journeys: Iterable[Journey], rules: Rules | None) -> list[tuple[object, ...]]:
    """Turning-movement counts. A journey counts in the quarter of an hour in which it was first seen."""
    label = rules.label if rules else str
    counts = Counter(
        (int(journey.start // COUNT_SECONDS * COUNT_SECONDS), label(journey.movement), journey.road_user)
        for journey in journeys
        if journey.movement
    )
    return [(start, start + COUNT_SECONDS, *rest, count) for (start, *rest), count in sorted(counts.items())]


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file).writerows([columns, *([_cell(value) for value in row] for row in rows)])


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 3)
    # A spreadsheet would run such text as a formula. A negative id is only a number.
    if (
        isinstance(value, str)
        and value.startswith(tuple("=+-@\t\r"))
        and not value.removeprefix("-").isdecimal()
    ):
        return f"'{value}"
    return value

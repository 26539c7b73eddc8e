"""Oddlane's own track files."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import polars as pl

from tracking.errors import InputError
from tracking.tracks import Tracks, concatenate

VERSION = 1
NOTE_COLUMN = "oddlane"


class Note(msgspec.Struct):
    """What holds for the whole file. It stands in one cell, so that the file stays a plain table."""

    version: int
    start: float
    end: float
    picture: tuple[int, int] | None


def write_tracks(batches: Iterable[Tracks], path: Path) -> None:
    """Write consecutive batches as .csv or .parquet."""
    writers = {".csv": pl.DataFrame.write_csv, ".parquet": pl.DataFrame.write_parquet}
    if path.suffix.lower() not in writers:
        raise InputError(f"{path.name}: tracks are written as .csv or .parquet")
    tracks = concatenate(list(batches) or [Tracks(0, 0)])
    columns = {
        "time": tracks.time,
        "track_id": pl.Series(tracks.ids, dtype=pl.String).gather(tracks.track),
        "x": tracks.xy[:, 0],
        "y": tracks.xy[:, 1],
        "class": pl.Series(tracks.classes, dtype=pl.String).gather(tracks.track),
    }
    if tracks.extent is not None:
        columns |= {"box_width": tracks.extent[:, 0], "box_height": tracks.extent[:, 1]}
    rows = pl.DataFrame(columns)
    if rows.is_empty():
        rows = rows.clear(1).with_columns(time=pl.lit(float(tracks.start)))
    note = msgspec.json.encode(Note(VERSION, float(tracks.start), float(tracks.end), tracks.picture)).decode()
    rows = rows.with_columns(pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(note)).alias(NOTE_COLUMN))
    writers[path.suffix.lower()](rows, path)

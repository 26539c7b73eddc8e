"""Oddlane's own track files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
import polars as pl

from tracking.errors import InputError
from tracking.tables.table import Table
from tracking.tracks import Tracks, concatenate

VERSION = 1
NOTE_COLUMN = "oddlane"
LONGEST_SIDE = 1 << 15
Side = Annotated[int, msgspec.Meta(ge=1, le=LONGEST_SIDE)]


class Note(msgspec.Struct):
    """What holds for the whole file. It stands in one cell, so that the file stays a plain table."""

    version: int
    start: float
    end: float
    picture: tuple[Side, Side] | None


class _Versioned(msgspec.Struct):
    version: int


def read_note(table: Table) -> Note | None:
    """The note of a file that Oddlane wrote. Several such files joined are read as anyone's table."""
    name = table.find(NOTE_COLUMN)
    notes = table.text(name).drop_nulls().head(1000).to_list() if name else []
    try:
        for note in notes:
            if (version := msgspec.json.decode(note, type=_Versioned).version) > VERSION:
                raise InputError(
                    f"{table.path} has track format {version}, from a later Oddlane; upgrade to read it"
                )
        return msgspec.json.decode(notes[0], type=Note) if len(notes) == 1 else None
    except msgspec.MsgspecError as error:
        raise InputError(f"{table.path} has a damaged cell in its {NOTE_COLUMN} column: {error}") from error


def write_tracks(batches: Iterable[Tracks], path: Path) -> None:
    """Write consecutive batches as .csv or .parquet."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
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
    if suffix == ".csv":
        rows.write_csv(path)
    else:
        rows.write_parquet(path)

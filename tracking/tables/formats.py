"""Named trajectory formats, each turned into a table with the usual column names."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated
from xml.parsers import expat

import msgspec
import numpy as np
import polars as pl

from tracking.errors import InputError
from tracking.tables.contents import read_contents
from tracking.tables.native import LONGEST_SIDE
from tracking.tables.table import Table, by_position, parse_table, read_table
from tracking.tracks import Floats

DEEPEST_XML = 20
MOT_COLUMNS = ["frame", "track_id", "bb_left", "bb_top", "bb_width", "bb_height"]
NGSIM_COLUMNS = ["Vehicle_ID", "Frame_ID", "_", "Global_Time", "Local_X", "Local_Y", *"____", "v_Class"]


class Source(msgspec.Struct):
    """A table, and what its format says beyond the cells."""

    table: Table
    fps: float | None = None
    first_frame: int = 0
    picture: tuple[int, int] | None = None
    classes: dict[str, str] = {}
    """By track id."""


def open_source(path: Path, columns: list[str] | None) -> Source:
    contents = read_contents(path)
    start = contents[:1000].removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"<"):
        return _sumo_fcd(path, contents)
    if start.startswith(b"{"):
        return _opentrafficcam(path, contents)
    table = parse_table(path, contents, columns)
    return _with_meta_files(table) if table.names else _without_header(table)


def _without_header(table: Table) -> Source:
    """MOTChallenge and NGSIM are known by their width and by what their columns hold."""
    width = table.cells.width - 1
    if table.cells[str(width - 1)].null_count() == len(table):  # rows end with a separator
        width -= 1
    numbered = replace(table, names=[f"column {i + 1}" for i in range(width)])

    def columns(*positions: int) -> Floats:
        return np.column_stack([numbered.numbers(numbered.names[i]) for i in positions])

    if width in (18, 24) and (columns(3) > 1e9).all():
        return Source(replace(table, names=NGSIM_COLUMNS))
    if (
        width in (9, 10)
        and (columns(0, 1) == columns(0, 1).round()).all()
        and not (columns(-1) > 1).any()
        and np.mean(columns(4, 5) > 0) > 0.9
    ):
        # Nine columns are ground truth, in which a 0 in the seventh means "leave out".
        kept = table.cells.filter(columns(6)[:, 0] != 0) if width == 9 else table.cells
        return Source(Table(table.path, MOT_COLUMNS, kept), first_frame=1)
    return Source(table)


def _with_meta_files(table: Table) -> Source:
    """inD and its kin keep the frame rate and the classes in files beside 00_tracks.csv."""
    source = Source(table)
    if prefix := re.match(r"(\d+)_tracks\.csv", table.path.name):
        if (path := table.path.with_name(f"{prefix[1]}_recordingMeta.csv")).is_file():
            meta = read_table(path)
            source.fps = meta.numbers(meta.need("frameRate"))[0]
        if (path := table.path.with_name(f"{prefix[1]}_tracksMeta.csv")).is_file():
            meta = read_table(path)
            ids, classes = meta.text(meta.need("trackId", "id")), meta.text(meta.need("class")).fill_null("")
            source.classes = dict(zip(ids, classes, strict=True))
    return source


def _sumo_fcd(path: Path, contents: bytes) -> Source:
    rows: list[tuple[str | None, ...]] = []
    enclosing: list[str] = []
    time = None

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal time
        enclosing.append(tag)
        if len(enclosing) > DEEPEST_XML:
            raise InputError(f"{path} is over the limit of {DEEPEST_XML} nested XML elements")
        get = attributes.get
        if tag == "timestep":
            time = get("time")
        elif time and (tag == "vehicle" or (tag == "person" and not get("vehicle"))):  # not a passenger
            rows.append((time, get("id"), get("x"), get("y"), get("type") if tag == "vehicle" else tag))

    def refuse_entities(*_: object) -> None:
        raise InputError(f"{path} declares XML entities, which SUMO's FCD output never does")

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler, parser.EntityDeclHandler = start, refuse_entities
    parser.EndElementHandler = enclosing.remove
    try:
        parser.Parse(contents, True)
    except expat.ExpatError as error:
        raise InputError(f"{path} is XML that is cut short or damaged: {error}") from error
    if not rows:
        raise InputError(f"{path} is XML, but not SUMO's FCD output: no timestep has a vehicle")
    schema = dict.fromkeys(["time", "track_id", "x", "y", "class"], pl.String)
    return Source(Table(path, *by_position(pl.DataFrame(rows, schema, orient="row"))))


class _Detection(msgspec.Struct, rename={"track": "track-id", "kind": "class"}, gc=False):
    occurrence: float | str
    track: int | str
    kind: str
    x: float
    y: float
    w: float
    h: float


class _Video(msgspec.Struct):
    width: Annotated[float, msgspec.Meta(ge=1, le=LONGEST_SIDE)]
    height: Annotated[float, msgspec.Meta(ge=1, le=LONGEST_SIDE)]


class _Metadata(msgspec.Struct):
    video: _Video


class _Data(msgspec.Struct):
    detections: list[_Detection]


class _Ottrk(msgspec.Struct):
    metadata: _Metadata
    data: _Data


def _opentrafficcam(path: Path, contents: bytes) -> Source:
    try:
        file = msgspec.json.decode(contents, type=_Ottrk)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{path} is JSON, but not a whole OpenTrafficCam track file: {error}") from error
    rows = [
        (str(row.occurrence), str(row.track), row.kind, row.x, row.y, row.w, row.h)
        for row in file.data.detections
    ]
    if not rows:
        raise InputError(f"{path} has no detections")
    cells = pl.DataFrame(rows, ["time", "track_id", "class", *MOT_COLUMNS[2:]], orient="row")
    video = file.metadata.video
    return Source(Table(path, *by_position(cells)), picture=(int(video.width), int(video.height)))

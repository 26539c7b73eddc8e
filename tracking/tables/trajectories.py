"""Trajectory files to tracks."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from tracking.errors import InputError
from tracking.tables.clock import DAY, FRAME_NAMES, read_times, time_column
from tracking.tables.columns import ID_NAMES, read_classes, read_positions, road_user
from tracking.tables.formats import Source, open_source
from tracking.tables.identities import Steps, end_to_end, repeated_rows, split_reused
from tracking.tables.mixing import refuse_named_recordings, refuse_restarts, shares_spots
from tracking.tables.native import read_note
from tracking.tables.table import Table
from tracking.tracks import Floats, Integers, Tracks, concatenate

log = logging.getLogger(__name__)

MOST_AT_ONCE = 2000
MOST_DAYS = 400
MOST_SINGLE_ROWS = 100
FARTHEST = 1e9
NO_POSITION = -9999
"""What loggers and GIS tools write for none."""
FASTEST_STEP, SLOWEST_STEP = 0.001, 10
TICK = 0.001
"""Tracks end after their last row."""


@dataclass(frozen=True)
class Rows:
    """A table's rows in the file's order. `track` and `kind` index into `ids` and `classes`."""

    ids: list[str]
    track: Integers
    classes: list[str]
    kind: Integers
    time: Floats
    xy: Floats
    extent: Floats | None

    def take(self, rows: Integers) -> "Rows":
        if len(rows) == len(self.time) and (rows[1:] > rows[:-1]).all():
            return self
        columns = {name: getattr(self, name) for name in ("track", "kind", "time", "xy", "extent")}
        return replace(self, **{name: c.take(rows, axis=0) for name, c in columns.items() if c is not None})

    def tracks(self) -> Tracks:
        """Of rows in time order, with their classes still unknown."""
        present = np.bincount(self.track, minlength=len(self.ids)) > 0
        ids = [self.ids[i] for i in np.flatnonzero(present)]
        track = self.track if present.all() else (present.cumsum() - 1)[self.track]
        start, end = float(self.time[0]), float(self.time[-1] + TICK)
        return Tracks(start, end, ids, ["vehicle"] * len(ids), track, self.time, self.xy, self.extent)


def read_tracks(path: Path, columns: list[str] | None = None, fps: float | None = None) -> Tracks:
    """Read any format of docs/formats.md. `columns` names a table's columns; `fps` times its frames."""
    source = open_source(Path(path), columns)
    note, picture = read_note(source.table), source.picture
    rows = _read_rows(source, fps)
    seen = np.flatnonzero((rows.track >= 0) & np.isfinite(rows.xy[:, 0] + rows.xy[:, 1]))
    if not len(seen):
        if note is None:
            raise InputError(f"{path} has no row with a track id and a position")
        return Tracks(note.start, note.end, picture=note.picture)
    refuse_named_recordings(source.table, rows.time)
    parts = _ngsim_recordings(source.table, rows.time, seen)
    del source  # its text is several times the size of the numbers
    try:
        recordings = [_assemble(path, rows.take(part), is_native=note is not None) for part in parts]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    tracks = recordings[0] if len(recordings) == 1 else end_to_end(recordings, str(path))
    if note and note.start <= tracks.start <= tracks.time[-1] < note.end:  # unless someone moved the times
        tracks = replace(tracks, start=note.start, end=note.end)
    return replace(tracks, picture=note.picture if note else picture)


def read_many(paths: Sequence[Path], columns: list[str] | None = None, fps: float | None = None) -> Tracks:
    """Files of one junction. Tracks run on from file to file if the clock does."""
    files = [read_tracks(path, columns, fps) for path in paths]
    if len(files) == 1:
        return files[0]
    if len({file.picture for file in files}) > 1:
        raise InputError(f"{paths[0]} and the files after it are not of one picture size")
    in_time = sorted(files, key=lambda file: file.start)
    if all(not len(before) or before.time[-1] < after.start for before, after in pairwise(in_time)):
        tracks = concatenate(in_time)
        return split_reused(tracks, Steps.of(tracks)) if len(tracks) else tracks
    if in_time[0].start > MOST_DAYS * DAY:
        raise InputError(
            f"{paths[0]} and the files after it cover the same dates and times; read each by itself"
        )
    return end_to_end(files, f"{len(paths)} files")


def _read_rows(source: Source, fps: float | None) -> Rows:
    table = source.table
    id_name = table.need(*ID_NAMES)
    ids, track = table.labels(id_name)
    if ids == ["-1"]:
        raise InputError(f"{table.path} holds detections; make tracks with `oddlane track --detections`")
    xy, extent = read_positions(table)
    time = read_times(table, fps or source.fps)
    if name := time_column(table):
        _question_whole_times(table, name, time, fps)
    elif fps:
        time -= source.first_frame / fps
    xy[xy == NO_POSITION] = np.nan
    placed = np.isfinite(xy[:, 0] + xy[:, 1])
    table.refuse(id_name, placed & (track < 0), "is empty")
    table.refuse(id_name, placed & ~np.isfinite(time), "has no time")
    too_far = np.logical_or(*((xy > FARTHEST) | (xy < -FARTHEST)).T)
    table.refuse(id_name, placed & too_far, f"has a coordinate over {FARTHEST:g}")
    if extent is not None and not np.isfinite(extent[placed]).all():
        extent = None
    if "-1" in ids:  # what trackers call a detection that joined no track
        track[track == ids.index("-1")] = -1
    if source.classes:
        return Rows(
            ids, track, [road_user(source.classes.get(name, "")) for name in ids], track, time, xy, extent
        )
    return Rows(ids, track, *read_classes(table), time, xy, extent)


def _question_whole_times(table: Table, name: str, time: Floats, fps: float | None) -> None:
    """Frame numbers in a column called time would pass for seconds."""
    if table.find(*FRAME_NAMES) or time[0] % 1 or (time != time.round()).any():
        return
    if fps and fps != 1:
        raise InputError(f"{table.path}: --fps is for frame numbers; if {name} holds them, name it frame")
    if not fps and str(table.column(name)[0]).isdigit() and time[0] < 1e8 and (np.diff(time) == 1).any():
        log.warning("%s: %s is taken as seconds; if it counts frames, name it frame", table.path, name)


def _ngsim_recordings(table: Table, time: Floats, seen: Integers) -> list[Integers]:
    """NGSIM's portal mixes a road's recordings. Each counts its own frames, ten a second."""
    if not table.find("Global_Time") or not (frame := table.find("Frame_ID")):
        return [seen]
    starts = (time - table.numbers(frame) / 10)[seen].round()
    distinct = np.unique(starts)
    return (
        [seen[starts == start] for start in distinct]
        if len(distinct) < 10 and np.isfinite(distinct).all()
        else [seen]
    )


def _assemble(path: Path, rows: Rows, is_native: bool) -> Tracks:
    """One recording's tracks. Oddlane's own files need no guesses about their ids and units."""
    order = np.argsort(rows.time, kind="stable")
    in_time = rows.take(order)
    tracks = in_time.tracks()
    steps = Steps.of(tracks)
    if len(repeats := repeated_rows(tracks, steps)):
        return _assemble(path, rows.take(np.delete(np.arange(len(order)), order[repeats])), is_native)
    _check_limits(tracks)
    if in_time is not rows:
        refuse_restarts(rows.time, rows.track, rows.kind)
    if not is_native:
        _check_steps(path, tracks, steps)
        tracks = split_reused(tracks, steps)
    return replace(tracks, classes=_commonest(tracks, rows.classes, in_time.kind))


def _check_steps(path: Path, tracks: Tracks, steps: Steps) -> None:
    if len(tracks.ids) == len(tracks) > MOST_SINGLE_ROWS:
        raise InputError(
            "no id has two rows, so the ids number rows; name the track_id column with --columns"
        )
    if (step := steps.usual_seconds) >= SLOWEST_STEP or step < FASTEST_STEP:
        raise InputError(
            f"a track's rows are {step:g} s apart, which is no tracker's rate; if the times are "
            "not seconds, name their column time_ms, time_us, time_min or frame"
        )
    if shares_spots(tracks, steps):
        log.warning(
            "%s: many road users are on top of one another. If it blends two recordings, its phases and "
            "counts are wrong; give each its own file",
            path,
        )


def _check_limits(tracks: Tracks) -> None:
    if tracks.end - tracks.start > MOST_DAYS * DAY:
        span = f"{tracks.start:.13g} to {tracks.time[-1]:.13g} s"
        raise InputError(f"its times run from {span}, over the limit of {MOST_DAYS} days")
    if (tracks.time[MOST_AT_ONCE:] == tracks.time[:-MOST_AT_ONCE]).any():
        raise InputError(f"it is over the limit of {MOST_AT_ONCE:,} road users at one time")


def _commonest(tracks: Tracks, kinds: list[str], kind: Integers) -> list[str]:
    """Each track's class by the vote of its rows. Rows that name none count only if all do."""
    names, name_of_kind = np.unique(kinds, return_inverse=True)
    votes = np.bincount(
        tracks.track * len(names) + name_of_kind[kind], minlength=len(tracks.ids) * len(names)
    )
    weights = np.where(names == "vehicle", 1e-9, 1)
    return names[(votes.reshape(-1, len(names)) * weights).argmax(axis=1)].tolist()

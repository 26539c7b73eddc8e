"""Trajectory files to tracks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from tracking.errors import InputError
from tracking.tables.clock import DAY, read_times, time_column
from tracking.tables.columns import ID_NAMES, RECORDING_NAMES, read_classes, read_positions, road_user
from tracking.tables.formats import Source, open_source
from tracking.tables.identities import Steps, end_to_end, refuse_restarts, repeated_rows, split_reused
from tracking.tables.native import read_note
from tracking.tables.table import Table
from tracking.tracks import Floats, Integers, Tracks, concatenate

MOST_AT_ONCE = 2000
MOST_DAYS = 400
LONGEST_ID = 200
FARTHEST = 1e9
TICK = 1e-3
"""Tracks end after their last row."""


def read_tracks(path: Path, columns: list[str] | None = None, fps: float | None = None) -> Tracks:
    """Read any format of docs/formats.md. `columns` names a table's columns; `fps` times its frames."""
    source = open_source(Path(path), columns)
    table = source.table
    _refuse_several_places(table)
    note = read_note(table)
    rows, kinds, kind = _read_rows(source, fps)
    seen = np.flatnonzero((rows.track >= 0) & np.isfinite(rows.xy[:, 0] + rows.xy[:, 1]))
    if not len(seen) and not note:
        raise InputError(f"{path} has no row with a track id and a position")
    try:
        recordings = [
            _assemble(
                rows, part, kinds, kind, trust_ids=note is not None, fps=fps if time_column(table) else None
            )
            for part in _ngsim_recordings(table, rows.time, seen)
        ]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    tracks = recordings[0] if len(recordings) == 1 else end_to_end(recordings, str(path))
    if source.classes:
        tracks = replace(tracks, classes=[road_user(source.classes.get(name, "")) for name in tracks.ids])
    if note:
        # The note's span no longer holds if someone has moved the times.
        if not len(tracks) or note.start <= tracks.start <= tracks.time[-1] < note.end:
            tracks = replace(tracks, start=note.start, end=note.end)
        return replace(tracks, picture=note.picture)
    return replace(tracks, picture=source.picture)


def read_many(paths: Sequence[Path], columns: list[str] | None = None, fps: float | None = None) -> Tracks:
    """Files of one junction. On one clock, tracks run on from file to file; on several, they are kept apart."""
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


def _refuse_several_places(table: Table) -> None:
    for name in filter(None, map(table.find, RECORDING_NAMES)):
        labels = table.labels(name)[0]
        if len(labels) > 1:
            raise InputError(
                f"{table.path} mixes {len(labels):,} recordings ({name} {labels[0][:40]!r}, {labels[1][:40]!r}); "
                "give each its own file"
            )


def _read_rows(source: Source, fps: float | None) -> tuple[Tracks, list[str], Integers]:
    """Every row in the file's order, and its class."""
    table = source.table
    id_name = table.need(*ID_NAMES)
    ids, track = table.labels(id_name)
    if ids == ["-1"]:
        raise InputError(f"{table.path} holds detections, not tracks; run `oddlane track --detections` on it")
    xy, extent = read_positions(table)
    fps = fps or source.fps
    time = read_times(table, fps) - (source.first_frame / fps if fps else 0)
    placed = np.isfinite(xy[:, 0] + xy[:, 1])
    table.refuse(id_name, placed & (track < 0), "is empty")
    table.refuse(id_name, placed & ~np.isfinite(time), "has no time")
    table.refuse(id_name, placed & (np.maximum(*abs(xy).T) > FARTHEST), f"has a coordinate over {FARTHEST:g}")
    table.refuse(id_name, np.array([len(name) > LONGEST_ID for name in [*ids, ""]])[track], "is too long")
    if "-1" in ids:  # what trackers call a detection that joined no track
        track[track == ids.index("-1")] = -1
    return Tracks(0, 0, ids, (), track, time, xy, extent), *read_classes(table)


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


def _assemble(
    rows: Tracks, kept: Integers, kinds: list[str], kind: Integers, trust_ids: bool, fps: float | None
) -> Tracks:
    if not len(kept):
        return Tracks(0, 0)
    in_time = kept[np.argsort(rows.time[kept], kind="stable")]
    tracks = _take(rows, in_time)
    steps = Steps.of(tracks)
    if len(repeats := repeated_rows(tracks, steps)):
        kept, in_time = np.setdiff1d(kept, in_time[repeats]), np.delete(in_time, repeats)
        tracks = _take(rows, in_time)
        steps = Steps.of(tracks)
    _check_clock(tracks, None if trust_ids else steps.usual_seconds, fps)
    refuse_restarts(rows.time[kept], rows.track[kept], kind[kept])
    if not trust_ids:
        tracks = split_reused(tracks, steps)
    return replace(tracks, classes=_commonest(tracks, kinds, kind[in_time]))


def _take(rows: Tracks, chosen: Integers) -> Tracks:
    time, track = rows.time[chosen], rows.track[chosen]
    present = np.bincount(track, minlength=len(rows.ids)) > 0
    return Tracks(
        start=float(time[0]),
        end=float(time[-1] + TICK),
        ids=[rows.ids[i] for i in np.flatnonzero(present)],
        classes=["vehicle"] * present.sum(),
        track=(present.cumsum() - 1)[track],
        time=time,
        xy=rows.xy.take(chosen, axis=0),
        extent=None if rows.extent is None else rows.extent.take(chosen, axis=0),
    )


def _check_clock(tracks: Tracks, step: float | None, fps: float | None) -> None:
    """Refuse times that cannot be seconds. `fps` is a frame rate that was given and not used."""
    if step is not None and (step >= 10 or step < 1e-3):
        raise InputError(
            f"a track's rows are {step:g} s apart, which is no tracker's rate; if the times are not seconds, "
            "name their column time_ms, time_us, minutes or frame"
        )
    if fps and fps != 1 and not (tracks.time % 1).any():
        raise InputError("--fps is for frame numbers; if the time column holds them, name it frame")
    if tracks.end - tracks.start > MOST_DAYS * DAY:
        raise InputError(
            f"its times run from {tracks.start:.13g} to {tracks.end:.13g} s, over the limit of {MOST_DAYS} days"
        )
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

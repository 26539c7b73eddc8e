"""Trajectory tables to tracks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tracking.tables.clock import read_times
from tracking.tables.table import read_table
from tracking.tracks import Tracks, concatenate


def read_tracks(path: Path, columns: list[str] | None = None, fps: float | None = None) -> Tracks:
    table = read_table(Path(path), columns)
    time = read_times(table, fps)
    ids, track = table.labels(table.need("track_id", "id"))
    xy = np.column_stack([table.numbers(table.need(axis)) for axis in "xy"])
    classes = ["vehicle"] * len(ids)
    if name := table.find("class", "agent_type"):
        kinds, kind = table.labels(name)
        classes = [kinds[i].lower() for i in kind[np.unique(track, return_index=True)[1]]]
    order = np.argsort(time, kind="stable")
    return Tracks(time.min(), time.max() + 1e-3, ids, classes, track[order], time[order], xy[order])


def read_many(paths: Sequence[Path], columns: list[str] | None = None, fps: float | None = None) -> Tracks:
    return concatenate([read_tracks(path, columns, fps) for path in paths])

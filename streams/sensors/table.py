"""A whole file of readings, as people save it."""

from pathlib import Path

import numpy as np

from detectors.sensors.node import Readings
from streams.sensors.lines import NODE_NAMES
from tracking.errors import InputError
from tracking.tables import read_table, read_times


def read_readings(path: Path, channels: list[str], columns: list[str] | None, node: str | None) -> Readings:
    """With `node`, every row is that node's."""
    table = read_table(path, columns)
    values = np.column_stack([table.numbers(table.need(channel)) for channel in channels])
    if node:
        names, rows = [node], np.zeros(len(table), np.int64)
    elif column := table.find(*NODE_NAMES):
        names, rows = table.labels(column)
    else:
        raise InputError(
            f"{path} has no node column; name it with --columns, or give a lone node's name with --node"
        )
    times = read_times(table)
    if not (np.isfinite(values).all(axis=1) & np.isfinite(times) & (rows >= 0)).any():
        raise InputError(f"{path} has no row with a time, a node and all of {', '.join(channels)}")
    return Readings(names, rows, times, values)

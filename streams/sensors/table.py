"""A whole file of readings, as people save it."""

from pathlib import Path

import numpy as np

from detectors.sensors.node import Readings
from streams.sensors.lines import NODE_NAMES, refuse_spreadsheet_days
from tracking.errors import InputError
from tracking.tables import read_table, read_times
from tracking.tables.clock import UNITS, time_column
from tracking.tables.layout import plain
from tracking.tables.table import Table
from tracking.tracks import Floats, Integers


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
    _check_clock(table, times)
    _check_one_network(table, rows)
    return Readings(names, rows, times, values)


def _check_clock(table: Table, times: Floats) -> None:
    name = time_column(table)
    if name and plain(name) not in UNITS and ":" not in str(table.column(name).drop_nulls()[0]):
        refuse_spreadsheet_days(np.nanmin(times), np.nanmax(times))


def _check_one_network(table: Table, nodes: Integers) -> None:
    """Two networks that number their nodes alike would be blended."""
    if column := table.find("network", "network_id", "site", "site_id", "deployment"):
        networks, rows = table.labels(column)
        known = (nodes >= 0) & (rows >= 0)
        if len(np.unique(nodes[known] * len(networks) + rows[known])) > len(np.unique(nodes[known])):
            raise InputError(f"{table.path} has nodes of one name under more than one {column}; split it")

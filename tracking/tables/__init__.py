"""Tables as people save them, and the trajectories that they hold."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracking.tables.clock import read_times as read_times
    from tracking.tables.native import write_tracks as write_tracks
    from tracking.tables.table import Table as Table
    from tracking.tables.table import read_table as read_table
    from tracking.tables.trajectories import read_many as read_many
    from tracking.tables.trajectories import read_tracks as read_tracks

_HOMES = {
    "Table": "table",
    "read_table": "table",
    "read_times": "clock",
    "read_tracks": "trajectories",
    "read_many": "trajectories",
    "write_tracks": "native",
}


def __getattr__(name: str) -> object:
    """Load polars on first use: a sensor node needs `layout` alone, and has little memory."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

"""Tables as people save them, and the trajectories that they hold."""

from tracking.tables.clock import read_times
from tracking.tables.table import Table, read_table
from tracking.tables.trajectories import read_many, read_tracks
from tracking.tables.writing import write_tracks

__all__ = ["Table", "read_many", "read_table", "read_times", "read_tracks", "write_tracks"]

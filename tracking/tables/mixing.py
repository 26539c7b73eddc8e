"""Signs that a table blends recordings that share no ids."""

from itertools import combinations

import numpy as np

from tracking.errors import InputError
from tracking.tables.identities import FEWEST_TO_JUDGE, Steps
from tracking.tables.table import Table
from tracking.tracks import Floats, Integers, Tracks

PLACE_NAMES = [
    "recording_id",
    "recording",
    "case_id",
    "location",
    "location_id",
    "site",
    "camera",
    "camera_id",
]
PART_NAMES = ["video", "video_id", "video_name", "file", "file_name", "clip", "scene", "scene_id", "session"]
PART_NAMES += ["session_id", "run", "run_id", "date", "day"]
"""Columns whose values may follow one another within one recording."""
MOST_RESTARTS = 9
"""With more, the rows are merely in another order."""
MANY = 20
"""Road users. Fewer may be a tracker's slips."""
MOMENTS = 400
SAME_SPOT = 0.004
"""A share of the scene's size, well under a car's width at a junction."""


def refuse_named_recordings(table: Table, time: Floats) -> None:
    for name in filter(None, map(table.find, PLACE_NAMES + PART_NAMES)):
        labels, rows = table.labels(name)
        if len(labels) > 1 and (name in map(table.find, PLACE_NAMES) or _overlap(rows, time)):
            which = f"{name} {labels[0]!r}, {labels[1]!r}"
            raise InputError(
                f"{table.path} mixes {len(labels):,} recordings ({which}); give each its own file"
            )


def _overlap(part: Integers, time: Floats) -> bool:
    """Whether parts take turns on the clock, rather than one after another."""
    in_time = part[np.argsort(time, kind="stable")]
    return bool(np.count_nonzero(np.diff(in_time)) > 10 * (part.max() + 1))


def refuse_restarts(time: Floats, track: Integers, kind: Integers) -> None:
    """Rows in the file's order: a clock that runs twice over the same span has recorded twice."""
    firsts = np.flatnonzero(np.diff(track, prepend=-1))
    _refuse_second_run(time, track, kind, 0, FEWEST_TO_JUDGE)
    if 3 * len(firsts) < len(track):  # track after track, whose starts are only roughly in order
        _refuse_second_run(time[firsts], track[firsts], kind[firsts], np.ptp(time) / 4, MANY)


def _refuse_second_run(time: Floats, track: Integers, kind: Integers, slack: float, fewest: int) -> None:
    restarts = np.flatnonzero(np.diff(time) < -slack) + 1
    if not 0 < len(restarts) <= MOST_RESTARTS:
        return
    runs = [run for run in np.split(np.arange(len(time)), restarts) if len(np.unique(track[run])) >= fewest]
    for first, second in combinations(runs, 2):
        starts, ends = np.transpose([np.quantile(time[run], (0.05, 0.95)) for run in (first, second)])
        overlap = (ends.min() - starts.max()) > (ends - starts).min() / 2
        if overlap and np.intersect1d(kind[first], kind[second]).size:  # not vehicles, then pedestrians
            raise InputError(
                f"its clock goes back from {time[second[0] - 1]:.13g} to {time[second[0]]:.13g}, so it holds "
                "two recordings; give each its own file, or sort the rows by time if they are one"
            )


def shares_spots(tracks: Tracks, steps: Steps) -> bool:
    """Whether road users are on top of one another nearly as often as chance would put them there.

    Real ones never are, and those of two recordings half as often. Chance is measured by laying each
    sampled moment over a distant one.
    """
    step = steps.usual_seconds
    if np.isnan(step):
        return False
    moments = np.unique(tracks.time[:: len(tracks) // MOMENTS + 1] // (20 * step)) * 20 * step
    bounds = np.searchsorted(tracks.time, moments[:, None] + (0.01 * step, 1.01 * step))
    rows = [np.arange(start, min(end, start + 100)) for start, end in bounds]

    def together(some: Integers, others: Integers) -> Integers:
        near = (
            abs((tracks.xy[some] @ (1, 1j))[:, None] - tracks.xy[others] @ (1, 1j)) < SAME_SPOT * steps.size
        )
        return tracks.track[some][(near & (tracks.track[some, None] != tracks.track[others])).any(axis=1)]

    seen = np.concatenate(list(map(together, rows, rows)))
    by_chance = np.concatenate(list(map(together, rows, rows[len(rows) // 2 :] + rows)))
    return len(np.unique(seen)) >= MANY and 5 * len(seen) > len(by_chance)

"""Observations to samples: one mean position a track every half second.

Averaging takes out most of a tracker's jitter, and makes everything after it independent of the frame rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detectors.traffic.geometry import inside
from detectors.traffic.site import Outline
from tracking.tracks import Floats, Integers, Tracks

TICK = 0.5  # seconds


@dataclass(frozen=True)
class Samples:
    """Columns, in the order in which the tracks were seen in each tick."""

    tick: Integers
    track: Integers
    time: Floats
    xy: Floats

    def take(self, rows: NDArray) -> "Samples":
        return Samples(self.tick[rows], self.track[rows], self.time[rows], self.xy[rows])

    def by_track(self) -> "Samples":
        return self.take(np.argsort(self.track, kind="stable"))


def sample(tracks: Tracks, masks: Sequence[Outline] = ()) -> Samples:
    track, time, xy = tracks.track, tracks.time, tracks.xy
    for mask in masks:
        kept = ~inside(mask, xy)
        track, time, xy = track[kept], time[kept], xy[kept]
    tick = np.floor(time / TICK).astype(np.int64)
    _, first, group = np.unique(tick * len(tracks.ids) + track, return_index=True, return_inverse=True)
    order, count = np.argsort(first), np.bincount(group)
    time, x, y = ((np.bincount(group, column) / count)[order] for column in (time, *xy.T))
    return Samples(tick[first[order]], track[first[order]], time, np.column_stack((x, y)))

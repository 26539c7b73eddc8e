"""A stretch of traffic made fit to be played over and over, as one long run."""

from dataclasses import replace

import numpy as np

from tracking.tracks import Tracks, concatenate

PARKED = "parked"


def with_clutter(tracks):
    """Add a car that is parked throughout, and a short-lived false track every 0.8 s."""
    random = np.random.default_rng(0)
    times = np.arange(tracks.start, tracks.end - 0.1, 0.2)
    ghost = np.arange(len(times)) // 4
    places = tracks.xy[random.integers(len(tracks), size=ghost[-1] + 2)]
    names = [f"ghost {number}" for number in range(ghost[-1] + 1)]
    span = tracks.start, tracks.end
    ghosts = Tracks(*span, names, ["car"] * len(names), ghost, times, places[ghost])
    parked = Tracks(*span, [PARKED], ["car"], 0 * ghost, times, np.tile(places[-1], (len(times), 1)))
    joined = concatenate([tracks, ghosts, parked])
    order = np.argsort(joined.time, kind="stable")
    return replace(joined, track=joined.track[order], time=joined.time[order], xy=joined.xy[order])


def later(batch, seconds):
    """The same traffic again, by other road users. Only the parked car is the same."""
    ids = [name if name == PARKED else f"{name}+{seconds}" for name in batch.ids]
    start, end = batch.start + seconds, batch.end + seconds
    return replace(batch, start=start, end=end, ids=ids, time=batch.time + seconds)

"""The recent tracks that `oddlane watch` keeps in the history, to mine its rules from."""

import math
import zlib
from dataclasses import replace

import numpy as np

from oddlane.dashboard import history
from oddlane.dashboard.database import Database
from streams.messages import TrackBatch, decode, encode_tracks, split_to_fit
from tracking.tracks import Tracks, concatenate

KEPT_OBSERVATIONS = 1_000_000
"""An hour or more of a busy junction, in about 50 MB."""
PARKED_SECONDS = 300
"""Whoever is in view for longer is left out from then on, or parked cars would crowd out the traffic."""


class Packer:
    """Gathers batches into rows for the `tracks` table."""

    def __init__(self) -> None:
        self._batches: list[Tracks] = []
        self._first_seen: dict[str, float] = {}

    def add(self, tracks: Tracks) -> None:
        if len(tracks) and not tracks.fault:
            self._batches.append(tracks)

    def take(self) -> list[tuple[float, int, bytes]]:
        if not self._batches:
            return []
        tracks, self._batches = concatenate(self._batches), []
        self._first_seen = {name: self._first_seen.get(name, tracks.start) for name in tracks.ids}
        rows = tracks.time < np.array(list(self._first_seen.values()))[tracks.track] + PARKED_SECONDS
        extent = None if tracks.extent is None else tracks.extent[rows]
        passing = replace(
            tracks, track=tracks.track[rows], time=tracks.time[rows], xy=tracks.xy[rows], extent=extent
        )
        parts = [part for part in split_to_fit(passing) if len(part)]
        return [(part.end, len(part), zlib.compress(encode_tracks(part, "kept"), 1)) for part in parts]


def kept_tracks(database: Database, camera: str) -> Tracks | None:
    """All that there is from after the view last changed."""
    since = history.bookmarks(database, camera).get("learn_from", -math.inf)
    rows = database.read("SELECT body FROM tracks WHERE source = ? AND time > ? ORDER BY time", camera, since)
    batches = [decode(zlib.decompress(body), TrackBatch).tracks() for (body,) in rows]
    return concatenate([batch for batch in batches if batch.picture == batches[-1].picture]) if rows else None


def forget_old_tracks(database: Database, camera: str) -> None:
    database.write(
        "DELETE FROM tracks WHERE source = ?1 AND time <= (SELECT max(time) FROM"
        " (SELECT time, sum(observations) OVER (ORDER BY time DESC) AS newer"
        " FROM tracks WHERE source = ?1) WHERE newer > ?2)",
        camera,
        KEPT_OBSERVATIONS,
    )

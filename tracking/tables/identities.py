"""One id for one road user, in spite of repeated rows, reused ids and mixed recordings."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracking.errors import InputError
from tracking.tracks import Floats, Integers, Tracks, concatenate

log = logging.getLogger(__name__)

PAUSE = 60
"""Seconds put between recordings whose clocks overlap, so that no track or signal phase spans both."""
LONG_GAP, LONGEST_GAP = 10, 120
"""Seconds unseen after which an id is another road user's: if it comes back elsewhere, and in any case."""
ELSEWHERE, LEAP = 0.05, 0.25
"""Shares of the scene's size."""
FEWEST_TO_JUDGE = 5
"""Fewer tracks than this do not show how large the scene is, or make a recording."""


@dataclass(frozen=True)
class Steps:
    """From each row to the next of the same id."""

    order: Integers
    """The rows, by id and then time."""
    seconds: Floats
    """NaN from one id to the next."""
    shift: Floats
    """In shares of the scene's size."""
    distance: Floats
    size: float
    """The scene's, in the tracks' units."""

    @classmethod
    def of(cls, tracks: Tracks) -> "Steps":
        # A small integer type lets NumPy use a radix sort.
        order = np.argsort(tracks.track.astype(np.min_scalar_type(len(tracks.ids))), kind="stable")
        seconds = np.where(np.diff(tracks.track[order]) == 0, np.diff(tracks.time[order]), np.nan)
        low, high = np.quantile(tracks.xy[:: len(tracks) // 10_000 + 1], (0.005, 0.995), axis=0)
        size = (high - low).max() or 1
        shift = np.diff(tracks.xy.take(order, axis=0), axis=0)
        shift /= size
        return cls(order, seconds, shift, np.sqrt(np.einsum("ij,ij->i", shift, shift)), size)

    @cached_property
    def usual_seconds(self) -> float:
        some = self.seconds[self.seconds > 0][:: len(self.seconds) // 10_000 + 1]
        return float(np.median(some)) if len(some) else np.nan


def repeated_rows(tracks: Tracks, steps: Steps) -> Integers:
    """Rows with the id and time of an earlier one. A few may differ in place, as when a clock sticks."""
    repeats = steps.seconds == 0
    signs_of_mixing = [
        (np.flatnonzero(repeats & (steps.distance > ELSEWHERE)), 0.002),
        (np.flatnonzero(repeats & (steps.distance > 0)), 0.1),
    ]
    if len(tracks.ids) >= FEWEST_TO_JUDGE:
        signs_of_mixing.append((_to_and_fro(steps), 0.01))
    for found, harmless_share in signs_of_mixing:
        if len(found) > max(2, harmless_share * len(tracks)):
            row = steps.order[found[0]]
            raise InputError(
                f"track {tracks.ids[tracks.track[row]]} is in two places at time {tracks.time[row]:.13g} "
                f"({len(found):,} such rows): two recordings are mixed, or the times are rounded"
            )
    return steps.order[1:][repeats]


def _to_and_fro(steps: Steps) -> Integers:
    """Steps far away and straight back: two road users under one id, on clocks that tick in turn."""
    far = (steps.distance > ELSEWHERE) & np.isfinite(steps.seconds)
    out = np.flatnonzero(far[:-1] & far[1:])
    return out[np.hypot(*(steps.shift[out] + steps.shift[out + 1]).T) < steps.distance[out] / 2]


def split_reused(tracks: Tracks, steps: Steps) -> Tracks:
    """Give the second road user that bears the id 7 the id 7#2. Each keeps the id's class."""
    slack = max(1, np.nan_to_num(steps.usual_seconds) / 2)  # for tracks of a row in several seconds
    with np.errstate(divide="ignore", invalid="ignore"):
        speed = np.pad(steps.distance / steps.seconds, 1, constant_values=np.nan)
    leaps = (steps.distance > LEAP) & (speed[1:-1] > 8 * np.maximum(speed[:-2], speed[2:]))
    gone = steps.seconds > slack * np.where(steps.distance > ELSEWHERE, LONG_GAP, LONGEST_GAP)
    if not (leaps | gone).any():
        return tracks
    begins = np.append(True, leaps | gone | np.isnan(steps.seconds))
    bearers = tracks.track[steps.order[begins]]
    track = np.empty_like(tracks.track)
    track[steps.order] = begins.cumsum() - 1
    ids = _numbered([tracks.ids[i] for i in bearers])
    return replace(tracks, ids=ids, classes=[tracks.classes[i] for i in bearers], track=track)


def end_to_end(recordings: Sequence[Tracks], source: str) -> Tracks:
    """Join recordings that each have their own ids and clock, moving a later one on if it overlaps."""
    ids = iter(_numbered([name for recording in recordings for name in recording.ids]))
    laid: list[Tracks] = []
    for number, recording in enumerate(recordings, 1):
        delay = 0.0
        if laid and recording.start < laid[-1].end:
            delay = float(np.ceil(laid[-1].end + PAUSE - recording.start))
            log.warning(
                "%s: recording %d overlaps the one before, so its times are put %d s later",
                source,
                number,
                delay,
            )
        start, end, time = recording.start + delay, recording.end + delay, recording.time + delay
        laid.append(
            replace(recording, ids=[next(ids) for _ in recording.ids], start=start, end=end, time=time)
        )
    return concatenate(laid)


def _numbered(names: list[str]) -> list[str]:
    given, uses, numbered = set(names), Counter[str](), []
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name}#{uses[name]}" in given:
            uses[name] += 1
        numbered.append(name if uses[name] == 1 else f"{name}#{uses[name]}")
    return numbered

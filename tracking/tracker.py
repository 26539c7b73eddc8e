"""Road users' identities over time, from detections and, where there is video, optical flow.

Each step is `advance`, then `carry` if there is flow, then `correct` if the detector looked. Steps wait
until `release`, so that what is learned in the meantime can mend them: a track is shown from before it was
confirmed, a gap is filled, and a correction is spread over the steps that led to it.
"""

import itertools
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tracking import kalman
from tracking.boxes import (
    CLASSES,
    STRONG,
    Detections,
    Flags,
    cut_off,
    distinct,
    from_centres,
    most_shared,
    to_centres,
)
from tracking.kalman import RATE, VALUE
from tracking.matching import match
from tracking.tracks import Floats, Integers, Tracks

# Noise is in units of a box's own size, so it holds near and far. The axes are x, y, width and height.
DETECTION_NOISE = np.array([0.03, 0.03, 0.05, 0.05])
ACCELERATION_NOISE = np.array([0.8, 0.8, 0.3, 0.3])
"""How far the rate drifts in a second."""
FIRST_RATE_NOISE = np.array([3.0, 3.0, 0.3, 0.3])
DRIFT_NOISE = 1.0
PAT = 4
NEAR = 0.3
EDGE = 0.7

CONFIRMING_EVIDENCE = 0.3
"""Seconds of detection at full score before a track is shown."""
LONGEST_LOOK = 0.5
"""Seconds that one look of the detector counts for at most."""
MOVING_PATIENCE = 2.5
STANDING_PATIENCE = 15.0
"""Seconds for which the detector may miss a track before it ends."""
STANDING_SPEED = 0.15
"""Box sizes a second."""
DUPLICATE_OVERLAP = 0.7
LAG_SECONDS = 0.75
"""The age of the oldest step at its release. The rest of a second is left for the detector."""

TRACK = np.dtype(
    [
        *kalman.FILTER_FIELDS,
        ("last_box", "f8", 4),
        ("votes", "f8", len(CLASSES)),
        ("evidence", "f8"),
        ("missed", "f8"),
        ("shown_from", "f8"),
        ("shown_until", "f8"),
        ("number", "i8"),
        ("alive", "?"),
    ],
    align=True,
)
_RAW = np.dtype((np.void, TRACK.itemsize))  # NumPy copies plain bytes many times faster than records


class Tracker:
    def __init__(
        self, picture: tuple[int, int] | None = None, numbers: Iterator[int] | None = None, prefix: str = ""
    ) -> None:
        """Ids are `prefix` and the next of `numbers`, which a successor can share so that none repeats."""
        self.picture = picture
        self.times: list[float] = []
        """The steps that wait for release."""
        self.bad_boxes = 0
        self._numbers, self._prefix = numbers or itertools.count(1), prefix
        self._tracks: NDArray = np.zeros(0, TRACK)
        self._time = self._looked = self._released = -np.inf
        self._seconds = 0.0

    @property
    def boxes(self) -> Floats:
        """Where each track is now, as far as it lies in the picture."""
        return self._clip(from_centres(self._tracks["mean"][..., VALUE]))

    @property
    def velocities(self) -> Floats:
        return self._tracks["mean"][:, :2, RATE]

    @property
    def newborn(self) -> Flags:
        """Tracks that have been seen in one frame only, and so have no velocity."""
        return self._tracks["shown_from"] == self._tracks["shown_until"]

    @property
    def alive(self) -> Flags:
        return self._tracks["alive"]

    @property
    def shown(self) -> Flags:
        return self._tracks["shown_until"] >= self._time

    def advance(self, time: float) -> None:
        """Predict every track at a later `time`."""
        if self._released == -np.inf:
            self._released = time
        self._seconds, self._time = time - self._time, time
        if len(self._tracks):
            variance = (self._sizes() * ACCELERATION_NOISE) ** 2 * self._seconds
            kalman.predict(self._tracks, kalman.transition(self._seconds), variance, len(self.times))
        self.times.append(time)

    def carry(self, rows: Integers, change: Floats, noise: Floats) -> None:
        """Fuse the `change` in centre and size that optical flow measured over this step."""
        rate, variance = change / self._seconds, (noise * DRIFT_NOISE / self._seconds) ** 2
        kalman.update(self._tracks, rows, RATE, rate, variance, len(self.times))
        self._tracks["shown_until"][rows[self._tracks["missed"][rows] == 0]] = self._time

    def end(self, rows: Integers | Flags) -> None:
        self._tracks["alive"][rows] = False

    def correct(self, detections: Detections, watched: Flags | bool = True) -> Integers:
        """Fuse a look of the detector, which could see the `watched` tracks. Returns the new tracks' rows."""
        look = min(self._time - self._looked, LONGEST_LOOK)
        self._looked = self._time
        found = self._usable(detections)
        tracks = self._tracks
        owner = match(tracks, self.boxes, found.boxes, found.scores, found.classes)
        matched = owner >= 0
        rows, seen = owner[matched], found[matched]
        centred = to_centres(seen.boxes)
        variance = (_sizes(centred) * DETECTION_NOISE / seen.scores[:, None]) ** 2
        kalman.update(tracks, rows, VALUE, centred, variance, len(self.times))
        tracks["missed"] += look * watched
        self._credit(rows, seen, look)
        self._expire()
        new = found[~matched & (found.scores >= STRONG)]
        if len(new):
            # A box that mostly lies on a known road user is often a part of it, and has to be surer.
            new = new[new.scores >= STRONG + NEAR * most_shared(new.boxes, seen.boxes)]
        return self._begin(new, look)

    def trace_back(self, rows: Integers, slot: int, boxes: Floats) -> None:
        """Say where new tracks were at the waiting step `slot`, going back one step at a time."""
        tracks = self._tracks
        tracks["past"][rows, slot] = to_centres(boxes)
        tracks["past_covariance"][rows, slot] = tracks["past_covariance"][rows, slot + 1]
        tracks["shown_from"][rows] = self.times[slot]
        if slot == len(self.times) - 2:
            step = tracks["past"][rows, slot + 1] - tracks["past"][rows, slot]
            tracks["mean"][rows, :2, RATE] = step[:, :2] / self._seconds

    def release(self, until: float) -> Tracks:
        """Settle and hand over the steps before `until`."""
        tracks, count = self._tracks, bisect_left(self.times, until)
        times = np.array(self.times[:count])
        boxes = self._clip(from_centres(tracks["past"][:, :count]))
        shown = (tracks["shown_from"][:, None] <= times) & (times <= tracks["shown_until"][:, None])
        shown &= (tracks["evidence"] >= CONFIRMING_EVIDENCE)[:, None]
        shown &= (boxes[..., 2:] - boxes[..., :2] >= 1).all(axis=-1)
        (present,) = shown.any(axis=1).nonzero()
        for row in present[tracks["number"][present] == 0]:
            tracks["number"][row] = next(self._numbers)
        steps, track = shown[present].T.nonzero()
        boxes = boxes[present[track], steps]
        extent = boxes[:, 2:] - boxes[:, :2]
        batch = Tracks(
            start=self._released,
            end=until,
            ids=[f"{self._prefix}{number}" for number in tracks["number"][present].tolist()],
            classes=[CLASSES[kind] for kind in tracks["votes"][present].argmax(axis=1).tolist()],
            track=track,
            time=times[steps],
            xy=boxes[:, :2] + extent * (0.5, 1),
            extent=extent,
            picture=self.picture,
        )
        kalman.forget(tracks, count, len(self.times))
        del self.times[:count]
        self._released = until
        needed = tracks["alive"] | (tracks["shown_until"] >= until)
        if not needed.all():
            self._tracks = tracks.view(_RAW)[needed].view(TRACK)
        return batch

    def _usable(self, detections: Detections) -> Detections:
        size = detections.boxes[:, 2:] - detections.boxes[:, :2]
        sound = ((size > 0) & (size < 1e6)).all(axis=1) & (detections.scores > 0)
        if not sound.all():
            self.bad_boxes += int((~sound).sum())
            detections = detections[sound]
        return detections[distinct(detections.boxes, detections.scores, DUPLICATE_OVERLAP)]

    def _credit(self, rows: Integers, seen: Detections, look: float) -> None:
        tracks = self._tracks
        tracks["last_box"][rows] = seen.boxes
        tracks["votes"][rows, seen.classes] += seen.scores
        tracks["evidence"][rows] += seen.scores * look
        tracks["missed"][rows] = 0
        tracks["shown_until"][rows] = self._time

    def _expire(self) -> None:
        tracks = self._tracks
        (rows,) = (tracks["missed"] * tracks["alive"]).nonzero()
        if not len(rows):
            return
        mean, evidence = tracks["mean"][rows], tracks["evidence"][rows]
        standing = np.hypot(*(mean[:, :2, RATE] / mean[:, 2:, VALUE]).T) < STANDING_SPEED
        # An unseen track keeps its size, and a standing one its place.
        tracks["mean"][rows, 2:, RATE] = 0
        tracks["mean"][rows[standing], :2, RATE] = 0
        patience = np.minimum(np.where(standing, STANDING_PATIENCE, MOVING_PATIENCE), PAT * evidence)
        if self.picture:
            patience[cut_off(self.boxes[rows], self.picture).any(axis=1) & ~standing] = EDGE
        tracks["alive"][rows] = tracks["missed"][rows] <= patience

    def _begin(self, seen: Detections, look: float) -> Integers:
        rows = len(self._tracks) + np.arange(len(seen))
        if len(seen):
            new, centred = np.zeros(len(seen), TRACK), to_centres(seen.boxes)
            sizes = _sizes(centred)
            noise, rate_noise = sizes * DETECTION_NOISE, sizes * FIRST_RATE_NOISE
            kalman.start(new, centred, noise**2, rate_noise**2, len(self.times) - 1)
            new["alive"], new["shown_from"] = True, self._time
            self._tracks = np.concatenate([self._tracks.view(_RAW), new.view(_RAW)]).view(TRACK)
            self._credit(rows, seen, look)
        return rows

    def _sizes(self) -> Floats:
        return _sizes(self._tracks["mean"][..., VALUE])

    def _clip(self, boxes: Floats) -> Floats:
        return boxes if self.picture is None else np.minimum(np.maximum(boxes, 0), self.picture * 2)


def _sizes(centred: Floats) -> Floats:
    return np.maximum(centred.take((2, 3, 2, 3), axis=1), 4)

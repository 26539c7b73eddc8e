"""Road users' identities over time, from detections and, where there is video, optical flow.

Each step is `advance`, then `carry` if there is flow, then `correct` if the detector looked. Steps wait
until `release`, so that what is learned in the meantime can mend them: a track is shown from before it was
confirmed, a gap is filled, and a correction is spread over the steps that led to it.
"""

import itertools
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tracking import kalman, life
from tracking.boxes import CLASSES, Detections, Flags, distinct, to_centres
from tracking.kalman import RATE, VALUE
from tracking.matching import match
from tracking.tracks import Floats, Integers, Tracks

LAG_SECONDS = 0.75
"""The age of the oldest step at its release. The rest of a second is left for the detector."""
LONGEST_LOOK = 0.5
"""Seconds that one look of the detector counts for at most."""
DUPLICATE_OVERLAP = 0.7

_RAW = np.dtype((np.void, life.TRACK.itemsize))  # NumPy copies plain bytes many times faster than records


def elapsed(earlier: float, later: float) -> float:
    """Rounded, so that it is the same on the Unix clock as on one that counts from zero."""
    return round(later - earlier, 5)


class Tracker:
    def __init__(
        self, picture: tuple[int, int] | None = None, numbers: Iterator[int] | None = None, prefix: str = ""
    ) -> None:
        """Ids are `prefix` and the next of `numbers`, which a successor can share so that none repeats."""
        self.picture = picture
        self.times: list[float] = []
        """The steps that wait for release."""
        self.bad_boxes = 0
        self._bounds = np.array((0, 0, *picture) if picture else (-np.inf, -np.inf, np.inf, np.inf), float)
        self._numbers, self._prefix = numbers or itertools.count(1), prefix
        self._tracks: NDArray = np.zeros(0, life.TRACK)
        self._time = self._looked = self._released = -np.inf
        self._seconds = 0.0

    def __len__(self) -> int:
        return len(self._tracks)

    @property
    def boxes(self) -> Floats:
        """Where each track is now, as far as it lies in the picture."""
        return _present_boxes(self._tracks, self._bounds)

    @property
    def velocities(self) -> Floats:
        """Of each track's surface, as flow last measured it; NaN until it has. It may be written to."""
        return self._tracks["flow"]

    @property
    def alive(self) -> Flags:
        return self._tracks["alive"]

    @property
    def established(self) -> Flags:
        """Tracks that have been seen for a good while, and were seen at the last look."""
        return self.alive & (self._tracks["evidence"] >= life.ESTABLISHED) & (self._tracks["missed"] == 0)

    def advance(self, time: float) -> None:
        """Predict every track at a later `time`."""
        if self._released == -np.inf:
            self._released = time
        self._seconds, self._time = elapsed(self._time, time), time
        if len(self._tracks):
            life.predict(self._tracks, kalman.transition(self._seconds), len(self.times))
        self.times.append(time)

    def carry(self, rows: Integers, change: Floats, noise: Floats) -> None:
        """Fuse the `change` in centre and size that optical flow measured over this step."""
        seconds = self._seconds
        life.carry(self._tracks, rows, change / seconds, noise / seconds, self._time, len(self.times) - 1)

    def end(self, rows: Flags) -> None:
        self._tracks["alive"][rows] = False

    def disturb(self, rows: Flags) -> Flags:
        """Note that these tracks' pixels have changed. Returns all whose have since their last detection."""
        self._tracks["disturbed"] |= rows
        return self._tracks["disturbed"]

    def correct(self, found: Detections, watched: Flags | None = None) -> Integers:
        """Fuse a look of the detector, which could see the `watched` tracks. Returns the new tracks' rows."""
        look, self._looked = min(elapsed(self._looked, self._time), LONGEST_LOOK), self._time
        bad, usable = _usable(found.boxes, found.scores)
        self.bad_boxes += bad
        if len(usable) < len(found):
            found = found[usable]
        tracks, known = self._tracks, len(self._tracks)
        owners = match(tracks, self.boxes, found)
        life.miss(tracks, owners, found.boxes, np.ones(known, np.bool_) if watched is None else watched, look)
        if new := life.newcomers(owners, found.boxes, found.scores, known):
            self._tracks = np.zeros(known + new, life.TRACK)
            self._tracks.view(_RAW)[:known] = tracks.view(_RAW)
        slot = len(self.times) - 1
        life.sight(self._tracks, owners, found.boxes, found.scores, found.classes, look, self._time, slot)
        return np.arange(known, known + new)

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
        present, track, table = _shown(tracks, np.array(self.times[:count]), self._bounds)
        numbers = tracks["number"]
        for row in present[numbers[present] == 0]:
            numbers[row] = next(self._numbers)
        batch = Tracks(
            start=self._released,
            end=until,
            ids=[f"{self._prefix}{number}" for number in numbers[present].tolist()],
            classes=[CLASSES[kind] for kind in tracks["votes"][present].argmax(axis=1).tolist()],
            track=track,
            time=table[:, 0].copy(),
            xy=table[:, 1:3].round(2),  # more digits would only make messages and files longer
            extent=table[:, 3:].round(2),
            picture=self.picture,
        )
        kalman.forget(tracks, count, len(self.times))
        del self.times[:count]
        self._released = until
        needed = tracks["alive"] | (tracks["shown_until"] >= until)
        if not needed.all():
            self._tracks = tracks.view(_RAW)[needed].view(life.TRACK)
        return batch


@njit(cache=True)
def _usable(boxes: Floats, scores: Floats) -> tuple[int, Integers]:
    """How many boxes are flat, inverted or not finite, and the rows of the others, less duplicates."""
    sound = np.zeros(len(boxes), np.bool_)
    for i in range(len(boxes)):
        sound[i] = 0 < boxes[i, 2] - boxes[i, 0] < 1e6 and 0 < boxes[i, 3] - boxes[i, 1] < 1e6
    return len(boxes) - int(sound.sum()), distinct(boxes, np.where(sound, scores, 0.0), DUPLICATE_OVERLAP)


@njit(cache=True)
def _within(centred: Floats, bounds: Floats, box: Floats) -> None:
    for edge in range(4):
        axis = edge % 2
        place = centred[axis] + max(centred[axis + 2], 0.0) * (edge // 2 - 0.5)
        box[edge] = min(max(place, bounds[axis]), bounds[axis + 2])


@njit(cache=True)
def _present_boxes(tracks: NDArray, bounds: Floats) -> Floats:
    boxes = np.empty((len(tracks), 4))
    for row in range(len(tracks)):
        _within(tracks[row]["mean"][:, VALUE], bounds, boxes[row])
    return boxes


@njit(cache=True)
def _shown(tracks: NDArray, times: Floats, bounds: Floats) -> tuple[Integers, Integers, Floats]:
    """The tracks to show, each observation's index among them, and its time, x, y, width and height."""
    index, present = np.full(len(tracks), -1), np.empty(len(tracks), np.int64)
    owners, table = np.empty(len(times) * len(tracks), np.int64), np.empty((len(times) * len(tracks), 5))
    box, shown, count = np.empty(4), 0, 0
    for slot in range(len(times)):
        for row in range(len(tracks)):
            track = tracks[row]
            if not life.is_credible(track) or not track["shown_from"] <= times[slot] <= track["shown_until"]:
                continue
            _within(track["past"][slot], bounds, box)
            width, height = box[2] - box[0], box[3] - box[1]
            if width < 1 or height < 1:
                continue
            if index[row] < 0:
                index[row], present[shown] = shown, row
                shown += 1
            owners[count] = index[row]
            for column, value in enumerate((times[slot], box[0] + width / 2, box[3], width, height)):
                table[count, column] = value
            count += 1
    return present[:shown], owners[:count], table[:count]

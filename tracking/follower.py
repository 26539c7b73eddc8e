"""One camera's frames to tracks: the detector on key frames, optical flow between them."""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tracking import flow
from tracking.activity import Activity
from tracking.boxes import STRONG, Flags, cut_off, to_centres
from tracking.detection import Detector
from tracking.frames import Frame
from tracking.health import Health
from tracking.tracker import LAG_SECONDS, Tracker, elapsed
from tracking.tracks import Floats, Integers, Tracks

STEP_SECONDS = 0.09
"""Frames closer together than this are passed over; the smoother knows what lies between."""
IDLE_STEP_SECONDS = 0.3
"""The same while nothing moves."""
LONGEST_COUNTED_STEP = 0.35
BATCH_SECONDS = 0.5
SHORTEST_BEAT = 0.35
"""Seconds between releases at least, so that a quick detector does not make tiny batches."""
OUTAGE_SECONDS = 2.5
"""No track spans a longer gap between frames."""
STILL_SECONDS = 60.0
"""How often the detector looks at a scene in which nothing moves."""
SETTLING_LOOKS = 2
"""Looks after the last motion, which confirm or end what it left in doubt."""
LONGEST_SHAPE = (2.2, 1.2)
"""Widths in heights, and heights in widths, at which a vehicle is taken to be wholly in the picture."""
MOTION_BONUS = 0.4
"""Added to a large, weak detection's score if all of its box has changed. Vans close by score low."""
LARGE = 0.015
"""Of the picture's area."""
INSTANT = 0.0005
"""A span ends this long after its last frame. Frames are at least twice as far apart."""


class Follower:
    """Its tracks depend on the frames alone, so a replay gives what a live run gave."""

    def __init__(self, detector: Detector, prefix: str = "") -> None:
        self._detector, self._prefix = detector, prefix
        self._numbers = itertools.count(1)
        self._health = Health()
        self._frames: deque[Frame] = deque()
        """Those of the tracker's waiting steps, and always the newest step's."""
        self._passed_over: Frame | None = None

    def push(self, frame: Frame) -> Iterator[Tracks]:
        """Take the next frame, and yield the batches that it settles."""
        if self._frames:
            last = self._frames[-1]
            gap = elapsed(last.time, frame.time)
            if gap > OUTAGE_SECONDS or frame.size != last.size:
                yield from self.finish(frame.time)
            elif gap < (IDLE_STEP_SECONDS if self._idle else STEP_SECONDS):
                self._passed_over = frame
                return
        if not self._frames:
            self._start(frame)
        yield from self._step(frame)

    def finish(self, limit: float = np.inf) -> Iterator[Tracks]:
        """End every track, and yield what was waiting, up to `limit` at most."""
        if self._passed_over:
            yield from self._step(self._passed_over)
        if self._frames:
            yield from self._release(min(self._frames[-1].time + INSTANT, limit))
            self._frames.clear()

    @property
    def _idle(self) -> bool:
        return not self._looks_owed and not self._activity.stirred

    def _start(self, frame: Frame) -> None:
        self._tracker = Tracker(frame.size, self._numbers, self._prefix)
        self._search = self._detector.new_search(frame.size)
        self._activity = Activity(frame)
        self._released = self._looked = frame.time
        self._since_look, self._looks_owed = np.inf, SETTLING_LOOKS

    def _step(self, frame: Frame) -> Iterator[Tracks]:
        tracker, interval = self._tracker, self._detector.interval
        before, boxes, self._passed_over = self._frames[-1] if self._frames else frame, tracker.boxes, None
        tracker.advance(frame.time)
        self._frames.append(frame)
        self._activity.observe(frame)
        self._carry(before, frame, boxes)
        self._health.observe(frame, self._activity.stirred and self._traffic_moves(frame))
        # A gap counts for little, or a machine that drops frames would do nothing but detect.
        seconds = min(elapsed(before.time, frame.time), LONGEST_COUNTED_STEP)
        self._since_look += seconds
        due = self._since_look + seconds / 2 >= interval
        if due and (not self._idle or elapsed(self._looked, frame.time) >= STILL_SECONDS):
            self._look(frame)
        waiting = elapsed(self._released, frame.time)
        if waiting + (interval if due else 0) > LAG_SECONDS:
            yield from self._release(
                frame.time + INSTANT - max(LAG_SECONDS - max(interval, SHORTEST_BEAT), 0)
            )

    def _carry(self, before: Frame, after: Frame, boxes: Floats) -> None:
        tracker = self._tracker
        tracker.end(~_followable(boxes))
        (rows,) = tracker.alive.nonzero()
        if not len(rows):
            return
        boxes, seconds = boxes[rows], elapsed(before.time, after.time)
        if not self._activity.stirred:
            tracker.velocities[rows] = 0
            tracker.carry(rows, np.zeros_like(boxes), np.full_like(boxes, 0.01))
            return
        followed, moved, noise = flow.follow(before, after, boxes, tracker.velocities[rows] * seconds)
        tracker.velocities[rows[followed]] = (to_centres(moved) - to_centres(boxes))[followed, :2] / seconds
        moved = _held_to_the_edge(boxes, moved, after.size)
        tracker.carry(rows[followed], (to_centres(moved) - to_centres(boxes))[followed], noise[followed])

    def _look(self, frame: Frame) -> None:
        tracker, activity = self._tracker, self._activity
        boxes, established = tracker.boxes, tracker.established
        found, could_see = self._search.look(frame, activity, boxes[established])
        # Where no pixel has changed, a road user is still there, whatever the detector says.
        watched = could_see(boxes) & (tracker.disturb(activity.stirred_in(boxes)) | ~established)
        large = to_centres(found.boxes)[:, 2:].prod(axis=1) > LARGE * np.prod(frame.size)
        doubtful = large & (found.scores < STRONG)
        found.scores[doubtful] += MOTION_BONUS * activity.changed_share(found.boxes[doubtful])
        self._trace_back(tracker.correct(found, watched))
        unsettled = activity.stirred or self._search.unfinished
        self._looks_owed = SETTLING_LOOKS if unsettled else max(self._looks_owed - 1, 0)
        self._looked, self._since_look = frame.time, 0.0
        activity.restart(found.boxes)

    def _trace_back(self, rows: Integers) -> None:
        """Follow new tracks back through the waiting frames, to where they came into view."""
        tracker = self._tracker
        boxes, guess = tracker.boxes[rows], np.full((len(rows), 2), np.nan)
        for back in range(1, len(tracker.times)):
            if not len(rows):
                return
            later, earlier = self._frames[-back], self._frames[-back - 1]
            followed, moved, _ = flow.follow(later, earlier, boxes, guess)
            guess = (to_centres(moved) - to_centres(boxes))[:, :2]
            moved = np.clip(moved, 0, earlier.size * 2)
            followed &= _followable(moved)
            rows, boxes, guess = rows[followed], moved[followed], guess[followed]
            tracker.trace_back(rows, len(tracker.times) - 1 - back, boxes)

    def _traffic_moves(self, frame: Frame) -> bool:
        """Whether a road user, wholly in the picture, covers its own length in a second."""
        tracker, boxes = self._tracker, self._tracker.boxes
        fast = (np.abs(tracker.velocities) > boxes[:, 2:] - boxes[:, :2]).any(axis=1)
        return bool((fast & tracker.established & ~cut_off(boxes, frame.size).any(axis=1)).any())

    def _release(self, until: float) -> Iterator[Tracks]:
        if until <= self._released:
            return
        batch, self._released = replace(self._tracker.release(until), fault=self._health.fault), until
        while len(self._frames) > max(len(self._tracker.times), 1):
            self._frames.popleft()
        if batch.end - batch.start <= BATCH_SECONDS:
            yield batch
        else:
            yield from itertools.starmap(batch.between, spans(batch.start, batch.end))


def spans(start: float, end: float) -> Iterator[tuple[float, float]]:
    """Equal parts, none longer than a batch may be."""
    parts = int((end - start) / BATCH_SECONDS) + 1
    return itertools.pairwise(np.linspace(start, end, parts + 1).tolist())


def _held_to_the_edge(boxes: Floats, moved: Floats, picture: tuple[int, int]) -> Floats:
    """While a vehicle comes in, the edge that the picture cuts off stays where it is."""
    grown = np.maximum(moved[:, 2:], boxes[:, 2:]) - np.minimum(moved[:, :2], boxes[:, :2])
    may_grow = np.tile(grown < grown[:, ::-1] * LONGEST_SHAPE, 2)
    coming_in = cut_off(boxes, picture) & may_grow & ((moved - boxes) * (1, 1, -1, -1) > 0)
    return np.where(coming_in, boxes, np.clip(moved, 0, picture * 2))


def _followable(boxes: Floats) -> Flags:
    return (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 3

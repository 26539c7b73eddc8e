"""One camera's frames to tracks: the detector on key frames, optical flow between them."""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tracking import flow
from tracking.activity import Activity
from tracking.boxes import Flags, to_centres
from tracking.detection import Detector
from tracking.frames import Frame
from tracking.health import Health
from tracking.kalman import MEMORY
from tracking.tracker import LAG_SECONDS, Tracker
from tracking.tracks import CameraFault, Floats, Integers, Tracks

STEP_SECONDS = 0.06
"""Frames closer together than this are passed over; the smoother knows what lies between."""
BATCH_SECONDS = 0.5
SHORTEST_BEAT = 0.35
"""Seconds between releases at least, so that a quick detector does not make tiny batches."""
OUTAGE_SECONDS = 2.5
"""No track spans a longer gap between frames."""
STILL_SECONDS = 60.0
"""How often the detector looks at a scene in which nothing moves."""
BORDER = 0.01
"""A box this near to the picture's edge, as a share of the picture, is cut off by it."""


class Follower:
    """Its tracks depend on the frames alone, so a replay gives what a live run gave."""

    def __init__(self, detector: Detector, prefix: str = "") -> None:
        self._detector, self._prefix = detector, prefix
        self._numbers = itertools.count(1)
        self._health = Health()
        self._fault: CameraFault | None = None
        self._frames: deque[Frame] = deque(maxlen=MEMORY)
        self._end = -np.inf

    def push(self, frame: Frame) -> Iterator[Tracks]:
        """Take the next frame, and yield the batches that it settles."""
        last = self._frames[-1] if self._frames else None
        if last and (frame.time - last.time > OUTAGE_SECONDS or frame.size != last.size):
            yield from self.finish(frame.time)
        elif last and frame.time - last.time < STEP_SECONDS:
            self._end = frame.time + 0.001
            return
        fault = self._health.check(frame, moving=bool(self._frames) and self._anyone_fast())
        if fault != self._fault:
            self._end = frame.time
            yield from self.finish(frame.time)
            self._fault = fault
        if not self._frames:
            self._start(frame)
        yield from self._step(frame)

    def finish(self, limit: float = np.inf) -> Iterator[Tracks]:
        """End every track, and yield what was waiting, up to `limit` at most."""
        if self._frames:
            yield from self._release(min(max(self._end, self._frames[-1].time + STEP_SECONDS), limit))
            self._frames.clear()

    def _start(self, frame: Frame) -> None:
        self._tracker = Tracker(frame.size, self._numbers, self._prefix)
        self._search = self._detector.new_search()
        self._activity = Activity(frame)
        self._released = frame.time
        self._looked = -np.inf
        self._since_look = np.inf

    def _step(self, frame: Frame) -> Iterator[Tracks]:
        tracker, interval = self._tracker, self._detector.interval
        boxes = tracker.boxes
        tracker.advance(frame.time)
        self._activity.observe(frame)
        seconds = frame.time - self._frames[-1].time if self._frames else 0.0
        if seconds:
            self._carry(self._frames[-1], frame, boxes)
        self._frames.append(frame)
        # A gap counts for little, or a machine that drops frames would do nothing but detect.
        self._since_look += min(seconds, 0.2)
        key_frame = self._since_look + seconds / 2 >= interval
        if key_frame:
            self._since_look = 0.0
            wanted = self._activity.stirred or frame.time - self._looked >= STILL_SECONDS
            if wanted and self._fault not in ("frozen", "covered"):
                self._look(frame)
        waiting = frame.time - self._released
        if (key_frame and waiting + interval > LAG_SECONDS) or waiting > LAG_SECONDS + STEP_SECONDS:
            yield from self._release(frame.time + 0.001 - max(LAG_SECONDS - max(interval, SHORTEST_BEAT), 0))

    def _carry(self, before: Frame, after: Frame, boxes: Floats) -> None:
        tracker = self._tracker
        size = boxes[:, 2:] - boxes[:, :2]
        tracker.end((size < 3).any(axis=1))
        (rows,) = tracker.alive.nonzero()
        if not len(rows):
            return
        boxes = boxes[rows]
        if not self._activity.stirred:
            tracker.carry(rows, np.zeros_like(boxes), np.full_like(boxes, 0.01))
            return
        guess = tracker.velocities[rows] * (after.time - before.time)
        followed, moved, noise = flow.follow(before, after, boxes, guess)
        moved = self._within_picture(boxes, moved, after)
        tracker.carry(rows[followed], (to_centres(moved) - to_centres(boxes))[followed], noise[followed])

    def _within_picture(self, boxes: Floats, moved: Floats, frame: Frame) -> Floats:
        """An edge that the picture cuts off stays where it is: more of the vehicle is still to come."""
        limits = np.array(frame.size * 2)
        cut: Flags = np.abs(boxes - limits * (0, 0, 1, 1)) < BORDER * limits
        return np.where(cut, boxes, np.clip(moved, 0, limits))

    def _look(self, frame: Frame) -> None:
        tracker = self._tracker
        self._looked = frame.time
        detections, watched = self._search.look(frame, self._activity, tracker.boxes)
        self._trace_back(tracker.correct(detections, watched))
        self._activity.explain(detections.boxes)

    def _trace_back(self, rows: Integers) -> None:
        """Follow new tracks back through the waiting frames, to where they came into view."""
        tracker = self._tracker
        boxes, guess = tracker.boxes[rows], np.zeros((len(rows), 2))
        for back in range(1, len(tracker.times)):
            if not len(rows):
                return
            later, earlier = self._frames[-back], self._frames[-back - 1]
            followed, moved, _ = flow.follow(later, earlier, boxes, guess)
            guess = (to_centres(moved) - to_centres(boxes))[:, :2]
            moved = np.clip(moved, 0, earlier.size * 2)
            followed &= (moved[:, 2:] - moved[:, :2] >= 3).all(axis=1)
            rows, boxes, guess = rows[followed], moved[followed], guess[followed]
            tracker.trace_back(rows, len(tracker.times) - 1 - back, boxes)

    def _anyone_fast(self) -> bool:
        return False

    def _release(self, until: float) -> Iterator[Tracks]:
        if until <= self._released:
            return
        batch, self._released = replace(self._tracker.release(until), fault=self._fault), until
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

"""MOTChallenge text files: detections in, tracks out. Frames count from 1."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from tracking.boxes import MAXIMUM_OBJECTS, Detections
from tracking.errors import InputError
from tracking.kalman import MEMORY
from tracking.tables import read_table
from tracking.tracker import LAG_SECONDS, Tracker
from tracking.tracks import Floats, Integers, Tracks, concatenate

COLUMNS = ["frame", "id", "left", "top", "width", "height", "score"]
LAST_FRAME = 10**9

log = logging.getLogger(__name__)


def read_detections(path: Path) -> dict[int, Detections]:
    """The detections of each frame that has any, in order."""
    table = read_table(path)
    if table.cells.width <= len(COLUMNS):
        raise InputError(f"{path} is not a file of detections, which has the columns {','.join(COLUMNS)}")
    table = replace(table, names=COLUMNS)
    frames, left, top, width, height, scores = (table.numbers(name) for name in COLUMNS if name != "id")
    whole = (frames >= 0) & (frames <= LAST_FRAME) & (frames == np.floor(frames))
    table.refuse("frame", ~whole, "is not a frame's number")
    if (scores == -1).all():  # the format's word for "not given"
        scores = np.ones(len(scores))
    table.refuse("score", ~((scores >= 0) & (scores <= 1)), "is not a score from 0 to 1")
    order = np.argsort(frames, kind="stable")
    numbers, firsts, counts = np.unique(frames[order].astype(np.int64), return_index=True, return_counts=True)
    if counts.max() > MAXIMUM_OBJECTS:
        fullest = numbers[counts.argmax()]
        raise InputError(
            f"{path} has {counts.max()} objects in frame {fullest}; the limit is {MAXIMUM_OBJECTS}"
        )
    with np.errstate(invalid="ignore"):
        boxes = np.column_stack([left, top, left + width, top + height])
    every = Detections(boxes, scores, np.zeros(len(scores), np.int64))[order]
    return {
        n: every[first : first + count]
        for n, first, count in zip(numbers.tolist(), firsts, counts, strict=True)
    }


def track_detections(frames: dict[int, Detections], fps: float) -> Iterator[Tracks]:
    """Frame 1 is at time zero."""
    tracker, nothing, number = Tracker(), Detections(), min(frames)
    for following, detections in frames.items():
        while number <= following:
            if not len(tracker):
                number = following
            tracker.advance((number - 1) / fps)
            tracker.correct(detections if number == following else nothing)
            waiting = tracker.times
            if waiting[-1] - waiting[0] >= LAG_SECONDS or len(waiting) == MEMORY:
                yield tracker.release(waiting[len(waiting) // 2])
            number += 1
    yield tracker.release(max(frames) / fps)
    if tracker.bad_boxes:
        log.warning("%d boxes were flat, inverted or not finite, and were dropped", tracker.bad_boxes)


def write_mot(
    batches: Iterable[Tracks], frame_at: Callable[[Floats], Integers], path: Path, classes: Collection[str]
) -> int:
    """Write a row for every frame of each track of these `classes`. Returns the number of tracks."""
    tracks = concatenate(list(batches))
    assert tracks.extent is not None
    boxes = np.hstack([tracks.xy - tracks.extent * (0.5, 1), tracks.extent])
    frames = frame_at(tracks.time)
    order = np.argsort(tracks.track, kind="stable")
    rows_by_track = np.split(order, np.cumsum(np.bincount(tracks.track)))
    filled = []
    for name, kind, rows in zip(tracks.ids, tracks.classes, rows_by_track, strict=False):
        if kind in classes:
            every = np.arange(frames[rows[0]], frames[rows[-1]] + 1)
            columns = [np.interp(every, frames[rows], column) for column in boxes[rows].T]
            filled.append(np.column_stack([every, np.full(len(every), int(name)), *columns]))
    table = np.concatenate([np.empty((0, 6)), *filled])
    np.savetxt(
        path, table[np.argsort(table[:, 0], kind="stable")], fmt="%d,%d,%.2f,%.2f,%.2f,%.2f,1,-1,-1,-1"
    )
    return len(filled)


def frames_at_rate(fps: float) -> Callable[[Floats], Integers]:
    return lambda times: np.rint(times * fps).astype(np.int64) + 1


def frames_among(frame_times: list[float]) -> Callable[[Floats], Integers]:
    """The list may still be growing; it is read when the result is called."""
    return lambda times: np.searchsorted(frame_times, times) + 1

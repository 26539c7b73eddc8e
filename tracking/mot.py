"""MOTChallenge text files: detections in, tracks out. Frames count from 1."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tracking.boxes import MAXIMUM_OBJECTS, Detections
from tracking.errors import InputError
from tracking.follower import LAG_SECONDS
from tracking.kalman import MEMORY
from tracking.tracker import STANDING_PATIENCE, Tracker
from tracking.tracks import Floats, Tracks, concatenate

log = logging.getLogger(__name__)


def read_detections(path: Path) -> dict[int, Detections]:
    """Rows of frame, id, left, top, width, height and score, as the detections of each frame."""
    try:
        table = np.loadtxt(path, delimiter=",", usecols=range(7), ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise InputError(f"{path} is not a table of frame,id,left,top,width,height,score: {error}") from error
    table = table[np.argsort(table[:, 0], kind="stable")]
    frames, firsts, counts = np.unique(table[:, 0], return_index=True, return_counts=True)
    boxes = np.hstack([table[:, 2:4], table[:, 2:4] + table[:, 4:6]])
    detections = Detections(boxes, table[:, 6].copy(), np.zeros(len(table), np.int64))
    return {int(n): detections[first : first + count] for n, first, count in zip(frames, firsts, counts, strict=True)}


def track_detections(frames: dict[int, Detections], fps: float) -> Iterator[Tracks]:
    """Frame 1 is at time zero."""
    tracker, nothing = Tracker(), Detections()
    for number in range(min(frames), max(frames) + 1):
        time = (number - 1) / fps
        tracker.advance(time)
        tracker.correct(frames.get(number, nothing))
        if time - tracker.times[0] >= LAG_SECONDS or len(tracker.times) == MEMORY:
            yield tracker.release(tracker.times[(len(tracker.times) + 1) // 3] )
    yield tracker.release(max(frames) / fps)


def mot_rows(tracks: Tracks, frame_times: Floats, classes: Collection[str]) -> Floats:
    """Frame, id, left, top, width and height for every frame of each track, between its steps too."""
    rows = [np.empty((0, 6))]
    if tracks.extent is None:
        return rows[0]
    boxes = np.hstack([tracks.xy - tracks.extent * (0.5, 1), tracks.extent])
    frames = np.searchsorted(frame_times, tracks.time)
    order = np.argsort(tracks.track, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(tracks.track[order])) + 1):
        if len(own) and tracks.classes[tracks.track[own[0]]] in classes:
            every = np.arange(frames[own[0]], frames[own[-1]] + 1)
            columns = [np.interp(frame_times[every], tracks.time[own], column) for column in boxes[own].T]
            name = np.full(len(every), int(tracks.ids[tracks.track[own[0]]]))
            rows.append(np.column_stack([every + 1, name, *columns]))
    table = np.concatenate(rows)
    return table[np.lexsort((table[:, 1], table[:, 0]))]


def write_mot(rows: Floats, path: Path) -> None:
    np.savetxt(path, rows, fmt="%d,%d,%.2f,%.2f,%.2f,%.2f,1,-1,-1,-1")

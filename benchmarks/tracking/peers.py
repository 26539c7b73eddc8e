"""ByteTrack and OC-SORT of the `trackers` package, each at the settings that suit it best."""

from functools import partial

import numpy as np
import supervision
from trackers import ByteTrackTracker, OCSORTTracker

from benchmarks.tracking.common import evaluate, pooled, timed

THRESHOLDS = (0.3, 0.4, 0.5, 0.65, 0.8, 0.9)


def bytetrack(threshold, fps):
    return ByteTrackTracker(
        frame_rate=fps, track_activation_threshold=threshold, high_conf_det_threshold=threshold
    )


def ocsort(threshold, fps):
    return OCSORTTracker(frame_rate=fps, high_conf_det_threshold=threshold)


PEERS = {"ByteTrack": bytetrack, "OC-SORT": ocsort}


def run(tracker, frames):
    """`frames` maps each frame's number to its detections. Returns MOTChallenge rows."""
    rows = []
    for number, found in frames.items():
        tracked = tracker.update(supervision.Detections(found.boxes, confidence=found.scores))
        rows += [
            (number, name, *box)
            for name, box in zip(tracked.tracker_id, tracked.xyxy, strict=True)
            if name >= 0
        ]
    table = np.reshape(rows, (-1, 6))
    table[:, 4:] -= table[:, 2:4]
    return table


def fill_gaps(table):
    """A row for every frame of each track, as Oddlane writes them."""
    filled = [np.empty((0, 6))]
    for name in np.unique(table[:, 1]):
        own = table[table[:, 1] == name]
        every = np.arange(own[0, 0], own[-1, 0] + 1)
        filled.append(np.column_stack([np.interp(every, own[:, 0], column) for column in own.T]).round(2))
    return np.concatenate(filled)


def best(make, sequences, fps, scratch):
    """HOTA, IDF1, each sequence's HOTA and CPU seconds at the best threshold, with gaps filled if it helps.

    `sequences` maps the prefix of each truth file to its frames' detections.
    """
    outcomes = []
    for threshold in THRESHOLDS:
        runs = [timed(partial(run, make(threshold, fps)), frames) for frames in sequences.values()]
        for finish in (np.asarray, fill_gaps):
            results = []
            for truth, (table, _) in zip(sequences, runs, strict=True):
                np.savetxt(scratch, finish(table), delimiter=",", fmt="%.2f")
                results.append(evaluate(scratch, truth))
            outcomes.append(
                (*pooled(results), [pooled([r])[0] for r in results], sum(cpu for _, cpu in runs))
            )
    return max(outcomes)

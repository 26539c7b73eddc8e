"""The life of a track: how detections begin it, keep it and, by their absence, end it."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tracking import kalman
from tracking.boxes import CLASSES, PEDESTRIAN, STRONG, Flags, area, shared_area
from tracking.kalman import RATE, VALUE
from tracking.tracks import Floats, Integers

# Noise is in units of a box's own size, so it holds near and far. The axes are x, y, width and height.
DETECTION_NOISE = (0.03, 0.03, 0.05, 0.05)
ACCELERATION_NOISE = (0.6, 0.6, 0.4, 0.4)
"""How far the rate drifts in a second."""
FIRST_RATE_NOISE = (3.0, 3.0, 0.3, 0.3)

CONFIRMED = 0.3
"""Evidence, in seconds of detection at full score, from which a track is shown."""
ESTABLISHED = 1.0
MOVING_PATIENCE = 2.5
STANDING_PATIENCE = 15.0
"""Seconds for which the detector may miss a track before it ends."""
PATIENCE_PER_EVIDENCE = 4.0
STANDING_SPEED = 0.15
"""Box sizes a second."""
NESTED_DOUBT = 0.3
"""How much surer a box must be to begin a track if it lies on a known road user, of which it may be a part."""
PEDESTRIAN_VOTE = 0.3
"""A cycle is missed more often than its rider, so sightings of one outvote those of a person."""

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


@njit(cache=True)
def predict(tracks: NDArray, step: Floats, slot: int) -> None:
    for row in range(len(tracks)):
        track = tracks[row]
        for axis in range(4):
            size = max(track["mean"][2 + axis % 2, VALUE], 4.0)
            kalman.predict(
                track, axis, step, (size * ACCELERATION_NOISE[axis]) ** 2 * step[VALUE, RATE], slot
            )


@njit(cache=True)
def carry(tracks: NDArray, rows: Integers, rates: Floats, noise: Floats, time: float, slot: int) -> None:
    for i in range(len(rows)):
        track = tracks[rows[i]]
        for axis in range(4):
            kalman.update(track, axis, RATE, rates[i, axis], noise[i, axis] ** 2, slot)
        if not track["missed"]:
            track["shown_until"] = time


@njit(cache=True)
def sight(
    tracks: NDArray,
    owners: Integers,
    boxes: Floats,
    scores: Floats,
    classes: Integers,
    look: float,
    time: float,
    slot: int,
) -> None:
    """Fuse each detection into its owner. A zeroed owner begins here. `look` is the seconds it counts for."""
    for i in range(len(owners)):
        if owners[i] < 0:
            continue
        track, box = tracks[owners[i]], boxes[i]
        for axis in range(4):
            low, high = box[axis % 2], box[axis % 2 + 2]
            value, size = (low + high) / 2 if axis < 2 else high - low, max(high - low, 4.0)
            variance = (size * DETECTION_NOISE[axis] / scores[i]) ** 2
            if track["alive"]:
                kalman.update(track, axis, VALUE, value, variance, slot)
            else:
                kalman.start(track, axis, value, variance, (size * FIRST_RATE_NOISE[axis]) ** 2, slot)
            track["last_box"][axis] = box[axis]
        if not track["alive"]:
            track["alive"], track["shown_from"] = True, time
        track["votes"][classes[i]] += scores[i] * (PEDESTRIAN_VOTE if classes[i] == PEDESTRIAN else 1.0)
        track["evidence"] += scores[i] * look
        track["missed"], track["shown_until"] = 0.0, time


@njit(cache=True)
def miss(tracks: NDArray, owners: Integers, watched: Flags, look: float) -> None:
    """Count this look against the `watched` tracks that own no detection."""
    for row in range(len(tracks)):
        track, mean = tracks[row], tracks[row]["mean"]
        if not track["alive"] or not watched[row] or row in owners:
            continue
        track["missed"] += look
        standing = np.hypot(mean[0, RATE], mean[1, RATE]) < STANDING_SPEED * max(
            mean[2, VALUE], mean[3, VALUE]
        )
        # An unseen track keeps its size, and a standing one its place.
        for axis in range(0 if standing else 2, 4):
            mean[axis, RATE] = 0.0
        patience = STANDING_PATIENCE if standing else MOVING_PATIENCE
        track["alive"] = track["missed"] <= min(patience, PATIENCE_PER_EVIDENCE * track["evidence"])


@njit(cache=True)
def newcomers(owners: Integers, boxes: Floats, scores: Floats, first_row: int) -> int:
    """Give each detection that should begin a track the next row as its owner. Returns how many did."""
    count = 0
    for i in range(len(owners)):
        if owners[i] < 0 and scores[i] >= STRONG:
            nested = 0.0
            for j in range(len(owners)):
                if 0 <= owners[j] < first_row:
                    nested = max(nested, shared_area(boxes[i], boxes[j]) / area(boxes[i]))
            if scores[i] >= STRONG + NESTED_DOUBT * nested:
                owners[i] = first_row + count
                count += 1
    return count

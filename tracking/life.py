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
STILL_SCORE = 0.55
"""The mean score that a track needs to be shown before it has moved."""
PROOF, SURE_SCORE = 1.5, 0.7
"""Evidence and mean score after which it stays shown, though glare may lower its scores."""
TRAVEL = 0.3
"""Box sizes from where it began, at which a track has moved."""
MOVING_PATIENCE = 2.5
STANDING_PATIENCE = 15.0
"""Seconds for which the detector may miss a track before it ends."""
PATIENCE_PER_EVIDENCE = 4.0
STANDING_SPEED = 0.15
"""Box sizes a second."""
HEADING_SECONDS = 0.7
"""Over which velocity is averaged into a heading."""
NESTED_DOUBT = 0.3
"""How much surer a box must be to begin a track if it lies on a known road user, whose part it may be."""
PEDESTRIAN_VOTE = 0.3
"""A cycle is missed more often than its rider, so sightings of one outvote those of a person."""

TRACK = np.dtype(
    [
        *kalman.FILTER_FIELDS,
        ("first_centre", "f8", 2),
        ("last_box", "f8", 4),  # as last detected
        ("heading", "f8", 2),
        ("flow", "f8", 2),  # the velocity that flow last measured
        ("votes", "f8", len(CLASSES)),
        ("evidence", "f8"),
        ("looked", "f8"),  # the seconds of all looks at it
        ("missed", "f8"),  # those since its last detection
        ("shown_from", "f8"),
        ("shown_until", "f8"),
        ("number", "i8"),
        ("alive", "?"),
        ("proven", "?"),
        ("disturbed", "?"),  # its pixels have changed since its last detection
        ("stood", "?"),  # at its last detection
        ("hidden", "?"),  # it stands behind something larger
    ],
    align=True,
)


@njit(cache=True)
def _size(track: np.void) -> float:
    return np.sqrt(max(track["mean"][2, VALUE] * track["mean"][3, VALUE], 1.0))


@njit(cache=True)
def is_credible(track: np.void) -> bool:
    """A bollard or a road marking may pass for a car now and then, but it never moves."""
    steady = track["evidence"] >= STILL_SCORE * track["looked"]
    return track["evidence"] >= CONFIRMED and (track["proven"] or steady)


@njit(cache=True)
def is_driving(track: np.void) -> bool:
    """Whether it is too fast to have turned round by the next step."""
    return np.hypot(track["heading"][0], track["heading"][1]) > _size(track)


@njit(cache=True)
def _is_standing(track: np.void) -> bool:
    mean, heading = track["mean"], track["heading"]
    speed = min(np.hypot(mean[0, RATE], mean[1, RATE]), np.hypot(heading[0], heading[1]))
    return speed < STANDING_SPEED * max(mean[2, VALUE], mean[3, VALUE])


@njit(cache=True)
def predict(tracks: NDArray, step: Floats, slot: int) -> None:
    weight = 1 - np.exp(-step[VALUE, RATE] / HEADING_SECONDS)
    for row in range(len(tracks)):
        track = tracks[row]
        for axis in range(2):
            track["heading"][axis] += weight * (track["mean"][axis, RATE] - track["heading"][axis])
        for axis in range(4):
            size = max(track["mean"][2 + axis % 2, VALUE], 4.0)
            kalman.predict(
                track, axis, step, (size * ACCELERATION_NOISE[axis]) ** 2 * step[VALUE, RATE], slot
            )


@njit(cache=True)
def carry(tracks: NDArray, rows: Integers, rates: Floats, noise: Floats, time: float, slot: int) -> None:
    for i in range(len(rows)):
        track = tracks[rows[i]]
        heading = track["heading"]
        onward = (rates[i, 0] * heading[0] + rates[i, 1] * heading[1]) / max(np.sum(heading**2), 1e-9)
        if track["hidden"] or (is_driving(track) and onward < -0.3):
            continue  # flow has caught hold of another road user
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
            track["flow"][:], track["first_centre"][:] = np.nan, track["mean"][:2, VALUE]
        track["votes"][classes[i]] += scores[i] * (PEDESTRIAN_VOTE if classes[i] == PEDESTRIAN else 1.0)
        track["evidence"] += scores[i] * look
        track["looked"] += look
        way = track["mean"][:2, VALUE] - track["first_centre"]
        travelled = np.hypot(way[0], way[1]) > TRAVEL * _size(track)
        track["proven"] |= travelled or track["evidence"] >= max(PROOF, SURE_SCORE * track["looked"])
        track["missed"], track["shown_until"] = 0.0, time
        track["hidden"] = track["disturbed"] = False
        track["stood"] = track["evidence"] >= ESTABLISHED and _is_standing(track)


@njit(cache=True)
def miss(tracks: NDArray, owners: Integers, boxes: Floats, watched: Flags, look: float) -> None:
    """Count this look against the `watched` tracks that own no detection."""
    for row in range(len(tracks)):
        track, mean = tracks[row], tracks[row]["mean"]
        if not track["alive"] or not watched[row] or row in owners:
            continue
        track["missed"] += look
        track["looked"] += look
        track["proven"] |= is_driving(track)
        if track["stood"] and not track["hidden"] and _is_behind_any(track["last_box"], boxes):
            # What passes in front drags the flow along, so it goes back to where it stood.
            track["hidden"] = True
            for axis in range(2):
                low, high = track["last_box"][axis], track["last_box"][axis + 2]
                mean[axis, VALUE], mean[axis + 2, VALUE] = (low + high) / 2, high - low
            for slot in range(kalman.MEMORY):
                track["past"][slot][:] = mean[:, VALUE]
        standing = track["hidden"] or _is_standing(track)
        # An unseen track keeps its size, and a standing one its place.
        for axis in range(0 if standing else 2, 4):
            mean[axis, RATE] = 0.0
        patience = STANDING_PATIENCE if standing else MOVING_PATIENCE
        track["alive"] = track["missed"] <= min(patience, PATIENCE_PER_EVIDENCE * track["evidence"])


@njit(cache=True)
def _is_behind_any(box: Floats, others: Floats) -> bool:
    for other in others:
        if other[3] > box[3] and area(other) > 1.5 * area(box) and shared_area(box, other) > 0.3 * area(box):
            return True
    return False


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

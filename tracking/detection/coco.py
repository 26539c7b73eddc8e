"""From a network's scores for the COCO classes to road users."""

import numpy as np
from numba import njit

from tracking.boxes import (
    CLASSES,
    MOTORCYCLE,
    PEDESTRIAN,
    STRONG,
    Detections,
    Flags,
    area,
    distinct,
    shared_area,
)
from tracking.tracks import Floats, Integers

ROAD_USERS = {"pedestrian": 0, "bicycle": 1, "car": 2, "motorcycle": 3, "bus": 5, "truck": 7}
"""Columns among COCO's 80 classes. Networks with 91 have an unused column before these."""
_KINDS = np.array([CLASSES.index(name) for name in ROAD_USERS])
_ALIKE = np.array([[0], [1], [2], [1], [2], [2]]) == np.array([0, 1, 2, 1, 2, 2])
SAME_OBJECT = 0.4
RIDDEN = 0.3
"""A two-wheeler that scores less is as likely to be a walker's legs or reflection."""


def road_users(boxes: np.ndarray, class_scores: np.ndarray, weakest: float, strong: float) -> Detections:
    """Keep boxes scored from `weakest`, and rescale the scores so that `strong` ones start tracks."""
    scores = class_scores[:, list(ROAD_USERS.values())]
    kinds = scores.argmax(axis=1)
    # A van may be half car and half truck, and is a whole vehicle all the same.
    total = (scores * _ALIKE[kinds]).sum(axis=1)
    rescaled = np.interp(total, (weakest, strong, 1), (0.1, STRONG, 1))
    found = Detections(boxes.astype(np.float64), rescaled, _KINDS[kinds])[total >= weakest]
    found = found[_seat_riders(found.boxes, found.scores, found.classes)]
    return found[distinct(found.boxes, found.scores, SAME_OBJECT)]


@njit(cache=True)
def _seat_riders(boxes: Floats, scores: Floats, classes: Integers) -> Flags:
    """Drop people who ride or drive, and grow two-wheelers around their riders. Returns what is kept."""
    keep = np.ones(len(boxes), np.bool_)
    for i in np.flatnonzero(classes == PEDESTRIAN):
        person = boxes[i]
        for j in np.flatnonzero(classes != PEDESTRIAN):
            vehicle, share = boxes[j], shared_area(person, boxes[j]) / area(person)
            clearance = (vehicle[3] - person[3]) / (person[3] - person[1])
            if classes[j] >= MOTORCYCLE and scores[j] >= RIDDEN and share > 0.3 and -0.1 < clearance < 0.7:
                keep[i] = False
                vehicle[1], scores[j] = min(vehicle[1], person[1]), max(scores[j], scores[i])
            elif share > 0.9 and clearance > 0.5 and scores[j] >= STRONG:
                keep[i] = False
    return keep

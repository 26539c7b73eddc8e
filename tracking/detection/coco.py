"""From a network's scores for the COCO classes to road users."""

import numpy as np

from tracking.boxes import CLASSES, Detections, distinct
from tracking.matching import STRONG

ROAD_USERS = {"pedestrian": 0, "bicycle": 1, "car": 2, "motorcycle": 3, "bus": 5, "truck": 7}
"""Columns among COCO's 80 classes. Networks with 91 have an unused column before these."""
_KINDS = np.array([CLASSES.index(name) for name in ROAD_USERS])
_ALIKE = np.array([[0], [1], [2], [1], [2], [2]]) == np.array([0, 1, 2, 1, 2, 2])
SAME_OBJECT = 0.6


def road_users(boxes: np.ndarray, class_scores: np.ndarray, weakest: float, strong: float) -> Detections:
    """Keep boxes scored from `weakest`, and rescale the scores so that `strong` ones start tracks."""
    scores = class_scores[:, list(ROAD_USERS.values())]
    kinds = scores.argmax(axis=1)
    # A van may be half car and half truck, and is a whole vehicle all the same.
    total = (scores * _ALIKE[kinds]).sum(axis=1)
    rescaled = np.interp(total, (weakest, strong, 1), (0.1, STRONG, 1))
    found = Detections(boxes.astype(np.float64), rescaled, _KINDS[kinds])[total >= weakest]
    return found[distinct(found.boxes, found.scores, SAME_OBJECT)]

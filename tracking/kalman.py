"""A Kalman filter with fixed-lag smoothing, held in one record so that thousands are stepped in one call.

A box is four independent axes (centre x, centre y, width, height), each a value and its rate. The rate
changes at the start of a step, so optical flow, which sees a step's displacement, measures it exactly:

    x' = F x                      P' = F (P + diag(0, q dt)) F^T
    K = P h / (h^T P h + r)       x += K (z - h^T x)              P -= K h^T P

Each filter also keeps its recent values and their covariance with the present state. Every update then
corrects the past too, which gives what a Rauch-Tung-Striebel smoother would, at every moment.
"""

from functools import lru_cache

import numpy as np
from filterpy.common import kinematic_state_transition
from numba import njit

from tracking.tracks import Floats

VALUE, RATE = 0, 1
MEMORY = 24
"""Steps that can wait to be smoothed."""
FILTER_FIELDS = [
    ("mean", "f8", (4, 2)),
    ("covariance", "f8", (4, 2, 2)),
    ("past", "f8", (MEMORY, 4)),
    ("past_covariance", "f8", (MEMORY, 4, 2)),
]


@lru_cache(maxsize=256)
def transition(seconds: float) -> Floats:
    return kinematic_state_transition(order=1, dt=seconds)


@njit(cache=True)
def start(record: np.void, axis: int, value: float, variance: float, rate_variance: float, slot: int) -> None:
    """Begin a zeroed filter. Here and below, `slot` is the present step's place in the memory."""
    record["mean"][axis, VALUE] = record["past"][slot, axis] = value
    record["covariance"][axis, VALUE, VALUE] = record["past_covariance"][slot, axis, VALUE] = variance
    record["covariance"][axis, RATE, RATE] = rate_variance


@njit(cache=True)
def predict(record: np.void, axis: int, step: Floats, rate_variance: float, slot: int) -> None:
    """Apply the transition `step`, and remember the new value."""
    x, p, cross, dt = (
        record["mean"][axis],
        record["covariance"][axis],
        record["past_covariance"],
        step[VALUE, RATE],
    )
    x[0] += dt * x[1]
    p[1, 1] += rate_variance
    p[0, 0] += dt * (2 * p[0, 1] + dt * p[1, 1])
    p[0, 1] = p[1, 0] = p[0, 1] + dt * p[1, 1]
    for k in range(slot):
        cross[k, axis, 0] += dt * cross[k, axis, 1]
    record["past"][slot, axis] = x[0]
    cross[slot, axis, 0], cross[slot, axis, 1] = p[0, 0], p[0, 1]


@njit(cache=True)
def update(record: np.void, axis: int, part: int, z: float, variance: float, slot: int) -> None:
    """Fuse a measurement `z` of the `VALUE` or the `RATE`."""
    x, p, cross = record["mean"][axis], record["covariance"][axis], record["past_covariance"]
    surprise, spread = z - x[part], p[part, part] + variance
    with_value, with_rate = p[part, 0], p[part, 1]
    for k in range(slot + 1):
        gain = cross[k, axis, part] / spread
        record["past"][k, axis] += gain * surprise
        cross[k, axis, 0] -= gain * with_value
        cross[k, axis, 1] -= gain * with_rate
    for j in range(2):
        gain = (with_rate if j else with_value) / spread
        x[j] += gain * surprise
        p[j, 0] -= gain * with_value
        p[j, 1] -= gain * with_rate


def forget(records: np.ndarray, oldest: int, remembered: int) -> None:
    """Drop the `oldest` of the `remembered` steps."""
    for name in ("past", "past_covariance"):
        records[name][:, : remembered - oldest] = records[name][:, oldest:remembered]

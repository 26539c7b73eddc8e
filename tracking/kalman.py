"""A batch of Kalman filters with fixed-lag smoothing, held in one record array.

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
from numpy.typing import NDArray

from tracking.tracks import Floats, Integers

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
def predict(filters: NDArray, step: Floats, rate_variance: Floats, remembered: int) -> None:
    """Apply the transition `step`, and remember the new values after the `remembered` earlier ones."""
    dt = step[VALUE, RATE]
    for i in range(len(filters)):
        one = filters[i]
        for axis in range(4):
            x, p, cross = one["mean"][axis], one["covariance"][axis], one["past_covariance"][:, axis]
            x[0] += dt * x[1]
            p[1, 1] += rate_variance[i, axis]
            p[0, 0] += dt * (2 * p[0, 1] + dt * p[1, 1])
            p[0, 1] = p[1, 0] = p[0, 1] + dt * p[1, 1]
            for k in range(remembered):
                cross[k, 0] += dt * cross[k, 1]
            one["past"][remembered, axis] = x[0]
            cross[remembered, 0], cross[remembered, 1] = p[0, 0], p[0, 1]


@njit(cache=True)
def update(filters: NDArray, rows: Integers, part: int, z: Floats, variance: Floats, remembered: int) -> None:
    """Fuse measurements `z` of the `VALUE` or the `RATE` of the filters in `rows`."""
    for i in range(len(rows)):
        one = filters[rows[i]]
        for axis in range(4):
            x, p, cross = one["mean"][axis], one["covariance"][axis], one["past_covariance"][:, axis]
            surprise, spread = z[i, axis] - x[part], p[part, part] + variance[i, axis]
            with_value, with_rate = p[part, 0], p[part, 1]
            for k in range(remembered):
                gain = cross[k, part] / spread
                one["past"][k, axis] += gain * surprise
                cross[k, 0] -= gain * with_value
                cross[k, 1] -= gain * with_rate
            for j in range(2):
                gain = (with_rate if j else with_value) / spread
                x[j] += gain * surprise
                p[j, 0] -= gain * with_value
                p[j, 1] -= gain * with_rate


def start(filters: NDArray, values: Floats, variance: Floats, rate_variance: Floats, slot: int) -> None:
    """Begin zeroed filters at `values`, remembered in `slot`."""
    filters["mean"][..., VALUE] = filters["past"][:, slot] = values
    filters["covariance"][..., VALUE, VALUE] = filters["past_covariance"][:, slot, :, VALUE] = variance
    filters["covariance"][..., RATE, RATE] = rate_variance


def forget(filters: NDArray, oldest: int, remembered: int) -> None:
    """Drop the `oldest` of the `remembered` steps."""
    for name in ("past", "past_covariance"):
        filters[name][:, : remembered - oldest] = filters[name][:, oldest:remembered]

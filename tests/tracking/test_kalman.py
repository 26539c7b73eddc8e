"""The compiled filter and its smoother, against filterpy."""

import numpy as np
from filterpy.common import kinematic_kf
from filterpy.kalman import rts_smoother
from hypothesis import given
from hypothesis import strategies as st

from tracking import kalman
from tracking.kalman import RATE, VALUE
from tracking.life import TRACK

measurements = st.none() | st.tuples(st.floats(-500, 500), st.floats(0.01, 100))
steps = st.lists(
    st.tuples(st.floats(0.01, 2), st.floats(0.1, 50), measurements, measurements),
    min_size=1,
    max_size=kalman.MEMORY - 1,
)


def by_filterpy(history):
    """The last mean and covariance, and every step's smoothed value."""
    oracle = kinematic_kf(dim=1, order=1)
    oracle.x, oracle.P = np.array([10.0, 0.0]), np.diag([4.0, 900.0])
    means, covariances, transitions, noises = [oracle.x], [oracle.P], [], []
    for seconds, drift, *measured in history:
        step = kinematic_kf(dim=1, order=1, dt=seconds).F
        transitions.append(step)
        noises.append(step @ np.diag([0, drift]) @ step.T)
        oracle.predict(F=step, Q=noises[-1])
        for part in (RATE, VALUE):
            if measured[part]:
                oracle.update(measured[part][0], R=measured[part][1], H=np.eye(2)[[part]])
        means.append(oracle.x)
        covariances.append(oracle.P)
    smoothed, *_ = rts_smoother(np.array(means), np.array(covariances), [*transitions, 0], [*noises, 0])
    return oracle.x, oracle.P, smoothed[:, VALUE]


def by_oddlane(history, axis, forget_after=None):
    records = np.zeros(1, TRACK)
    kalman.start(records[0], axis, 10.0, 4.0, 900.0, 0)
    slot = 0
    for number, (seconds, drift, *measured) in enumerate(history):
        slot += 1
        kalman.predict(records[0], axis, kalman.transition(seconds), drift, slot)
        for part in (RATE, VALUE):
            if measured[part]:
                kalman.update(records[0], axis, part, *measured[part], slot)
        if number == forget_after:
            kalman.forget(records, slot, slot + 1)
            slot = 0
    return records["mean"][0, axis], records["covariance"][0, axis], records["past"][0, : slot + 1, axis]


@given(steps, st.integers(0, 3))
def test_uneven_steps_give_filterpys_state_and_its_smoothed_past(history, axis):
    for ours, theirs in zip(by_oddlane(history, axis), by_filterpy(history), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4)


@given(steps, st.integers(0, 10))
def test_forgetting_old_steps_leaves_the_later_ones_as_they_were(history, forget_after):
    kept = by_oddlane(history, 0, forget_after)[2]
    np.testing.assert_array_equal(kept, by_oddlane(history, 0)[2][-len(kept) :])

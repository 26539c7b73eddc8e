import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from detectors.sensors.alarms import ALARM_CHANCE, alarm_radius
from detectors.sensors.ellipsoid import Ellipsoid, plausible
from detectors.sensors.robust import median

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(1, 6), st.lists(st.integers(0, 40), max_size=5), st.sampled_from([0, 1e8]))
def test_merged_fits_equal_the_pooled_readings(seed, channels, cuts, origin):
    readings = origin + np.random.default_rng(seed).normal(size=(40, channels))
    merged = Ellipsoid.empty(channels)
    for piece in np.split(readings, sorted(cuts)):
        merged = merged.merge(Ellipsoid.fit(piece))
    assert merged.weight == 40
    assert np.allclose(merged.mean, readings.mean(axis=0), rtol=0, atol=1e-6)
    assert np.allclose(merged.covariance, np.cov(readings.T, bias=True), atol=1e-6)


@given(seeds, st.floats(0.5, 1))
def test_forgetting_weights_readings_geometrically(seed, factor):
    readings = np.random.default_rng(seed).normal(size=(30, 3))
    ellipsoid = Ellipsoid.empty(3)
    for reading in readings:
        ellipsoid = ellipsoid.forget(factor).merge(Ellipsoid.fit(reading[None]))
    weights = factor ** np.arange(30)[::-1]
    assert np.allclose(ellipsoid.mean, np.average(readings, 0, weights))
    assert np.allclose(ellipsoid.covariance, np.cov(readings.T, bias=True, aweights=weights))


@given(seeds, st.integers(3, 400), st.sampled_from([-8983, 1e20]))
def test_a_corrupt_packet_is_left_out_of_the_fit(seed, count, corrupt):
    random = np.random.default_rng(seed)
    readings, row = random.normal(20, 1, (count, 2)), random.integers(count)
    readings[row, 1] = corrupt
    assert np.flatnonzero(~plausible(readings, np.ones(2))).tolist() == [row]


def test_a_fault_that_lasts_stays_in_the_fit():
    readings = np.random.default_rng(0).normal(20, 1, (400, 2))
    readings[-80:, 0] = 122
    assert plausible(readings, np.zeros(2)).all()


@pytest.mark.parametrize("channels", range(1, 17))
def test_alarm_radius_is_the_chi_square_quantile(channels):
    assert alarm_radius(channels) == pytest.approx(chi2.isf(ALARM_CHANCE, channels) ** 0.5, abs=0.01)


@pytest.mark.filterwarnings("ignore:All-NaN")
@given(seeds, st.integers(0, 2))
def test_median_equals_numpys(seed, axis):
    random = np.random.default_rng(seed)
    values = np.where(random.random((4, 5, 6)) < 0.5, np.nan, random.normal(size=(4, 5, 6)))
    assert np.allclose(median(values, axis), np.nanmedian(values, axis), equal_nan=True)

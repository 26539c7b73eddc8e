"""Each measure against its definition, worked out another way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.optimize import minimize_scalar
from scipy.stats import chi2, multivariate_normal, ortho_group

from detectors.sensors.measures import MEASURES, bhattacharyya, compound, energy, focal
from detectors.sensors.vat import vat_image

seeds = st.integers(0, 2**32 - 1)


def ellipsoids(seed, count, channels):
    random = np.random.default_rng(seed)
    roots = random.normal(size=(count, channels, channels + 2))
    return random.normal(size=(count, channels)), roots @ roots.swapaxes(1, 2)


def matrix(measure, means, covariances):
    means, covariances = np.array(means, float), np.array(covariances, float)
    return vat_image(measure(means, covariances), np.arange(len(means)))


@pytest.mark.parametrize("measure", MEASURES.values())
@given(seeds, st.integers(2, 5))
def test_is_symmetric_zero_on_itself_and_blind_to_rigid_motion(measure, seed, channels):
    means, covariances = ellipsoids(seed, 4, channels)
    found, turn = matrix(measure, means, covariances), ortho_group.rvs(channels, random_state=seed)
    assert np.allclose(found, found.T) and np.allclose(found.diagonal(), 0, atol=1e-7)
    assert (found[~np.eye(4, dtype=bool)] > 0).all()
    assert np.allclose(found, matrix(measure, means @ turn.T + 7, turn @ covariances @ turn.T), atol=1e-3)


@pytest.mark.parametrize("measure", MEASURES.values())
@pytest.mark.parametrize("channels", [1, 2, 16])
def test_stuck_channels_give_finite_values(measure, channels):
    means, covariances = ellipsoids(0, 3, channels)
    covariances[0] = covariances[1, 0] = covariances[1, :, 0] = 0
    assert np.isfinite(matrix(measure, means, covariances)).all()
    assert np.isfinite(matrix(measure, means, 0 * covariances)).all()


@given(seeds, st.integers(2, 4))
def test_focal_distance_equals_a_search_along_the_segments(seed, channels):
    means, covariances = ellipsoids(seed, 2, channels)

    def segments(mean, covariance):
        directions, variances, _ = np.linalg.svd(covariance * chi2.ppf(0.99, channels))
        halves = np.sqrt(variances[:-1] - variances[1:]) / 2
        return [(mean - h * u, mean + h * u) for h, u in zip(halves, directions.T, strict=False)]

    def nearest(point, a, b):
        return minimize_scalar(lambda s: np.linalg.norm(a + s * (b - a) - point), bounds=(0, 1)).fun

    pairs = list(zip(*map(segments, means, covariances), strict=True))
    distances = [nearest(end, *other) for a, b in pairs for own, other in ((a, b), (b, a)) for end in own]
    assert matrix(focal, means, covariances)[0, 1] == pytest.approx(np.mean(distances), abs=1e-3)


def test_focal_distance_misses_concentric_circles_and_bhattacharyya_does_not():
    circles = [[0, 0], [0, 0]], [np.eye(2), 9 * np.eye(2)]
    assert matrix(focal, *circles)[0, 1] == 0
    assert matrix(bhattacharyya, *circles)[0, 1] == pytest.approx(np.log(5 / 3), abs=1e-4)


def test_compound_adds_location_orientation_and_shape():
    turn = np.array([[3**0.5, -1], [1, 3**0.5]]) / 2  # 30 degrees
    covariances = [np.diag([9, 1]), turn @ np.diag([16, 1]) @ turn.T]
    expected = 5 + np.hypot(0.5, 0.5) + chi2.ppf(0.99, 2) ** 0.5 * (4 - 3)
    assert matrix(compound, [[0, 0], [3, 4]], covariances)[0, 1] == pytest.approx(expected)


@given(seeds, st.booleans())
def test_energy_bounds_the_growth_that_holds_the_other_ellipse(seed, concentric):
    means, covariances = ellipsoids(seed, 2, 2)
    means *= not concentric
    angles = np.linspace(0, 2 * np.pi, 5000)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    roots = [sqrtm(covariance * chi2.ppf(0.99, 2)) for covariance in covariances]
    growth = max(
        np.linalg.norm((means[i] + circle @ roots[i] - means[j]) @ np.linalg.inv(roots[j]), axis=1).max()
        for i, j in ((0, 1), (1, 0))
    )
    ratio = np.exp(matrix(energy, means, covariances)[0, 1]) / growth
    assert 0.999 < ratio < (1.001 if concentric else 2**0.5)


@pytest.mark.parametrize("seed", range(5))
def test_bhattacharyya_equals_its_integral(seed):
    means, covariances = ellipsoids(seed, 2, 2)
    grid = np.mgrid[-25:25:0.1, -25:25:0.1].T
    first, second = (multivariate_normal(m, s).pdf(grid) for m, s in zip(means, covariances, strict=True))
    overlap = np.sqrt(first * second).sum() * 0.1**2
    assert matrix(bhattacharyya, means, covariances)[0, 1] == pytest.approx(-np.log(overlap), abs=1e-3)

"""How unlike two ellipsoids are: the paper's three measures, and Bhattacharyya's.

A measure takes n means and covariances and returns a function that gives any block of their n x n
dissimilarity matrix, so that the whole matrix need never exist.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from tracking.tracks import Floats, Integers

Dissimilarity = Callable[[Integers, Integers], Floats]
"""Takes two arrays of indices that broadcast together, and gives the dissimilarity of each pair."""

COVERAGE = 0.99
"""The share of Gaussian readings that lie inside their ellipsoid."""


def radius(channels: int) -> float:
    return float(np.sqrt(chdtri(channels, 1 - COVERAGE)))


def principal_axes(covariances: Floats) -> tuple[Floats, Floats]:
    """Semi-axis lengths a[node, axis], longest first, and their directions u[node, axis, channel]."""
    variances, vectors = np.linalg.eigh(covariances)
    lengths = radius(covariances.shape[-1]) * np.sqrt(variances.clip(0))
    return lengths[:, ::-1], vectors.swapaxes(1, 2)[:, ::-1]


def focal(means: Floats, covariances: Floats) -> Dissimilarity:
    """The mean distance from the ends of each ellipsoid's focal segments to the other's.

    Segment k is m +/- h_k u_k with h_k = sqrt(a_k^2 - a_(k+1)^2) / 2. It cannot tell concentric spheres
    apart. With one channel there is no segment, and it is the distance between the means.
    """
    lengths, directions = principal_axes(covariances)
    if means.shape[1] == 1:
        return lambda i, j: np.abs(means[i, 0] - means[j, 0])
    halves = np.sqrt(-np.diff(lengths**2)) / 2
    # Nodes go last, so that each operation runs along one long array.
    centres, halves, directions = means.T.copy(), halves.T.copy(), directions[:, :-1].T.copy()

    def between(i: Integers, j: Integers) -> Floats:
        offset = centres.take(i, -1) - centres.take(j, -1)
        u, v, h, g = directions.take(i, -1), directions.take(j, -1), halves.take(i, -1), halves.take(j, -1)
        squared, on_u, on_v = _dot(offset, offset), _dot(offset, u), _dot(offset, v)
        turn = u - v
        cosine = 1 - _dot(turn, turn) / 2  # exactly 1 for equal directions
        there = _ends_to_segment(squared, on_u, on_v, cosine, h, g)
        return (there + _ends_to_segment(squared, on_v, on_u, cosine, g, h)).mean(axis=0) / 4

    return between


def _ends_to_segment(
    squared: Floats, on_u: Floats, on_v: Floats, cosine: Floats, h: Floats, g: Floats
) -> Floats:
    """The distances from offset +/- h u to the segment +/- g v, added up. `squared` is |offset|^2."""

    def distance(reach: Floats) -> Floats:
        along = (on_v + reach * cosine) ** 2
        aside = np.maximum(squared + reach * (2 * on_u + reach) - along, 0)
        return np.sqrt(aside + np.maximum(np.sqrt(along) - g, 0) ** 2)

    return distance(h) + distance(-h)


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("c...,c...->...", first, second)


def compound(means: Floats, covariances: Floats) -> Dissimilarity:
    """-log of compound similarity: the sum of the differences in location, orientation and shape.

    The paper's 1 - s rounds to 1 for all distant pairs. The logarithm keeps them apart.
    """
    lengths, directions = principal_axes(covariances)

    def between(i: Integers, j: Integers) -> Floats:
        cosines = (directions[i] * directions[j]).sum(axis=-1, keepdims=True)
        orientation = np.linalg.norm(directions[i] - cosines * directions[j], axis=(-2, -1))
        return _norm(means[i] - means[j]) + orientation + _norm(lengths[i] - lengths[j])

    return between


def energy(means: Floats, covariances: Floats) -> Dissimilarity:
    """-log of transformation energy similarity: how much either ellipsoid must grow to hold the other.

    With W mapping an ellipsoid to the unit sphere, the growth is bounded by |W2 W1^-1| + |W2 (m1 - m2)|.
    """
    lengths, directions = principal_axes(_invertible(covariances))
    to_sphere = directions / lengths[..., None]
    from_sphere = (directions * lengths[..., None]).swapaxes(1, 2)

    def growth(i: Integers, j: Integers) -> Floats:
        stretch = np.linalg.norm(to_sphere[j] @ from_sphere[i], 2, axis=(-2, -1))
        return stretch + _norm((to_sphere[j] * (means[i] - means[j])[..., None, :]).sum(axis=-1))

    return lambda i, j: np.log(np.maximum(growth(i, j), growth(j, i))).clip(0)


def bhattacharyya(means: Floats, covariances: Floats) -> Dissimilarity:
    """v' P^-1 v / 8 + ln(det P / sqrt(det S1 det S2)) / 2, with v = m1 - m2 and P = (S1 + S2) / 2."""
    covariances = _invertible(covariances)
    log_sizes = np.linalg.slogdet(covariances).logabsdet

    def between(i: Integers, j: Integers) -> Floats:
        offset, pooled = means[i] - means[j], (covariances[i] + covariances[j]) / 2
        location = (offset * np.linalg.solve(pooled, offset[..., None])[..., 0]).sum(axis=-1)
        shape = np.linalg.slogdet(pooled).logabsdet - (log_sizes[i] + log_sizes[j]) / 2
        return (location / 8 + shape / 2).clip(0)

    return between


def _invertible(covariances: Floats) -> Floats:
    """Give a stuck channel a thousandth of the deviation that other nodes have on it."""
    variances = covariances.diagonal(axis1=1, axis2=2)
    usual = np.array([np.median(channel[channel > 0]) if channel.any() else 1 for channel in variances.T])
    return covariances + 1e-6 * np.maximum(variances, usual)[..., None] * np.eye(len(usual))


def _norm(vectors: Floats) -> Floats:
    return np.linalg.norm(vectors, axis=-1)


MEASURES = {"focal": focal, "compound": compound, "energy": energy, "bhattacharyya": bhattacharyya}

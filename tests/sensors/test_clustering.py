import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet, fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from detectors.sensors.clodd import Blocks, clodd
from detectors.sensors.clustering import Method, cluster, labels_by_size
from detectors.sensors.measures import MEASURES, focal
from detectors.sensors.vat import ivat_image, single_linkage, spaced_positions, vat, vat_of_matrix

clouds = st.builds(
    lambda seed, count: np.random.default_rng(seed).normal(size=(count, 3)),
    st.integers(0, 2**32),
    st.integers(2, 90),
)


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def blobs(sizes, seed=0):
    """Ellipsoids in tight clusters, each as far from every other."""
    truth = np.random.default_rng(seed).permutation(np.repeat(range(len(sizes)), sizes))
    means = 40 * np.eye(len(sizes))[truth] + np.random.default_rng(seed).normal(size=(len(truth), len(sizes)))
    return means, np.tile(np.diag(1.0 + np.arange(len(sizes))), (len(truth), 1, 1)), truth


@given(clouds)
def test_vat_is_prims_order_from_an_end_of_the_largest_entry(points):
    matrix = squareform(pdist(points))
    order = [int(matrix.max(axis=1).argmax())]
    while rest := [i for i in range(len(points)) if i not in order]:
        order.append(rest[matrix[np.ix_(order, rest)].min(axis=0).argmin()])
    assert vat_of_matrix(matrix).order.tolist() == order
    assert vat(lambda i, j: matrix[i, j], len(points)).order.tolist() == order


@given(clouds, st.integers(1, 100))
def test_ivat_is_scipys_cophenetic_matrix(points, most):
    ordering, positions = vat_of_matrix(squareform(pdist(points))), spaced_positions(len(points), most)
    shown = ordering.order[positions]
    expected = squareform(cophenet(linkage(points, "single")))[np.ix_(shown, shown)]
    assert np.allclose(ivat_image(ordering.links, positions), expected)


@given(clouds, st.integers(1, 8))
def test_single_linkage_is_scipys(points, clusters):
    ordering = vat_of_matrix(squareform(pdist(points)))
    labels = labels_by_size(ordering.order, single_linkage(ordering.links, clusters))
    assert same_partition(labels, fcluster(linkage(points, "single"), clusters, "maxclust"))
    assert (np.diff(np.bincount(labels)) <= 0).all()


def test_clodd_scores_the_worked_example():
    blocks = Blocks(squareform([0.12, 0.59, 0.73, 0.78, 0.55, 0.71, 0.74, 0.19, 0.19, 0.16]))
    cuts = np.array([[2], [3], [1]])
    assert blocks.squareness(cuts)[:2] == pytest.approx([0.5183, 0.2017], abs=1e-4)
    assert blocks.edginess(cuts)[:2] == pytest.approx([0.528, 0.142])
    assert blocks.objective(cuts) == pytest.approx([0.5232, 0.1718, 0], abs=1e-4)


@given(st.lists(st.integers(2, 7), min_size=2, max_size=4), st.integers(0, 1000))
def test_clodd_finds_the_best_of_all_partitions(sizes, seed):
    links = vat_of_matrix(squareform(pdist(blobs(sizes, seed)[0]))).links
    image = ivat_image(links, np.arange(len(links)))
    blocks = Blocks(image / image.max())
    every = [np.array(list(combinations(range(1, len(links)), cuts))) for cuts in (1, 2, 3)]
    best = max(blocks.objective(partitions).max() for partitions in every)
    assert blocks.objective(clodd(image, range(2, 5))[None])[0] == pytest.approx(best)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("clustering", ["single-linkage", "clodd"])
@pytest.mark.parametrize("clusters", ["gap", "eigenvalues", 4])
def test_every_choice_finds_clear_clusters(measure, clustering, clusters):
    means, covariances, truth = blobs([12, 9, 9, 7])
    method = Method(measure, clustering, clusters)
    assert same_partition(cluster(MEASURES[measure](means, covariances), len(truth), method).labels, truth)


@pytest.mark.parametrize("clustering", ["single-linkage", "clodd"])
@pytest.mark.parametrize("clusters", ["gap", "eigenvalues", 3])
@pytest.mark.parametrize("count", [1, 2, 9])
def test_identical_ellipsoids_are_one_cluster(clustering, clusters, count):
    between = focal(np.ones((count, 2)), np.tile([[2.0, 1], [1, 3]], (count, 1, 1)))
    assert not cluster(between, count, Method("focal", clustering, clusters)).labels.any()


@pytest.mark.parametrize("clustering", ["single-linkage", "clodd"])
def test_many_ellipsoids_need_no_whole_matrix(clustering):
    means, covariances, truth = blobs([1501, 1000])
    tracemalloc.start()
    labels = cluster(focal(means, covariances), len(truth), Method(clustering=clustering)).labels
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert same_partition(labels, truth)
    assert peak < 8 * len(truth) ** 2 / 4

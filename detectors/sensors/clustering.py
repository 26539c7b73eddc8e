"""The paper's pipeline: compare the ellipsoids, order them, estimate the number of clusters, and cut."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct

from detectors.sensors.clodd import clodd
from detectors.sensors.measures import Dissimilarity
from detectors.sensors.vat import (
    Vat,
    ivat_image,
    single_linkage,
    spaced_positions,
    vat,
    vat_image,
    vat_of_matrix,
)
from tracking.tracks import Floats, Integers

MOST_CLUSTERS = 12
LARGEST_IMAGE = 400
"""Eigenvalues and CLODD need a whole matrix. Beyond this size they get an even sample of the VAT order."""


class Method(Struct, frozen=True):
    measure: str = "focal"
    clustering: Literal["single-linkage", "clodd"] = "single-linkage"
    clusters: Literal["gap", "eigenvalues"] | int = "gap"
    """How many clusters to cut: estimated one way or the other, or given."""
    plain: bool = False
    """Report every node outside the largest cluster, in the channels' own units, as the paper does."""


@dataclass(frozen=True)
class Clustering:
    vat: Vat
    eigenvalues: Floats
    """Those of the dissimilarity matrix with the largest absolute values, largest first."""
    labels: Integers
    """For each object its cluster; 0 is the largest."""


def cluster(between: Dissimilarity, count: int, method: Method) -> Clustering:
    sample = spaced_positions(count, LARGEST_IMAGE)
    if count <= LARGEST_IMAGE:
        matrix = vat_image(between, sample)
        ordering = vat_of_matrix(matrix)
    else:
        ordering = vat(between, count)
        matrix = vat_image(between, ordering.order[sample])
    # Rounding sets identical ellipsoids as far apart as each is from itself.
    ordering.links[ordering.links <= 2 * matrix.diagonal().max()] = 0
    eigenvalues = ordered_eigenvalues(matrix)
    if method.clusters == "eigenvalues":
        clusters = count_by_eigenvalues(eigenvalues)
    else:
        clusters = count_by_gap(ordering.links) if method.clusters == "gap" else method.clusters
    if method.clustering == "single-linkage":
        cuts = single_linkage(ordering.links, clusters)
    else:
        counts = range(2, MOST_CLUSTERS + 1) if method.clusters == "gap" else range(clusters, clusters + 1)
        cuts = _clodd_cuts(ordering.links, sample, counts)
    return Clustering(ordering, eigenvalues, labels_by_size(ordering.order, cuts))


def ordered_eigenvalues(matrix: Floats) -> Floats:
    eigenvalues = np.linalg.eigvalsh(matrix).astype(float)
    return eigenvalues[np.argsort(-np.abs(eigenvalues))][: MOST_CLUSTERS + 1]


def count_by_eigenvalues(eigenvalues: Floats) -> int:
    """c tight clusters give c large eigenvalues, so count those before the steepest fall."""
    sizes = np.abs(eigenvalues)
    if len(sizes) < 2 or not sizes[0]:
        return 1
    # Falls among the tiny ones show only the matrix's rank.
    return int(np.argmax(sizes[:-1] / np.maximum(sizes[1:], sizes[0] / 100))) + 1


def count_by_gap(links: Floats) -> int:
    """Cut the tree where the lengths of its links are furthest apart."""
    gaps = -np.diff(np.sort(links[1:])[::-1][:MOST_CLUSTERS])
    return int(gaps.argmax()) + 2 if gaps.any() else 1


def labels_by_size(order: Integers, cuts: Integers) -> Integers:
    sizes = np.diff(np.r_[0, cuts, len(order)])
    labels = np.empty(len(order), np.int64)
    labels[order] = np.repeat(np.argsort(-sizes, kind="stable").argsort(), sizes)
    return labels


def _clodd_cuts(links: Floats, sample: Integers, counts: range) -> Integers:
    """A cut between two sampled positions goes to the longest link between them."""
    spans = [(sample[cut - 1] + 1, sample[cut] + 1) for cut in clodd(ivat_image(links, sample), counts)]
    return np.array([low + links[low:high].argmax() for low, high in spans], np.int64)

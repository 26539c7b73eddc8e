"""Cluster many ellipsoids in a process of their own, whose memory can be measured: `... many 20000`."""

import sys

import numpy as np

from detectors.sensors.clustering import Method, cluster
from detectors.sensors.measures import focal

if __name__ == "__main__":
    count, random = int(sys.argv[1]), np.random.default_rng(0)
    truth = random.integers(5, size=count)
    means = random.normal(size=(count, 2)) + 30 * truth[:, None]
    roots = random.normal(0, 0.5, (count, 2, 2))
    labels = cluster(focal(means, roots @ roots.swapaxes(1, 2)), count, Method()).labels
    assert len(set(zip(truth, labels, strict=True))) == len(set(labels)) == 5, "the clusters are wrong"

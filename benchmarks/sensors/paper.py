"""The paper's kind of experiment: `python -m benchmarks.sensors.paper`.

Its own synthetic sets are not published, so these are ours. Each is drawn many times.
"""

from itertools import product

import numpy as np

from benchmarks.sensors.data import FIRST_DAY, read_ibrl, run, select
from detectors.sensors.baseline import DAY
from detectors.sensors.clustering import Method, cluster, count_by_eigenvalues
from detectors.sensors.measures import MEASURES

DRAWS = 100
CLUSTERINGS = ("single-linkage", "clodd")
# For each cluster: how many ellipses, their centre, their deviations along the axes, and degrees of tilt.
SETS = {
    "Apart": [(15, (0, 0), (2, 0.7), 20), (15, (12, 2), (2, 1), 100), (10, (5, 12), (1.5, 0.5), 60)],
    "Overlapping": [(15, (0, 0), (3, 0.7), 0), (15, (0, 0), (3, 0.7), 60), (10, (1, 1), (1.5, 0.5), 120)],
}
LAB_WINDOWS = {"1 March, 00-04 h": (2, 4 * 3600), "9 March": (10, DAY), "18 March": (19, DAY)}


def draw(clusters: list, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    means, covariances, truth = [], [], []
    for label, (count, centre, deviations, tilt) in enumerate(clusters):
        for angle in np.radians(random.normal(tilt, 8, count)):
            rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            root = rotation * deviations * random.lognormal(0, 0.1, 2)
            means.append(random.normal(centre, 0.4))
            covariances.append(root @ root.T)
            truth.append(label)
    return np.array(means), np.array(covariances), np.array(truth)


def synthetic(name: str, measure: str) -> None:
    random, successes = np.random.default_rng(0), []
    for _ in range(DRAWS):
        means, covariances, truth = draw(SETS[name], random)
        between = MEASURES[measure](means, covariances)
        found = [cluster(between, len(truth), Method(clustering=way, clusters=3)) for way in CLUSTERINGS]
        exact = [
            len(set(zip(truth, each.labels, strict=True))) == len(set(each.labels)) == 3 for each in found
        ]
        successes.append([count_by_eigenvalues(found[0].eigenvalues) == 3, *exact])
    print(f"| {name} | {measure} |", " | ".join(f"{share:.0%}" for share in np.mean(successes, axis=0)), "|")


def main() -> None:
    print("| Set | Measure | Eigenvalues say 3 | Single linkage exact | CLODD exact |\n|---|---|---|---|---|")
    for name, measure in product(SETS, MEASURES):
        synthetic(name, measure)
    print("\n| Window | Measure | Single linkage sets apart | CLODD sets apart |\n|---|---|---|---|")
    ibrl = read_ibrl()
    for (name, (day, seconds)), measure in product(LAB_WINDOWS.items(), MEASURES):
        since = ibrl.time - FIRST_DAY - day * DAY
        readings, cells = select(ibrl, (since >= 0) & (since < seconds)), []
        for clustering in CLUSTERINGS:
            [clusters] = run(readings, seconds, measure=measure, clustering=clustering, plain=True)[1]
            apart = sorted((view.node for view in clusters.nodes if view.cluster), key=int)
            cells.append(", ".join(apart) if 0 < len(apart) < 7 else f"{len(apart)} nodes")
        print(f"| {name} | {measure} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

"""Time and memory of clustering and replay: `python -m benchmarks.sensors.speed`.

Everything runs on one thread, and is timed by the CPU that it takes.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import polars as pl
from scipy.spatial.distance import cdist
from tribbleclustering.pcvat import compute_ivat_c

from benchmarks.sensors.data import CHANNELS, DATA, IBRL_COLUMNS
from detectors.sensors.clustering import labels_by_size
from detectors.sensors.vat import single_linkage, vat_of_matrix
from oddlane.sensors.demo import healthy_readings

CLUSTERS = 5
REPLAY = ["-m", "oddlane", "sensors", "replay", "--channels", ",".join(CHANNELS)]


def least_seconds(work: Callable[[], object], runs: int = 7) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(runs))


def cost(*arguments: object, status: int = 0) -> tuple[float, float]:
    """CPU seconds and peak megabytes of a Python process. A small parent keeps ours out of its peak."""
    parent = (
        "import resource, subprocess, sys;"
        "child = subprocess.run([sys.executable, *sys.argv[1:]], capture_output=True);"
        f"assert child.returncode == {status}, child.stderr;"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(use.ru_utime + use.ru_stime, use.ru_maxrss / 1000)"
    )
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", parent, *map(str, arguments)]).split()
    return float(seconds), float(megabytes)


def points(count: int) -> np.ndarray:
    random = np.random.default_rng(0)
    return random.normal(size=(count, 2)) + 20 * random.integers(CLUSTERS, size=(count, 1))


def against_tribble(count: int) -> str:
    matrix = cdist(points(count), points(count))

    def ours() -> np.ndarray:
        ordering = vat_of_matrix(matrix)
        return labels_by_size(ordering.order, single_linkage(ordering.links, CLUSTERS))

    def theirs() -> np.ndarray:
        image, _, order = compute_ivat_c(matrix)
        return labels_by_size(order, single_linkage(np.r_[0, image.diagonal(1)], CLUSTERS))

    assert len(set(zip(ours(), theirs(), strict=True))) == CLUSTERS, "the clusters differ"
    mine, peer = least_seconds(ours), least_seconds(theirs)
    return f"| {count:,} | {mine * 1000:.1f} ms | {peer * 1000:.1f} ms | {peer / mine:.1f} |"


def main() -> None:
    print("| Matrix to VAT order and clusters | Oddlane | tribble-clustering | Ratio |\n|---|---|---|---|")
    for count in (1000, 5000, 10_000):
        print(against_tribble(count))
    print("\n| Job | CPU | Peak memory |\n|---|---|---|")
    for count in (2000, 20_000):
        seconds, megabytes = cost("-m", "benchmarks.sensors.many", count)
        print(f"| Cluster {count:,} ellipsoids | {seconds:.1f} s | {megabytes:.0f} MB |")
    ibrl = DATA / "ibrl.txt.xz"
    read = least_seconds(lambda: pd.read_csv(ibrl, sep=" ", names=range(8)), runs=2)
    print(f"| `pandas.read_csv` of ibrl | {read:.1f} s | |")
    jobs = {
        "ibrl": [ibrl, "--columns", ",".join(IBRL_COLUMNS)],
        "lab-faults": [DATA / "lab-faults.csv.gz"],
        "lab-faults, 1-hour windows": [DATA / "lab-faults.csv.gz", "--window", "1h"],
        "telosb, 10-minute windows": [DATA / "telosb.csv.gz", "--window", "10m"],
    }
    for name, arguments in jobs.items():
        with tempfile.TemporaryDirectory() as out:
            seconds, megabytes = cost(*REPLAY, *arguments, "--out", out)
        ratio = f", {seconds / read:.1f} times pandas" if name == "ibrl" else ""
        print(f"| Replay {name} | {seconds:.1f} s{ratio} | {megabytes:.0f} MB |")
    for name, nodes, status in (("Replay a week of 2,000 nodes", 2000, 0), ("Refuse 2,001 nodes", 2001, 1)):
        with tempfile.TemporaryDirectory() as folder:
            readings = healthy_readings(nodes, days=7)
            table = {"time": readings.time, "node": readings.node} | dict(
                zip(CHANNELS, readings.values.T, strict=True)
            )
            pl.DataFrame(table).write_csv(f"{folder}/week.csv")
            seconds, megabytes = cost(*REPLAY, f"{folder}/week.csv", "--out", f"{folder}/out", status=status)
        print(f"| {name}, {len(readings.time):,} readings | {seconds:.1f} s | {megabytes:.0f} MB |")


if __name__ == "__main__":
    main()

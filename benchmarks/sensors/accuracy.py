"""Faults found and false alarms, by node-day: `python -m benchmarks.sensors.accuracy [SEED]`."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.sensors.data import (
    CHANNELS,
    DATA,
    FIRST_DAY,
    Truth,
    flagged,
    rates,
    read_ibrl,
    read_truth,
    run,
    select,
)
from detectors.sensors.baseline import DAY
from detectors.sensors.node import Readings
from streams.sensors.table import read_readings

KINDS = ["offset", "stuck", "noise", "drift", "gain"]
STARTS = [0, 3, 6, 8, 11, 13]
"""The first days of the nine-day stretches."""
TRIALS = {
    "Full size, a fifth of 50 nodes": {},
    "Half size": {"size": 0.5},
    "Seven nodes in ten fail": {"share": 0.7},
    "Onset at any hour": {"any_hour": True},
    "12 nodes": {"nodes": 12},
    "5 nodes": {"nodes": 5},
    "6-hour windows": {"window": DAY // 4},
    "1-hour windows": {"window": 3600},
}


def trial(
    ibrl: Readings,
    known: Truth,
    first_day: int,
    random: np.random.Generator,
    size: float = 1,
    share: float = 0.2,
    nodes: int = 54,
    any_hour: bool = False,
    window: int = DAY,
) -> list[tuple[str, bool]]:
    """Take nine days of healthy readings, and give some nodes a fault from the fourth to eighth day on.

    At full size that is 4 degrees of offset, 2 of noise or 3 a day of drift, 2.5 times those in points of
    humidity, or a quarter of gain.
    """
    start = FIRST_DAY + first_day * DAY
    well = [key for key, state in known.items() if state == "healthy" and 0 <= key[1] - start < 9 * DAY]
    chosen = random.permutation(sorted({node for node, _ in well}))[:nodes].tolist()
    truth = {key: "healthy" for key in well if key[0] in chosen}
    codes = [ibrl.names.index(node) + day for node, day in truth]
    readings = select(ibrl, np.isin(ibrl.node + ibrl.time // DAY * DAY, codes))
    for number, node in enumerate(chosen[: round(share * len(chosen))]):
        kind, channel = KINDS[(number + first_day) % 5], random.integers(2)
        onset = start + (random.integers(3, 8) + any_hour * random.random()) * DAY
        rows = (readings.node == ibrl.names.index(node)) & (readings.time >= onset)
        values, signed = readings.values[rows, channel], size * random.choice([-1, 1])
        unit = signed * (1, 2.5)[channel]
        readings.values[rows, channel] = {
            "offset": values + 4 * unit,
            "stuck": values[:1].repeat(len(values)),
            "noise": values + 2 * unit * random.normal(size=len(values)),
            "drift": values + 3 * unit * (readings.time[rows] - onset) / DAY,
            "gain": values * (1 + signed / 4),
        }[kind]
        truth |= {key: kind for key in truth if key[0] == node and key[1] + DAY > onset}
    return flagged(run(readings, window)[0], truth)


def row(name: str, outcomes: list[tuple[str, bool]]) -> None:
    found, false_alarms = rates(outcomes)
    faulty = sum(state != "healthy" for state, _ in outcomes)
    print(
        f"| {name} | {found:.1%} of {faulty:,} | {false_alarms:.1%} of {len(outcomes) - faulty:,} |",
        flush=True,
    )


def telosb() -> None:
    anomalies, _ = run(read_readings(DATA / "telosb.csv.gz", CHANNELS, None, None), 600)
    table = pd.read_csv(DATA / "telosb.csv.gz").assign(covered=False)
    for anomaly in (anomaly for anomaly in anomalies if anomaly.level == "reading"):
        table["covered"] |= (table.node == int(anomaly.node)) & table.time.between(anomaly.start, anomaly.end)
    events, others = table[table.label == 1].groupby("node").covered.any(), table[table.label == 0].covered
    print(f"\ntelosb: {events.sum()} of {len(events)} events and {others.mean():.2%} of other readings")


def main(seed: int) -> None:
    ibrl, known = read_ibrl(), read_truth("ibrl")
    lab = read_readings(DATA / "lab-faults.csv.gz", CHANNELS, None, None)
    converted = replace(lab, values=lab.values * (1.8, 0.01) + (32, 0))
    print("| Data | Faulty node-days found | False alarms |\n|---|---|---|")
    row("lab-faults", flagged(run(lab)[0], read_truth("lab-faults")))
    row("lab-faults in °F and fractions", flagged(run(converted)[0], read_truth("lab-faults")))
    row("lab-faults, `--plain`", flagged(run(lab, plain=True)[0], read_truth("lab-faults")))
    row("ibrl", flagged(run(ibrl)[0], known))
    row("ibrl, `--plain`", flagged(run(ibrl, plain=True)[0], known))
    random = np.random.default_rng(seed)
    for name, options in TRIALS.items():
        row(name, [outcome for start in STARTS for outcome in trial(ibrl, known, start, random, **options)])
    telosb()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2011)

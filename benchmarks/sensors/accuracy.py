"""Faults found and false alarms, by node-day: `python -m benchmarks.sensors.accuracy [SEED]`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.sensors import outdoors
from benchmarks.sensors.data import (
    CHANNELS,
    DATA,
    FIRST_DAY,
    IBRL_COLUMNS,
    Truth,
    flagged,
    read_ibrl,
    read_truth,
    run,
    select,
)
from detectors.sensors.baseline import DAY
from detectors.sensors.node import Readings
from streams.sensors.table import read_readings

KINDS = ("offset", "stuck", "noise", "drift", "gain")
STARTS = [0, 3, 6, 8, 11, 13]
"""The first days of the Intel lab's nine-day stretches."""
TRIALS = {
    "Full size, at a fifth of the nodes": {},
    "Half size": {"size": 0.5},
    "Seven nodes in ten fail": {"share": 0.7},
    "Onset at any hour": {"any_hour": True},
    "Onset on the second or third day": {"onsets": (1, 3)},
    "Faulty from the first reading": {"onsets": (0, 1)},
    "Spikes in 3% of readings": {"kinds": ["spikes"]},
    "A fifth of the true swing": {"kinds": ["sluggish"]},
    "12 nodes": {"nodes": 12, "share": 0.25},
    "5 nodes": {"nodes": 5},
    "6-hour windows": {"window": DAY // 4},
    "2-hour windows": {"window": DAY // 12},
}


def lab_stretch(ibrl: Readings, known: Truth, first_day: int) -> tuple[Readings, Truth]:
    start = FIRST_DAY + first_day * DAY
    truth = {
        key: state for key, state in known.items() if state == "healthy" and 0 <= key[1] - start < 9 * DAY
    }
    codes = [ibrl.names.index(node) + day for node, day in truth]
    return select(ibrl, np.isin(ibrl.node + ibrl.time // DAY * DAY, codes)), truth


def town(random: np.random.Generator, nodes: int, days: int, channels: list[int]) -> tuple[Readings, Truth]:
    readings = outdoors.stations(nodes, days, random)
    node_days = product(readings.names, outdoors.START + DAY * np.arange(days))
    return replace(readings, values=readings.values[:, channels]), dict.fromkeys(node_days, "healthy")


def trial(
    healthy: tuple[Readings, Truth],
    random: np.random.Generator,
    kinds: Sequence[str] = KINDS,
    size: float = 1,
    share: float = 0.2,
    nodes: int = 54,
    onsets: tuple[int, int] = (3, 8),
    any_hour: bool = False,
    window: int = DAY,
) -> list[tuple[str, bool]]:
    """Give some nodes a fault that lasts, from a day in the range `onsets` on.

    At full size that is 4 degrees of offset, 2 of noise, 3 a day of drift or spikes of 10, 2.5 times those
    in points of humidity, or a quarter of gain.
    """
    readings, truth = healthy
    chosen = random.permutation(sorted({node for node, _ in truth}))[:nodes].tolist()
    readings = select(readings, np.isin(readings.node, list(map(readings.names.index, chosen))))
    truth = {key: state for key, state in truth.items() if key[0] in chosen}
    start = min(day for _, day in truth)
    for number, node in enumerate(chosen[: round(share * len(chosen))], random.integers(len(kinds))):
        kind, channel = kinds[number % len(kinds)], random.integers(2)
        onset = start + (random.integers(*onsets) + any_hour * random.random()) * DAY
        rows = (readings.node == readings.names.index(node)) & (readings.time >= onset)
        values, signed = readings.values[rows, channel], size * random.choice([-1, 1])
        unit, first = signed * (1, 2.5)[channel], values[np.isfinite(values)][:1].sum()
        readings.values[rows, channel] = {
            "offset": values + 4 * unit,
            "stuck": first,
            "noise": values + 2 * unit * random.normal(size=len(values)),
            "drift": values + 3 * unit * (readings.time[rows] - onset) / DAY,
            "gain": values * (1 + signed / 4),
            "spikes": values + 10 * unit * (random.random(len(values)) < 0.03),
            "sluggish": first + (values - first) / 5,
        }[kind]
        truth |= {key: kind for key in truth if key[0] == node and key[1] + DAY > onset}
    return flagged(run(readings, window)[0], truth)


def cells(outcomes: list[tuple[str, bool]]) -> str:
    """The flagged shares of faulty and of healthy node-days."""
    sides = ([hit for state, hit in outcomes if (state == "healthy") == well] for well in (False, True))
    return " | ".join(f"{np.mean(hits):.1%} of {len(hits):,}" for hits in sides if hits)


def row(name: str, *outcomes: list[tuple[str, bool]]) -> None:
    print(f"| {name} | {' | '.join(map(cells, outcomes))} |", flush=True)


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
    every_channel = read_readings(DATA / "ibrl.txt.xz", IBRL_COLUMNS[4:], IBRL_COLUMNS, None)
    row("ibrl, with light and voltage", flagged(run(every_channel)[0], known))
    telosb()

    random = np.random.default_rng(seed)
    labs = [lab_stretch(ibrl, known, start) for start in STARTS]
    towns = [town(random, 50, 9, [0, 1]) for _ in STARTS]
    print("\n| Faults | Lab: found | False alarms | Town: found | False alarms |\n|---|---|---|---|---|")
    for name, options in TRIALS.items():
        row(name, *([o for each in sets for o in trial(each, random, **options)] for sets in (labs, towns)))

    print("\n| A healthy year of 20 stations | False alarms | `reading` anomalies |\n|---|---|---|")
    for channels in ([0, 1], [2], [3], [4], [5]):
        readings, truth = town(random, 20, 365, channels)
        anomalies, name = run(readings)[0], ", ".join(outdoors.CHANNELS[k] for k in channels)
        outliers = sum(anomaly.level == "reading" for anomaly in anomalies)
        print(f"| {name} | {cells(flagged(anomalies, truth))} | {outliers} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)

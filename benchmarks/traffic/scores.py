"""A replay's findings against a junction's truth. Everything is counted by vehicle, not by track."""

import csv
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean, median

import numpy as np
from scipy.optimize import linear_sum_assignment

LEVELS = ("point", "sequence", "cooccurrence")
SLACK = 2  # seconds around a violation in which an anomaly counts
OUR_KIND = {
    "stall": "stopped",
    "speeding": "too_fast",
    "jaywalk": "in_carriageway",
    "box_lane_change": "lane_change_in_box",
    **dict.fromkeys(["red_run", "right_into_left", "edging_left"], "against_signal"),
}


def read_rows(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def measure(found, truth_prefix):
    """Each figure that the truth at PREFIX.truth.csv and PREFIX.phases.csv allows."""
    truth = read_rows(f"{truth_prefix}.truth.csv")
    owner = {row["track_id"]: row["vehicle"] for row in truth}
    vehicles = {row["vehicle"]: row for row in truth}
    raised, journeys = defaultdict(list), defaultdict(list)
    for anomaly in found.anomalies:
        if anomaly.level in LEVELS:
            raised[owner[anomaly.track_id]].append(anomaly)
    for journey in found.journeys:
        if journey.movement:
            journeys[owner[journey.track_id]].append(journey)

    normal = [name for name, row in vehicles.items() if row["level"] == "normal"]
    figures = _offenders([(row, raised[name]) for name, row in vehicles.items() if row["level"] in LEVELS])
    figures["false alarms"] = mean(bool(raised[name]) for name in normal)
    for level in LEVELS:
        figures[f"false {level}"] = mean(any(a.level == level for a in raised[name]) for name in normal)
    for column in ("movement", "route"):
        if known := [name for name in normal if vehicles[name].get(column)]:
            once = [name for name in known if len(journeys[name]) == 1]
            pairs = Counter((vehicles[name][column], getattr(journeys[name][0], column)) for name in once)
            figures[f"{column}s"] = best_renaming(pairs) / len(known)
    if (phases := Path(f"{truth_prefix}.phases.csv")).exists():
        figures["phases"] = _signal_right(found.signal_states, read_rows(phases))
    return figures


def _offenders(offenders):
    caught, first = defaultdict(list), []
    for row, anomalies in offenders:
        start, end = float(row["start"]) - SLACK, float(row["end"]) + SLACK
        timely = [a for a in anomalies if a.start <= end and min(a.end, a.detected_at) >= start]
        caught[row["level"]].append(bool(timely))
        if timely:
            first.append((row, min(timely, key=lambda anomaly: anomaly.detected_at), len(anomalies)))
    figures = {level: mean(caught[level]) for level in LEVELS if level in caught}
    if first:
        figures["right level"] = mean(anomaly.level == row["level"] for row, anomaly, _ in first)
        figures["right kind"] = mean(a.kind == OUR_KIND.get(row["kind"], row["kind"]) for row, a, _ in first)
        figures["repeats"] = mean(count for *_, count in first)
    if urgent := [(row, anomaly) for row, anomaly, _ in first if row["kind"] in ("red_run", "wrong_way")]:
        figures["delay"] = median(anomaly.detected_at - float(row["start"]) for row, anomaly in urgent)
    return figures


def _signal_right(states, greens):
    """The share of green time under the right state. A green's first 4 s pass before traffic shows it."""
    overlaps, total = Counter(), 0
    for green in greens:
        start, end = float(green["start"]) + 4, float(green["end"])
        total += max(0, end - start)
        for state in states:
            overlaps[green["state"], state.state] += max(0, min(end, state.end) - max(start, state.start))
    return best_renaming(overlaps) / total


def best_renaming(weights):
    """The weight that agrees once our names are matched one to one with the truth's."""
    if not weights:
        return 0
    theirs, ours = map(set, zip(*weights, strict=True))
    table = np.array([[weights[a, b] for b in ours] for a in theirs])
    return float(table[linear_sum_assignment(table, maximize=True)].sum())

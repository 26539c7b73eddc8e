"""Gates that fail when accuracy drops."""

import json
import subprocess
import sys
from statistics import mean

import pytest

from benchmarks.scenes.catalogue import SCENES
from benchmarks.scenes.recording import write_scene
from benchmarks.traffic.junctions import REFERENCE, load
from benchmarks.traffic.scores import LEVELS, measure
from detectors.traffic.mining import mine
from oddlane.results import write_results
from streams.replay import replay
from tracking.tables import read_tracks

PAPER = {"point": 0.9, "sequence": 0.8, "cooccurrence": 0.7}


@pytest.fixture(scope="module")
def reference(shared, tmp_path_factory):
    """For each junction, the figures of the independent scorer and those of the benchmark's."""
    figures = {}
    for name in (*REFERENCE, "cvrr-cross"):
        learn, check, truth = load(name)
        rules, folder = mine(learn), tmp_path_factory.mktemp(name)
        found = replay(name, [check], rules)
        write_results(folder, found, rules)
        command = sys.executable, shared / "tools" / "score.py", folder, truth, "--json"
        figures[name] = json.loads(subprocess.check_output(command)), measure(found, truth)
    return figures


def test_the_reference_junctions_meet_their_targets(reference):
    junctions = [reference[name][0] for name in REFERENCE]
    average = {key: mean(figures[key] for figures in junctions) for key in junctions[0] if key != "missed"}
    least = {"point": 0.97, "sequence": 0.93, "cooccurrence": 0.9, "named": 0.9, "phases": 0.92}
    most = {"false_alarms": 0.003, "repeats": 1.3, "delay": 3}
    assert all(average[key] >= target for key, target in (least | {"movements": 0.99}).items()), average
    assert all(average[key] <= target for key, target in most.items()), average
    assert all(figures[level] >= PAPER[level] for figures in junctions for level in LEVELS)
    assert reference["cvrr-cross"][0]["routes"] >= 0.95


@pytest.mark.parametrize(("name", "phases"), [("cross", 4), ("tee", 3), ("skew-pixels", 3)])
def test_any_twenty_minutes_give_the_phases(shared, name, phases):
    for hour in load(name)[:2]:
        for start in (0, 1200, 2400):
            assert len(mine(hour.between(start, start + 1200)).signal.phases) == phases


def test_the_benchmarks_scorer_agrees_with_the_independent_one(reference):
    renamed = {"named": "right level", "false_alarms": "false alarms"}
    for theirs, ours in reference.values():
        for key in theirs.keys() - {"missed"}:
            assert ours[renamed.get(key, key)] == pytest.approx(theirs[key], abs=1e-3), key


@pytest.mark.parametrize(
    "name", ["left-hand", "lead-lag", "light-traffic", "paper-cases", "low-pole", "roundabout"]
)
def test_a_simulated_scene_beats_the_paper(name, tmp_path):
    write_scene(name, SCENES[name], tmp_path, seed=1)
    rules = mine(read_tracks(tmp_path / f"{name}-learn.csv.gz"))
    found = replay(name, [read_tracks(tmp_path / f"{name}-check.csv.gz")], rules)
    figures = measure(found, tmp_path / f"{name}-check")

    assert all(figures[level] >= PAPER[level] for level in LEVELS if level in figures), figures
    assert figures["false alarms"] <= 0.005 and figures["movements"] >= 0.99, figures
    assert figures["right kind"] >= 0.85, figures
    assert rules.signal is None if name == "roundabout" else figures["phases"] >= 0.92

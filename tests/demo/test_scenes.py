"""The scenes' truth, checked against their tracks by other means than made it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.scenes.catalogue import SCENES
from benchmarks.scenes.network import build_network
from benchmarks.scenes.recording import write_scene

STOP_LINE = 18.6
"""Metres from the centre, where arms have three lanes in."""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    write_scene("short", SCENES["left-hand"], folder, seconds=600)
    tracks, truth, phases = (
        pl.read_csv(folder / f"short-check.{end}") for end in ("csv.gz", "truth.csv", "phases.csv")
    )
    return tracks.join(truth, on="track_id", maintain_order="left"), phases


def vehicles(rows, condition):
    found = rows.filter(condition).partition_by("vehicle")
    assert found
    return found


def enters_on_green(rows, phases):
    entered = rows.filter(pl.max_horizontal(pl.col("x", "y").abs()) < STOP_LINE)["time"][0]
    # Amber, and the time that a slow vehicle's middle takes to follow its front over the line.
    lit = phases.filter(pl.col("start") <= entered, pl.col("end") + 6.5 >= entered)
    return rows["movement"][0] in " ".join(lit["green"])


def arm_at(x, y):
    return ("E" if x > 0 else "W") if abs(x) > abs(y) else ("N" if y > 0 else "S")


def test_every_kind_of_violation_is_made(scene):
    assert set(scene[0]["kind"].drop_nulls()) == set(SCENES["left-hand"].violations)


def test_normal_vehicles_keep_left_obey_the_signal_and_make_their_movement(scene):
    for rows in vehicles(scene[0], pl.col("level") == "normal"):
        first, last = rows["x", "y"].row(0), rows["x", "y"].row(-1)
        assert arm_at(*first) + arm_at(*last) == rows["movement"][0]
        assert {"N": first[0], "E": -first[1], "S": -first[0], "W": first[1]}[arm_at(*first)] > 0
        assert enters_on_green(rows, scene[1])


def test_red_runners_enter_on_red(scene):
    assert not any(
        enters_on_green(rows, scene[1]) for rows in vehicles(scene[0], pl.col("kind") == "red_run")
    )


def test_a_stall_stands_for_its_whole_span(scene):
    for rows in vehicles(scene[0], (pl.col("kind") == "stall") & pl.col("time").is_between("start", "end")):
        assert np.ptp(rows["time"].to_numpy()) > 30 and np.ptp(rows["x", "y"].to_numpy(), axis=0).max() < 1


def test_no_normal_vehicle_takes_a_sequence_offenders_route(scene):
    routes = {level: set(scene[0].filter(level=level)["route"]) for level in ("normal", "sequence")}
    assert routes["sequence"] and not routes["sequence"] & routes["normal"]


def test_the_seed_decides_the_traffic(tmp_path):
    def written(seed):
        write_scene("short", replace(SCENES["roundabout"], hertz=5), tmp_path, seconds=180, seed=seed)
        return (tmp_path / "short-check.csv.gz").read_bytes()

    assert written(1) == written(1) != written(2)


@pytest.mark.parametrize("name", SCENES)
def test_every_scene_builds_and_has_signals_if_it_has_phases(name, tmp_path):
    build_network(SCENES[name], tmp_path)
    assert ("<tlLogic" in (tmp_path / "net.xml").read_text()) == bool(SCENES[name].phases)

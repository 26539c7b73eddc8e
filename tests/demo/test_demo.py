import json

import av
import numpy as np
import pytest
from click.testing import CliRunner

from oddlane.cli import main
from oddlane.demo.camera import Camera
from oddlane.demo.traffic import CAMERA, TRAFFIC_FILE, cars
from tracking.tables import read_tracks


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo") / "results"
    result = CliRunner().invoke(main, ["demo", "--out", str(out)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return out, result.output


def test_the_three_offenders_are_reported_and_nobody_else(demo):
    out, printed = demo
    anomalies = [json.loads(line) for line in (out / "anomalies.jsonl").read_text().splitlines()]
    assert sorted(anomaly["level"] for anomaly in anomalies) == ["cooccurrence", "point", "sequence"]
    levels, tracks = np.load(TRAFFIC_FILE)["levels"], read_tracks(out / "tracks.csv")
    for anomaly in anomalies:
        own = np.flatnonzero(tracks.track == tracks.ids.index(anomaly["track_id"]))
        row = own[len(own) // 2]
        time = tracks.time[[row]]
        present = [car for car in cars("video") if car.time[0] <= time <= car.time[-1]]
        centres = np.concatenate([car.poses(time)[0] for car in present])
        distances = np.hypot(*(CAMERA.project(centres.view(float).reshape(-1, 2)) - tracks.xy[row]).T)
        assert levels[present[distances.argmin()].number] == anomaly["level"]
        assert anomaly["explanation"] in printed


def test_the_spoilt_sensor_nodes_are_reported_and_no_others(demo):
    lines = (demo[0] / "sensors" / "anomalies.jsonl").read_text().splitlines()
    assert {int(json.loads(line)["node"]) for line in lines} == {3, 7, 9, 12, 15, 17, 20, 21, 22}


def test_it_points_to_both_reports_and_leaves_its_video(demo):
    out, printed = demo
    for report in out / "report.html", out / "sensors" / "report.html":
        assert str(report) in printed and report.stat().st_size
    with av.open(out / "junction.mp4") as video:
        assert video.duration / av.time_base == pytest.approx(120, abs=0.2)


def test_a_second_run_leaves_the_first_alone(demo):
    result = CliRunner().invoke(main, ["demo", "--out", str(demo[0])])
    assert result.exit_code == 1 and "--force" in result.output


def test_the_camera_is_a_pinhole():
    camera = Camera((0, -10, 0), focal_length=100, picture=(200, 100))
    seen = camera.project(np.array([[0.0, 0, 0], [1, 0, 2], [1, 10, 2], [0, -20, 0]]))
    np.testing.assert_allclose(seen, [[100, 50], [110, 30], [105, 40], [np.nan, np.nan]])

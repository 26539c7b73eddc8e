import signal
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from oddlane.cli import main
from tests.servers import wait_for
from tests.tracking.scenes import box, driving, ffmpeg, paths, record, speed, ticks
from tracking.tables import read_tracks


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def track(*arguments):
    command = ["track", "--detector", "motion", *map(str, arguments)]
    return CliRunner().invoke(main, command, catch_exceptions=False)


@pytest.mark.parametrize("name", ["tracks.csv", "new folder/tracks.parquet"])
def test_tracks_are_written_as_a_table_that_reads_back(clip, tmp_path, name):
    assert track(clip, "--out", name).output == f"1 track written to {name}\n"
    tracks = read_tracks(tmp_path / name)
    assert tracks.picture == (320, 240)
    assert speed(*paths([tracks])) == pytest.approx(60, rel=0.03)


def test_motchallenge_output_has_a_row_for_every_frame_counted_from_one(clip):
    track(clip, "--out", "tracks.txt")
    rows = np.loadtxt("tracks.txt", delimiter=",")
    assert (np.diff(rows[:, 0]) == 1).all() and rows[-1, 0] == 150
    middle = rows[(rows[:, 0] > 40) & (rows[:, 0] < 120)]
    errors = middle[:, 2] + middle[:, 4] / 2 - (-26 + 60 * (middle[:, 0] - 1) / 25)
    assert abs(errors.mean()) < 1  # a frame's travel is 2.4


@pytest.mark.parametrize(
    ("first_line", "separator", "ending"),
    [
        ("", ",", ",0.9,-1,-1,-1\n"),
        ("\ufeff", ", ", ", 0.9\r\n\r\n"),
        ("", " ", " -1 -1 -1 -1\n"),
        ("", ";", ";0,9\n"),
        ("frame,id,bb_left,bb_top,bb_width,bb_height,conf\n", ",", ",0.9\n"),
    ],
)
def test_detections_are_tracked_however_they_were_saved(tmp_path, first_line, separator, ending):
    rows = [(n, -1, 10 + 5 * n, 20, 40, 30) for n in range(30, 0, -1) if n != 12]
    lines = [separator.join(map(str, row)) + ending for row in rows]
    (tmp_path / "det.txt").write_bytes((first_line + "".join(lines)).encode())
    track("--detections", "det.txt", "--fps", 10, "--out", "tracks.txt")
    expected = [(n, 1, 10 + 5 * n, 20, 40, 30) for n in range(1, 31)]
    np.testing.assert_allclose(np.loadtxt("tracks.txt", delimiter=",")[:, :6], expected, atol=0.5)


def test_a_change_of_resolution_is_written_at_the_first_size(clip, tmp_path):
    ffmpeg("-i", clip, "-vf", "scale=640:480", "large.mp4")
    track(clip, "large.mp4", "--out", "tracks.csv")
    small, large = paths([read_tracks(tmp_path / "tracks.csv")])
    assert speed(large) == pytest.approx(speed(small), rel=0.03)


def test_a_camera_fault_is_told(tmp_path, caplog):
    record(tmp_path / "frozen.mp4", lambda time: driving(min(time, 3)), ticks(7))
    assert track("frozen.mp4", "--out", "tracks.csv").exit_code == 0
    assert "the camera seems frozen at" in caplog.text


@pytest.mark.parametrize("size", ["2x2", "4096x16", "16x2000"])
@pytest.mark.parametrize("out", ["tracks.csv", "tracks.txt"])
def test_pictures_of_odd_shapes_are_no_error(size, out):
    ffmpeg("-f", "lavfi", "-i", f"testsrc=size={size}:duration=1", "-preset", "ultrafast", "odd.mp4")
    assert track("odd.mp4", "--out", out).exit_code == 0


BAD_INPUT = {
    "missing.mp4": "missing.mp4 does not exist",
    "empty.mp4": "empty.mp4 is empty",
    "cut.mp4": "cut short",
    "table.mp4": "not a video",
    "notes.txt": "holds no video",
    "sound.wav": "holds no video",
    "folder": "holds no videos or images",
    "good.mp4 cut.mp4": "cut short",
    "good.mp4 --detector yolo": "no detector 'yolo'",
    "good.mp4 --detector missing.onnx": "missing.onnx does not exist",
    "good.mp4 --detector table.onnx": "not an ONNX model",
    "good.mp4 --detector detr --model-folder folder": "holds no model.safetensors",
    "good.mp4 --detector detr --model-folder .": "does not hold the weights",
    "good.mp4 --detections notes.txt": "either videos or --detections",
    "--detections crowd.txt": "needs --fps",
    "--fps 10 --detections crowd.txt": "2001 objects in frame 1; the limit is 2000",
    "--fps 10 --detections table.mp4": "not a file of detections",
    "--fps 10 --detections percent.txt": "not a score from 0 to 1",
    "--fps 10 --detections empty.mp4": "empty",
    "--fps 10 --detections good.mp4": "good.mp4",
}


@pytest.mark.parametrize(("arguments", "cause"), BAD_INPUT.items())
def test_bad_input_gets_one_line_and_leaves_nothing_behind(clip, tmp_path, arguments, cause):
    table = b"time,track_id,x,y\n" + b"0,1,2,3\n" * 50
    files = {
        "good.mp4": clip.read_bytes(),
        "cut.mp4": clip.read_bytes()[:20000],
        "empty.mp4": b"",
        "notes.txt": b"Some notes.\n" * 500,
        "crowd.txt": b"1,-1,0,0,9,9,0.9,-1,-1,-1\n" * 2001,
        "percent.txt": b"1,-1,0,0,9,9,90,-1,-1,-1\n",
    } | dict.fromkeys(("table.mp4", "table.onnx", "model.safetensors"), table)
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "folder").mkdir()
    if arguments == "sound.wav":
        ffmpeg("-f", "lavfi", "-i", "sine=duration=1", arguments)
    before = set(tmp_path.iterdir())
    result = track(*arguments.split(), "--out", "new/tracks.csv")
    assert result.exit_code == 1 and cause in result.output and result.output.count("\n") == 1
    assert set(tmp_path.iterdir()) == before


def test_earlier_results_are_replaced_only_by_force_and_only_on_success(clip, tmp_path):
    (earlier := tmp_path / "tracks.csv").write_text("earlier")
    assert "--force" in track(clip, "--out", earlier).output
    assert track("missing.mp4", "--out", earlier, "--force").exit_code == 1
    assert earlier.read_text() == "earlier"
    assert track(clip, "--out", earlier, "--force").exit_code == 0
    assert len(read_tracks(earlier).ids) == 1


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    video = record(tmp_path / "a.mp4", lambda time: {"car": box(100 * time, 100)}, ticks(2))
    program = [sys.executable, "-c", "from oddlane.cli import main; main()"]
    arguments = ["track", *[video] * 500, "--detector", "motion", "--out", "tracks.csv"]
    with subprocess.Popen([*program, *arguments], stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(list(tmp_path.iterdir())) > 1)
        process.send_signal(signal.SIGINT)
        assert process.wait() != 0 and "Traceback" not in process.stderr.read()
    assert list(tmp_path.iterdir()) == [video]

"""Video as recorders write it gives the tracks of a clean file."""

import itertools
from datetime import UTC, datetime

import av
import cv2
import numpy as np
import pytest

from tests.tracking.scenes import box, driving, ffmpeg, paths, record, render, speed, ticks
from tracking.errors import InputError
from tracking.pipeline import track_recording
from tracking.video import read_recording

NOON = datetime(2024, 5, 6, 12, tzinfo=UTC).timestamp()


def times_of(*files, fps=None):
    return np.array([frame.time for frame in read_recording(files, fps)])


def assert_one_car_at_true_speed(files, detector, **options):
    (path,) = paths(track_recording(files, detector, **options))
    assert speed(path) == pytest.approx(60, rel=0.03)
    assert path[-1, 1] - path[0, 1] > 250
    assert np.median(path[:, 2]) == pytest.approx(128, abs=3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("clip.mkv", "-c copy"),
        ("CLIP.MOV", "-c copy"),
        ("clip.ts", "-c copy"),
        ("clip.avi", "-c copy"),
        ("clip.h264", "-c copy"),
        ("b-frames.avi", "-c:v libx264 -bf 3"),
        ("mjpeg.avi", "-c:v mjpeg -q:v 3"),
        ("h265.mp4", "-c:v libx265 -preset ultrafast -x265-params log-level=error"),
        ("ten-bit.mkv", "-c:v libx264 -preset ultrafast -pix_fmt yuv420p10le"),
        ("late-clock.ts", "-c copy -output_ts_offset 582"),
        ("late-clock.mkv", "-c copy -output_ts_offset 582"),
        ("false-header.mkv", "-c copy -r 60"),
        ("falling-rate.mkv", "-vf select='lt(t,3)+not(mod(n,4))' -fps_mode vfr"),
        ("falling-rate.mp4", "-vf select='lt(t,3)+not(mod(n,4))' -fps_mode vfr"),
        ("with: a colon & ünicode.mp4", "-c copy"),
    ],
)
def test_containers_codecs_and_clocks(clip, motion, tmp_path, caplog, name, options):
    ffmpeg("-i", clip, *options.split(), tmp_path / name)
    assert_one_car_at_true_speed([tmp_path / name], motion)
    assert not caplog.text


def test_metadata_that_is_not_utf8(clip, tmp_path):
    ffmpeg("-i", clip, "-c", "copy", "-metadata", "title=Stra?e", path := tmp_path / "clip.mkv")
    path.write_bytes(path.read_bytes().replace(b"Stra?e", "Straße".encode("latin-1")))
    assert len(times_of(path)) == 150


def test_fps_replaces_false_timestamps(clip, motion, tmp_path):
    ffmpeg("-itsscale", "2", "-i", clip, "-c", "copy", tmp_path / "slow.mp4")
    assert_one_car_at_true_speed([tmp_path / "slow.mp4"], motion, fps=25)


def test_a_timestamp_that_repeats_or_steps_back_keeps_the_id(clip, motion, tmp_path):
    for name, options in {"first": ["-t", "3"], "second": ["-ss", "3"]}.items():
        ffmpeg(*options, "-i", clip, "-bf", "0", tmp_path / f"{name}.ts")
    restarted = tmp_path / "restarted.ts"
    restarted.write_bytes((tmp_path / "first.ts").read_bytes() + (tmp_path / "second.ts").read_bytes())
    repeated = tmp_path / "repeated.mkv"
    ffmpeg("-i", clip, "-c", "copy", "-bsf:v", r"setts=ts=if(mod(N\,10)-5\,TS\,PREV_INPTS)", repeated)
    for path in (restarted, repeated):
        assert (np.diff(times_of(path)) > 0).all()
        assert_one_car_at_true_speed([path], motion)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_rotation_tag_gives_upright_tracks(clip, motion, tmp_path, degrees):
    turn = {90: "transpose=clock", 180: "hflip,vflip", 270: "transpose=cclock"}[degrees]
    ffmpeg("-i", clip, "-vf", turn, tmp_path / "sideways.mp4")
    with av.open(tmp_path / "sideways.mp4") as source, av.open(tmp_path / "tagged.mp4", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(degrees)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    assert_one_car_at_true_speed([tmp_path / "tagged.mp4"], motion)


def test_three_files_cut_in_a_turn_give_the_tracks_of_the_whole(motion, tmp_path):
    def turning(time):
        return {"car": box(-50 + 200 * np.sin(time / 4), 240 - 200 * np.cos(time / 4) - 30)}

    times, folder = ticks(6), tmp_path / "parts"
    folder.mkdir()
    for number, part in zip((8, 9, 10), (times[:60], times[60:91], times[91:]), strict=True):
        record(folder / f"part{number}.mp4", turning, part)
    (folder / "._part8.mp4").write_bytes(b"left by a Mac")
    (whole,) = paths(track_recording([record(tmp_path / "whole.mp4", turning, times)], motion))
    (joined,) = paths(track_recording([folder], motion))
    np.testing.assert_allclose(joined, whole, atol=1e-6)


@pytest.mark.parametrize(
    "name", ["a_2024-05-06_12-00-00", "20240506120000", "20240506T120000Z", "2024-05-06T14-00-00+0200"]
)
def test_the_start_comes_from_the_name(clip, tmp_path, name):
    (path := tmp_path / f"{name}.mp4").symlink_to(clip)
    assert times_of(path)[0] == NOON


def test_the_start_comes_from_the_metadata(clip, tmp_path):
    ffmpeg("-i", clip, "-c", "copy", "-metadata", "creation_time=2024-05-06T12:00:00Z", tmp_path / "a.mp4")
    assert times_of(tmp_path / "a.mp4")[0] == NOON


def test_a_missing_file_leaves_a_hole(clip, motion, tmp_path):
    for name in ("2024-05-06_12-00-00", "2024-05-06_12-05-00"):
        (tmp_path / f"{name}.mp4").symlink_to(clip)
    batches = list(track_recording([tmp_path], motion))
    holes = [later.start - earlier.end for earlier, later in itertools.pairwise(batches)]
    assert [round(hole) for hole in holes if hole] == [294]


@pytest.mark.parametrize("zones", [("", ""), ("+0100", "+0000")])
def test_both_hours_are_kept_when_the_clocks_go_back(clip, tmp_path, zones):
    files = [tmp_path / f"2024-10-27_01-59-54{zones[0]}.mp4", tmp_path / f"2024-10-27_01-00-00{zones[1]}.mp4"]
    for path in files:
        path.symlink_to(clip)
    times = times_of(*([tmp_path] if zones[0] else files))
    np.testing.assert_allclose(times - times[0], ticks(12), atol=1e-3)


def test_a_folder_of_images_needs_a_rate_or_dated_names(motion, tmp_path):
    (numbered := tmp_path / "numbered").mkdir()
    (dated := tmp_path / "dated").mkdir()
    for number, time in enumerate(ticks(6, 10)):
        cv2.imwrite(numbered / f"{number}.png", render(driving(time)))
        cv2.imwrite(dated / f"2024-05-06_12-00-{time:06.3f}.jpg", render(driving(time)))
    assert_one_car_at_true_speed([numbered], motion, fps=10)
    assert_one_car_at_true_speed([dated], motion)
    with pytest.raises(InputError, match="give --fps"):
        times_of(numbered)


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_a_truncated_recording_gives_what_it_holds_and_says_where_it_stopped(clip, tmp_path, caplog, name):
    ffmpeg("-i", clip, "-c", "copy", "-movflags", "faststart", path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    times = times_of(path)
    assert 1.5 < times[-1] < 4
    assert f"cut short: it stops at {times[-1] + 0.04:.1f} s of" in caplog.text


def test_damage_in_the_middle_is_read_past(clip, tmp_path, caplog):
    ffmpeg("-i", clip, "-c", "copy", path := tmp_path / "damaged.ts")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3000] = np.random.default_rng(0).bytes(3000)
    path.write_bytes(data)
    assert times_of(path)[-1] > 5.9
    assert "damaged" in caplog.text


def test_a_picture_past_the_limit_is_refused(tmp_path):
    ffmpeg(
        "-f",
        "lavfi",
        "-i",
        "color=size=4400x3000",
        "-frames:v",
        1,
        "-preset",
        "ultrafast",
        tmp_path / "giant.mp4",
    )
    with pytest.raises(InputError, match="4400x3000; the limit is 4096x3072"):
        times_of(tmp_path / "giant.mp4")

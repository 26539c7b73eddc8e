import bz2
import contextlib
import csv
import gzip
import json
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.scenes.catalogue import SCENES
from benchmarks.scenes.network import build_network, run
from tracking.errors import InputError
from tracking.tables import read_many, read_tracks, write_tracks
from tracking.tracks import Tracks


def traffic(first_id=1, start=0, seconds=20, lane=0):
    """Rows of time, id, x, y: a car a second, each crossing 100 m in 5 s."""
    rows = [
        (start + car + step / 4, first_id + car, 5.0 * step, lane + 3.0 * (car % 3))
        for car in range(seconds)
        for step in range(21)
    ]
    return sorted(rows)


def text(rows, header="time,track_id,x,y"):
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)] if line)


def by_track(rows):
    return sorted(rows, key=lambda row: row[1])


def rows_of(tracks):
    assert (np.diff(tracks.time) >= 0).all() and len(set(tracks.ids)) == len(tracks.ids) == len(
        tracks.classes
    )
    assert not len(tracks) or tracks.start <= tracks.time[0] <= tracks.time[-1] < tracks.end
    return sorted(zip(tracks.time.round(6), (tracks.ids[i] for i in tracks.track), *tracks.xy.T, strict=True))


ROWS = traffic()
EXPECTED = sorted((time, str(name), x, y) for time, name, x, y in ROWS)


def ngsim(rows, width, recording_start=0):
    return [
        (
            name,
            int(t * 10),
            21,
            int((1.1e9 + recording_start + t) * 1000),
            x,
            y,
            0,
            0,
            15,
            6,
            3,
            *[0] * (width - 11),
        )
        for t, name, x, y in rows
    ]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Time (s),Vehicle ID,X [m],Y [m]", lambda t, name, x, y: (t, name, x, y)),
        ("track_id,frame_id,timestamp_ms,x,y", lambda t, name, x, y: (name, 0, int(t * 1000), x, y)),
        ("frame,trackId,xCenter,yCenter", lambda t, name, x, y: (int(t * 4), name, x, y)),
        ("t,tracker_id,x_min,y_min,x_max,y_max", lambda t, name, x, y: (t, name, x - 2, y - 3, x + 2, y)),
        ("timestep_time,vehicle_id,vehicle_x,vehicle_y", lambda t, name, x, y: (t, name, x, y)),
        ("", lambda t, name, x, y: (int(t * 4) + 1, name, x - 2, y - 3, 4, 3, 0.9, -1, -1, -1)),
    ],
    ids=["usual", "INTERACTION", "inD", "corners", "SUMO", "MOTChallenge"],
)
def test_layouts_give_the_same_tracks(file, header, row):
    assert rows_of(read_tracks(file(text([row(*each) for each in ROWS], header)), fps=4)) == EXPECTED


@pytest.mark.parametrize("width", [18, 24])
def test_ngsim_text(file, width):
    lines = "".join("".join(f"{cell:>15}" for cell in row) + "\n" for row in ngsim(ROWS, width))
    tracks = read_tracks(file(lines))
    assert [(round(t - 1.1e9, 3), *rest) for t, *rest in rows_of(tracks)] == EXPECTED
    assert set(tracks.classes) == {"truck"}


def test_ind_takes_its_frame_rate_and_classes_from_the_files_beside_it(file):
    file("recordingId,frameRate\n7,4\n", "07_recordingMeta.csv")
    file("recordingId,trackId,class\n7,1,truck_bus\n7,2,bicycle\n", "07_tracksMeta.csv")
    rows = [(7, name, int(t * 4), x, y) for t, name, x, y in ROWS]
    tracks = read_tracks(file(text(rows, "recordingId,trackId,frame,xCenter,yCenter"), "07_tracks.csv"))
    assert rows_of(tracks) == EXPECTED
    assert tracks.classes[:3] == ["truck", "bicycle", "vehicle"]


def test_sumo_fcd(file):
    step = (
        '<timestep time="{0}"><vehicle id="a" x="{0}" y="2" type="city_bus"/>'
        '<person id="b" x="1" y="{0}"/><person id="c" x="{0}" y="2" vehicle="a"/></timestep>'
    )
    xml = f"<fcd-export>{step.format(0)}{step.format(1)}</fcd-export>"
    tracks = read_tracks(file(gzip.compress(xml.encode()), "fcd.xml.gz"))
    assert rows_of(tracks) == [(0, "a", 0, 2), (0, "b", 1, 0), (1, "a", 1, 2), (1, "b", 1, 1)]
    assert tracks.classes == ["bus", "pedestrian"]


def test_sumo_gives_the_same_tracks_in_each_of_its_formats(tmp_path):
    build_network(SCENES["pedestrians"], tmp_path)
    (tmp_path / "routes.xml").write_text(
        '<routes><flow id="1" from="Nin" to="Sout" begin="0" period="3"/>'
        '<person id="p" depart="0"><walk from="Ein" to="Wout"/></person></routes>'
    )
    read = []
    for name in "fcd.xml.gz", "fcd.csv", "fcd.parquet":
        run("sumo", f"-n net.xml -r routes.xml --end 30 --fcd-output {name}", tmp_path)
        read.append(read_tracks(tmp_path / name))
    for tracks in read:
        assert set(tracks.ids) == {"p", *(f"1.{i}" for i in range(10))}
        assert tracks.classes[tracks.ids.index("p")] == "pedestrian"
        np.testing.assert_allclose(tracks.xy, read[0].xy, atol=0.01)


def test_opentrafficcam(file):
    box = {"class": "cargo_bike_driver", "x": 10, "y": 20, "w": 4, "h": 6, "track-id": 3}
    detections = [box | {"occurrence": "2020-01-01 00:00:00.500000"}]
    document = {"metadata": {"video": {"width": 800.0, "height": 600}}, "data": {"detections": detections}}
    tracks = read_tracks(file(bz2.compress(json.dumps(document).encode()), "a.ottrk"))
    assert rows_of(tracks) == [(1577836800.5, "3", 12, 26)]
    assert (tracks.classes, tracks.picture, tracks.extent.tolist()) == (["bicycle"], (800, 600), [[4, 6]])


def test_degrees_become_metres(file):
    tracks = read_tracks(file("time,id,lat,lon\n0,a,60.1,10.2\n1,a,60.1,10.2002\n2,a,60.1001,10.2002\n"))
    assert np.hypot(*np.diff(tracks.xy, axis=0).T) == pytest.approx([11.12, 11.14], rel=0.005)


def test_a_track_has_the_class_that_most_of_its_rows_name(file):
    labels = ["Truck", "CAR", "car", "", "", ""]
    rows = [(t, "a", t, 0, label) for t, label in enumerate(labels)] + [(0, "b", 0, 1, "tram")]
    assert read_tracks(file(text(rows, "time,id,x,y,type"))).classes == ["car", "vehicle"]


@pytest.mark.parametrize(
    "rows",
    [
        ROWS[::-1],
        ROWS * 2,
        by_track(ROWS),
        [*ROWS, (3.1, 2, -9999, -9999), (3.2, 2, "NaN", "")],
        random.Random(0).sample(ROWS + ROWS[::7], len(ROWS + ROWS[::7])),
        ROWS[200:] + ROWS[:200],
    ],
)
def test_order_repeats_and_rows_with_no_position_change_nothing(file, rows):
    assert rows_of(read_tracks(file(text(rows)))) == EXPECTED


@pytest.mark.parametrize("later", [5.25, 40])
def test_a_reused_id_is_another_road_user(file, later):
    tracks = read_tracks(file(text(traffic(seconds=1) + traffic(seconds=1, start=later))))
    assert tracks.ids == ["1", "1#2"]
    assert np.bincount(tracks.track).tolist() == [21, 21]


def test_a_car_hidden_in_a_queue_keeps_its_id(file):
    rows = [(t + 60 * (x > 50), name, x - 4 * (x > 50), y) for t, name, x, y in traffic(seconds=1)]
    assert read_tracks(file(text(rows))).ids == ["1"]


def test_ngsim_recordings_on_overlapping_clocks_are_kept_apart(file, caplog):
    rows = [row for start in (0, 7) for row in ngsim([row for row in ROWS if row[0] % 0.5 == 0], 18, start)]
    tracks = read_tracks(file(text(rows, "")))
    second = np.array(["#2" in name for name in tracks.ids])[tracks.track]
    assert len(tracks.ids) == 40 and tracks.time[~second].max() < tracks.time[second].min()
    assert "overlaps" in caplog.text


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (text(ROWS + traffic(lane=40)), "two recordings are mixed"),
        (text(ROWS + traffic(lane=40, start=0.1)), "two recordings are mixed"),
        (text(ROWS + traffic(first_id=100)), "holds two recordings"),
        (text([(*row, row[1] % 2) for row in ROWS], "time,id,x,y,camera"), "mixes 2 recordings"),
        (text([(*row, row[1] % 2) for row in ROWS], "time,id,x,y,video"), "mixes 2 recordings"),
        (text(by_track(traffic(seconds=30) + traffic(first_id=100, seconds=30))), "holds two recordings"),
        (text([(t, i, x, y) for i, (t, _, x, y) in enumerate(ROWS)]), "ids number rows"),
        (text([(int(t), *rest) for t, *rest in ROWS]), "times are rounded"),
        (text([(t * 1000, *rest) for t, *rest in ROWS]), "time_ms"),
        (text([(45000 + t / 86400, *rest) for t, *rest in ROWS]), "not seconds"),
        (text([*ROWS, (1.7e9, 99, 0, 0)]), "400 days"),
        (text([*ROWS, ("", 9, 0, 0)]), "line 422.*has no time"),
        (text([*ROWS, (30, "", 0, 0)]), "line 422.*is empty"),
        (text([*ROWS, (30, 9, 1e300, 0)]), "line 422.*coordinate"),
        (text([(0, name, name, 0) for name in range(2001)]), "2,000 road users"),
        (text([(0, 1, "", "")]), "no row with"),
        ("1,-1,10,20,4,6,0.9,-1,-1,-1\n", "--detections"),
        ("1,2,10.5,20,4,6,0.9,3,4,17\n", "--columns"),
        ('<fcd-export><timestep time="0"><vehicle id="a"', "cut short"),
        ("<a>" * 100, "nested"),
        ("<html></html>", "not SUMO"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        ('{"version": 1}', "OpenTrafficCam"),
        ('{"a":' + "[" * 100_000, "OpenTrafficCam"),
        ('time,track_id,x,y,oddlane\n0,1,2,3,"{""version"":2}"\n', "later Oddlane"),
    ],
    ids=lambda value: value[:20],
)
def test_what_would_be_misread_is_refused(file, saved, message):
    with pytest.raises(InputError, match=message):
        read_tracks(file(saved))


def test_one_recording_may_name_its_consecutive_videos(file):
    assert rows_of(read_tracks(file(text([(*r, r[0] // 5) for r in ROWS], "time,id,x,y,video")))) == EXPECTED


def test_a_track_that_is_numbered_late_is_no_second_recording(file):
    rows = by_track([(t, name if name != 1 else 40.5, x, y) for t, name, x, y in traffic(seconds=80)])
    assert len(read_tracks(file(text(rows))).ids) == 80


def test_a_row_of_units_gives_the_unit_of_time(file):
    rows = [("ms", "", "m", "m"), *((t * 1000, *rest) for t, *rest in ROWS)]
    assert rows_of(read_tracks(file(text(rows)))) == EXPECTED


def test_recordings_that_are_sorted_together_get_a_warning(file, caplog):
    read_tracks(file(text(traffic(seconds=200))))
    assert not caplog.text
    read_tracks(file(text(sorted(traffic(seconds=200) + traffic(first_id=500, start=3, seconds=200)))))
    assert "two recordings" in caplog.text


def test_whole_times_that_may_be_frames_get_a_warning(file, caplog):
    read_tracks(file(text([(int(t * 4), *rest) for t, *rest in ROWS])))
    assert "name it frame" in caplog.text


def test_a_frame_rate_is_not_ignored_in_silence(file):
    with pytest.raises(InputError, match="name it frame"):
        read_tracks(file(text([(int(t * 4), *rest) for t, *rest in ROWS])), fps=4)


@given(
    st.lists(
        st.tuples(st.integers(0, 300), st.integers(0, 4), st.sampled_from(list(b',;"\n\r\0 -.e:9a\xff'))),
        max_size=4,
    )
)
def test_damage_never_gives_a_traceback(tmp_path_factory, edits):
    saved = bytearray(text(ROWS[:20]).encode())
    for place, length, byte in edits:
        saved[place : place + length] = [byte]
    path = tmp_path_factory.mktemp("damaged") / "table.csv"
    path.write_bytes(saved)
    with contextlib.suppress(InputError):
        assert rows_of(read_tracks(path))


def test_consecutive_files_give_the_tracks_of_the_whole(file):
    parts = [
        file(text([row for row in ROWS if start <= row[0] < start + 9]), f"{start}.csv")
        for start in (9, 0, 18)
    ]
    assert rows_of(read_many(parts)) == EXPECTED


def test_files_that_each_start_at_zero_are_laid_end_to_end(file):
    tracks = read_many([file(text(ROWS))] * 2)
    assert len(tracks.ids) == 40 and rows_of(tracks)[: len(ROWS)] == EXPECTED


def test_files_of_the_same_dates_are_refused(file):
    with pytest.raises(InputError, match="same dates"):
        read_many([file(text(traffic(start=1.7e9)))] * 2)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@given(rows=st.integers(0, 60), seed=st.integers(0, 99), boxes=st.booleans())
def test_written_tracks_come_back_unchanged(tmp_path_factory, suffix, rows, seed, boxes):
    chance = np.random.default_rng(seed)
    time = 1.7e9 + np.sort(chance.uniform(0, 500, rows))
    xy, extent = (
        chance.normal(size=(rows, 2)).cumsum(axis=0) + 300,
        chance.random((rows, 2)) if boxes else None,
    )
    every = Tracks(
        0,
        0,
        ["1", "a, b", "007"],
        ["car", "vehicle", "bicycle"],
        chance.integers(3, size=rows),
        time,
        xy,
        extent,
        (640, 480),
    )
    tracks = every.between(1.7e9 - 5, 1.7e9 + 600)
    path = tmp_path_factory.mktemp("written") / f"tracks{suffix}"
    write_tracks(tracks.batches(100), path)
    again = read_tracks(path)
    assert rows_of(again) == rows_of(tracks)
    assert (again.start, again.end, again.picture) == (tracks.start, tracks.end, (640, 480))
    assert dict(zip(again.ids, again.classes, strict=True)) == dict(
        zip(tracks.ids, tracks.classes, strict=True)
    )
    assert not rows or np.array_equal(again.extent, extent)


def test_a_stored_file_of_version_1_opens_whole():
    tracks = read_tracks(Path(__file__).with_name("tracks-v1.csv"))
    assert rows_of(tracks) == [(10.5, "1", 120, 200.5), (10.6, "1", 123, 201.5), (10.6, "2", 500, 90)]
    assert (tracks.start, tracks.end, tracks.picture) == (10, 12, (640, 480))
    assert tracks.classes == ["car", "bicycle"] and tracks.extent.tolist() == [[40, 30], [41, 30], [12, 20]]


def test_real_tables_agree_with_the_csv_module(shared):
    path = shared / "data/trajectories/karlsruhe-k733.csv.gz"
    with gzip.open(path, "rt") as lines:
        expected = [
            (int(r["timestamp_ms"]) / 1000, r["track_id"], float(r["x"]), float(r["y"]))
            for r in csv.DictReader(lines)
        ]
    assert rows_of(read_tracks(path)) == sorted(expected)


@pytest.mark.parametrize(
    ("name", "options", "rows", "tracks"),
    [
        ("trajectories/ngsim-portal-sample.csv.gz", {}, 10_000, 229),
        ("trajectories/opentrafficcam-sample.ottrk", {}, 450, 14),
        (
            "trajectories/zhengzhou-drone.txt.gz",
            {"columns": ["frame", "track_id", "x", "y"], "fps": 30},
            45_129,
            85,
        ),
        ("trajectories/cvrr-cross.csv.gz", {}, 24_420, 1900),
        ("detections/cityflow-c010.gt.txt", {"fps": 10}, 21_547, 56),
    ],
)
def test_real_files_are_read_as_they_come(shared, name, options, rows, tracks):
    read = read_tracks(shared / "data" / name, **options)
    assert (len(rows_of(read)), len(read.ids)) == (rows, tracks)

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.traffic.junction import Junction
from streams.messages import MAXIMUM_ROWS, TrackBatch, decode, encode_tracks, split_to_fit
from streams.topics import MAXIMUM_INPUT_BYTES
from tracking.errors import InputError
from tracking.tracks import Tracks, concatenate

GOOD = {
    "version": 1,
    "source": "a",
    "sender": "s",
    "sequence": 0,
    "start": 0,
    "end": 1,
    "ids": ["7", "8"],
    "classes": ["car", "bus"],
    "track": [0, 1],
    "time": [0.25, 0.5],
    "x": [1, 2],
    "y": [3, 4],
}


@st.composite
def batches(draw, start=None):
    start = draw(st.floats(-1e10, 1e10)) if start is None else start
    span = draw(st.sampled_from([0.01, 0.5, 3, 600]))
    ids = draw(st.lists(st.sampled_from(["1", "2", 'é\n"', "3"]), min_size=1, unique=True))
    cells = sorted(draw(st.sets(st.tuples(st.integers(0, 7), st.integers(0, len(ids) - 1)))))
    coordinate = st.one_of(st.floats(0, 700), st.floats(-1e9, 1e9))
    xy = np.reshape([[draw(coordinate), draw(coordinate)] for _ in cells], (-1, 2))
    return Tracks(
        start,
        start + span,
        ids,
        [draw(st.sampled_from(["car", "pedestrian"])) for _ in ids],
        np.array([track for _, track in cells], np.int64),
        np.array([start + span * step / 8 for step, _ in cells]),
        xy,
        extent=draw(st.sampled_from([None, abs(xy)])),
        picture=draw(st.sampled_from([None, (1280, 720), (640, 360), (1, 65536)])),
        fault=draw(st.sampled_from([None, None, None, "moved"])),
    )


@given(batches())
def test_tracks_come_back_bit_for_bit(tracks):
    returned = decode(encode_tracks(tracks, "a"), TrackBatch).tracks()
    for name, value in vars(tracks).items():
        assert np.array_equal(getattr(returned, name), value), name


@given(st.data())
def test_whatever_passes_the_checks_is_fit_for_a_junction(rules, data):
    junction, start = Junction("a", rules), None
    for _ in range(4):
        tracks = decode(encode_tracks(data.draw(batches(start)), "a"), TrackBatch).tracks()
        found = junction.process(tracks)
        assert all(anomaly.detected_at <= tracks.end for anomaly in found.anomalies)
        junction, start = Junction("a", rules, junction.save()), tracks.end


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"version": 2, "x": "later layout"}, "has version 2"),
        ({"x": [1]}, "differ in length"),
        ({"width": [1, 2]}, "differ in length"),
        ({"x": [1, 1e10]}, r"x\[1\]"),
        ({"x": [1, None]}, r"x\[1\]"),
        ({"time": [0.5, 0.25]}, "order of time"),
        ({"time": [0.5, 1]}, "outside"),
        ({"time": [0.5, 0.5], "track": [1, 1]}, "same time"),
        ({"time": [0, 601], "end": 602}, "span over 600 s"),
        ({"end": -1}, "before"),
        ({"track": [0, 2]}, "past the end"),
        ({"track": [0, -1]}, r"track\[1\]"),
        ({"ids": ["7", "7"]}, "once"),
        ({"classes": ["car"]}, "one class"),
        ({"classes": ["car", "tank"]}, "tank"),
        ({"picture": [0, 0]}, "picture"),
        ({"x": [0] * (MAXIMUM_ROWS + 1)}, "length <= 20000"),
    ],
)
def test_a_bad_batch_is_refused_with_its_reason(change, reason):
    assert len(decode(json.dumps(GOOD).encode(), TrackBatch).tracks()) == 2
    with pytest.raises(InputError, match=reason):
        decode(json.dumps(GOOD | change).encode(), TrackBatch)


@pytest.mark.parametrize("value", [b"", b"\xff", b'{"source": "\xff"}', b'{"other": ' + b"[" * 900_000])
def test_bytes_that_are_no_message_are_refused(value):
    with pytest.raises(InputError, match="unreadable"):
        decode(value, TrackBatch)


def test_a_crowded_batch_is_split_into_messages_that_fit():
    random, ids = np.random.default_rng(0), [str(number) for number in range(1500)]
    track, time = np.tile(np.arange(1500), 15), 1.8e9 + np.repeat(np.arange(15) / 30, 1500)
    xy = random.normal(0, 1e-5, (len(time), 2))
    crowd = Tracks(1.8e9, 1.8e9 + 0.5, ids, ["car"] * 1500, track, time, xy, abs(xy))
    values = [encode_tracks(part, "a") for part in split_to_fit(crowd)]
    assert max(map(len, values)) <= MAXIMUM_INPUT_BYTES
    assert np.array_equal(concatenate([decode(value, TrackBatch).tracks() for value in values]).xy, xy)
    with pytest.raises(InputError, match="too many"):
        split_to_fit(replace(crowd, time=np.full(len(time), 1.8e9)))

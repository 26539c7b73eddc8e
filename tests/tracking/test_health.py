"""A frozen, covered or bumped camera gives one fault, and a sound one gives none."""

import itertools

import numpy as np
import pytest

from tests.tracking.scenes import Sees, box, follow, render, road, ticks
from tracking.frames import Frame
from tracking.health import Health
from tracking.video import read_recording


def traffic(time):
    return {"car": box(-50 + 100 * (time % 4), 100)}


def faults(picture_at, seconds=30):
    """Each change of the fault, with its time."""
    frames = (Frame.from_image(time, picture_at(time)) for time in ticks(seconds, 10))
    runs = itertools.groupby(follow(frames, Sees(traffic)), key=lambda batch: batch.fault)
    return [(fault, next(batches).start) for fault, batches in runs]


@pytest.mark.parametrize(
    ("fault", "within", "spoil"),
    [
        ("frozen", 3, lambda _: render(traffic(9.9))),
        ("covered", 3, lambda picture: picture // 20),
        ("covered", 3, lambda picture: np.full_like(picture, 200)),
        ("moved", 2, lambda picture: np.roll(picture, (5, 12), axis=(0, 1))),
        ("moved", 6, lambda _: road(seed=1)),
    ],
)
def test_a_fault_is_one_incident_that_ends_when_the_picture_is_back(fault, within, spoil):
    changes = faults(lambda time: spoil(render(traffic(time))) if 10 <= time < 20 else render(traffic(time)))
    assert [kind for kind, _ in changes] == [None, fault, None]
    assert 9.5 < changes[1][1] < 10 + within and 19 < changes[2][1] < 21


@pytest.mark.parametrize(
    "disturb",
    [
        lambda picture, time: (picture * np.interp(time, (10, 12), (1, 0.5))).astype(np.uint8),
        lambda picture, time: np.roll(picture, round(1.4 * np.sin(9 * time)), axis=1),
        lambda _, time: render(traffic(time) | {"lorry": box(-300 + 200 * (time - 10), 40, 300, 200)}),
    ],
    ids=["cloud", "wind", "lorry close by"],
)
def test_what_happens_to_a_sound_camera_is_no_fault(disturb):
    assert faults(lambda time: disturb(render(traffic(time)), time), 20) == [(None, 0)]


def test_an_empty_road_with_sensor_noise_is_not_frozen_but_a_repeated_picture_is():
    random, live, stuck = np.random.default_rng(0), Health(), Health()
    for time in ticks(130, 1):
        live.observe(Frame.from_image(time, road() + random.integers(0, 12, (240, 320, 1), np.uint8)), False)
        stuck.observe(Frame.from_image(time, road()), False)
    assert (live.fault, stuck.fault) == (None, "frozen")


def test_no_real_clip_has_a_fault(shared):
    clips = sorted((shared / "data" / "video").glob("*.mp4"))
    assert clips
    for clip in clips:
        health = Health()
        for frame in read_recording([clip]):
            health.observe(frame, traffic_moves=True)
            assert health.fault is None, clip

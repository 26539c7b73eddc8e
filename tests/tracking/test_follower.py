"""Key frames, optical flow between them, and rest while nothing moves."""

import itertools

import cv2
import numpy as np
import pytest

from tests.tracking.scenes import Sees, box, driving, film, follow, paths, render, speed, ticks
from tracking.detection.search import FAST_INTERVAL, INTERVAL
from tracking.follower import Follower
from tracking.frames import Frame
from tracking.tracks import concatenate


def test_flow_keeps_a_weaving_car_within_two_pixels_between_key_frames():
    def scene(time):
        return {"car": box(20 + 40 * time, 100 + 30 * np.sin(2 * time))}

    detector = Sees(scene)
    (path,) = paths(follow(film(scene, ticks(6)), detector))
    truth = np.array([scene(time)["car"] for time in path[:, 0]])
    assert np.abs(path[:, 1:] - np.column_stack([truth[:, 0] + 24, truth[:, 3]])).max() < 2
    assert len(detector.looks) <= 10 and len(path) >= 50


@pytest.mark.parametrize("interval", [INTERVAL, FAST_INTERVAL])
@pytest.mark.parametrize("enters", np.arange(1.0, 1.9, 0.12).round(2))
@pytest.mark.parametrize("busy", [False, True])
def test_a_car_that_crosses_in_a_second_and_a_half_is_one_track_from_edge_to_edge(interval, enters, busy):
    def scene(time):
        other = {"slow": box(20 + 30 * time, 190)} if busy else {}
        return {"fast": box(-48 + (time - enters) * 368 / 1.5, 100)} | other

    found = paths(follow(film(scene, ticks(4.5)), Sees(scene, interval)))
    (path,) = (path for path in found if path[0, 2] < 150)
    assert path[0, 1] < 100 and path[-1, 1] > 250
    assert speed(path) == pytest.approx(368 / 1.5, rel=0.1)


@pytest.mark.parametrize("interval", [0.15, INTERVAL, FAST_INTERVAL])
@pytest.mark.parametrize("fps", [7, 10, 15, 25, 30])
def test_batches_are_consecutive_short_and_less_than_a_second_behind(interval, fps):
    follower, batches = Follower(Sees(driving, interval)), []
    for frame in film(driving, ticks(12, fps)):
        for batch in follower.push(frame):
            assert frame.time - batch.time.min(initial=np.inf) < 0.9  # the rest is the detector's
            batches.append(batch)
    assert batches[0].start == 0 and batches[-1].end > 10.5
    assert all(earlier.end == later.start for earlier, later in itertools.pairwise(batches))
    assert max(batch.end - batch.start for batch in batches) <= 0.5


def test_the_detector_rests_in_a_still_scene_with_a_running_clock():
    def frames():
        for time in ticks(50, 10):
            picture = render({"parked": box(100, 100)})
            yield Frame.from_image(
                time, cv2.putText(picture, f"{time:02.0f}", (5, 20), 0, 0.6, (255,) * 3, 2)
            )

    detector = Sees(lambda _: {"parked": box(100, 100)})
    (path,) = paths(follow(frames(), detector))
    assert path[-1, 0] > 49
    assert not [time for time in detector.looks if time > 10]


def test_half_the_frames_are_lost():
    times = np.array(ticks(6))[np.random.default_rng(0).random(150) < 0.5]
    (path,) = paths(follow(film(driving, times.tolist()), Sees(driving)))
    assert speed(path) == pytest.approx(60, rel=0.02)


def test_no_track_spans_an_outage_and_the_outage_is_a_hole():
    def parked(_time):
        return {"car": box(100, 100)}

    batches = follow(film(parked, [*ticks(3), *(303 + time for time in ticks(3))]), Sees(parked))
    before, after = paths(batches)
    assert before[-1, 0] < 3 and after[0, 0] >= 303
    assert not any(batch.end > 3 and batch.start < 303 for batch in batches)


def test_a_change_of_resolution_ends_the_tracks_and_is_stated_in_the_batches():
    frames = [*film(driving, ticks(6)[:75]), *film(driving, ticks(6)[75:], size=(640, 480))]
    batches = follow(frames, Sees(driving))
    assert all(batch.picture == ((320, 240) if batch.start < 3 else (640, 480)) for batch in batches)
    assert len(concatenate(batches).ids) == 2


def test_memory_stays_flat_while_cars_keep_coming_past_a_parked_one():
    def scene(time):
        return {"parked": box(100, 20), int(time / 3) % 4: box(-50 + 130 * (time % 3), 100)}

    follower, ids = Follower(Sees(scene)), set()
    for frame in film(scene, ticks(120, 10)):
        ids.update(name for batch in follower.push(frame) for name in batch.ids)
        assert len(follower._frames) <= 12 and len(follower._tracker) <= 4
    assert len(ids) == 41

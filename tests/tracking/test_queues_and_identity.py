"""Each situation is tracked twice: from detections on every frame, and from video with key frames."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tracking.scenes import Sees, box, detections, driving, film, follow, paths, ticks
from tracking import mot
from tracking.boxes import Detections, join, most_shared
from tracking.matching import match
from tracking.tracker import Tracker
from tracking.tracks import concatenate

FPS = 10


def from_detections(seconds, detect):
    frames = {number: detect(time) for number, time in enumerate(ticks(seconds, FPS), 1)}
    return list(mot.track_detections(frames, FPS))


@pytest.fixture(params=["detections", "video"])
def track(request):
    """Paths through a `scene`, of which the detector reports what is `seen`."""

    def run(seconds, scene, seen=None):
        detector = Sees(seen or scene)
        if request.param == "video":
            return paths(follow(film(scene, ticks(seconds, FPS)), detector))
        blanks = {frame.time: frame for frame in film(lambda _: {}, ticks(seconds, FPS))}
        return paths(from_detections(seconds, lambda time: detector.look(blanks[time], None, None).found))

    return run


def unsteady(scene, jitter, missing):
    random = np.random.default_rng(1)
    return lambda time: {
        name: place + random.uniform(-jitter, jitter, 4)
        for name, place in scene(time).items()
        if random.random() > missing
    }


def queue(_time):
    return {number: box(10 + 60 * number, 100) for number in range(5)}


def test_a_car_that_waits_a_minute_with_jitter_and_missing_detections_is_one_track(track):
    def scene(time):
        # A second car keeps the picture astir, so that the detector keeps looking.
        waiting = box(np.interp(time, (0, 4, 64, 69), (-50, 130, 130, 330)), 100)
        return {"waiting": waiting, "circling": box(130 + 80 * np.sin(time / 2), 190)}

    waiting, _ = sorted(track(69, scene, unsteady(scene, 3, 0.2)), key=lambda path: path[0, 2])
    assert waiting[0, 0] < 3 and waiting[-1, 0] > 66
    assert np.abs(waiting[(waiting[:, 0] > 5) & (waiting[:, 0] < 63), 1] - 154).max() < 4


def test_a_creeping_car_whose_box_steps_back_never_goes_back_a_tenth_of_its_length(track):
    def scene(time):
        return {"car": box(50 + 4 * time, 100)}

    def seen(time):
        return {"car": scene(time)["car"] - (6, 0, 6, 0) * np.array(round(time * FPS) % 9 == 4)}

    (path,) = track(30, scene, seen)
    assert (np.maximum.accumulate(path[:, 1]) - path[:, 1]).max() < 4.8


@pytest.mark.parametrize("leaves_at", [2.0, 2.2, 2.4, 2.6])
def test_one_car_leaves_where_another_enters_a_frame_later(track, leaves_at):
    def scene(time):
        out = 304 - 80 * abs(time - leaves_at)
        return {"leaving": box(out, 100)} if time < leaves_at else {"entering": box(out, 104)}

    leaving, entering = track(5.5, scene)
    assert np.diff(leaving[:, 1]).min() > -2 and leaving[-1, 1] > 280
    assert np.diff(entering[:, 1]).max() < 2 and entering[-1, 1] < 150


def test_a_bus_hides_five_queued_cars_in_turn(track):
    def scene(time):
        return queue(time) | {"bus": box(-130 + 40 * (time - 3), 85, 120, 55)}

    def seen(time):
        vehicles = scene(time)
        bus = vehicles.pop("bus")
        in_sight = {name: car for name, car in vehicles.items() if most_shared(car[None], bus[None]) < 0.5}
        return in_sight | {"bus": bus}

    found = track(17, scene, seen)
    cars = [path for path in found if path[0, 0] < 1]
    assert len(found) == 6 and len(cars) == 5
    assert all(path[-1, 0] > 16 and np.ptp(path[:, 1]) < 12 for path in cars)


def test_glare_hides_a_still_car_from_the_detector_for_eight_seconds(track):
    def scene(time):
        return {"still": box(100, 100), "circling": box(130 + 80 * np.sin(time), 190)}

    def seen(time):
        return {name: place for name, place in scene(time).items() if name != "still" or not 5 < time < 13}

    assert [(path[0, 0] < 1, path[-1, 0] > 15) for path in track(16, scene, seen)] == [(True, True)] * 2


def test_a_weak_score_continues_a_track_but_begins_none():
    def detect(time):
        dazzled = detections([box(100, 100)], 0.2 if 2 < time < 10 else 0.9)
        return join([dazzled, detections([box(200, 20)], 0.2)])

    (path,) = paths(from_detections(12, detect))
    assert len(path) == 12 * FPS


def test_a_queue_that_is_there_at_start_up_is_tracked_for_all_of_two_minutes(track):
    found = track(120, queue)
    assert len(found) == 5
    assert all(path[0, 0] == 0 and path[-1, 0] > 119 and np.diff(path[:, 0]).max() < 0.5 for path in found)


def test_a_label_that_flips_or_comes_twice_is_one_track_of_one_class():
    def detect(time):
        place = driving(time)["car"]
        car, truck = detections([place]), detections([place + 1], 0.8, "truck")
        return [car, truck, join([car, truck])][round(time * FPS) % 3]

    batches = from_detections(5, detect)
    assert {pair for batch in batches for pair in zip(batch.ids, batch.classes, strict=True)} == {
        ("1", "car")
    }


def test_a_car_does_not_take_over_a_pedestrians_track():
    batches = from_detections(4, lambda t: detections([box(9, 9)], kind="pedestrian" if t < 2 else "car"))
    assert concatenate(batches).classes == ["pedestrian", "car"]


def test_tracks_expire_through_empty_frames():
    tracker = Tracker()
    for time in ticks(30, FPS):
        tracker.advance(time)
        tracker.correct(detections([box(9, 9), box(60 * time, 100)]) if time < 5 else Detections())
        tracker.release(time)
    assert len(tracker) == 0


def test_bad_boxes_are_dropped_and_counted(caplog):
    bad = [(5, 5, 5, 40), (90, 90, 10, 10), (np.nan, 0, 9, 9), (0, 0, np.inf, 9)]
    (path,) = paths(from_detections(3, lambda time: detections([*bad, driving(time)["car"]])))
    assert len(path) == 30
    assert "120 boxes were flat, inverted or not finite" in caplog.text


def test_assignment_is_optimal_where_a_greedy_choice_would_lose_a_track():
    tracker = Tracker()
    tracker.advance(0)
    tracker.correct(detections([box(0, 0), box(24, 0)]))
    owners = match(tracker._tracks, tracker.boxes, detections([box(10, 0), box(-14, 0)]))
    assert owners.tolist() == [1, 0]


any_box = st.tuples(*[st.floats(-50, 400) | st.sampled_from([np.nan, np.inf, 1e300])] * 4)


@given(st.lists(st.lists(any_box, max_size=6), min_size=1, max_size=30), st.sampled_from([1, 10, 1000]))
def test_any_detections_give_consecutive_batches_of_finite_rows(frames, fps):
    held = {2 * n + k: detections(boxes) for n, boxes in enumerate(frames) for k in (1, 2)}
    batches = list(mot.track_detections(held, fps))
    assert all(earlier.end == later.start for earlier, later in itertools.pairwise(batches))
    for batch in batches:
        assert ((batch.time >= batch.start) & (batch.time < batch.end)).all()
        assert np.isfinite(batch.xy).all() and (batch.extent > 0).all()
        assert len(set(zip(batch.track, batch.time, strict=True))) == len(batch)

"""From scores to road users, tiles of large pictures, and background subtraction."""

import cv2
import numpy as np
import pytest

from tests.tracking import scenes
from tests.tracking.scenes import Sees, box, detections, film, follow, paths, speed, ticks
from tracking.boxes import CLASSES, STRONG, Look
from tracking.detection.coco import ROAD_USERS, road_users
from tracking.detection.search import NetworkDetector


def found_among(*things):
    scores = np.zeros((len(things), 80))
    for row, (_, classes) in enumerate(things):
        scores[row, [ROAD_USERS[name] for name in classes]] = list(classes.values())
    return road_users(np.array([place for place, _ in things]), scores, weakest=0.2, strong=0.85)


def test_a_van_that_is_half_car_and_half_truck_is_a_whole_vehicle():
    assert found_among((box(0, 0), {"car": 0.5, "truck": 0.45})).scores[0] > STRONG


@pytest.mark.parametrize(("bicycle", "kind", "bottom"), [(0.9, "bicycle", 70), (0.25, "pedestrian", 60)])
def test_a_person_on_a_bicycle_is_one_cyclist_unless_the_bicycle_is_faint(bicycle, kind, bottom):
    found = found_among(
        (box(10, 0, 20, 60), {"pedestrian": 0.99}), (box(5, 30, 30, 40), {"bicycle": bicycle})
    )
    (only,) = np.flatnonzero(found.scores > STRONG)
    assert (CLASSES[found.classes[only]], *found.boxes[only, 1::2]) == (kind, 0, bottom)


def test_a_driver_is_no_pedestrian():
    found = found_among((box(0, 0, 200, 200), {"bus": 0.99}), (box(20, 40, 30, 50), {"pedestrian": 0.95}))
    assert [CLASSES[kind] for kind in found.classes] == ["bus"]


def test_a_road_marking_that_passes_for_a_car_now_and_then_is_not_shown():
    class Fooled(Sees):
        def look(self, frame, activity, tracked):
            self.looks.append(frame.time)
            return Look(detections([box(200, 20)], 0.55 if len(self.looks) % 4 == 1 else 0.2))

    assert paths(follow(film(scenes.driving, ticks(6)), Fooled(None))) == []


def short_sighted(image):
    """Finds the red things that are still ten pixels high when the picture is shrunk to 320 across."""
    red = (image[..., 2].astype(int) - image[..., 0] > 100).astype(np.uint8)
    blobs = cv2.connectedComponentsWithStats(red)[2][1:, :4]
    return detections(box(*blob) for blob in blobs if blob[3] * 320 / image.shape[1] >= 10)


def test_tiles_find_a_small_car_and_hand_it_on_from_one_to_the_next():
    def scene(time):
        return {"small": box(200 + 60 * time, 100, 36, 20), "large": box(700 - 60 * time, 400, 120, 70)}

    detector = NetworkDetector(short_sighted, 320 * 180, interval=0.7, tiles_per_look=2)
    frames = film(scene, ticks(9, 10), size=(960, 540))
    small, large = sorted(paths(follow(frames, detector)), key=lambda path: path[0, 2])
    assert small[0, 0] < 1.5 and small[-1, 0] > 8
    assert (speed(small), speed(large)) == pytest.approx((60, -60), rel=0.03)


def test_motion_keeps_a_car_that_waits_a_minute(motion):
    def scene(time):
        return {"car": box(np.interp(time, (0, 3, 63, 66), (-50, 130, 130, 330)), 100)}

    (path,) = paths(follow(film(scene, ticks(67, 10)), motion))
    assert path[0, 0] < 1 and path[-1, 0] > 65


def test_motion_leaves_no_ghost_where_a_car_stood_at_start_up(motion):
    found = paths(follow(film(lambda time: {"car": box(50 + 80 * max(time - 1, 0), 100)}, ticks(10)), motion))
    assert found and max(path[-1, 0] for path in found) < 5


def test_motion_follows_a_car_slowly_over_a_zebra_crossing(motion, monkeypatch):
    zebra = scenes.road().copy()
    zebra[:, 120:200] = np.where(np.arange(240) % 12 < 6, 255, 30)[:, None, None]
    monkeypatch.setattr(scenes, "road", lambda _size: zebra)
    (path,) = paths(follow(film(lambda time: {"car": box(-50 + 30 * time, 100)}, ticks(14, 10)), motion))
    assert path[-1, 1] > 300 and speed(path) == pytest.approx(30, rel=0.03)

from dataclasses import replace

import numpy as np
import pytest

from detectors.traffic.changes import describe_changes
from detectors.traffic.geometry import transform
from detectors.traffic.mining import mine
from detectors.traffic.site import Calibration, DrawnZone, Site
from detectors.traffic.support import TooFewVehicles
from tests.traffic.crossing import (
    ARMS,
    CYCLE,
    GREEN,
    LINE,
    OFFENCES,
    along,
    culprits,
    drive,
    eventful,
    in_lane,
    lawful_traffic,
    observe,
    score,
)
from tracking.errors import InputError

VIEWS = {
    "feet, far from the origin": [[3.28, 0, 6e6], [0, 3.28, 2e6], [0, 0, 1]],
    "kilometres": [[1e-3, 0, 0], [0, 1e-3, 0], [0, 0, 1]],
    "turned": [[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]],
    "mirrored": [[-1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "from a pole": [[9, 7, 640], [3, -2, 400], [0.002, 0.008, 1]],
}


def seen_as(view, tracks):
    return replace(tracks, xy=transform(np.array(view, float), tracks.xy))


def test_lanes_and_stop_lines_lie_where_they_are(rules):
    assert len(rules.lanes) == 16
    for lane in rules.lanes:
        number = int(lane.name[-1]) * (1 if lane.inbound else -1)
        across = (np.array(lane.centre) @ (1, 1j) - in_lane(lane.arm, number, 0)) / ARMS[lane.arm]
        assert abs(across.real).max() < 0.5, lane.name
        if lane.inbound:
            assert -across[-1].imag == pytest.approx(LINE, abs=1)


def test_routes_are_those_driven(rules):
    assert len(rules.routes) == 12
    from_south = {route.name: route.vehicles for route in rules.routes if route.entry.startswith("south")}
    assert from_south == {"south 1>west 1": 48, "south 2>north 2": 72, "south 2>east 2": 24}


def test_phases_are_those_of_the_signal(rules):
    arms = [{movement.split(">")[0] for movement in phase.movements} for phase in rules.signal.phases]
    assert any(arms == [{arm} for arm in [*ARMS, *ARMS][i : i + 4]] for i in range(4))
    assert rules.signal.cycle_seconds == pytest.approx(CYCLE, abs=1)
    assert [phase.seconds for phase in rules.signal.phases] == pytest.approx([GREEN] * 4, abs=1.5)


def test_traffic_that_takes_no_turns_has_no_phases_and_no_anomalies():
    random = np.random.default_rng(1)
    routes = ["south 2>north 2", "north 2>south 2", "east 2>west 2", "west 2>east 2"]
    tracks = observe([drive(random.choice(routes), random.uniform(10, 2400)) for _ in range(600)])
    rules = mine(tracks)
    assert rules.signal is None
    assert score(tracks, rules).anomalies == []


@pytest.mark.parametrize("view", VIEWS)
def test_results_do_not_depend_on_the_view(learning, view):
    found = score(seen_as(VIEWS[view], eventful()), mine(seen_as(VIEWS[view], learning)))
    assert culprits(found) == sorted((kind, kind) for kind in OFFENCES)


def test_a_camera_names_arms_by_the_picture_and_a_map_by_the_compass(learning, rules):
    pictured = mine(seen_as(VIEWS["from a pole"], learning))
    assert pictured.y_down and not rules.y_down
    assert {arm.name for arm in rules.arms} == set(ARMS)
    assert not {arm.name for arm in pictured.arms} & set(ARMS)


def test_too_little_traffic_says_how_much_is_needed():
    with pytest.raises(TooFewVehicles, match="24 moving vehicles seen, and about 50 are needed"):
        mine(observe(lawful_traffic(1)))


def test_provisional_rules_do_not_report_a_lawful_turn_that_they_missed():
    rules = mine(observe([trip for number, trip in enumerate(lawful_traffic(3)) if number % 6 != 2]))
    assert rules.basis.provisional
    assert "south>east" not in {route.movement for route in rules.routes}
    wrong_way = replace(OFFENCES["wrong_way"], name="culprit")
    assert culprits(score(observe([*lawful_traffic(3), wrong_way]), rules)) == [("culprit", "wrong_way")]


def test_one_long_stall_does_not_make_stalls_usual():
    stall = drive("west 2>east 2", 103).pausing(108, 1500)
    rules = mine(observe([*lawful_traffic(24), stall]))
    assert ("stopped", "stopped") in culprits(score(eventful(), rules))


def test_names_and_corrections_outlive_mining_again(learning):
    site = Site(names={"south": "Mill Lane"}, accept=["north>north"], forbid=["mill lane 2 > EAST 2"])
    first = mine(learning, site)
    # Turned a little past the point where south would be named south-east.
    first_view, second_view = (
        [[np.cos(a), -np.sin(a), 0], [np.sin(a), np.cos(a), 0], [0, 0, 1]] for a in np.radians([25, 40])
    )
    second = mine(
        seen_as(second_view, learning), previous=mine(seen_as(first_view, learning), previous=first)
    )
    found = score(seen_as(second_view, eventful()), second)

    assert second.site == site and not second.unmatched()
    forbidden = [anomaly for anomaly in found.anomalies if anomaly.kind == "forbidden_route"]
    assert [anomaly.route for anomaly in forbidden] == ["south 2>east 2"] * 3
    assert "Mill Lane approach" in forbidden[0].explanation
    assert "u_turn" not in {anomaly.kind for anomaly in found.anomalies}


def test_a_masked_area_is_neither_learned_nor_judged(learning):
    rules = mine(learning, Site(masks=[[(-80, -10), (-20, -10), (-20, 10), (-80, 10)]]))
    assert min(x for lane in rules.lanes for x, _ in lane.centre) > -21
    assert "wrong_way" not in {anomaly.kind for anomaly in score(eventful(), rules).anomalies}


def test_drawn_zones_override_what_is_learned(learning):
    box = DrawnZone("box", [(-16, -16), (16, -16), (16, 16), (-16, 16)])
    stop = DrawnZone("the bus stop", [(25, -7), (60, -7), (60, -3), (25, -3)])
    rules = mine(learning, Site(zones=[box, stop]))
    assert rules.box == box.outline
    assert [abs(np.array(lane.centre[-1])).max() for lane in rules.lanes if lane.inbound] == pytest.approx(
        [16] * 8, abs=1.5
    )
    places = {anomaly.kind: anomaly.place for anomaly in score(eventful(), rules).anomalies}
    assert places["stopped"] == "the bus stop"


def test_speeds_are_in_km_h_only_with_a_calibration(learning, rules):
    def sentences(tracks, rules):
        return {anomaly.kind: anomaly.explanation for anomaly in score(tracks, rules).anomalies}

    view, corners = VIEWS["from a pole"], [(-10, -10), (10, -10), (10, 10), (-10, 10)]
    site = Site(calibration=Calibration(transform(np.array(view), corners).tolist(), corners))
    calibrated = mine(seen_as(view, learning), site)
    assert "at 79 km/h" in sentences(seen_as(view, eventful()), calibrated)["too_fast"]
    assert not any("km/h" in sentence for sentence in sentences(eventful(), rules).values())


def test_a_calibration_may_be_in_survey_coordinates(learning):
    corners = [(-10, -10), (10, -10), (10, 10), (-10, 10)]
    site = Site(calibration=Calibration(corners, [(500_000 + x, 5_400_000 + y) for x, y in corners]))
    assert culprits(score(eventful(), mine(learning, site))) == sorted((kind, kind) for kind in OFFENCES)


def test_false_tracks_at_the_horizon_are_left_out():
    view, corners = np.array(VIEWS["from a pole"]), [(-10, -10), (10, -10), (10, 10), (-10, 10)]
    ghosts = [along([500j, 1e6j, -1e5j], 40 * i, speed=1e5) for i in range(6)]
    tracks = seen_as(view, observe(lawful_traffic(6) + ghosts))
    rules = mine(tracks, Site(calibration=Calibration(transform(view, corners).tolist(), corners)))
    assert (rules.basis.vehicles, len(rules.lanes)) == (144, 16)
    assert len(score(tracks, rules).journeys) == 144


def test_a_view_of_one_approach_takes_no_queue_for_stalls(learning):
    seen = (learning.xy[:, 1] < -6) & (learning.xy[:, 0] > 0)
    tracks = replace(learning, track=learning.track[seen], time=learning.time[seen], xy=learning.xy[seen])
    rules = mine(tracks)
    assert score(tracks, rules).anomalies == [] and not rules.usual_dwell


def test_tracks_that_are_too_sparse_are_refused_as_such(learning):
    seen = learning.time % 3 == 0
    tracks = replace(learning, track=learning.track[seen], time=learning.time[seen], xy=learning.xy[seen])
    with pytest.raises(InputError, match="a position every 3"):
        mine(tracks)


def test_pedestrians_get_rules_of_their_own():
    def walk(metres_out, start):
        return along([-12 - 1j * metres_out, 12 - 1j * metres_out], start, 1.4, "pedestrian")

    rules = mine(observe(lawful_traffic(12) + [walk(10, 20 * i) for i in range(40)]))
    found = score(observe([walk(10, 0), replace(walk(40, 0), name="jaywalker")]), rules)
    assert culprits(found) == [("jaywalker", "in_carriageway")]


def test_changes_between_rules_are_put_in_words(rules):
    without_right_turns = mine(observe([trip for i, trip in enumerate(lawful_traffic(30)) if i % 24 != 2]))
    assert describe_changes(rules, rules) == []
    assert "No longer among the usual routes: south 2>east 2." in describe_changes(rules, without_right_turns)

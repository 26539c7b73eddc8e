import re
from dataclasses import replace

import numpy as np
import pytest

from detectors.traffic.cooccurrence import encroachment
from detectors.traffic.junction import Junction
from detectors.traffic.rules import revise
from detectors.traffic.site import Site
from tests.traffic.crossing import (
    OFFENCES,
    Trip,
    along,
    culprits,
    drive,
    eventful,
    in_lane,
    lawful_traffic,
    observe,
    score,
)

LEVELS = {
    **dict.fromkeys(["wrong_way", "off_road", "too_fast", "stopped"], "point"),
    **dict.fromkeys(["wrong_lane_turn", "lane_change_in_box", "u_turn"], "sequence"),
    "against_signal": "cooccurrence",
}


@pytest.fixture(scope="module")
def anomalies(rules):
    return {anomaly.track_id: anomaly for anomaly in score(eventful(), rules).anomalies}


def movements(found):
    return [journey.movement for journey in found.journeys]


def test_each_offender_gets_one_anomaly_of_its_kind_and_level(rules, anomalies):
    assert culprits(score(eventful(), rules)) == sorted((kind, kind) for kind in OFFENCES)
    assert {kind: anomaly.level for kind, anomaly in anomalies.items()} == LEVELS


def test_sentences_say_what_happened_and_what_is_usual(anomalies):
    assert anomalies["wrong_way"].explanation == (
        "Car wrong_way drove the wrong way in lane 1 of the west exit, "
        "where traffic runs away from the junction."
    )
    assert "usually made from lane 1 of the south approach" in anomalies["wrong_lane_turn"].explanation
    assert "(green for south)" in anomalies["against_signal"].explanation


def test_a_red_run_is_known_within_seconds_and_names_whom_it_nearly_met(anomalies):
    red_run = anomalies["against_signal"]
    assert red_run.detected_at - 119.5 < 3
    # It is at (4.95, -4.95) at 121.2 s. Car 28 crosses its line at 121 s and is there 0.7 s later.
    assert red_run.other_track_id == "28"
    assert red_run.post_encroachment_time == pytest.approx(0.5, abs=0.3)


def test_encroachment_is_the_time_between_two_passings_of_one_spot():
    eastwards, northwards = [(-10, 0, 0), (10, 0, 2)], [(0, -10, 3), (0, 10, 5)]
    assert encroachment(eastwards, northwards) == pytest.approx(3, abs=0.2)
    assert encroachment(eastwards, [(-10, 5, 0), (10, 5, 2)]) == np.inf


def test_an_anomaly_opens_at_once_and_closes_under_the_same_id(rules):
    junction, revisions = Junction("camera", rules), []
    for batch in eventful().batches(0.5):
        revisions += [(batch.end, a) for a in junction.process(batch).anomalies if a.kind == "stopped"]
    (published, first), (_, last) = revisions
    assert (first.revision, first.open, last.revision, last.open) == (0, True, 1, False)
    assert (last.id, last.detected_at) == (first.id, first.detected_at)
    assert 0 < published - first.detected_at <= 1
    assert last.end > first.end and last.score > first.score
    assert "for 12 s" in first.explanation and re.search("for 1[89] s", last.explanation)


def test_point_anomalies_stay_out_of_sequences_and_those_out_of_transactions(rules):
    def findings(trip):
        return Junction("camera", rules).process(replace(observe([trip]), end=500))

    lawful = findings(drive("north 2>south 2", 163))
    assert len(lawful.sequence_windows) == 1 and len(lawful.transactions) >= 4
    speeding = findings(OFFENCES["too_fast"])
    assert speeding.sequence_windows == speeding.transactions == []
    u_turn = findings(OFFENCES["u_turn"])
    assert not u_turn.sequence_windows[0].usual
    assert all(t.time < u_turn.sequence_windows[0].end - 1 for t in u_turn.transactions)


def test_sensitivity_trades_misses_for_alarms(rules):
    def found(metres, sensitivity):
        reversing = along([in_lane("west", -1, 60), in_lane("west", -1, 60 - metres)], 0, speed=4)
        return len(score(observe([reversing]), revise(rules, Site(sensitivity=sensitivity))).anomalies)

    assert [found(11, s) for s in (0, 0.5, 1)] == [0, 0, 1]
    assert [found(20, s) for s in (0, 0.5, 1)] == [0, 1, 1]


def test_a_new_signal_plan_gives_one_alert_in_place_of_a_flood(rules):
    trips = enumerate(lawful_traffic(10))
    opposite_arms_together = [replace(trip, time=trip.time + 40 * (i % 24 < 12)) for i, trip in trips]
    kinds = [anomaly.kind for anomaly in score(observe(opposite_arms_together), rules).anomalies]
    assert kinds.count("rules_do_not_fit") == 1
    assert kinds.count("against_signal") <= 8


def test_traffic_away_from_every_route_gives_one_alert(rules):
    tracks = observe(lawful_traffic(5))
    assert culprits(score(replace(tracks, xy=tracks.xy + 150), rules)) == [("", "rules_do_not_fit")]


def test_a_lane_change_on_the_approach_is_no_anomaly(rules):
    trip = drive("south 1>west 1", 20)
    merging = along([in_lane("south", 2, 70), in_lane("south", 2, 45), in_lane("south", 1, 30)], 0)
    found = score(observe([along([*merging.place, *trip.place[1:]], 0)]), rules)
    assert found.anomalies == [] and movements(found) == ["south>west"]


def test_a_car_that_waits_on_a_zones_edge_with_a_poor_track_is_one_quiet_journey(rules):
    waiting = drive("south 2>north 2", 20).pausing(20, 60)
    found = score(observe([waiting], jitter=0.3, missing=0.2), rules)
    assert found.anomalies == [] and movements(found) == ["south>north"]


def test_a_creeping_car_that_steps_backwards_is_not_going_the_wrong_way(rules):
    seconds = np.arange(0, 100.0)
    creeping = Trip(seconds, in_lane("south", 2, 68 - 0.5 * seconds + 1.2 * (seconds % 4 == 0)))
    assert score(observe([creeping]), rules).anomalies == []


@pytest.mark.parametrize(("speed", "later"), [(10, 0.1), (10, 3), (4, 1)])
def test_a_car_that_leaves_where_another_enters_makes_no_u_turn(rules, speed, later):
    leaving = drive("east 1>south 1", 20, speed=speed)
    entering = drive("south 1>west 1", leaving.time[-1] + later + 58 / speed, speed=speed)
    found = score(observe([leaving, entering]), rules)
    assert found.anomalies == [] and movements(found) == ["east>south", "south>west"]


@pytest.mark.parametrize("lost_at", [17, 19.8, 21, 23])
def test_a_broken_track_is_counted_once(rules, lost_at):
    trip = drive("south 1>west 1", 20)
    found = score(observe([trip.during(0, lost_at), trip.during(lost_at + 1.2, 100)]), rules)
    assert found.anomalies == [] and movements(found) == ["south>west"]


def test_a_vehicle_seen_for_only_a_part_of_the_box_counts_once_if_its_way_is_plain(rules):
    trip = drive("south 2>north 2", 20, speed=4)
    assert movements(score(observe([trip.during(22, 99)]), rules)) == ["south>north"]
    assert movements(score(observe([trip.during(0, 25)]), rules)) == ["south>north"]
    assert movements(score(observe([trip.during(25, 99)]), rules)) == [None]


def test_a_pedestrian_who_crosses_holds_a_car_up_and_one_on_the_pavement_does_not(rules):
    waiting = drive("west 2>east 2", 20).pausing(24, 17)
    crossing = along([33 - 12j, 33 + 6j], 25, 1.2, "pedestrian")
    passing = along([25 - 9j, 45 - 9j], 25, 1.2, "pedestrian")
    assert culprits(score(observe([waiting, crossing]), rules)) == []
    assert culprits(score(observe([waiting, passing]), rules)) == [("0", "stopped")]


@pytest.mark.parametrize("fraction", [0.2, 0.7])
def test_a_stall_is_found_at_one_position_a_second(rules, fraction):
    tracks = observe([OFFENCES["stopped"]])
    seen = abs(tracks.time % 1 - fraction) < 0.01
    tracks = replace(tracks, track=tracks.track[seen], time=tracks.time[seen], xy=tracks.xy[seen])
    assert culprits(score(tracks, rules)) == [("0", "stopped")]


def test_a_parked_car_whose_box_wanders_is_no_journey_and_no_stall(rules):
    wandering = Trip(np.arange(0, 200, 20), in_lane("east", -2, 40 + 2 * (np.arange(10) % 2)))
    found = score(observe([wandering]), rules)
    assert found.journeys == found.anomalies == []


def test_a_queue_on_an_exit_is_not_a_row_of_stalls(rules):
    queue = [drive("west 2>east 2", 20 + 2 * i).pausing(26 + 1.3 * i, 40) for i in range(4)]
    assert culprits(score(observe(queue), rules)) == [("0", "stopped")]

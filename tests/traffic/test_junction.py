"""The processor as runners meet it: batches, saved state, outages, camera faults and long runs."""

from dataclasses import replace
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.traffic.events import Findings
from detectors.traffic.junction import Junction
from detectors.traffic.rules import revise
from detectors.traffic.site import Site
from streams.replay import replay
from tests.traffic.crossing import OFFENCES, Trip, culprits, drive, eventful, in_lane, observe, score
from tracking.errors import InputError

TRACKS = eventful()
moments = st.floats(TRACKS.start, TRACKS.end, exclude_min=True, exclude_max=True)


def run(rules, batches, restore=lambda batch: False):
    junction, found = Junction("camera", rules), Findings()
    for batch in batches:
        if restore(batch):
            junction = Junction("camera", rules, junction.save())
        found.extend(junction.process(batch))
    found.extend(junction.finish())
    return found


@settings(max_examples=25)
@given(st.dictionaries(moments, st.booleans(), max_size=25))
def test_batch_sizes_and_restores_change_nothing(rules, cuts):
    batches = [TRACKS.between(*span) for span in pairwise([TRACKS.start, *sorted(cuts), TRACKS.end])]
    assert run(rules, batches, lambda batch: cuts.get(batch.start)) == run(rules, [TRACKS])


def test_a_restore_after_every_live_batch_changes_nothing(rules):
    assert run(rules, TRACKS.batches(0.7), lambda batch: 105 < batch.start < 215) == run(rules, [TRACKS])


@settings(max_examples=10)
@given(moments)
def test_what_is_published_does_not_depend_on_what_comes_later(rules, moment):
    so_far = Junction("camera", rules).process(TRACKS.between(TRACKS.start, moment)).anomalies
    whole = run(rules, [TRACKS]).anomalies
    assert so_far == whole[: len(so_far)]
    assert all(a.detected_at > moment - 1 for a in whole[len(so_far) :] if a.revision == 0)


def test_batches_sent_twice_count_once(rules):
    batches = [TRACKS.between(*span) for span in ((TRACKS.start, 130), (100, 120), (120, TRACKS.end))]
    assert run(rules, batches) == run(rules, [TRACKS])


def test_no_journey_spans_an_outage(rules):
    waiting = observe([drive("south 2>north 2", 320, waits=305)])
    found = run(rules, [waiting.between(0, 15), waiting.between(315, 400)])
    assert not any(journey.start < 15 < journey.end for journey in found.journeys)
    assert found.anomalies == []


def test_a_camera_fault_gives_one_alert_and_suspends_scoring(rules):
    batches = [replace(b, fault="moved") if 100 < b.start < 220 else b for b in TRACKS.batches(1)]
    (alert,) = replay("camera", batches, rules).anomalies
    assert (alert.level, alert.kind, alert.open) == ("health", "camera_moved", False)
    assert alert.end - alert.start == pytest.approx(120, abs=1)


def test_another_resolution_is_rescaled_and_another_shape_is_not_judged(rules):
    learned = msgspec.structs.replace(rules, picture=(1280, 720))
    halved = score(replace(TRACKS, xy=TRACKS.xy / 2, picture=(640, 360)), learned)
    assert halved.anomalies == score(TRACKS, learned).anomalies
    assert {anomaly.picture for anomaly in halved.anomalies} == {(1280, 720)}
    assert culprits(score(replace(TRACKS, picture=(720, 1280)), learned)) == [("", "camera_reshaped")]


def test_without_rules_it_says_that_it_is_learning_until_it_gets_some(rules):
    junction = Junction("camera", None)
    (learning,) = junction.process(TRACKS.between(TRACKS.start, 20)).anomalies
    (ended,) = junction.adopt(rules).anomalies
    assert (learning.kind, learning.open, ended.id, ended.open) == ("learning", True, learning.id, False)
    assert {a.kind for a in junction.process(TRACKS.between(20, TRACKS.end)).anomalies} == set(OFFENCES)


def test_a_correction_takes_effect_without_losing_those_in_view(rules):
    junction = Junction("camera", rules)
    found = junction.process(TRACKS.between(TRACKS.start, 160))
    found.extend(junction.adopt(revise(rules, Site(accept=["north>north"]))))
    found.extend(junction.process(TRACKS.between(160, TRACKS.end)))
    found.extend(junction.finish())
    assert found.journeys == run(rules, [TRACKS]).journeys
    assert {anomaly.kind for anomaly in found.anomalies} == set(OFFENCES) - {"u_turn"}


def test_state_does_not_grow_with_traffic_or_with_a_parked_car(rules):
    parked = Trip([TRACKS.start, TRACKS.end], [in_lane("south", 5, 40)] * 2, name="parked")
    lap = observe([parked, *(drive("south 2>north 2", enters) for enters in range(20, 260, 4))])
    junction, sizes, seconds = Junction("camera", rules), [], lap.end - lap.start
    for number in range(30):
        ids, shift = ["parked", *(f"{number:02}-{name}" for name in lap.ids[1:])], number * seconds
        junction.process(
            replace(lap, ids=ids, start=lap.start + shift, end=lap.end + shift, time=lap.time + shift)
        )
        sizes.append(len(junction.save()))
    assert max(sizes[15:]) < 1.1 * max(sizes[:5])


@pytest.mark.parametrize("state", [b"nonsense", msgspec.msgpack.encode({"format": 2})])
def test_state_that_cannot_be_read_is_refused(rules, state):
    with pytest.raises(InputError, match="damaged or from a later Oddlane"):
        Junction("camera", rules, state)

"""What a worker makes of a camera that fails, changes or floods it."""

from dataclasses import replace

import numpy as np
import pytest

from streams.rules_store import RulesStore
from streams.topics import Topic
from tests.streams.long_run import later
from tests.streams.oracle import feed, kept, records, records_of, replayed
from tracking.errors import InputError
from tracking.tracks import Tracks


@pytest.fixture(autouse=True)
def published(deployment, rules):
    RulesStore(deployment.settings).publish("a", rules)


def found(deployment, batches):
    """The health alerts, and the anomalies of road users."""
    anomalies = kept(feed(deployment, records_of("a", batches))[0]).values()
    return [a for a in anomalies if a["level"] == "health"], [a for a in anomalies if a["level"] != "health"]


def test_five_minutes_offline_are_one_alert_that_no_journey_spans(deployment, traffic):
    outage = [Tracks(start, start + 0.5, fault="offline") for start in np.arange(150, 450, 0.5)]
    resumed = later(traffic.between(150, 300), 300)
    batches = [*traffic.between(0, 150).batches(0.5), *outage, *resumed.batches(0.5)]
    alerts, offences = found(deployment, batches)
    assert [(a["kind"], a["start"], a["end"], a["open"]) for a in alerts] == [
        ("camera_offline", 150, 450, False)
    ]
    assert max(offence["start"] for offence in offences) > 450
    messages, _ = feed(deployment, records_of("a", batches), topic=Topic.JOURNEYS)
    journeys = [journey for message in messages for journey in message["events"]]
    assert {(journey["start"] < 300, journey["end"] < 300) for journey in journeys} == {(1, 1), (0, 0)}


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"fault": "moved"}, "camera_moved"),
        ({"fault": "frozen"}, "camera_frozen"),
        ({"fault": "covered"}, "camera_covered"),
        ({"picture": (720, 1280)}, "camera_reshaped"),
    ],
)
def test_a_camera_that_cannot_be_trusted_gives_one_alert_and_nothing_else(deployment, traffic, change, kind):
    spoiled = replace(traffic.between(100, 300), **change)
    alerts, offences = found(deployment, [*traffic.between(0, 100).batches(0.5), *spoiled.batches(0.5)])
    assert [(alert["kind"], alert["start"]) for alert in alerts] == [(kind, 100)]
    assert max(offence["detected_at"] for offence in offences) < 100


def test_a_restart_of_ingest_does_not_make_a_moved_camera_fit_its_rules(deployment, traffic, rules):
    before = records_of(
        "a", [traffic.between(0, 50), replace(traffic.between(50, 60), fault="moved"), traffic]
    )
    after = records("a", traffic.between(60, 300), sender="restarted")
    anomalies, state = feed(deployment, [*before[:2], *after[:200]])
    assert [(a["kind"], a["open"]) for a in anomalies if a["start"] >= 50] == [("camera_moved", True)]

    moment = RulesStore(deployment.settings).publish("a", rules).applies_from
    anomalies, _ = feed(deployment, after[200:], [moment] * len(after[200:]), state)
    assert (anomalies[0]["kind"], anomalies[0]["open"]) == ("camera_moved", False)
    assert "wrong_way" in {anomaly["kind"] for anomaly in anomalies}


def test_scoring_resumes_when_a_camera_is_moved_back(deployment, traffic):
    moved = replace(traffic.between(0, 50), fault="moved")
    alerts, offences = found(deployment, [moved, *traffic.between(50, 300).batches(0.5)])
    assert [(alert["kind"], alert["end"]) for alert in alerts] == [("camera_moved", 50)]
    assert offences


def test_rules_are_rescaled_when_the_resolution_halves(deployment, traffic, rules):
    after = traffic.between(100, 300)
    small = replace(after, xy=after.xy / 2, picture=(640, 360))
    alerts, offences = found(deployment, [*traffic.between(0, 100).batches(0.5), *small.batches(0.5)])
    assert alerts == []
    assert {offence["id"] for offence in offences} == set(replayed("a", traffic, rules))


def test_no_speed_is_in_kilometres_an_hour_without_a_calibration(deployment, traffic):
    hurried = replace(traffic, time=traffic.time / 2.5, end=traffic.end / 2.5)
    anomalies, _ = feed(deployment, records("a", hurried))
    assert "too_fast" in {anomaly["kind"] for anomaly in anomalies}
    assert not any("km/h" in anomaly["explanation"] for anomaly in anomalies)


@pytest.mark.parametrize(("messages", "new_ids"), [(3, True), (301, False)])
def test_a_flood_in_messages_that_each_fit_is_refused(deployment, messages, new_ids):
    def crowd(number):
        ids, time = [f"{number * new_ids} {n}" for n in range(2000)], np.full(2000, number / 1000)
        return Tracks(
            time[0], time[0] + 0.001, ids, ["car"] * 2000, np.arange(2000), time, np.ones((2000, 2))
        )

    values = records_of("a", [crowd(number) for number in range(messages)])
    _, state = feed(deployment, values[:-1])
    with pytest.raises(InputError, match="over 4000 tracks or 600000 rows for 10 s"):
        feed(deployment, values[-1:], state=state)

"""Tracks back out of their topic, for mining."""

import time
from dataclasses import replace

import numpy as np
import pytest

from detectors.traffic.mining import mine
from detectors.traffic.rules import decode_rules, encode_rules
from oddlane.deployment.past import read_moment
from streams import history
from streams.history import read_tracks_topic
from streams.messages import TrackBatch, decode, encode_tracks
from streams.topics import Topic
from tests.streams.oracle import records, rows
from tracking.errors import InputError
from tracking.tracks import concatenate


def test_a_range_of_the_topic_is_read_without_repeats_poison_or_other_cameras(deployment, traffic):
    deployment.environment["ODDLANE_KAFKA__PARTITIONS"] = "1"
    own = records("a", traffic)
    deployment.send(Topic.TRACKS, [*own[:300], (b"a", b"{"), *records("b", traffic)[:50], *own[250:]])
    kafka = deployment.settings.kafka
    assert rows(read_tracks_topic(kafka, "a", 100.2, 200.2)) == rows(traffic.between(100.2, 200.2))
    with pytest.raises(InputError, match="holds nothing from the camera c"):
        read_tracks_topic(kafka, "c")


@pytest.mark.parametrize(("later_sender", "start"), [("first", 0), ("restarted", 60)])
def test_a_view_that_moved_for_good_is_not_blended_with_the_old_one(deployment, traffic, later_sender, start):
    before, during, after = (traffic.between(moment, moment + 30) for moment in (0, 30, 60))
    batches = [(before, "first"), (replace(during, fault="moved"), "first"), (after, later_sender)]
    values = [
        encode_tracks(batch, "a", sender=sender, sequence=n) for n, (batch, sender) in enumerate(batches)
    ]
    deployment.send(Topic.TRACKS, [(b"a", value) for value in values])
    found = read_tracks_topic(deployment.settings.kafka, "a")
    assert found.start == start
    assert not np.any((found.time >= 30) & (found.time < 60))


@pytest.mark.parametrize(("second_start", "start"), [(95, 0), (20, 20)])
def test_a_small_step_back_loses_only_the_overlap(deployment, traffic, second_start, start):
    first, second = records("a", traffic.between(0, 100))[:-1], traffic.between(second_start, 200)
    deployment.send(Topic.TRACKS, first + records("a", second, sender="restarted"))
    assert rows(read_tracks_topic(deployment.settings.kafka, "a")) == rows(traffic.between(start, 200))


def test_past_the_limit_the_newest_rows_are_read_and_it_is_said(deployment, traffic, monkeypatch, caplog):
    monkeypatch.setattr(history, "MOST_ROWS", 10_000)
    monkeypatch.setattr(history, "BATCHES_A_CHUNK", 10)
    deployment.send(Topic.TRACKS, records("a", traffic))
    found = read_tracks_topic(deployment.settings.kafka, "a")
    assert 8_000 < len(found) <= 10_000
    assert rows(found) == rows(traffic)[-len(found) :]
    assert f"only the newest {len(found)} observations" in caplog.text


def test_mining_the_topic_gives_the_rules_of_the_same_batches(deployment, learning, tmp_path):
    deployment.send(Topic.TRACKS, records("a", learning))
    deployment.run("mine", "--camera", "a", "--since", "0", "--until", "1h", "--out", "rules.json")
    mined = decode_rules((tmp_path / "rules.json").read_bytes())
    sent = concatenate([decode(value, TrackBatch).tracks() for _, value in records("a", learning)])
    assert mined == decode_rules(encode_rules(mine(sent)))


def test_times_on_the_command_line():
    assert read_moment("1800") == 1800
    assert read_moment("1970-01-02") == read_moment("1970-01-02T01:00+01:00") == 86400
    assert read_moment("24H") == pytest.approx(time.time() - 86400, abs=60)
    with pytest.raises(InputError, match="not a time"):
        read_moment("01/02/2027")

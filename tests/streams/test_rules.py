"""The rules store, its commands, and when a camera changes rules."""

import json
import time
from dataclasses import replace

import msgspec
import pytest
from click.testing import CliRunner
from redis import Redis

from detectors.traffic.changes import describe_changes
from detectors.traffic.rules import decode_rules, encode_rules, revise
from detectors.traffic.site import Site
from oddlane.cli import main
from streams import rules_store
from streams.messages import encode_tracks
from streams.rules_store import KEPT_PUBLICATIONS, NOTICE_SECONDS, RulesStore
from streams.topics import Topic
from tests.servers import wait_for
from tests.streams.oracle import feed, kept, records, replayed


@pytest.fixture
def store(deployment):
    return RulesStore(deployment.settings)


@pytest.fixture
def oddlane(deployment, monkeypatch):
    monkeypatch.setattr(rules_store, "NOTICE_SECONDS", 0)
    return lambda *words: CliRunner().invoke(main, ["rules", *map(str, words)], env=deployment.environment)


def variant(rules, number):
    return revise(rules, Site(sensitivity=0.5 + number / 1000))


def test_publish_list_show_and_roll_back(oddlane, store, rules, tmp_path):
    first, second = rules, msgspec.structs.replace(rules, routes=rules.routes[1:])
    second, third = revise(second, Site()), variant(rules, 1)
    assert "No rules have been published" in oddlane("list").output
    for version in (first, second, third):
        (tmp_path / version.version).write_bytes(encode_rules(version))

    assert "are the first for a" in oddlane("publish", tmp_path / first.version, "--camera", "a").output
    trial = oddlane("publish", tmp_path / second.version, "--camera", "a", "--dry-run").output
    assert all(change in trial for change in describe_changes(first, second) or [None])
    assert store.current("a") == first
    for version in (second, third):
        oddlane("publish", tmp_path / version.version, "--camera", "a")
    assert "already uses" in oddlane("publish", tmp_path / third.version, "--camera", "a").output

    assert third.version in oddlane("list").output
    listed = [line.split()[1] for line in oddlane("list", "--camera", "a").output.splitlines()[1:]]
    assert listed == [third.version, second.version, first.version]
    assert decode_rules(oddlane("show", second.version, "--camera", "a").stdout_bytes) == second
    for expected in (second, first):
        assert oddlane("rollback", "--camera", "a").exit_code == 0
        assert store.current("a") == expected
    assert "no rules older" in oddlane("rollback", "--camera", "a").output
    oddlane("rollback", third.version, "--camera", "a")
    assert store.current("a") == third


def test_a_schedule_cannot_replace_settled_rules_with_provisional_ones(oddlane, store, rules, tmp_path):
    basis = msgspec.structs.replace(rules.basis, provisional=True)
    thin = revise(msgspec.structs.replace(rules, basis=basis), Site())
    (tmp_path / "thin.json").write_bytes(encode_rules(thin))
    store.publish("a", rules)
    refused = oddlane("publish", tmp_path / "thin.json", "--camera", "a")
    assert (refused.exit_code, store.current("a")) == (1, rules)
    assert "add --yes" in refused.output
    oddlane("publish", tmp_path / "thin.json", "--camera", "a", "--yes")
    assert store.current("a") == thin


def test_a_running_worker_switches_one_cameras_rules_and_leaves_the_others(deployment, store, rules, traffic):
    worker, later = deployment.start("worker"), variant(rules, 1)
    waiting = zip(records("a", traffic), records("b", traffic), strict=True)

    def comes_to_use(a, b):
        deployment.send(Topic.TRACKS, next(waiting))
        uses = [worker.metric("oddlane_rules", source=name, version=v) for name, v in (("a", a), ("b", b))]
        return uses == [1, 1] and worker.metric("oddlane_rules") == 2

    store.publish("b", rules)
    worker.wait_for_log("working on partitions")
    wait_for(lambda: comes_to_use("none", rules.version))
    store.publish("a", later)
    wait_for(lambda: comes_to_use(later.version, rules.version))


def test_mistakes_get_one_line(oddlane, deployment, tmp_path):
    (tmp_path / "notes.json").write_text("{}")
    results = {
        "notes.json": oddlane("publish", tmp_path / "notes.json", "--camera", "a"),
        "has no published rules": oddlane("show", "--camera", "a"),
        "no rules of version abc": oddlane("rollback", "abc", "--camera", "a"),
    }
    deployment.environment["ODDLANE_REDIS__URL"] = f"unix://{tmp_path}/no-server"
    results["cannot use Redis"] = oddlane("list")
    for words, result in results.items():
        assert (result.exit_code, result.output.count("\n")) == (1, 1)
        assert words in result.output


def test_only_the_newest_publications_are_kept(store, rules):
    for number in range(KEPT_PUBLICATIONS + 2):
        newest = store.publish("a", variant(rules, number))
    assert len(store.history("a")) == KEPT_PUBLICATIONS
    assert store.find("a") == newest


def test_a_camera_learns_until_rules_come_and_changes_them_at_the_same_batch_on_every_reading(
    deployment, store, rules, traffic
):
    values = records("a", traffic)
    learning, state = feed(deployment, values[:10], [time.time() - 60] * 10)
    assert [(anomaly["kind"], anomaly["open"]) for anomaly in learning] == [("learning", True)]

    first = store.publish("a", rules)
    time.sleep(0.01)
    second = store.publish("a", variant(rules, 1))
    moments = [first.published, first.published + NOTICE_SECONDS, second.published + NOTICE_SECONDS]
    times = [moments[0]] * 10 + [moments[1]] * 280 + [moments[2]] * (len(values) - 300)
    anomalies, _ = feed(deployment, values[10:], times, state)

    ended = kept(anomalies)[learning[0]["id"]]
    assert (ended["open"], ended["end"]) == (False, json.loads(values[20][1])["start"])
    change = json.loads(values[300][1])["start"]
    new = [anomaly for anomaly in anomalies if anomaly["revision"] == 0 and "track_id" in anomaly]
    assert {a["rules_version"] for a in new if a["detected_at"] < change - 1} == {first.version}
    assert {a["rules_version"] for a in new if a["detected_at"] > change} == {second.version}
    store.publish("a", variant(rules, 2))
    assert feed(deployment, values[10:], times, state)[0] == anomalies


def test_a_backlog_from_before_the_first_rules_is_judged_by_them(deployment, store, rules, traffic):
    store.publish("a", rules)
    values = records("a", traffic)
    assert kept(feed(deployment, values, [time.time() - 3600] * len(values))[0]) == replayed(
        "a", traffic, rules
    )


def test_time_that_goes_back_begins_a_new_recording(deployment, store, rules, traffic):
    store.publish("a", rules)
    stray = replace(traffic.between(0, 0), start=1e10, end=1e10 + 1)
    values = [(b"a", encode_tracks(stray, "a", sender="wrong clock")), *records("a", traffic)]
    assert kept(feed(deployment, values, [time.time()] * len(values))[0]) == replayed("a", traffic, rules)


def test_rules_of_a_later_format_are_refused_and_the_old_ones_stay(
    deployment, redis, store, rules, traffic, caplog
):
    first, values = store.publish("a", rules), records("a", traffic)
    key = f"{deployment.settings.kafka.prefix}:rules:a"
    Redis(port=redis.port).xadd(
        key, {"version": "later", "rules": '{"format": 99}'}, f"{int(time.time()) + 60}000"
    )
    times = [first.published] * 100 + [time.time() + 100] * (len(values) - 100)
    assert kept(feed(deployment, values, times)[0]) == replayed("a", traffic, rules)
    assert caplog.text.count("rules later are not used") == 1

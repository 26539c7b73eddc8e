"""Tracks through Kafka give what replay gives."""

import ast
import json
import re
import signal
import sys
from pathlib import Path

import confluent_kafka
import jsonschema
import pytest

from streams.replay import replay
from streams.rules_store import RulesStore
from streams.schemas import schema_of
from streams.topics import Topic
from tests.servers import Command, wait_for
from tests.streams.oracle import as_json, kept, poison, records, replayed
from tracking.tables import write_tracks

DOCS = Path(__file__).parents[2] / "docs"


def test_the_commands_give_the_anomalies_of_replay_on_topics_that_match_their_schemas(
    deployment, kafka, traffic, learning, tmp_path
):
    write_tracks([learning], tmp_path / "learning.parquet")
    write_tracks([traffic], tmp_path / "traffic.parquet")
    worker = deployment.start("worker")
    deployment.run("mine", "learning.parquet", "--out", "rules.json")
    deployment.run("rules", "publish", "rules.json", "--camera", "high street")
    deployment.run("ingest", "traffic.parquet", "--camera", "high street")
    deployment.run(
        "replay", "traffic.parquet", "--rules", "rules.json", "--source", "high street", "--out", "out"
    )
    deployment.wait_until_processed(Topic.TRACKS, "traffic")

    expected = kept(map(json.loads, (tmp_path / "out/anomalies.jsonl").read_text().splitlines()))
    assert expected
    assert kept(deployment.read(Topic.ANOMALIES)) == expected
    assert worker.metric("oddlane_observations_total") == len(traffic)
    assert worker.metric("oddlane_anomalies_total", source="high street") == len(expected)
    version = json.loads((tmp_path / "rules.json").read_text())["version"]
    wait_for(lambda: worker.metric("oddlane_rules") == worker.metric("oddlane_rules", version=version) == 1)
    for topic in set(Topic) - {Topic.ELLIPSOIDS, Topic.CLUSTERS, Topic.DEAD_LETTERS}:
        messages, validator = deployment.read(topic), jsonschema.Draft202012Validator(schema_of(topic))
        assert messages, topic
        for message in messages[:: 1 + len(messages) // 30]:
            validator.validate(message)

    topic = Topic.ANOMALIES.on(deployment.settings.kafka)
    consumer = Command(
        [sys.executable, DOCS / "consumer.py", kafka.address, topic], None, tmp_path / "consumer"
    )
    deployment.commands.append(consumer)
    wait_for(lambda: set(re.findall(r"^(\w+) closed high street", consumer.log, re.M)) == set(expected))


def test_poison_and_a_kill_in_mid_run_change_nothing(deployment, traffic, rules):
    RulesStore(deployment.settings).publish("a", rules)
    good = records("a", traffic)
    bad = poison(good[200][1])
    repeats = good[150:200]
    deployment.send(Topic.TRACKS, [*good[:200], *((b"a", value) for value in bad.values()), *repeats])
    worker = deployment.start("worker")
    deployment.wait_until_processed(Topic.TRACKS, "traffic")
    deployment.send(Topic.TRACKS, good[200:400])
    wait_for(lambda: worker.metric("oddlane_records_total") > 300)
    worker.stop(signal.SIGKILL)
    deployment.send(Topic.TRACKS, good[400:])
    deployment.start("worker")
    deployment.wait_until_processed(Topic.TRACKS, "traffic")

    assert kept(deployment.read(Topic.ANOMALIES)) == replayed("a", traffic, rules)
    assert re.findall(r"offset (\d+) of partition . goes to dead-letters", worker.log) == ["200"]
    letters = deployment.read(Topic.DEAD_LETTERS)
    assert [letter["offset"] for letter in letters] == list(range(200, 206))
    for letter, reason in zip(letters, bad, strict=True):
        assert reason in letter["reason"]
        jsonschema.validate(letter, schema_of(Topic.DEAD_LETTERS))
    journeys = {message["offset"]: message["events"] for message in deployment.read(Topic.JOURNEYS)}
    expected = as_json(replay("a", [traffic], rules).journeys)
    assert [journey for events in journeys.values() for journey in events] == expected


def test_the_broker_unpacks_other_clients_codecs_and_refuses_what_unpacks_too_large(deployment, kafka):
    deployment.send(Topic.TRACKS, [])
    producer = confluent_kafka.Producer(
        {"bootstrap.servers": kafka.address, "compression.type": "zstd", "message.max.bytes": 10**8}
    )
    errors = []
    for value in (b"[" + b" " * 1000 + b"1]", b"[" + b" " * 20_000_000 + b"2]"):
        topic = Topic.TRACKS.on(deployment.settings.kafka)
        producer.produce(
            topic, value, b"a", on_delivery=lambda error, _: errors.append(error and error.name())
        )
        producer.flush(60)
    assert errors == [None, "MSG_SIZE_TOO_LARGE"]
    assert deployment.read(Topic.TRACKS) == [[1]]


@pytest.mark.parametrize("topic", Topic)
def test_the_published_schema_is_that_of_the_message_type(topic):
    published = json.loads((DOCS / "schemas" / f"{topic}.json").read_text())
    jsonschema.Draft202012Validator.check_schema(published)
    assert published == as_json(schema_of(topic)), "run: python -m streams.schemas docs/schemas"


def test_the_example_consumer_imports_nothing_of_ours():
    nodes = list(ast.walk(ast.parse((DOCS / "consumer.py").read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert modules - sys.stdlib_module_names == {"aiokafka"}

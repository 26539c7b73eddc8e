"""Nodes and the worker as processes, on real Kafka, Redis and Mosquitto."""

import json
import os
import signal
import time

import msgspec
import psutil
import pytest
from msgspec.structs import replace
from paho.mqtt import publish

from deploy.servers import Mosquitto
from detectors.anomaly import Anomaly, last_revisions
from detectors.sensors.messages import Clusters, Watermark
from streams.topics import Topic
from tests.sensors.scenes import DAY, START, Scene, troubled
from tests.servers import running, wait_for

NODE = ["sensors", "node", "--channels", "temperature,humidity", "--network", "lab"]


@pytest.fixture
def lab(deployment):
    """Windows are closed only by the tests' own watermarks, so that a slow machine changes nothing."""
    deployment.environment["ODDLANE_SENSORS__GRACE_SECONDS"] = "3600"
    return deployment


def send(deployment, *messages):
    values = [message if isinstance(message, bytes) else msgspec.json.encode(message) for message in messages]
    deployment.send(Topic.ELLIPSOIDS, [(b"lab", value) for value in values])


def close_until(deployment, day):
    send(deployment, Watermark(version=1, network="lab", time=START + day * DAY))


def mqtt_send(broker, messages):
    publish.multiple([(topic, payload, 1) for topic, payload in messages], "127.0.0.1", broker.port)


def assert_equals_replay(deployment, scene):
    deployment.wait_until_processed(Topic.ELLIPSOIDS, "sensors")
    assert (
        last_revisions(msgspec.convert(deployment.read(Topic.ANOMALIES), list[Anomaly])) == scene.anomalies()
    )
    clusters = {each.end: each for each in msgspec.convert(deployment.read(Topic.CLUSTERS), list[Clusters])}
    assert list(clusters.values()) == [each for each in scene.published() if isinstance(each, Clusters)]


def test_a_worker_killed_in_mid_run_ends_with_replays_anomalies(lab):
    scene = troubled(days=9)
    (lab.folder / "readings.csv").write_text(scene.csv())
    worker = lab.start("sensors", "worker")
    assert "readings of 8 nodes (left out: 576 incomplete)" in lab.run(*NODE, "readings.csv")
    close_until(lab, 3)
    lab.wait_until_processed(Topic.ELLIPSOIDS, "sensors")
    worker.stop(signal.SIGKILL)

    # The second dies with output published that no checkpoint covers.
    lab.environment["ODDLANE_WORKER__CHECKPOINT_SECONDS"] = "300"
    worker = lab.start("sensors", "worker")
    close_until(lab, 6)
    wait_for(lambda: len(lab.read(Topic.CLUSTERS)) == 6)
    assert worker.metric("oddlane_sensor_nodes", state="stuck") == 2
    worker.stop(signal.SIGKILL)

    lab.environment["ODDLANE_WORKER__CHECKPOINT_SECONDS"] = "0.3"
    lab.start("sensors", "worker")
    close_until(lab, 9)
    assert_equals_replay(lab, scene)
    assert len(lab.read(Topic.CLUSTERS)) == 12 and not lab.read(Topic.DEAD_LETTERS)


def test_bad_messages_become_dead_letters_between_good_ones(lab):
    good = Scene(nodes=3, days=2).summaries()
    ahead = {name: getattr(good[0], name) + 40_000 * DAY for name in ("start", "end", "first", "last")}
    bad = {
        "unreadable": b'{"type": "ellipsoid", "mean": [NaN',
        "version 2": replace(good[3], version=2),
        "another dimension": replace(good[3], mean=[1.0]),
        "impossible covariance": replace(good[3], covariance=[[1.0, 5], [5, 1]]),
        "length <= 16": replace(good[3], channels=list(map(str, range(20_000)))),
        "ahead of Kafka's clock": replace(good[0], **ahead),
        "is late": good[0],
    }
    lab.start("sensors", "worker")
    send(lab, *good[:3])
    close_until(lab, 1)
    send(lab, good[3], *bad.values(), *good[3:])
    close_until(lab, 2)
    assert_equals_replay(lab, Scene(nodes=3, days=2))
    for reason, letter in zip(bad, lab.read(Topic.DEAD_LETTERS), strict=True):
        assert reason in letter["reason"]


def test_the_clock_closes_windows_and_notices_a_network_that_stops(deployment):
    deployment.environment["ODDLANE_SENSORS__GRACE_SECONDS"] = "1"
    os.mkfifo(deployment.folder / "pipe")
    deployment.start("sensors", "worker")
    node = deployment.start(*NODE, "--window", "1s", "--node", "roof", "pipe")
    with (deployment.folder / "pipe").open("w") as pipe:
        print('{"temperature": 20, "humidity": 50}', file=pipe, flush=True)
        [silence] = wait_for(lambda: deployment.read(Topic.ANOMALIES))
        assert node.stop() == 0
    assert (silence["node"], silence["kind"]) == ("roof", "silent")
    assert [view["mean"] for each in deployment.read(Topic.CLUSTERS) for view in each["nodes"]] == [[20, 50]]


def test_nodes_reach_a_worker_over_mqtt_even_while_it_is_away(lab, mosquitto):
    lab.environment["ODDLANE_SENSORS__MQTT_URL"] = f"mqtt://{mosquitto.address}"
    worker, scene, prefix = lab.start("sensors", "worker"), troubled(), lab.settings.kafka.prefix
    worker.wait_for_log("subscribed to")
    worker.stop(signal.SIGKILL)
    (lab.folder / "readings.csv").write_text(scene.csv())
    lab.run(*NODE, "readings.csv", "--to", "mqtt")
    forged = msgspec.json.encode(scene.anomalies("node")[0])
    bad = [("ellipsoids", b"{"), ("ellipsoids", b" " * 100_000), ("anomalies", forged)]
    mqtt_send(mosquitto, [(f"{prefix}/{topic}/lab", payload) for topic, payload in bad])

    lab.start("sensors", "worker")
    wait_for(lambda: len(lab.read(Topic.DEAD_LETTERS)) == 3)
    wait_for(lambda: len(lab.read(Topic.ELLIPSOIDS)) >= len(scene.summaries()))
    close_until(lab, 6)
    wait_for(lambda: len(lab.read(Topic.ANOMALIES)) >= sum(isinstance(m, Anomaly) for m in scene.published()))
    assert_equals_replay(lab, scene)
    reasons = [letter["reason"] for letter in lab.read(Topic.DEAD_LETTERS)]
    assert (
        "unreadable" in reasons[0] and "over the limit" in reasons[1] and "only report readings" in reasons[2]
    )


def test_a_gateway_takes_readings_from_mqtt_through_an_outage_and_sends_the_rest_on_stopping(lab):
    def reading(node, value):
        return f"lab/{node}", json.dumps({"time": moment + value, "temperature": value, "humidity": 50})

    moment = time.time() // DAY * DAY - DAY
    with running(Mosquitto) as broker:
        lab.environment["ODDLANE_SENSORS__MQTT_URL"] = f"mqtt://user:s3cret@{broker.address}"
        node = lab.start(*NODE, "--mqtt-topic", "lab/+")
        node.wait_for_log("subscribed to")
        refused = [
            ("lab/a", b"\xff"),
            ("lab/a", b"[" * 30_000),
            ("lab/a", b" " * 900_000),
            reading("x" * 70, 1),
        ]
        mqtt_send(broker, [reading("a", 1), *refused, ("lab/a", b" " * 20_000_000), reading("b", 5)])
        wait_for(lambda: node.metric("oddlane_sensor_readings_total", outcome="used") == 2)
        assert node.metric("oddlane_sensor_readings_total", outcome="refused") == 4
        assert psutil.Process(node.pid).memory_info().rss < 80e6
        broker.stop()
        assert "s3cret" not in wait_for(lambda: node.troubles().get("mqtt in"))
        broker.start()
        wait_for(lambda: node.log.count("subscribed to") == 2)
        mqtt_send(broker, [reading("a", 3)])
        wait_for(lambda: node.metric("oddlane_sensor_readings_total", outcome="used") == 3)
        assert node.stop() == 0 and "s3cret" not in node.log
    assert {each["node"]: each["mean"][0] for each in lab.read(Topic.ELLIPSOIDS)} == {"lab/a": 2, "lab/b": 5}


def test_a_gateway_of_500_nodes_stays_under_80_mb_and_loads_nothing_heavy(lab):
    os.mkfifo(lab.folder / "pipe")
    node = lab.start(*NODE, "pipe")
    with (lab.folder / "pipe").open("w") as pipe:
        print(Scene(nodes=500, days=2).csv(), file=pipe, flush=True)
        wait_for(lambda: node.metric("oddlane_sensor_readings_total", outcome="used") == 500 * 576)
        process = psutil.Process(node.pid)
        assert process.memory_info().rss < 80e6
        libraries = " ".join(region.path for region in process.memory_maps())
        assert not any(f"/{name}" in libraries for name in ("cv2", "av/", "openvino", "polars", "scipy/"))
    assert node.wait(120) == 0 and len(lab.read(Topic.ELLIPSOIDS)) == 1000


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("time,node,temperature,humidity\n31/01/2025 10:00,1,2,3\n", [], "neither Unix time"),
        ("", [], "ended with 0 readings"),
        ("x" * 1_000_000, [], "over the limit"),
        ("", ["--to", "mqtt"], "set mqtt_url"),
    ],
    ids=range(4),
)
def test_a_node_refuses_input_that_it_cannot_use(lab, text, options, reason):
    (lab.folder / "readings.csv").write_text(text)
    log = lab.run(*NODE, "readings.csv", *options, status=1)
    assert reason in log.splitlines()[-1] and "Traceback" not in log

"""From cameras and files to the tracks topic, and back out of it for mining."""

import json
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from dataclasses import replace

import confluent_kafka
import numpy as np
import pytest

from deploy.servers import Kafka
from detectors.traffic.mining import mine
from detectors.traffic.rules import decode_rules, encode_rules
from oddlane.demo.video import render_video
from oddlane.deployment.past import read_moment
from streams.history import read_tracks_topic
from streams.ingest.feed import Feed
from streams.ingest.spool import Spool
from streams.messages import encode_tracks
from streams.monitoring import Health
from streams.topics import Topic
from tests.servers import Deployment, rtsp_camera, running, wait_for
from tests.streams.oracle import records
from tracking.errors import InputError
from tracking.tables import write_tracks
from tracking.tracks import concatenate


def rows(tracks):
    return [
        (tracks.ids[track], *row) for track, *row in zip(tracks.track, tracks.time, *tracks.xy.T, strict=True)
    ]


def watch_over_rtsp(deployment, kafka, mediamtx, video):
    """Tracks as librdkafka's own consumer reads them, and the running ingest."""
    deployment.send(Topic.TRACKS, [])
    consumer = confluent_kafka.Consumer(
        {
            "bootstrap.servers": kafka.address,
            "group.id": str(deployment.folder),
            "auto.offset.reset": "earliest",
        }
    )
    consumer.subscribe([Topic.TRACKS.on(deployment.settings.kafka)])
    batches = []

    def has_seen_traffic():
        for message in consumer.consume(100, 0.2):
            assert message.key() == b"gate"
            batches.append(json.loads(message.value()))
        return sum(len(batch["time"]) for batch in batches) > 30

    with rtsp_camera(mediamtx, video, video.stem) as url:
        ingest = deployment.start(
            "ingest", f"{url}?password=hunter2", "--camera", "gate", "--detector", "motion"
        )
        wait_for(has_seen_traffic)
    consumer.close()
    return batches, ingest


def test_a_real_clip_over_rtsp_arrives_at_a_stock_consumer(deployment, kafka, mediamtx, shared):
    clip = min((shared / "data/video").glob("london-*.mp4"))
    batches, _ = watch_over_rtsp(deployment, kafka, mediamtx, clip)
    assert batches[-1]["picture"] == [352, 288]
    assert abs(batches[-1]["end"] - time.time()) < 120
    assert all(batch["end"] - batch["start"] <= 0.5001 for batch in batches)


def test_a_camera_that_goes_away_shows_in_health_and_its_password_nowhere(
    deployment, kafka, mediamtx, tmp_path
):
    render_video(tmp_path / "whole.mp4", seconds=24)
    # The demo's road is empty at first.
    cut = ["ffmpeg", "-v", "error", "-ss", "16", "-i", "whole.mp4", "-c", "copy", "busy.mp4"]
    subprocess.run(cut, cwd=tmp_path, check=True)
    _, ingest = watch_over_rtsp(deployment, kafka, mediamtx, tmp_path / "busy.mp4")
    wait_for(lambda: "offline" in ingest.troubles().get("camera gate", ""))
    assert ingest.metric("oddlane_frames_total", source="gate") > 10
    assert ingest.metric("oddlane_last_frame_age_seconds", source="gate") > 0.5
    pages = ingest.get("/metrics") + ingest.get("/health")
    assert ingest.stop() == 0
    batches = deployment.read(Topic.TRACKS)
    assert batches[-1]["fault"] == "offline"
    assert "hunter2" not in ingest.log + pages + json.dumps(batches)


def test_two_files_come_whole_and_in_order_through_an_outage_with_a_restart_in_it(redis, traffic, tmp_path):
    write_tracks([traffic], tmp_path / "traffic.parquet")
    (tmp_path / "oddlane.toml").write_text(
        "storage.spool_megabytes = 0.2\n" + "".join(f'cameras.{n}.source = "traffic.parquet"\n' for n in "ab")
    )
    with running(Kafka) as kafka, Deployment(kafka, redis, tmp_path) as deployment:
        kafka.stop()
        ingest = deployment.start("ingest")
        wait_for(lambda: ingest.metric("oddlane_spool_bytes", source="a") >= 200_000)
        assert "another `oddlane ingest`" in deployment.run("ingest", status=1)
        assert "wait in the spool" in ingest.troubles()["kafka"]
        assert ingest.metric("oddlane_spool_bytes", source="a") < 220_000
        ingest.stop(signal.SIGKILL)
        ingest = deployment.start("ingest")
        kafka.start()
        assert ingest.wait(120) == 0

        for camera in "ab":
            batches = [batch for batch in deployment.read(Topic.TRACKS) if batch["source"] == camera]
            assert [batch["start"] for batch in batches[1:]] == [batch["end"] for batch in batches[:-1]]
            assert [batch.get("last", False) for batch in batches] == [False] * (len(batches) - 1) + [True]
            assert rows(read_tracks_topic(deployment.settings.kafka, camera)) == rows(traffic)


def test_a_live_camera_drops_its_oldest_tracks_when_the_spool_is_full(traffic, tmp_path):
    spool, health, batches = Spool(tmp_path / "spool", 100_000), Health(), list(traffic.batches(0.5))
    Feed("a", batches, spool).fill_spool(threading.Event(), health, lambda: None)
    starts = [json.loads(value)["start"] for _, value in spool.oldest(10_000)]
    assert 10 < len(starts) == len(spool) < len(batches)
    assert starts[:-1] == [batch.start for batch in batches[1 - len(starts) :]]
    assert "dropped" in health.troubles["spool of a"]
    spool.close()
    assert (tmp_path / "spool").stat().st_size < 110_000


def test_a_spool_of_a_later_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "spool")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="later Oddlane"):
        Spool(tmp_path / "spool", 1000)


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


def test_mining_the_topic_gives_the_rules_of_the_same_batches(deployment, learning, tmp_path):
    deployment.send(Topic.TRACKS, records("a", learning))
    deployment.run("mine", "--camera", "a", "--since", "0", "--until", "1h", "--out", "rules.json")
    mined = decode_rules((tmp_path / "rules.json").read_bytes())
    assert mined == decode_rules(encode_rules(mine(concatenate(list(learning.batches(0.5))))))


def test_times_on_the_command_line():
    assert read_moment("1800") == 1800
    assert read_moment("1970-01-02") == read_moment("1970-01-02T01:00+01:00") == 86400
    assert read_moment("24H") == pytest.approx(time.time() - 86400, abs=60)
    with pytest.raises(InputError, match="not a time"):
        read_moment("01/02/2027")

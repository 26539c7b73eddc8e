"""From cameras and files to the tracks topic."""

import json
import signal
import socket
import subprocess
import threading
import time

import confluent_kafka

from deploy.servers import Kafka
from oddlane.demo.video import render_video
from streams.history import read_tracks_topic
from streams.ingest.feed import Feed
from streams.ingest.spool import Spool
from streams.monitoring import Health
from streams.topics import Topic
from tests.servers import Deployment, rtsp_camera, running, wait_for
from tests.streams.oracle import rows
from tracking.tables import write_tracks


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


def test_a_server_that_sends_nothing_shows_in_health_and_does_not_hold_up_a_stop(deployment):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"rtsp://admin:hunter2@127.0.0.1:{silent.getsockname()[1]}/stream"
        ingest = deployment.start("ingest", url, "--camera", "gate", "--detector", "motion")
        wait_for(lambda: ingest.metric("oddlane_reconnections_total", source="gate"))
        assert ingest.troubles()["camera gate"] == "offline: no answer in time"
        assert ingest.stop() == 0
    assert {batch["fault"] for batch in deployment.read(Topic.TRACKS)} == {"offline"}
    assert "hunter2" not in ingest.log


def test_a_file_at_its_own_pace_gives_the_batches_of_one_sent_flat_out(deployment, traffic, tmp_path):
    write_tracks([traffic.between(100, 103)], tmp_path / "short.parquet")
    sources = "".join(f'cameras.{name}.source = "short.parquet"\n' for name in ("paced", "flat"))
    (tmp_path / "oddlane.toml").write_text(sources + "cameras.paced.real_time = true")
    began = time.monotonic()
    deployment.run("ingest")
    assert time.monotonic() - began > 2.9
    sent = deployment.read(Topic.TRACKS)
    paced, flat = (
        [batch | {"source": "", "sender": ""} for batch in sent if batch["source"] == name]
        for name in ("paced", "flat")
    )
    assert len(paced) > 5
    assert paced == flat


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

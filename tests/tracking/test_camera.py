"""Live cameras, played by servers on this machine."""

import itertools
import logging
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from tests.servers import rtsp_camera, wait_for
from tests.tracking.scenes import Sees, ffmpeg, paths
from tracking.camera import Camera, public_address
from tracking.pipeline import track_camera, track_recording

SECRET = "hunter2"


@pytest.fixture(scope="module")
def packets(clip, tmp_path_factory):
    """The clip as a transport stream."""
    ffmpeg("-i", clip, "-c", "copy", path := tmp_path_factory.mktemp("stream") / "clip.ts")
    return path.read_bytes()


@contextmanager
def http_camera(*answers):
    """Each connection gets the next answer, and is then held open in silence."""
    waiting, over = list(answers), threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                if waiting and (answer := waiting.pop(0)):
                    self.request.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + answer)
            over.wait()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://admin:{SECRET}@127.0.0.1:{server.server_address[1]}/video?key={SECRET}"
        finally:
            over.set()
            server.shutdown()


@contextmanager
def opened(url, timeout=1.0):
    camera = Camera(url, timeout)
    camera.open()
    try:
        yield camera
    finally:
        camera.close()


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_server_that_sends_nothing_is_timed_out_retried_and_shown_offline(motion, caplog, scheme):
    caplog.set_level(logging.DEBUG)
    stop, batches = threading.Event(), []
    with http_camera() as url:
        live = track_camera(url.replace("http", scheme), motion, stop, timeout=0.5)
        for batch in live:
            batches.append(batch)
            if live.camera.reconnections >= 2:
                stop.set()
    assert {batch.fault for batch in batches} == {"offline"}
    assert live.camera.problem == "no answer in time"
    assert "no answer in time" in caplog.text and SECRET not in caplog.text


def test_a_stream_that_goes_quiet_with_its_socket_open_is_opened_again(packets):
    with http_camera(packets, packets) as url, opened(url) as camera:
        wait_for(lambda: camera.reconnections and camera.frames > 200)


def test_damaged_frames_are_counted_and_the_rest_come(packets):
    data = bytearray(packets)
    for start in range(len(data) // 3, len(data) * 2 // 3, 1500):
        data[start : start + 40] = bytes(range(40))
    with http_camera(bytes(data)) as url, opened(url, timeout=30) as camera:
        wait_for(lambda: camera.frames + camera.drops >= 140)
        assert 50 < camera.frames < 150 and camera.drops and not camera.reconnections


def test_a_burst_loses_no_frame_and_a_leap_of_the_cameras_clock_is_ignored(clip, packets, tmp_path):
    ffmpeg("-i", clip, "-c", "copy", "-output_ts_offset", 3600, tmp_path / "later.ts")
    with http_camera(packets + (tmp_path / "later.ts").read_bytes()) as url, opened(url, 30) as camera:
        times = []
        for _ in range(280):
            times.append(camera.read(30).time)
            time.sleep(0.003)  # slower than decoding
        assert camera.drops < 5
    assert times[-1] - times[0] < 60
    assert np.median(np.diff(times)) == pytest.approx(0.04, abs=0.001)


def test_a_slow_detector_drops_frames_and_the_delay_stays_bounded(clip):
    class Slow(Sees):
        def look(self, frame, activity, tracked):
            time.sleep(1.5)
            return super().look(frame, activity, tracked)

    waits = []
    live = track_camera(
        str(clip),
        Slow(lambda _: {}),
        threading.Event(),
        on_frame=lambda frame: waits.append(live.camera.last_frame_time - frame.time),
    )
    assert not any(batch.fault for batch in live)
    assert live.camera.drops > 0 and len(waits) + live.camera.drops == 150
    assert np.median(waits) < 1.1


def test_real_time_and_flat_out_give_the_same_tracks(clip, motion, monkeypatch):
    monkeypatch.setattr("tracking.camera.BACKLOG_SECONDS", 60)  # a busy machine must drop no frame
    monkeypatch.setattr("tracking.camera.MOST_WAITING_FRAMES", 1000)
    (replayed,) = paths(track_recording([clip], motion))
    batches = list(track_camera(str(clip), motion, threading.Event()))
    (live,) = paths(batches)
    np.testing.assert_allclose(live - (batches[0].start, 0, 0), replayed, atol=1e-5)


def test_an_rtsp_camera_resumes_after_an_outage_that_no_track_spans(clip, motion, mediamtx):
    stop, batches = threading.Event(), []

    def seen_since(index):
        return any(np.ptp(path[:, 1]) > 100 for path in paths(batches[index:])) if batches[index:] else False

    url, times = f"rtsp://{mediamtx.address}/junction", []
    live = track_camera(url, motion, stop, lambda frame: times.append(frame.time), timeout=5)
    reader = threading.Thread(target=lambda: [batches.append(batch) for batch in live])
    try:
        with rtsp_camera(mediamtx, clip, "junction"):
            reader.start()
            wait_for(lambda: seen_since(0))
        wait_for(lambda: batches[-1].fault == "offline")
        outage = len(batches)
        with rtsp_camera(mediamtx, clip, "junction"):
            wait_for(lambda: seen_since(outage))
    finally:
        stop.set()
        reader.join()
    before, after = ({name for b in part for name in b.ids} for part in (batches[:outage], batches[outage:]))
    assert not before & after
    assert all(a.end <= b.start for a, b in itertools.pairwise(batches))
    assert np.median(np.diff(times)) == pytest.approx(0.04, abs=0.001)


@pytest.mark.parametrize(
    ("url", "public"),
    [
        (f"rtsp://admin:{SECRET}@camera:554/stream1", "rtsp://camera:554/stream1"),
        (f"rtsp://admin:a@b/c#{SECRET}@camera/live", "rtsp://camera/live"),
        (f"http://camera/video.cgi?user=admin&pwd={SECRET}", "http://camera/video.cgi"),
        (f"http://camera/video.cgi?user=admin&pwd=a@{SECRET}", "http://camera/video.cgi"),
        (f"rtsp://camera/user=admin&password={SECRET}&channel=1", "rtsp://camera/"),
        ("junction.mp4", "junction.mp4"),
    ],
)
def test_the_public_address_holds_no_password(url, public):
    assert public_address(url) == public

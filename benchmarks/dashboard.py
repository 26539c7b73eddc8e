"""How fast the dashboard answers from a large history, and what open browsers cost the pipeline.

Run `python -m benchmarks.dashboard [views|browsers]`. The first needs about 2 GB of temporary disk.
"""

import multiprocessing
import random
import statistics
import sys
import tempfile
import threading
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from msgspec.structs import replace

from detectors.anomaly import anomaly_id
from detectors.traffic.events import Findings, SignalState
from detectors.traffic.rules import encode_rules
from oddlane.dashboard.history import Entry
from oddlane.dashboard.live import LiveCamera
from oddlane.dashboard.server import open_board
from oddlane.dashboard.watcher import Watcher, resume_camera
from oddlane.demo.video import FPS, render_video
from oddlane.evidence.recorder import Recorder
from oddlane.settings import Settings, StorageSettings
from tests.dashboard.rig import chromium, serving, watching
from tests.dashboard.samples import anomaly, demo_rules, demo_tracks, journey
from tracking.detection import load_detector
from tracking.pipeline import track_recording

ANOMALIES = 1_000_000
CAMERAS = 20
MONTH = 30 * 86400
BROWSERS = 10
VIDEO_SECONDS = 60
KINDS = [("point", kind) for kind in ("wrong_way", "off_road", "stopped", "too_fast")]
KINDS += [("sequence", "u_turn"), ("sequence", "wrong_lane_turn"), ("cooccurrence", "against_signal")]


def new_board(folder):
    return open_board(Settings(storage=StorageSettings(folder=Path(tempfile.mkdtemp(dir=folder)))))


def fill(board, now):
    """A month: a million anomalies over all cameras, and a million journeys and their phases at one."""
    rules, chance = demo_rules(), random.Random(0)
    for number in range(CAMERAS):
        board.cameras[f"camera-{number}"] = LiveCamera(f"camera-{number}", rules)
    board.cameras["camera-0"].show(demo_tracks().between(0, 120), None)
    model = anomaly(path=rules.routes[0].centre, usual_path=rules.routes[1].centre, explanation="x" * 160)
    for first in range(0, ANOMALIES, 20_000):
        found = Findings()
        for number in range(first, first + 20_000):
            moment, (level, kind) = now - MONTH * (1 - number / ANOMALIES), chance.choice(KINDS)
            changes = {"source": f"camera-{chance.randrange(CAMERAS)}", "level": level, "kind": kind}
            found.anomalies.append(replace(model, id=anomaly_id(number), detected_at=moment, **changes))
            road_user = chance.choice(("car", "car", "car", "truck", "bus", "bicycle"))
            found.journeys.append(journey(number, moment, chance.choice(rules.routes).movement, road_user))
            if number % 8 == 0:
                found.signal_states.append(SignalState(moment - 20, moment, f"phase {number // 8 % 4 + 1}"))
        board.record([Entry("camera-0", found, watched=[(now - MONTH, now)])])
    board.database.write("UPDATE anomalies SET verdict = 'confirmed' WHERE rowid <= 30")


def time_views(folder):
    now, camera = time.time(), "camera=camera-0"
    review = "anomalies?drawings=true"

    def filtered(query):
        return ["filters", f"activity?{query}", f"{review}&{query}"]

    views = {
        "Live": ["status", f"scene?{camera}", f"live?{camera}", f"{review}&limit=5"],
        "Review": ["filters", "activity", review],
        "Review, one camera and kind": filtered("source=camera-7&kind=u_turn"),
        "Review, the 30 oldest, which alone are confirmed": filtered("verdict=confirmed"),
        "Review, a level three weeks ago": filtered(f"level=point&until={now - 21 * 86400}"),
        "Review, half a million down": [f"{review}&before={anomaly_id(ANOMALIES // 2)}"],
        "Review, no match": filtered("level=point&kind=u_turn"),
        "Rules": [f"rules?{camera}"],
        "Counts, an hour": [f"counts?{camera}"],
        "Counts, a day": [f"counts?{camera}&seconds=86400"],
        "Counts, 30 days": [f"counts?{camera}&seconds={MONTH}"],
        "CSV export, a day": [f"counts.csv?{camera}&seconds=86400"],
        "CSV export, 30 days": [f"counts.csv?{camera}&seconds={MONTH}"],
    }
    with new_board(folder) as board, serving(board) as client:
        fill(board, now)
        print(f"History: {board.database.used_bytes() / 1e9:.2f} GB\n")
        print("| View | Median, ms | Slowest of 9, ms | CPU, ms |\n|---|---|---|---|")
        for view, paths in views.items():
            times, cpu = [], time.process_time()
            for _ in range(9):
                began = time.perf_counter()
                for path in paths:
                    client.get(f"/api/{path}")
                times.append(1000 * (time.perf_counter() - began))
            cpu = 1000 * (time.process_time() - cpu) / 9
            print(f"| {view} | {statistics.median(times):.0f} | {max(times):.0f} | {cpu:.0f} |")


def ask_like_pages(client, wanted):
    """The Live view's requests, for 12.5 pictures a second and a list that changes every five seconds."""

    def ask(path, pause):
        connection = HTTPConnection(urlsplit(client.url).netloc)
        due = time.monotonic() + random.uniform(0, pause)
        while True:
            time.sleep(max(due - time.monotonic(), 0))
            due += pause
            if wanted.is_set():
                connection.request("GET", f"/api/{path}")
                connection.getresponse().read()

    for request in [
        ("live?camera=gate&limit=5", 0.4),
        ("status", 1),
        ("anomalies?limit=5&drawings=true", 5),
    ] * BROWSERS:
        threading.Thread(target=ask, args=request).start()


def frame_rate(board, video):
    """Frames a second, and a CPU second, when the whole of `watch` runs flat out."""
    with Recorder("gate", board.evidence) as recorder:
        board.database.write("DELETE FROM bookmarks")
        watcher = Watcher(board, resume_camera(board, "gate", demo_rules(), None), recorder)
        wall, cpu = time.perf_counter(), time.process_time()
        for tracks in track_recording(
            [video], load_detector("motion", threads=1), on_frame=recorder.add_frame
        ):
            watcher.process(tracks)
        frames = VIDEO_SECONDS * FPS
        return frames / (time.perf_counter() - wall), frames / (time.process_time() - cpu)


def time_pipeline(folder, video):
    context = multiprocessing.get_context("spawn")
    wanted, rates = context.Event(), {0: [], BROWSERS: []}
    with new_board(folder) as board, serving(board) as client:
        pages = context.Process(target=ask_like_pages, args=(client, wanted), daemon=True)
        pages.start()
        frame_rate(board, video)  # compiles, and cuts the evidence
        for browsers in list(rates) * 5:
            (wanted.set if browsers else wanted.clear)()
            rates[browsers].append(frame_rate(board, video))
        pages.kill()
    alone, watched = (
        [statistics.median(column) for column in zip(*runs, strict=True)] for runs in rates.values()
    )
    print(f"\n| | No browser | {BROWSERS} browsers | Cost |\n|---|---|---|---|")
    for measure, before, after in zip(
        ("Frames a second, flat out", "Frames a CPU second"), alone, watched, strict=True
    ):
        print(f"| {measure} | {before:.0f} | {after:.0f} | {1 - after / before:.1%} |")
    # On a busy machine the pipeline has less than a core, and the same requests weigh more. This is steady.
    print(f"\nTheir requests take {watched[0] * (1 / watched[1] - 1 / alone[1]):.1%} of a core.")


def time_real_browsers(folder, video):
    """At the camera's own pace. The main thread of `oddlane watch` does nothing but serve."""
    (folder / "rules.json").write_bytes(encode_rules(demo_rules()))
    count_pictures = (
        "shown = 0; new MutationObserver((changes) => (shown += changes.length))"
        ".observe(document, { subtree: true, attributeFilter: ['src'] })"
    )
    with chromium() as browser:
        pages = [browser.new_page(viewport={"width": 480, "height": 400}) for _ in range(BROWSERS)]
        with watching(folder, video, "--rules", folder / "rules.json") as (command, client):

            def serving_seconds():
                (main,) = (
                    thread for thread in psutil.Process(command.pid).threads() if thread.id == command.pid
                )
                return main.user_time + main.system_time

            for page in pages:
                page.add_init_script(count_pictures)
                page.goto(client.url)
                # Painting ten pictures in software takes three cores, which real viewers bring with them.
                page.add_style_tag(content="body { visibility: hidden }")
            time.sleep(10)
            shown, cpu, wall = (
                sum(page.evaluate("shown") for page in pages),
                serving_seconds(),
                time.monotonic(),
            )
            time.sleep(25)
            shown, cpu = sum(page.evaluate("shown") for page in pages) - shown, serving_seconds() - cpu
            wall = time.monotonic() - wall
    print(f"\n{BROWSERS} Chromium pages: serving takes {cpu / wall:.1%} of a core,", end=" ")
    print(f"and each gets {shown / BROWSERS / wall:.1f} pictures a second.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder, parts = Path(name), sys.argv[1:] or ["views", "browsers"]
        if "views" in parts:
            time_views(folder)
        if "browsers" in parts:
            render_video(folder / "demo.mp4", VIDEO_SECONDS)
            time_pipeline(folder, folder / "demo.mp4")
            time_real_browsers(folder, folder / "demo.mp4")

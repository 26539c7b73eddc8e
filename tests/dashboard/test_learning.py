"""The parts of `oddlane watch`, fed with the demo's tracks faster than a camera could."""

import asyncio
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace
from itertools import chain

import msgspec
import pytest

from detectors.traffic.rules import revise
from detectors.traffic.site import Site
from oddlane.dashboard import counts, history, kept_traffic, one_box
from oddlane.dashboard.kept_traffic import kept_tracks
from oddlane.dashboard.learner import Learner
from oddlane.dashboard.one_box import OneBox, name_cameras
from oddlane.dashboard.review import Search, find_anomalies
from oddlane.dashboard.side_process import SideProcess
from oddlane.dashboard.watcher import Watcher, resume_camera
from oddlane.evidence.recorder import Recorder
from streams.replay import replay
from tests.dashboard.samples import demo_rules, demo_tracks, straight_track
from tests.servers import wait_for
from tracking.errors import InputError
from tracking.tracks import Tracks


@pytest.fixture(scope="module")
def process():
    with closing(SideProcess(threading.Event())) as process:
        yield process


def start(board, rules=None, site=None):
    camera = resume_camera(board, "gate", rules, site)
    return camera, Watcher(board, camera, Recorder("gate", board.evidence))


def feed(watcher, first, last, **changes):
    for batch in demo_tracks().between(first, last).batches(5):
        watcher.process(replace(batch, **changes))
    watcher.store()


def counted(board):
    return counts.totals(board.database, "gate", (0, 1800), 60)[0].total()


def test_it_learns_across_a_restart_and_improves_provisional_rules_by_itself(board, process):
    camera, watcher = start(board)
    feed(watcher, 0, 80)
    Learner(board, camera, None, 0).step(process)
    assert camera.rules is None and 10 < camera.learning.seen < camera.learning.needed == 50

    camera, watcher = start(board)
    learning = Learner(board, camera, Site(sensitivity=0.7), 0)
    feed(watcher, 80, 200)
    learning.step(process)
    first = camera.rules
    assert first.basis.provisional and first.basis.start < 30 and first.site.sensitivity == 0.7

    feed(watcher, 200, 220)
    learning.step(process)
    assert camera.rules is first and counted(board) > 0

    board.correct(camera, lambda rules: Site(names={rules.arms[0].name: "Mill Road"}))
    feed(watcher, 220, 1300)
    learning.step(process)
    assert not camera.rules.basis.provisional and camera.learning.proposal is None
    assert list(camera.rules.site.names.values()) == ["Mill Road"]


def test_settled_rules_are_mined_on_schedule_and_wait_for_the_engineer(board, client, process):
    old = revise(msgspec.structs.replace(demo_rules(), signal=None), Site())
    camera, watcher = start(board, old)
    feed(watcher, 0, 1300)
    learning = Learner(board, camera, None, every=3600)
    learning.step(process)
    assert camera.learning.proposal is None

    board.record([history.Entry("gate", bookmarks={"mined_at": time.time() - 3601})])
    learning.step(process)
    camera, _ = start(board, old)
    assert camera.rules.version == old.version
    proposal = client.get("/api/rules", camera="gate")["proposal"]
    assert any("phase" in change.lower() for change in proposal["changes"])

    board.correct(camera, lambda _: Site(sensitivity=0.2))
    client.send("PUT", "/api/rules/version", {"version": proposal["version"]}, camera="gate")
    assert camera.rules.signal and camera.rules.site.sensitivity == 0.2
    assert start(board, old)[0].learning.proposal is None


def test_asking_too_early_says_why_and_keeps_the_rules(board, process):
    camera, watcher = start(board, demo_rules())
    feed(watcher, 0, 60)
    camera.learning.requested.set()
    Learner(board, camera, None, 0).step(process)
    assert "Too little traffic" in camera.learning.note and not camera.learning.requested.is_set()
    assert camera.rules is demo_rules()


def test_a_side_process_that_dies_is_reported_and_replaced(process):
    with pytest.raises(InputError, match="cut short"):
        process.call(exit, 1)
    assert process.call(abs, -3) == 3


def test_traffic_from_before_a_move_or_beyond_the_limit_is_not_learned_from(board, process, monkeypatch):
    camera, watcher = start(board, demo_rules())
    feed(watcher, 0, 100)
    feed(watcher, 100, 120, fault="moved")
    feed(watcher, 120, 300)
    assert kept_tracks(board.database, "gate").time[0] >= 120
    monkeypatch.setattr(kept_traffic, "KEPT_OBSERVATIONS", 3000)
    Learner(board, camera, None, 0).step(process)
    kept = kept_tracks(board.database, "gate")
    assert 1500 < len(kept) <= 3000 and kept.end == 300


def test_a_parked_car_does_not_fill_the_kept_traffic(board):
    _, watcher = start(board)
    for batch in straight_track(0, 1000).batches(5):
        watcher.process(batch)
    assert kept_tracks(board.database, "gate").time[-1] == pytest.approx(kept_traffic.PARKED_SECONDS, abs=1)


def test_a_restart_in_mid_traffic_counts_what_replay_counts(board):
    for first, last in (0, 95), (95, 200):
        _, watcher = start(board, demo_rules())
        feed(watcher, first, last)
    watcher.finish()
    watcher.store()
    assert counted(board) == len(replay("gate", [demo_tracks().between(0, 200)], demo_rules()).journeys) > 50


def test_a_rules_file_applies_once_so_that_corrections_outlive_a_restart(board):
    camera, _ = start(board, demo_rules())
    board.correct(camera, lambda _: Site(sensitivity=0.9))
    assert start(board, demo_rules())[0].rules.site.sensitivity == 0.9
    assert start(board, revise(demo_rules(), Site(sensitivity=0.1)))[0].rules.site.sensitivity == 0.1


def test_detection_goes_on_while_the_history_is_full_and_nothing_is_lost(board, monkeypatch):
    _, watcher = start(board, demo_rules())
    connect, pages = sqlite3.connect, board.database.read("PRAGMA page_count")[0][0]

    def connect_to_full_disk(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute(f"PRAGMA max_page_count = {pages}")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_to_full_disk)
        feed(watcher, 0, 200)
        assert "disk is full" in board.problems["history"]
    watcher.finish()
    watcher.store()
    assert not board.problems
    assert counted(board) == len(replay("gate", [demo_tracks().between(0, 200)], demo_rules()).journeys)


def test_accepting_a_moved_cameras_view_starts_a_new_tracker(board, monkeypatch):
    class Feed(chain):
        camera = None

    def stuck():
        for second in range(100):
            if second == 2:
                assert board.cameras["gate"].health == "moved"
                board.cameras["gate"].view_accepted.set()
            yield Tracks(second, second + 1, fault="moved")

    feeds = iter([Feed(stuck()), Feed([Tracks(3, 4)])])
    monkeypatch.setattr(one_box, "track_camera", lambda *_: next(feeds))

    async def watch_to_the_end():
        stop = asyncio.Event()
        watching = asyncio.create_task(OneBox(board, {"gate": "url"}, None, demo_rules(), None, 0)(stop))
        await asyncio.to_thread(
            wait_for, lambda: watching.done() or any(c.ended for c in board.cameras.values())
        )
        stop.set()
        await watching

    asyncio.run(watch_to_the_end())
    ((alert, _),) = find_anomalies(board.database, Search())
    assert (alert.kind, alert.end, alert.open) == ("camera_moved", 3, False)


def test_cameras_are_named_without_their_secrets():
    urls = ["rtsp://admin:secret@cam.test/live/?token=secret", "films/tuesday.mp4"]
    assert list(name_cameras(urls, ())) == ["cam.test/live", "tuesday"]
    with pytest.raises(InputError, match="own --name"):
        name_cameras(["rtsp://cam.test/live?channel=1", "rtsp://cam.test/live?channel=2"], ())
    with pytest.raises(InputError, match="one --name for each"):
        name_cameras(urls, ["gate"])

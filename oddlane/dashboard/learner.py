"""How `oddlane watch` gets its rules: by itself while they are provisional, and later by proposal."""

import logging
import math
import sqlite3
import threading
import time
from contextlib import closing

from detectors.traffic.changes import describe_changes
from detectors.traffic.mining import mine
from detectors.traffic.rules import Rules
from detectors.traffic.site import Site
from detectors.traffic.support import MINIMUM_VEHICLES, SETTLED_VEHICLES
from detectors.traffic.survey import count_vehicles
from oddlane.dashboard import history
from oddlane.dashboard.board import Board
from oddlane.dashboard.database import Database
from oddlane.dashboard.kept_traffic import forget_old_tracks, kept_tracks
from oddlane.dashboard.live import Learning, LiveCamera
from oddlane.dashboard.side_process import SideProcess
from tracking.errors import InputError

GROWTH = 1.5
"""Provisional rules are mined again each time that the traffic has grown by this factor."""
RETRY_GROWTH = 1.1
LEAST_PAUSE_SECONDS = 3
CPU_SHARE = 0.05
"""Of one core. Counting reads all the kept traffic, so it is done less often as that grows."""

log = logging.getLogger(__name__)


class Learner:
    """`every` is the seconds between two minings once the rules have settled; 0 means only when asked."""

    def __init__(self, board: Board, camera: LiveCamera, site: Site | None, every: float) -> None:
        self._board, self._camera, self._site, self._every = board, camera, site, every
        self._learning = camera.learning or Learning()
        self._tried_with = 0

    def run(self, stop: threading.Event) -> None:
        due = 0.0
        with closing(SideProcess(stop)) as process:
            while not stop.wait(0.2):
                if time.monotonic() >= due or self._learning.requested.is_set():
                    busy = process.cpu_seconds
                    self.step(process)
                    due = time.monotonic() + max(
                        LEAST_PAUSE_SECONDS, (process.cpu_seconds - busy) / CPU_SHARE
                    )

    def step(self, process: SideProcess) -> None:
        """Count the traffic, and mine if it is time to. What goes wrong is shown, and ends nothing."""
        try:
            forget_old_tracks(self._board.database, self._camera.name)
            if self._is_time(process):
                self._learning.requested.set()  # the page shows this as busy
                self._mine(process)
        except (InputError, sqlite3.OperationalError) as error:
            self._learning.note = f"No new rules: {str(error).rstrip('.')}."
            self._learning.requested.clear()

    def _is_time(self, process: SideProcess) -> bool:
        database, learning, rules = self._board.database, self._learning, self._camera.rules
        marks = history.bookmarks(database, self._camera.name)
        mined_at = marks.get("mined_at") or self._mark_mined()
        outdated = marks.get("learn_from", -math.inf) > mined_at
        if rules and not rules.basis.provisional:
            scheduled = self._every and time.time() - mined_at >= self._every
            needed = SETTLED_VEHICLES if outdated or scheduled else 0
        else:
            rests_on = rules.basis.vehicles if rules and not outdated else 0
            needed = min(max(math.ceil(GROWTH * rests_on), MINIMUM_VEHICLES), SETTLED_VEHICLES)
        before = learning.seen
        if needed:
            learning.seen = process.call(_count_kept, database, self._camera.name)
        else:
            process.close()
        # Traffic that gave no rules would give none again, so more is awaited.
        learning.needed = needed and max(needed, math.ceil(RETRY_GROWTH * self._tried_with))
        if not rules and learning.seen // 10 > before // 10:
            log.info(
                "%s: learning; %d of %d vehicles seen", self._camera.name, learning.seen, learning.needed
            )
        return learning.requested.is_set() or 0 < learning.needed <= learning.seen

    def _mine(self, process: SideProcess) -> None:
        board, camera, learning, rules = self._board, self._camera, self._learning, self._camera.rules
        self._tried_with = learning.seen
        mined = process.call(
            _mine_kept, board.database, camera.name, rules.site if rules else self._site, rules
        )
        self._tried_with = learning.seen if mined.basis.provisional else 0
        self._mark_mined()
        learning.note, vehicles = None, mined.basis.vehicles
        if not rules or (rules.basis.provisional and 0 < learning.needed <= learning.seen):
            board.use_learned(camera, mined)
            log.info("%s: using rules learned from %d vehicles", camera.name, vehicles)
        elif changes := describe_changes(rules, mined):
            board.propose(camera, mined)
            log.info("%s: new rules wait on the Rules page. %s", camera.name, " ".join(changes))
        else:
            board.propose(camera, None)
            learning.note = f"The last {vehicles:,} vehicles gave the same rules."
        learning.needed = 0
        learning.requested.clear()

    def _mark_mined(self) -> float:
        now = time.time()
        self._board.record([history.Entry(self._camera.name, bookmarks={"mined_at": now})])
        return now


def _count_kept(database: Database, camera: str) -> int:
    tracks = kept_tracks(database, camera)
    return 0 if tracks is None else count_vehicles(tracks)


def _mine_kept(database: Database, camera: str, site: Site | None, previous: Rules | None) -> Rules:
    if (tracks := kept_tracks(database, camera)) is None:
        raise InputError("no traffic has been seen yet")
    return mine(tracks, site, previous)

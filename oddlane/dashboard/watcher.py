"""One camera of `oddlane watch`: from its tracks to the live view, the history and the evidence."""

import logging
import math

import msgspec

from detectors.traffic.events import Findings
from detectors.traffic.junction import Junction
from detectors.traffic.rules import Rules, decode_rules
from detectors.traffic.site import Site
from oddlane.dashboard import history
from oddlane.dashboard.board import Board
from oddlane.dashboard.kept_traffic import Packer
from oddlane.dashboard.live import Learning, LiveCamera
from oddlane.evidence.recorder import Recorder
from tracking.errors import InputError
from tracking.tracks import Tracks

STORE_SECONDS = 5
"""The most that a crash loses. An anomaly is stored at once."""
MOST_UNSTORED = 10_000
"""Of each sort of record, while the history cannot be written."""

log = logging.getLogger(__name__)


def resume_camera(board: Board, name: str, rules: Rules | None, site: Site | None) -> LiveCamera:
    """The camera as it was left. Files apply when they are new, so a restart keeps the page's corrections."""
    marks = history.bookmarks(board.database, name)
    learning = Learning(proposal=decode_rules(marks["proposal"]) if marks.get("proposal") else None)
    camera = board.cameras[name] = LiveCamera(name, history.stored_rules(board.database, name), learning)
    given = {"given_rules": rules and rules.version, "given_site": site and msgspec.json.encode(site)}
    new = {mark: value for mark, value in given.items() if value and value != marks.get(mark)}
    if rules and "given_rules" in new:
        board.use_rules(camera, rules)
        board.propose(camera, None)
    if site and new and camera.rules:
        board.correct(camera, lambda _: site)
    board.record([history.Entry(name, bookmarks=new)])
    return camera


class Watcher:
    def __init__(self, board: Board, camera: LiveCamera, recorder: Recorder) -> None:
        self._board, self._camera, self._recorder = board, camera, recorder
        self._junction = self._restore()
        self._entry = history.Entry(camera.name)
        self._packer = Packer()
        self._stored_at = -math.inf

    def process(self, tracks: Tracks) -> None:
        camera, junction = self._camera, self._junction
        if (rules := camera.rules) and rules is not junction.rules:
            self._take(junction.adopt(rules))
        findings = junction.process(tracks)
        self._take(findings)
        self._recorder.add_tracks(tracks)
        camera.phase = junction.phase
        camera.show(tracks, self._recorder.pictures_between(tracks.start, tracks.end))
        self._entry.add_tracks(tracks)
        self._packer.add(tracks)
        if findings.anomalies or tracks.end - self._stored_at >= STORE_SECONDS:
            self._stored_at = tracks.end
            self.store()

    def finish(self) -> None:
        """A recording has ended."""
        self._take(self._junction.finish())
        self._junction = Junction(self._camera.name, self._camera.rules)
        self._camera.ended = True

    def store(self) -> None:
        entry, rules = self._entry, self._junction.rules
        entry.tracks = self._packer.take()
        entry.bookmarks |= {"junction": self._junction.save(), "junction_rules": rules and rules.version}
        if self._board.record([entry]):
            self._entry = history.Entry(entry.source)
        else:
            for records in (entry.findings.anomalies, entry.findings.journeys, entry.findings.signal_states):
                del records[:-MOST_UNSTORED]

    def _take(self, findings: Findings) -> None:
        self._entry.findings.extend(
            Findings(
                anomalies=findings.anomalies, journeys=findings.journeys, signal_states=findings.signal_states
            )
        )
        for anomaly in findings.anomalies:
            self._recorder.add_anomaly(anomaly)
            if anomaly.revision == 0:
                log.info("%s: %s", anomaly.source, anomaly.explanation)
                # Earlier traffic would now teach the wrong rules. Provisional ones just need more of it.
                settled = self._junction.rules and not self._junction.rules.basis.provisional
                if anomaly.kind == "camera_moved" or (anomaly.kind == "rules_do_not_fit" and settled):
                    self._entry.bookmarks["learn_from"] = anomaly.start

    def _restore(self) -> Junction:
        database, name = self._board.database, self._camera.name
        marks = history.bookmarks(database, name)
        if state := marks.get("junction"):
            version = marks["junction_rules"]
            try:
                return Junction(
                    name, history.stored_rules(database, name, version) if version else None, state
                )
            except InputError as error:
                log.warning(
                    "%s: road users that were in view at the last stop are forgotten: %s", name, error
                )
        return Junction(name, self._camera.rules)

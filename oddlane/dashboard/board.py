"""Everything that the dashboard shows and changes, whether one box or Kafka feeds it."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import time_ns

from msgspec.structs import replace

from detectors.anomaly import Anomaly
from detectors.traffic.rules import Rules, encode_rules, revise
from detectors.traffic.site import Site
from oddlane.dashboard import history
from oddlane.dashboard.database import Database
from oddlane.dashboard.live import LiveCamera
from oddlane.evidence.store import EvidenceStore
from tracking.errors import InputError

log = logging.getLogger(__name__)


@dataclass
class Board:
    database: Database
    evidence: EvidenceStore
    cameras: dict[str, LiveCamera] = field(default_factory=dict)
    networks: set[str] = field(default_factory=set)
    publish_rules: Callable[[str, Rules], object] | None = None
    """Hands rules to workers in other processes."""
    problems: dict[str, str] = field(default_factory=dict)
    """What is wrong now, by the part that it is wrong with."""
    changed: int = field(default_factory=time_ns)
    """Moves on whenever an anomaly does, so that pages know when to ask again."""
    rules_lock: threading.RLock = field(default_factory=threading.RLock)
    """Held from reading a camera's rules to replacing them, so that no correction is lost."""

    def record(self, entries: Sequence[history.Entry]) -> bool:
        """Whether they were stored. A history that cannot be written must not stop detection."""
        try:
            history.record(self.database, entries)
        except sqlite3.Error as error:
            self.report("history", f"The history cannot be written: {error}. Detection goes on.")
            return False
        self.report("history", None)
        if any(entry.findings.anomalies or entry.sensor_windows for entry in entries):
            self.changed = time_ns()
        return True

    def report(self, part: str, problem: str | None) -> None:
        if problem is None:
            self.problems.pop(part, None)
        elif problem != self.problems.get(part):
            self.problems[part] = problem
            log.warning("%s", problem)

    def troubles(self) -> dict[str, str]:
        full = "The disk is nearly full, so no snapshots or clips are saved. Detection goes on."
        return self.problems | ({} if self.evidence.has_room() else {"evidence": full})

    def use_rules(self, camera: LiveCamera, rules: Rules) -> None:
        with self.rules_lock:
            if self.publish_rules:
                self.publish_rules(camera.name, rules)
            history.record_rules(self.database, camera.name, rules)
            camera.rules = rules

    def use_learned(self, camera: LiveCamera, learned: Rules) -> None:
        """Use newly mined rules, with any correction that was made since mining began."""
        with self.rules_lock:
            self.use_rules(camera, revise(learned, camera.rules.site) if camera.rules else learned)
            self.propose(camera, None)

    def propose(self, camera: LiveCamera, rules: Rules | None) -> None:
        """Keep rules for the engineer to look at before they are used; None withdraws them."""
        if camera.learning:
            proposal = rules and encode_rules(rules)
            history.record(self.database, [history.Entry(camera.name, bookmarks={"proposal": proposal})])
            camera.learning.proposal = rules

    def correct(self, camera: LiveCamera | None, change: Callable[[Rules], Site]) -> None:
        with self.rules_lock:
            if not camera or not camera.rules:
                raise InputError("this camera has no rules to correct")
            self.use_rules(camera, revise(camera.rules, change(camera.rules)))

    def accept_route(self, anomaly: Anomaly) -> None:
        if not (route := offending_route(anomaly)):
            raise InputError("this anomaly is not about a route, so there is none to accept")

        def accepting(rules: Rules) -> Site:
            site = resolved_site(rules)
            forbid = [name for name in site.forbid if name != route]
            return replace(site, accept=sorted({*site.accept, route}), forbid=forbid)

        self.correct(self.cameras.get(anomaly.source), accepting)


def resolved_site(rules: Rules) -> Site:
    """The corrections, with routes under their own names, however a site file spelt them."""
    site = rules.site
    meant = rules.resolve(site.accept + site.forbid) if site.accept or site.forbid else {}
    accept, forbid = ([meant.get(name, name) for name in names] for names in (site.accept, site.forbid))
    return replace(site, accept=accept, forbid=forbid)


def offending_route(anomaly: Anomaly) -> str | None:
    """The route, where it is itself the offence. A red light is run along a lawful one."""
    return anomaly.route if anomaly.level == "sequence" else None

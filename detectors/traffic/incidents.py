"""The life of anomalies: opened once, revised, closed, and held back when the rules stop fitting."""

from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from detectors.anomaly import Anomaly, Level, Point, anomaly_id
from detectors.traffic.geometry import to_source
from detectors.traffic.road_users import RoadUser
from detectors.traffic.rules import Rules

MISFIT_OFFENDERS = 7.0  # more than usual, in a row of vehicles
MISFIT_MEMORY = 12.0
LAYOUT = "layout"  # not a level: its offenders are the vehicles that follow no route at all
LAYOUT_WEIGHT = 0.25  # poor tracking makes short runs of them
MISFIT_WORDS = {
    LAYOUT: ("follow no known route", "a moved camera, poor tracks or another camera's rules"),
    "point": ("drive where or how they did not before", "roadworks or a moved camera"),
    "sequence": ("take routes that were rare", "a closed lane or new markings"),
    "cooccurrence": ("enter when their lane used to wait", "a new signal plan, or a signal that is off"),
}


class IncidentState(Struct):
    open: dict[str, Anomaly] = {}
    """By the key of a road user and a level, or of a health alert."""
    surplus: dict[str, float] = {}
    """For each level, a CUSUM of offenders beyond the usual rate."""
    held_back: list[str] = []
    """The levels whose rules do not fit. They share one alert."""


class Incidents:
    def __init__(self, source: str, rules: Rules | None, state: IncidentState) -> None:
        self._source, self._rules, self._state = source, rules, state
        self.published: list[Anomaly] = []
        self.now = 0.0
        """Time of the newest observation."""

    def report(
        self, user: RoadUser, level: Level, kind: str, *, start: float, place: str, **details: Any
    ) -> None:
        """Open an anomaly, unless this kind or level is not being judged."""
        assert self._rules
        if kind in self._rules.unjudged:
            return
        if kind != "forbidden_route":
            self.count_offender(level)
            if level in self._state.held_back or LAYOUT in self._state.held_back:
                return
        self._open(
            _key(user, level),
            level=level,
            kind=kind,
            start=min(start, self.now),
            end=self.now,
            detected_at=self.now,
            track_id=user.now.track_id,
            place=place,
            position=self.in_source([(user.now.x, user.now.y, 0)])[0],
            path=self.in_source(user.path),
            picture=self._rules.picture,
            **details,
        )

    def in_source(self, path: list[tuple[float, float, float]]) -> list[Point]:
        assert self._rules
        return to_source(np.array(self._rules.ground), [point[:2] for point in path])

    def of(self, user: RoadUser, level: Level) -> Anomaly | None:
        return self._state.open.get(_key(user, level))

    def amend(self, user: RoadUser, level: Level, **changes: Any) -> None:
        """Note what has changed, for the next revision."""
        if anomaly := self.of(user, level):
            self._state.open[_key(user, level)] = replace(anomaly, **changes)

    def release(self, user: RoadUser) -> None:
        """Close the anomalies of a road user who has left."""
        if not self._state.open and not self._state.surplus:
            return
        assert self._rules
        for level in MISFIT_WORDS:
            if _key(user, level) in self._state.open:
                self._close(_key(user, level), path=self.in_source(user.path))
            if level in self._state.surplus:
                rate = self._rules.offence_rates[level]
                allowed = LAYOUT_WEIGHT * (1 + rate) / 2 if level == LAYOUT else max(0.025, 2 * rate)
                self._state.surplus[level] -= allowed
                if self._state.surplus[level] <= 0:
                    del self._state.surplus[level]
                    self._state.held_back = [other for other in self._state.held_back if other != level]
        if not self._state.held_back:
            self.end_alert("misfit", self.now)

    def alert(self, key: str, kind: str, start: float, explanation: str) -> None:
        """Open a health anomaly, unless it is open."""
        if key not in self._state.open:
            times = {"start": start, "end": start, "detected_at": start}
            self._open(key, level="health", kind=kind, score=1.0, explanation=explanation, **times)

    def end_alert(self, key: str, time: float) -> None:
        if key in self._state.open:
            self._close(key, end=max(time, self._state.open[key].start))

    def end_rule_alerts(self, time: float) -> None:
        """Close the alerts that say the rules are missing or do not fit."""
        for key in ("learning", "misfit"):
            self.end_alert(key, time)
        self._state.surplus, self._state.held_back = {}, []

    def count_offender(self, level: str, chance: float = 1.0) -> None:
        """Raise an alert once there are too many for the rules to be right."""
        assert self._rules
        if level not in self._rules.offence_rates:  # still being mined
            return
        surplus = self._state.surplus[level] = min(self._state.surplus.get(level, 0) + chance, MISFIT_MEMORY)
        if surplus > MISFIT_OFFENDERS and level not in self._state.held_back:
            self._state.held_back.append(level)
            symptom, cause = MISFIT_WORDS[level]
            self.alert(
                "misfit",
                "rules_do_not_fit",
                self.now,
                f"The rules no longer fit: many vehicles {symptom}, which suggests {cause}. "
                "Alerts that rest on them are held back until that ends; if it is to stay, mine them again.",
            )

    def _open(self, key: str, **fields: Any) -> None:
        anomaly = self._state.open[key] = Anomaly(
            version=1,
            id=anomaly_id(self._source, key, fields["start"]),
            revision=0,
            open=True,
            source=self._source,
            rules_version=self._rules.version if self._rules else None,
            **fields,
        )
        self.published.append(anomaly)

    def _close(self, key: str, **changes: Any) -> None:
        anomaly = self._state.open.pop(key)
        self.published.append(replace(anomaly, revision=anomaly.revision + 1, open=False, **changes))


def _key(user: RoadUser, level: str) -> str:
    return f"{level} {user.id} {user.start}"

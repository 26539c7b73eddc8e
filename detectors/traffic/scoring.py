"""The three levels in a row, a tick at a time."""

from msgspec import Struct, field

from detectors.traffic.cooccurrence import CooccurrenceLevel, SignalBelief
from detectors.traffic.events import Findings, Journey
from detectors.traffic.incidents import LAYOUT, LAYOUT_WEIGHT, Incidents
from detectors.traffic.names import BOX
from detectors.traffic.point import PointLevel
from detectors.traffic.road_users import VULNERABLE, RoadUser, Roster, Sample
from detectors.traffic.rules import Rules
from detectors.traffic.sampling import TICK
from detectors.traffic.sequence import COMMITTED, SequenceLevel
from detectors.traffic.trails import TrailLevel
from detectors.traffic.zones import ZoneMap

AT_THE_LINE = 13.0  # metres within which a standing vehicle waits for the signal; many stop well short


class LevelsState(Struct):
    roster: Roster = field(default_factory=Roster)
    slow_exits: list[str] = []
    belief: SignalBelief = field(default_factory=SignalBelief)


class Levels:
    def __init__(self, rules: Rules, incidents: Incidents, state: LevelsState) -> None:
        roster = state.roster
        self.zones = ZoneMap(rules)
        self._roster, self._incidents = roster, incidents
        self._point = PointLevel(rules, roster, incidents, state.slow_exits)
        self._trails = TrailLevel(rules, incidents)
        self._sequence = SequenceLevel(rules, self.zones, incidents)
        self.cooccurrence = CooccurrenceLevel(rules, roster, incidents, state.belief)

    def step(self, tick: int, samples: list[Sample], found: Findings) -> None:
        stations, point, sequence = self.zones.stations, self._point, self._sequence
        in_box, entering, waiting = [], [], set()
        for user in self._roster.update(samples):
            now, passage = user.now, user.passage
            station = stations[now.station]
            if now.kind in VULNERABLE:
                if user.step:
                    self._trails.stepped(user, station)
                    if now.kind == "bicycle" and not passage.finished:
                        sequence.moved(user, station, found)
                continue

            if user.step:
                point.stepped(user, station, found)
            elif not user.moving:
                point.standing(user, station, found)
            if passage.finished:
                continue
            had_entered = passage.entry
            if user.step or (station.zone == BOX and not had_entered):
                sequence.moved(user, station, found)
            if user.excluded:
                continue
            if passage.entry:
                if not had_entered:
                    entering.append(user)
                if passage.routes and not passage.exits:
                    in_box.append(user)
            elif not user.moving:
                if station.inbound and station.remaining < AT_THE_LINE:
                    waiting.add(station.zone)
                    passage.waited_until = now.time
                elif station.zone == BOX and station.along < COMMITTED and passage.approach:
                    self.cooccurrence.stands_beyond_line(user)

        self.cooccurrence.step(tick * TICK, in_box, entering, waiting, found)
        for user in self._roster.expire((tick + 1) * TICK):
            self._release(user, found)
            if user.travels and not user.passage.movement and user.now.kind not in VULNERABLE:
                self._incidents.count_offender(LAYOUT, LAYOUT_WEIGHT)

    def clear(self, time: float, found: Findings) -> None:
        """End everything under way: nothing was seen after `time`."""
        for user in self._roster.expire(float("inf")):
            self._release(user, found)
        self.cooccurrence.forget(time, found)

    def _release(self, user: RoadUser, found: Findings) -> None:
        self._point.release(user, self.zones.stations[user.now.station])
        self._sequence.release(user, found)
        self.cooccurrence.release(user)
        self._incidents.release(user)
        if user.travels:
            passage = user.passage
            found.journeys.append(
                Journey(user.id, user.start, user.now.time, user.now.kind, passage.movement, passage.route)
            )

"""The first level: atomic events (zone, heading, moving or stopped), and the runs of them that are rare."""

from detectors.traffic.events import AtomicEvent, Findings, Heading
from detectors.traffic.incidents import Incidents
from detectors.traffic.names import BOX, is_outbound
from detectors.traffic.road_users import VULNERABLE, Oddity, RoadUser, Roster
from detectors.traffic.rules import Rules
from detectors.traffic.sentences import Sentences
from detectors.traffic.zones import BESIDE, BEYOND, Station

CONVINCING_METRES = {"wrong_way": 12.0, "off_road": 9.0, "too_fast": 25.0}
CONVINCING_SAMPLES = 3  # a tracker that swaps two vehicles makes one or two wild ones
TOO_FAST = 1.45  # times the speed that 97% stay under
# Seconds that a vehicle may stand with nothing ahead of it, where no longer stops are usual.
PATIENCE_ON_EXIT, PATIENCE_IN_BOX, PATIENCE_ON_APPROACH = 12.0, 60.0, 240.0
LOOK_AROUND_EVERY = 0.75  # seconds; a look for what holds a vehicle up costs more than the rest of its tick
QUEUE_GAP = 16.0  # metres, from the middle of a car to the middle of the lorry ahead


class PointLevel:
    def __init__(self, rules: Rules, roster: Roster, incidents: Incidents, slow_exits: list[str]) -> None:
        self._slow_exits = slow_exits
        self._rules, self._roster, self._incidents = rules, roster, incidents
        self._sentences = Sentences(rules)
        self._drawn = {zone.name for zone in rules.site.zones}
        self._patience = rules.site.patience
        self._too_fast = 1 + (TOO_FAST - 1) * self._patience

    def stepped(self, user: RoadUser, station: Station, found: Findings) -> None:
        now = user.now
        zone = now.area or station.zone
        heading: Heading = "along"
        if station.zone != BOX:  # the box has no one direction
            agreement = station.agreement(user)
            heading = "along" if agreement > 0.5 else "against" if agreement < -0.7 else "across"
        if user.atom != (zone, heading, True):
            user.atom = zone, heading, True
            found.atomic_events.append(AtomicEvent(now.track_id, now.time, zone, heading, True))

        if now.area and now.area.startswith(BESIDE) and now.area not in self._drawn:
            kind = "off_road"
        elif heading == "against" and now.offset < 1.3 and zone != BEYOND:
            kind = "wrong_way"
        elif user.speed > self._too_fast * station.usual_speed > 0 and zone != BEYOND:
            kind = "too_fast"
        else:
            user.oddity = None
            return
        if kind not in self._rules.usual_atoms.get(zone, ()):
            self._persist(user, kind, zone, station)

    def _persist(self, user: RoadUser, kind: str, zone: str, station: Station) -> None:
        oddity = user.note_oddity(kind)
        evidence = oddity.metres / CONVINCING_METRES[kind]
        if user.excluded:
            self._prolong(user, kind, evidence)
        elif evidence >= self._patience and oddity.samples >= CONVINCING_SAMPLES:
            explanation = getattr(self._sentences, kind)(user, zone, station)
            self._report(user, oddity, zone, station, evidence, explanation)

    def standing(self, user: RoadUser, station: Station, found: Findings) -> None:
        now = user.now
        if user.atom is None:  # parked since it was first seen
            return
        zone, heading, was_moving = user.atom
        if was_moving:
            user.atom = zone, heading, False
            found.atomic_events.append(AtomicEvent(now.track_id, now.time, zone, heading, False))
            user.held_up_at = user.path[-1][2]
        least = PATIENCE_IN_BOX if user.passage.entry else PATIENCE_ON_APPROACH
        on_exit = station.outbound if now.area else is_outbound(zone)
        if on_exit and heading == "along":  # or it queues in a lane that is not yet known
            least = PATIENCE_ON_EXIT
        seconds = now.time - user.held_up_at
        if seconds < least / 6 or now.time - user.looked_at < LOOK_AROUND_EVERY:
            return
        user.looked_at = now.time
        limit = max(least, 2 * self._rules.usual_dwell.get(zone, 0))
        if user.excluded:
            explanation = self._sentences.stopped(user, zone, seconds, limit)
            self._prolong(user, "stopped", seconds / limit, explanation=explanation)
        elif zone == BEYOND or not user.travels or self._held_up(user, station):
            user.held_up_at = now.time
        elif seconds >= limit * self._patience:
            explanation = self._sentences.stopped(user, zone, seconds, limit)
            self._report(
                user, Oddity("stopped", user.held_up_at), zone, station, seconds / limit, explanation
            )

    def release(self, user: RoadUser, station: Station) -> None:
        """Note the lanes whose last vehicle left slowly: a queue may begin just out of view."""
        if station.outbound and station.remaining < QUEUE_GAP and user.now.kind not in VULNERABLE:
            if station.zone in self._slow_exits:
                self._slow_exits.remove(station.zone)
            if user.speed < 0.55 * station.usual_speed and not user.excluded:
                self._slow_exits.append(station.zone)

    def _held_up(self, user: RoadUser, station: Station) -> bool:
        """Whether something slow is ahead of it, or could be, just out of view."""
        if station.remaining < QUEUE_GAP and station.zone in self._slow_exits:
            return True
        in_lane = station.zone != BOX
        x, y = (station.direction_x, station.direction_y) if in_lane else (user.heading_x, user.heading_y)
        for other in self._roster.users.values():
            dx, dy = other.now.x - user.now.x, other.now.y - user.now.y
            if 0 < dx * x + dy * y < QUEUE_GAP and other.speed < 4:
                alongside = abs(other.heading_x * x + other.heading_y * y) > 0.7
                crossing = other.now.kind == "pedestrian" and not alongside
                if abs(dx * y - dy * x) < (2.2 if in_lane and not crossing else 6):
                    return True
        return False

    def _report(
        self, user: RoadUser, oddity: Oddity, zone: str, station: Station, evidence: float, explanation: str
    ) -> None:
        user.excluded = oddity.kind not in self._rules.unjudged
        self._incidents.report(
            user,
            "point",
            oddity.kind,
            start=oddity.start,
            place=zone,
            score=score(evidence),
            explanation=explanation,
            usual_path=self._rules.centre_of(station.line),
        )

    def _prolong(self, user: RoadUser, kind: str, evidence: float, **changes: str) -> None:
        anomaly = self._incidents.of(user, "point")
        if anomaly and anomaly.kind == kind and user.now.time - anomaly.end < 5:
            highest = max(anomaly.score, score(evidence))
            self._incidents.amend(user, "point", end=user.now.time, score=highest, **changes)


def score(evidence: float) -> float:
    """0.5 where the evidence just convinces at the default sensitivity, rising towards 1."""
    return round(1 - 0.5**evidence, 3)

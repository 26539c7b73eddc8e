"""Each anomaly in words: what happened, and what is usual there."""

import re
from math import dist

import numpy as np

from detectors.traffic.geometry import transform
from detectors.traffic.ground import calibrated_ground
from detectors.traffic.names import BOX, arm_of, is_outbound, route_name
from detectors.traffic.road_users import RoadUser
from detectors.traffic.rules import Phase, Route, Rules
from detectors.traffic.zones import BESIDE, Station

RUN_PREFIX = re.compile(r"^[0-9a-f]{8}-(?=\d+$)")  # keeps a live camera's ids apart across restarts


class Sentences:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._lanes = {lane.name for lane in rules.lanes}
        self._routes = {route.name: route for route in rules.routes}

    def who(self, user: RoadUser) -> str:
        kind = "cyclist" if user.now.kind == "bicycle" else user.now.kind
        return f"{kind} {RUN_PREFIX.sub('', user.now.track_id)}"

    def _subject(self, user: RoadUser) -> str:
        who = self.who(user)
        return who[0].upper() + who[1:]

    def _arm(self, lane: str) -> str:
        return self._rules.label(arm_of(lane))

    def place(self, zone: str) -> str:
        if zone in self._lanes:
            side = "exit" if is_outbound(zone) else "approach"
            return f"lane {zone.rpartition(' ')[2]} of the {self._arm(zone)} {side}"
        if zone in self._routes:
            return f"the way {self._way(self._routes[zone].entry, self._routes[zone].exit)}"
        return "the junction box" if zone == BOX else zone

    def _end(self, lane: str) -> str:
        """In a picture, a bare "left" would read as the direction of a turn."""
        unnamed = arm_of(lane) not in self._rules.site.names
        return f"the {self._arm(lane)} arm" if self._rules.y_down and unnamed else self._arm(lane)

    def _way(self, entry: str, exit: str) -> str:
        return f"from {self._end(entry)} to {self._end(exit)}"

    def wrong_way(self, user: RoadUser, zone: str, station: Station) -> str:
        usual = "towards" if station.inbound else "away from"
        return (
            f"{self._subject(user)} drove the wrong way in {self.place(zone)}, "
            f"where traffic runs {usual} the junction."
        )

    def off_road(self, user: RoadUser, zone: str, station: Station) -> str:
        beside = self.place(zone.removeprefix(BESIDE))
        return f"{self._subject(user)} left the road beside {beside}, where vehicles keep to the lanes."

    def too_fast(self, user: RoadUser, zone: str, station: Station) -> str:
        ratio = user.speed / station.usual_speed
        if not self._rules.site.calibration:
            speed = f"{ratio:.1f} times the speed that nearly all traffic there stays under"
        else:
            # The calibration may be newer than the ground on which the rules were learned.
            to_metres = calibrated_ground(self._rules.site.calibration) @ np.linalg.inv(self._rules.ground)
            (*before, then), (*here, now) = user.path[-2:]
            kmh = 3.6 * dist(*transform(to_metres, [before, here])) / (now - then)
            speed = f"{kmh:.0f} km/h, where nearly all traffic stays under {kmh / ratio:.0f} km/h"
        return f"{self._subject(user)} drove through {self.place(zone)} at {speed}."

    def stopped(self, user: RoadUser, zone: str, seconds: float, limit: float) -> str:
        return (
            f"{self._subject(user)} stood for {seconds:.0f} s in {self.place(zone)} with nothing in its way; "
            f"vehicles there usually move on within {limit:.0f} s."
        )

    def route(self, user: RoadUser, kind: str, entry: str, exit: str, usual: Route | None) -> str:
        subject, way = self._subject(user), self._way(entry, exit)
        lanes = f"from {self.place(entry)} to {self.place(exit)}"
        took = self._rules.rare_routes.get(route_name(entry, exit)) or "none"
        seen = f"of {self._rules.basis.vehicles:,} vehicles seen while learning, {took} did so from that lane"
        if kind == "forbidden_route":
            return f"{subject} went {lanes}, which is marked as forbidden."
        if kind == "u_turn":
            return f"{subject} made a U-turn on the {self._arm(entry)} arm; {seen}."
        if kind == "unusual_turn" or usual is None:
            return f"{subject} went {way}, which is not a usual movement; {seen}."
        if kind == "wrong_lane_turn":
            return (
                f"{subject} went {way} out of {self.place(entry)}; "
                f"that movement is usually made from {self.place(usual.entry)}."
            )
        return (
            f"{subject} changed lane in the junction box, {lanes}; "
            f"traffic from that lane usually leaves by {self.place(usual.exit)}."
        )

    def against_signal(self, user: RoadUser, phase: int, other: str, encroachment: float | None) -> str:
        assert self._rules.signal and user.passage.entry
        green = self._rules.signal.phases[phase]
        if encroachment is None:
            meeting = f"{other} was moving through the junction"
        else:
            when = f"{encroachment:.1f} s apart" if encroachment >= 0.05 else "at the same moment"
            meeting = f"it and {other} passed the same spot {when}"
        return (
            f"{self._subject(user)} entered from {self.place(user.passage.entry)} against the signal, during "
            f"{self._rules.label(green.name)} (green for {self._going(green, user.passage.entry)}), "
            f"when traffic going its way waits; {meeting}."
        )

    def _going(self, green: Phase, held_lane: str) -> str:
        """The arms that have the green, or their movements where the held lane's own arm is among them."""
        ways = [movement.split(">") for movement in green.movements]
        if any(origin == arm_of(held_lane) for origin, _ in ways):
            return ", ".join(f"{self._arm(origin)} to {self._arm(goal)}" for origin, goal in ways)
        return " and ".join(dict.fromkeys(self._end(origin) for origin, _ in ways))

    def off_trail(self, user: RoadUser, kind: str, zone: str) -> str:
        subject, place = self._subject(user), self.place(zone)
        people = "cyclists" if user.now.kind == "bicycle" else "pedestrians"
        if kind == "wrong_way":
            return f"{subject} rode against the traffic in {place}, which {people} seldom do there."
        return f"{subject} was in the carriageway in {place}, away from where {people} usually go."

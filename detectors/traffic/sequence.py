"""The second level: the zones that a vehicle passes around the box, matched against the usual routes.

Only the last metres of the approach and the first of the exit count, and a route need only be a subsequence
of them, so that a lane change before or after the box is no anomaly.
"""

from collections import defaultdict

from detectors.traffic.clospan import edit_distance
from detectors.traffic.events import Findings, SequenceWindow
from detectors.traffic.geometry import travelled
from detectors.traffic.incidents import Incidents
from detectors.traffic.names import BOX, arm_of, movement_name, route_name
from detectors.traffic.road_users import VULNERABLE, Passage, RoadUser
from detectors.traffic.route_fit import best_fit, covered, kept_to
from detectors.traffic.rules import Route, Rules
from detectors.traffic.sentences import Sentences
from detectors.traffic.support import is_rare, support
from detectors.traffic.zones import Station, ZoneMap
from tracking.tracks import Floats

WINDOW = 8.0  # metres either side of the box
COMMITTED = 5.0  # metres past the stop line; short of it, a slow or braking vehicle may still be waiting
PULLING_AWAY, SAILING_THROUGH = 1.8, 6.0  # m/s
OFF_ROUTE = 4.0  # metres
LANES_BLUR = 0.6  # metres of wander from which single samples fall in the wrong lane
CLEARLY_FURTHER = 3.0  # metres, summed over samples, by which a route must fit worse to be ruled out


class SequenceLevel:
    def __init__(self, rules: Rules, zones: ZoneMap, incidents: Incidents) -> None:
        self._rules, self._zones, self._incidents = rules, zones, incidents
        self._sentences = Sentences(rules)
        self._window = WINDOW * rules.site.patience
        self._routes = {route.name: route for route in rules.routes}
        self._rulings = dict.fromkeys(rules.resolve(rules.site.accept).values(), True)
        self._rulings |= dict.fromkeys(rules.resolve(rules.site.forbid).values(), False)
        self._routes_from: dict[str, list[str]] = defaultdict(list)
        self._routes_of: dict[str, list[Route]] = defaultdict(list)
        for route in rules.routes:
            self._routes_of[route.movement].append(route)
            self._routes_from[route.entry].append(route.name)

    def moved(self, user: RoadUser, station: Station, found: Findings) -> None:
        passage = user.passage
        agreement = station.agreement(user)
        along = agreement > 0.5
        if passage.entry is None:
            if lane := self._approach_at(user.now.station, agreement):
                passage.approach.pop(lane, None)
                passage.approach[lane] = user.odometer
            if lane or station.inbound:
                return
            if not passage.approach and not self._came_from_a_line(user):
                return
            if not along and (station.outbound or station.along < COMMITTED):
                return
            speed = PULLING_AWAY if not user.slowing else SAILING_THROUGH
            if station.zone == BOX and station.along < COMMITTED and user.speed < speed:
                return
            self._enter(user)
        if station.zone == BOX and not passage.exits:
            self._narrow(passage, user.now.station)
        elif station.outbound and along and user.step:
            self._leave(user, station.zone, found)

    def _approach_at(self, index: int, agreement: float) -> str | None:
        """The inbound lane that a vehicle is driving along, even if it is over the middle of the road."""
        station = self._zones.stations[index]
        if station.inbound and agreement > 0.5:
            return station.zone
        return self._zones.oncoming.get(index) if agreement < -0.5 else None

    def _came_from_a_line(self, user: RoadUser) -> bool:
        """Credit a vehicle that is first seen at or just past a stop line with that line's lane."""
        first = self._zones.stations[user.first_station]
        agreement = first.agreement(user)
        lane = self._approach_at(user.first_station, agreement)
        if first.zone == BOX and first.along < 2 * COMMITTED and agreement > 0.7:
            lane = self._routes[first.line].entry
        if lane and len(user.path) == 2:
            user.passage.approach[lane] = user.odometer
        return bool(user.passage.approach)

    def _enter(self, user: RoadUser) -> None:
        passage = user.passage
        *_, (passage.entry, at_line) = passage.approach.items()
        passage.approach = {
            lane: left for lane, left in passage.approach.items() if left >= at_line - self._window
        }
        passage.entered = user.now.time
        passage.routes = [route for lane in passage.approach for route in self._routes_from[lane]]
        passage.strayed = dict.fromkeys(passage.routes, 0.0)

    def _narrow(self, passage: Passage, station: int) -> None:
        """Match the prefix: keep the routes that the way so far fits about as well as any."""
        distances = {route: self._zones.distance_to_route[route].item(station) for route in passage.strayed}
        for route, distance in distances.items():
            passage.strayed[route] += distance
        enough = min(passage.strayed.values(), default=0) + CLEARLY_FURTHER
        passage.routes = [
            r for r, distance in distances.items() if distance < OFF_ROUTE and passage.strayed[r] < enough
        ]

    def _leave(self, user: RoadUser, lane: str, found: Findings) -> None:
        passage = user.passage
        if not passage.exits:
            passage.exited_at = user.odometer
        if lane not in passage.exits:
            passage.exits.append(lane)
        if self._usual_lanes(passage) or user.odometer - passage.exited_at >= self._window:
            self._judge(user, found)

    def _usual_lanes(self, passage: Passage) -> tuple[str, str] | None:
        """The entry and exit, nearest the box, of a lawful route that the window contains."""
        pairs = ((entry, exit) for exit in passage.exits for entry in reversed(passage.approach))
        return next((pair for pair in pairs if self._is_lawful(*pair)), None)

    def _borderline(self, user: RoadUser) -> tuple[str, str] | None:
        """The lanes of a lawful route that it never clearly left, though it was nearer to another lane."""
        routes = self._routes_of[movement_name(user.passage.entry or "", user.passage.exits[0])]
        lanes = ((route.entry, route.exit) for route in kept_to(self._near_box(user), routes, self._zones))
        return next((pair for pair in lanes if self._is_lawful(*pair)), None)

    def _near_box(self, user: RoadUser) -> Floats:
        passage = user.passage
        start = max(passage.approach.values()) - self._window
        path = user.path_since(start)
        return path[travelled(path) < passage.exited_at + 2 * self._window - start]

    def _is_lawful(self, entry: str, exit: str) -> bool:
        ruling = self._ruling(entry, exit)
        return route_name(entry, exit) in self._routes if ruling is None else ruling

    def _ruling(self, entry: str, exit: str) -> bool | None:
        """Whether the engineer allows the route or else its movement; None if nothing was said."""
        return self._rulings.get(route_name(entry, exit), self._rulings.get(movement_name(entry, exit)))

    def release(self, user: RoadUser, found: Findings) -> None:
        """Settle what can be said of a vehicle that is no longer seen."""
        passage = user.passage
        if passage.exits and not passage.finished:
            self._judge(user, found)
        route = self._routes.get(passage.route or "") if passage.finished else self._seen_in_part(user)
        if route:
            if passage.finished and route.wander > LANES_BLUR:
                route = best_fit(self._near_box(user), self._routes_of[route.movement], self._zones)
            passage.route, passage.movement = route.name, route.movement

    def _seen_in_part(self, user: RoadUser) -> Route | None:
        """The route of a vehicle that was lost in the box or first seen there, if it leaves no doubt."""
        passage, routes = user.passage, []
        if passage.entry and self._zones.stations[user.now.station].along > 2 * COMMITTED:
            routes = [self._routes[name] for name in sorted(passage.routes, key=passage.strayed.__getitem__)]
        elif not passage.approach and user.travels and user.now.kind != "pedestrian":
            routes = covered(user.path_since(0), self._rules.routes, self._zones)
        return routes[0] if len({route.movement for route in routes}) == 1 else None

    def _judge(self, user: RoadUser, found: Findings) -> None:
        passage = user.passage
        assert passage.entry
        lawful = self._usual_lanes(passage) or self._borderline(user)
        entry, exit = lawful or (passage.entry, passage.exits[0])
        passage.finished = True
        passage.route, passage.movement = route_name(entry, exit), movement_name(entry, exit)
        if user.excluded or user.now.kind in VULNERABLE:
            return
        zones = [*passage.approach, BOX, *passage.exits]
        usual = None if lawful else self._nearest_route(entry, exit)
        matched = passage.route if lawful else usual.name if usual else None
        distance = edit_distance(zones, [usual.entry, BOX, usual.exit] if usual else [entry, BOX, exit])
        found.sequence_windows.append(
            SequenceWindow(
                user.now.track_id, passage.entered, user.now.time, zones, matched, distance, bool(lawful)
            )
        )
        if not lawful and self._is_known_to_be_rare(entry, exit):
            self._report(user, entry, exit, usual)

    def _is_known_to_be_rare(self, entry: str, exit: str) -> bool:
        """Enough were seen in the lane to say that few of them go this way, or the engineer says so."""
        rules, route = self._rules, route_name(entry, exit)
        from_lane = sum(self._routes[name].vehicles for name in self._routes_from[entry])
        took = rules.rare_routes.get(route, 0)
        rare = took * rules.site.patience**2 < support(rules.basis.vehicles) and is_rare(took, from_lane)
        return rare or self._ruling(entry, exit) is False

    def _nearest_route(self, entry: str, exit: str) -> Route | None:
        """By edit distance, preferring the same movement and then the same entry."""
        return min(
            (route for route in self._rules.routes if self._is_lawful(route.entry, route.exit)),
            key=lambda route: (
                route.movement != movement_name(entry, exit),
                edit_distance([entry, BOX, exit], [route.entry, BOX, route.exit]),
                route.entry != entry,
                -route.vehicles,
            ),
            default=None,
        )

    def _report(self, user: RoadUser, entry: str, exit: str, usual: Route | None) -> None:
        route, movement = route_name(entry, exit), movement_name(entry, exit)
        if self._ruling(entry, exit) is False:
            kind = "forbidden_route"
        elif arm_of(entry) == arm_of(exit):
            kind = "u_turn"
        elif usual is None or usual.movement != movement:
            kind = "unusual_turn"
        else:
            kind = "lane_change_in_box" if usual.entry == entry else "wrong_lane_turn"
        rarity = max(0, 1 - self._rules.rare_routes.get(route, 0) / support(self._rules.basis.vehicles))
        self._incidents.report(
            user,
            "sequence",
            kind,
            start=user.passage.entered,
            place=BOX,
            score=round(0.5 + rarity * (0.2 if kind == "lane_change_in_box" else 0.4), 3),
            explanation=self._sentences.route(user, kind, entry, exit, usual),
            route=route,
            usual_route=usual and usual.name,
            usual_path=usual and usual.centre,
        )

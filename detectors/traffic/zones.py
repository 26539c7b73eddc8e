"""The zone map: which lane, part of the box or verge a point on the ground is in."""

from itertools import compress

import numpy as np
from msgspec import Struct
from scipy.spatial import KDTree

from detectors.traffic.geometry import Line, cross, dot, inside, transform, travelled
from detectors.traffic.ground import on_ground
from detectors.traffic.lanes import LANE_WIDTH
from detectors.traffic.names import BOX
from detectors.traffic.road_users import RoadUser, Sample
from detectors.traffic.rules import Lane, Route, Rules
from detectors.traffic.sampling import sample
from tracking.tracks import Integers, Tracks

VERGE = 3.8  # metres from the middle of the nearest lane: clear of its edge by a vehicle's width
BESIDE = "beside "
BEYOND = "beyond the lanes"


class Station(Struct, frozen=True, gc=False):
    """A point on the centre line of a lane, or of a route through the box."""

    zone: str
    line: str
    inbound: bool
    outbound: bool
    along: float
    remaining: float
    direction_x: float
    direction_y: float
    usual_speed: float

    def agreement(self, user: RoadUser) -> float:
        """1 where a road user heads along the line, and -1 where it heads against it."""
        return user.heading_x * self.direction_x + user.heading_y * self.direction_y


class ZoneMap:
    def __init__(self, rules: Rules) -> None:
        self.ground = np.array(rules.ground)
        self._site = rules.site
        self._box = transform(self.ground, rules.box)
        ways: list[Lane | Route] = [*rules.lanes, *rules.routes]
        self.stations: list[Station] = []
        lines: dict[str, Line] = {}
        self.lines = lines
        points, directions = [], []
        for way in ways:
            centre = transform(self.ground, way.centre)
            line = lines[way.name] = Line(centre)
            # Stations lie between the line's points, so that zones part exactly at a stop line.
            along = (line.along[1:] + line.along[:-1]) / 2
            points.append(line.at(along))
            directions.append(line.directions[1:])
            speeds = np.interp(along, travelled(centre), way.speeds)
            kind = (
                (way.name, way.name, way.inbound, not way.inbound)
                if isinstance(way, Lane)
                else (BOX, way.name, False, False)
            )
            rows = np.column_stack((along, line.length - along, directions[-1], speeds)).tolist()
            self.stations += [Station(*kind, *row) for row in rows]
        self._points, self._directions = np.concatenate(points), np.concatenate(directions)
        self._keep_routes_off_approaches([lines[lane.name] for lane in rules.lanes if lane.inbound])
        self._tree = KDTree(self._points, leafsize=24)
        self.oncoming = self._oncoming_lanes()
        """For stations of an exit beside an approach, that approach's lane."""
        self.distance_to_route = {
            route.name: abs(lines[route.name].project(self._points)[1]).astype(np.float32)
            for route in rules.routes
        }
        """From each station."""
        self.whole_routes = {
            route.name: Line(
                np.concatenate([lines[name].points for name in (route.entry, route.name, route.exit)])
            )
            for route in rules.routes
        }
        """Each route with the lanes that it joins."""

    def _keep_routes_off_approaches(self, approaches: list[Line]) -> None:
        """A wide turn that swings over an approach must not put those who queue there in the box."""
        kept = np.array([station.zone != BOX for station in self.stations])
        clear = np.ones(len(kept), bool)
        for line in approaches:
            along, left = line.project(self._points)
            clear &= (along < 0) | (along > line.length - 1) | (abs(left) > LANE_WIDTH / 2)
        kept |= clear
        self.stations = list(compress(self.stations, kept))
        self._points, self._directions = self._points[kept], self._directions[kept]

    def _oncoming_lanes(self) -> dict[int, str]:
        inbound = np.flatnonzero([station.inbound for station in self.stations])
        distance, nearest = KDTree(self._points[inbound]).query(self._points)
        beside = np.flatnonzero(distance < 1.5 * LANE_WIDTH).tolist()
        return {i: self.stations[inbound[nearest[i]]].zone for i in beside if self.stations[i].outbound}

    def share_on_road(self, tracks: Tracks) -> float:
        """Of the tracks, how many touch a lane or the box."""
        on_road = {seen.track_id for seen in self.locate(tracks)[1] if not seen.area}
        return len(on_road) / max(len(tracks.ids), 1)

    def locate(self, tracks: Tracks) -> tuple[Integers, list[Sample]]:
        """The samples of whole ticks, and the tick of each."""
        samples, xy = on_ground(sample(tracks, self._site.masks), self.ground)
        distance, station = self._tree.query(xy)
        away, direction = xy - self._points[station], self._directions[station]
        offset = abs(cross(direction, away))

        areas: list[str | None] = [None] * len(xy)
        far = np.flatnonzero(distance > VERGE)
        if len(far):
            far = far[~inside(self._box, xy[far])]
            for row, overshoot in zip(
                far.tolist(), abs(dot(direction[far], away[far])).tolist(), strict=True
            ):
                areas[row] = BEYOND if overshoot > 2 else BESIDE + self.stations[station[row]].line
        for zone in self._site.zones:
            if zone.name != BOX:
                for row in np.flatnonzero(inside(zone.outline, samples.xy)).tolist():
                    areas[row] = zone.name

        track = samples.track.tolist()
        names, kinds = map(tracks.ids.__getitem__, track), map(tracks.classes.__getitem__, track)
        columns = samples.time.tolist(), *xy.T.tolist(), station.tolist(), offset.tolist()
        return samples.tick, list(map(Sample, names, kinds, *columns, areas))

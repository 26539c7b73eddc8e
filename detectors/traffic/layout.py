"""Lanes put together as a junction: named arms, the ways through the box, and the box's outline."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.optimize import linear_sum_assignment

from detectors.anomaly import Point
from detectors.traffic.flows import Side
from detectors.traffic.geometry import Line, departure, dot, lengths, middle_line, to_source, transform, unit
from detectors.traffic.lanes import LANE_WIDTH, FoundLane
from detectors.traffic.names import COMPASS, PICTURE, arm_of, lane_name, movement_name, route_name
from detectors.traffic.route_fit import tolerance
from detectors.traffic.rules import Arm, Lane, Route
from detectors.traffic.sequence import WINDOW
from tracking.tracks import Floats

SPACING = 3.0  # metres between the stored points of a centre line


@dataclass
class Way:
    """The paths from one lane to another."""

    entry: str
    exit: str
    members: list[int]
    line: Line
    around_box: Floats
    wander: float


@dataclass
class Layout:
    """Draws what was found on the ground in the source's coordinates."""

    ground: Floats
    paths: list[Floats]
    found: list[FoundLane]
    steps: Floats
    """x, y and speed of the vehicles' steps."""

    def __post_init__(self) -> None:
        self.steps = np.asfortranarray(self.steps[self.steps[:, 2].argsort()])
        self._middle = np.mean([lane.centre.points[-1] for lane in self.found], axis=0)
        self._named: dict[str, FoundLane] = {}

    @property
    def looks_like_a_picture(self) -> bool:
        """Whether the road is seen in perspective with its far side at low y, as no map would show it."""
        ends = np.array(to_source(self.ground, [lane.centre.points[0] for lane in self.found]))
        nearness = abs(ends @ self.ground[2, :2] + self.ground[2, 2])
        return bool(nearness.max() > 2 * nearness.min() and np.corrcoef(nearness, ends[:, 1])[0, 1] > 0.8)

    def arms(self, y_down: bool, previous: list[Arm]) -> list[Arm]:
        """Pair the sides into arms and name them. One that lies where a previous one did keeps its name."""
        groups = self._pair_sides()
        ends = np.array([np.mean([side.axis.points[0] for side in group], axis=0) for group in groups])
        positions = to_source(self.ground, ends)
        bearings = unit(np.array(positions) - to_source(self.ground, self._middle))
        words = PICTURE if y_down else COMPASS
        choices = [
            word + suffix for suffix in ("", *(f"-{n}" for n in range(2, len(groups) + 1))) for word in words
        ]
        turn = np.arange(len(choices)) * np.pi / 4
        cost = np.degrees(np.arccos(np.clip(bearings @ [np.cos(turn), np.sin(turn)], -1, 1)))
        cost += np.arange(len(choices)) % 2 * 20 + np.arange(len(choices)) // 8 * 60  # plain words first
        for arm in previous:
            if arm.name in choices:
                was = unit(transform(self.ground, arm.position) - self._middle)
                cost[
                    dot(unit(ends - self._middle), was) > np.cos(np.radians(25)), choices.index(arm.name)
                ] -= 360
        names = [choices[column] for column in linear_sum_assignment(cost)[1]]

        for name, group in zip(names, groups, strict=True):
            own = [lane for lane in self.found if any(lane.side is side for side in group)]
            for side in group:
                opposite = [lane.centre.points[-1] for lane in own if lane.side is not side] or [self._middle]
                lanes = [lane for lane in own if lane.side is side]
                if np.mean(side.axis.project(np.array(opposite))[1]) > np.mean([lane.left for lane in lanes]):
                    lanes.reverse()
                self._named |= {lane_name(name, side.inbound, n): lane for n, lane in enumerate(lanes, 1)}
        return [Arm(name, position) for name, position in zip(names, positions, strict=True)]

    def _pair_sides(self) -> list[list[Side]]:
        sides = list({id(lane.side): lane.side for lane in self.found}.values())
        inbound, outbound = ([side for side in sides if side.inbound == way] for way in (True, False))
        groups = [[side] for side in inbound]
        mouths = {id(lane.side): lane.centre for lane in self.found}

        def apart(a: Side, b: Side) -> float:
            first, second = mouths[id(a)], mouths[id(b)]
            parallel = dot(*(unit(line.points[-1] - line.points[0]) for line in (first, second))) > 0.7
            return float(lengths(first.points[-1] - second.points[-1])) if parallel else 1e6

        cost = np.array([[apart(a, b) for b in outbound] for a in inbound]).reshape(
            len(inbound), len(outbound)
        )
        paired = {b: a for a, b in zip(*linear_sum_assignment(cost), strict=True) if cost[a, b] < 45}
        for b, side in enumerate(outbound):
            if b in paired:
                groups[paired[b]].append(side)
            else:
                groups.append([side])
        return groups

    def lanes(self) -> list[Lane]:
        lanes = []
        for name, lane in self._named.items():
            line = lane.centre if lane.side.inbound else Line(lane.centre.points[::-1])
            centre = line.between(0, line.length, SPACING)
            half = line.normals[line.nearest(centre)] * LANE_WIDTH / 2
            middle, left, right = (to_source(self.ground, centre + side * half) for side in (0, 1, -1))
            speeds = self._speeds(centre)
            lanes.append(Lane(name, arm_of(name), lane.side.inbound, middle, left, right, speeds))
        return lanes

    def routes(self) -> list[Route]:
        """Every way from lane to lane that two vehicles took, lawful or not."""
        by_movement = defaultdict(list)
        for (entry, first), (exit, last) in product(self._named.items(), repeat=2):
            members = sorted(set(first.members) & set(last.members))
            apart = lengths(first.centre.points[-1] - last.centre.points[-1]) > 0.5
            if first.side.inbound and not last.side.inbound and len(members) >= 2 and apart:
                by_movement[movement_name(entry, exit)].append(self._way(entry, exit, members))
        return [self._route(way) for ways in by_movement.values() for way in self._without_splinters(ways)]

    def _way(self, entry: str, exit: str, members: list[int]) -> Way:
        paths = [self.paths[i] for i in members[:: 1 + len(members) // 60]]
        line = middle_line(paths)
        around_box = self._between_lanes(line, entry, exit, margin=WINDOW)
        strays = [departure(around_box, Line(path)) for path in paths[:: 1 + len(paths) // 15]]
        return Way(entry, exit, members, line, around_box, round(float(np.median(strays)), 2))

    def _without_splinters(self, ways: list[Way]) -> list[Way]:
        """Those who drive near the edge of a lane are no way of their own. The closest ways merge first."""
        while True:
            ways.sort(key=lambda way: -len(way.members))
            close = [
                (gap, i, j)
                for (i, busier), (j, other) in combinations(enumerate(ways), 2)
                if (gap := departure(other.around_box, busier.line))
                < tolerance(busier.wander if len(busier.members) > 3 * len(other.members) else 0)
            ]
            if not close:
                return ways
            _, i, j = min(close)
            ways[i] = self._way(ways[i].entry, ways[i].exit, sorted(ways[i].members + ways.pop(j).members))

    def _route(self, way: Way) -> Route:
        lanes = way.entry, way.exit
        centre = self._between_lanes(way.line, *lanes)
        centre[[0, -1]] = self._mouths(*lanes)
        names = route_name(*lanes), movement_name(*lanes), *lanes
        return Route(
            *names, len(way.members), to_source(self.ground, centre), self._speeds(centre), way.wander
        )

    def _mouths(self, *lanes: str) -> Floats:
        return np.array([self._named[lane].centre.points[-1] for lane in lanes])

    def _between_lanes(self, line: Line, entry: str, exit: str, margin: float = 0.0) -> Floats:
        begins, ends = line.project(self._mouths(entry, exit))[0]
        return line.between(begins - margin, ends + margin, SPACING)

    def _speeds(self, centre: Floats) -> list[float]:
        """How fast unhindered vehicles drive around each point; 0 where too few were seen to say."""
        x, y, speed = self.steps.T
        nearby = (speed[(x - a) ** 2 + (y - b) ** 2 < 12.0**2] for a, b in centre.tolist())
        return [round(float(seen[int(0.97 * len(seen))]), 1) if len(seen) >= 30 else 0.0 for seen in nearby]


def box_outline(ground: Floats, routes: list[Route]) -> list[Point]:
    """The area that the routes enclose, seen from its middle, so that corners cut inwards."""
    lines = [Line(transform(ground, route.centre)) for route in routes]
    edges = np.concatenate(
        [line.points + side * LANE_WIDTH / 2 * line.normals for line in lines for side in (-1, 1)]
    )
    middle = np.mean([line.points[end] for line in lines for end in (0, -1)], axis=0)
    spokes = edges - middle
    # Sectors are counted from the farthest point, so that they turn with the junction.
    angles = np.angle((spokes @ (1, 1j)) / (spokes[lengths(spokes).argmax()] @ (1, 1j)))
    sectors = np.rint(angles / (2 * np.pi) * 60).astype(int) % 60
    farthest = [np.where(sectors == sector, lengths(spokes), -1).argmax() for sector in np.unique(sectors)]
    return to_source(ground, edges[farthest])

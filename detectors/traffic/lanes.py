"""Lanes and stop lines: where across the road vehicles reach the box, and where the first of a queue waits."""

from dataclasses import dataclass

import numpy as np

from detectors.traffic.flows import Side, box_edge, first_conflict
from detectors.traffic.geometry import Line, median_line
from detectors.traffic.site import Outline
from detectors.traffic.support import support
from tracking.tracks import Floats

LANE_WIDTH = 3.3  # metres
NARROWEST_LANE = 1.8
LINE_AHEAD_OF_QUEUE = 1.8  # metres from where the first vehicle usually stands


@dataclass
class FoundLane:
    side: Side
    left: float
    """Its distance from the side's axis."""
    members: list[int]
    centre: Line
    """From the edge of the view to the box."""


def find_lanes(sides: list[Side], stops: list[Floats], drawn_box: Outline | None) -> list[FoundLane]:
    """`stops` holds, for each path, the places where it stood."""
    lanes = []
    for side in sides:
        conflict = first_conflict(side, sides)
        edge = box_edge(side, conflict, drawn_box)
        has_queues = side.inbound and not drawn_box
        if has_queues:
            limit = side.axis.length if conflict is None else conflict
            edge = _stop_line(side.axis, [stops[i] for i in side.paths], edge - 20, limit) or edge

        offsets = _offsets_before(side, edge)
        across = np.array(list(offsets.values()))
        centres = _peaks(across, 0.4, NARROWEST_LANE, max(2, round(0.7 * support(len(stops)))))
        for number, left in enumerate(centres):
            members = [i for i, offset in offsets.items() if abs(centres - offset).argmin() == number]
            guess = Line(side.axis.points + left * side.axis.normals)
            end = float(guess.project(side.axis.at(edge))[0][0])
            if has_queues:  # stop lines may be staggered
                end = _stop_line(guess, [stops[i] for i in members], end - 6, end + 2) or end
            before_box = []
            for i in members[:: 1 + len(members) // 100]:
                before_box.append(side.paths[i][side.axis.project(side.paths[i])[0] < edge + 3])
            lanes.append(FoundLane(side, left, members, median_line(before_box, Line(guess.between(0, end)))))
    return [lane for lane in lanes if not any(_runs_against(lane, other) for other in lanes)]


def _runs_against(lane: FoundLane, other: FoundLane) -> bool:
    """Wrong-way drivers make no lane of their own, however alike they drive."""
    if lane.side.inbound == other.side.inbound or len(other.members) < 4 * len(lane.members):
        return False
    along, left = other.centre.project(lane.centre.points)
    return bool(np.mean((abs(left) < NARROWEST_LANE) & (along < other.centre.length)) > 0.5)


def lane_spacing(lanes: list[FoundLane]) -> float | None:
    """The usual distance between neighbouring lanes, if any have a neighbour."""
    gaps = [b.left - a.left for a, b in zip(lanes, lanes[1:], strict=False) if a.side is b.side]
    return float(np.median(gaps)) if len(gaps) >= 3 else None


def _offsets_before(side: Side, edge: float) -> dict[int, float]:
    """Where across the road each path drives in its last metres before the box."""
    points = np.concatenate(list(side.paths.values()))
    owner = np.repeat(list(side.paths), [len(path) for path in side.paths.values()])
    along, left = side.axis.project(points)
    near = (along > edge - 8) & (along < edge + 1) & (abs(left) < 6 * LANE_WIDTH)
    count, total = np.bincount(owner[near]), np.bincount(owner[near], left[near])
    return {i: total[i] / count[i] for i in np.flatnonzero(count).tolist()}


def _stop_line(line: Line, stops: list[Floats], earliest: float, latest: float) -> float | None:
    along = line.project(np.concatenate(stops))[0]
    along = along[(along > max(earliest, 0)) & (along < latest)]
    places = _peaks(along, 0.5, 4.0, 3)
    if not len(places):
        return None
    # Every queue has a first vehicle, so the front is among the commonest places to stand.
    crowds = np.array([np.sum(abs(along - place) < 2) for place in places])
    front = places[crowds >= 0.5 * crowds.max()][-1]
    foremost = np.percentile(along[abs(along - front) < 3], 75)
    return min(float(foremost) + LINE_AHEAD_OF_QUEUE, line.length)


def _peaks(values: Floats, bandwidth: float, separation: float, fewest: int) -> Floats:
    """The distinct modes of some numbers that have at least `fewest` of them nearby, in ascending order."""
    if not len(values):
        return values
    grid = np.linspace(values.min() - 1, values.max() + 1, round(10 * np.ptp(values)) + 21)
    density = np.exp(-0.5 * ((grid[:, None] - values) / bandwidth) ** 2).sum(axis=1)
    tops = 1 + np.flatnonzero((density[1:-1] > density[:-2]) & (density[1:-1] >= density[2:]))
    kept: list[int] = []
    for top in sorted(tops, key=lambda top: -density[top]):
        distinct = all(
            abs(grid[top] - grid[other]) > separation
            and density[min(top, other) : max(top, other)].min() < 0.8 * density[top]
            for other in kept
        )
        if distinct and np.sum(abs(values - grid[top]) < separation / 2) >= fewest:
            kept.append(top)
    return np.sort(grid[kept])

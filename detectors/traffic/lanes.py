"""Lanes and stop lines: where across the road vehicles reach the box, and where their queues begin."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from detectors.traffic.flows import HALF_ROAD, Side, box_edge, first_conflict
from detectors.traffic.geometry import Line, middle_line
from detectors.traffic.site import Outline
from detectors.traffic.support import support
from tracking.tracks import Floats, Integers

LANE_WIDTH = 3.3  # metres
NARROWEST_LANE = 1.7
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
    lanes: list[FoundLane] = []
    for side in sorted(sides, key=lambda side: not side.inbound):
        conflict = first_conflict(side, sides)
        edge = box_edge(side, conflict, drawn_box)
        queues = {i: stops[i] for i in side.paths} if side.inbound and not drawn_box else {}
        latest = side.axis.length if conflict is None else conflict
        edge = _stop_line(side.axis, list(queues.values()), edge - 20, latest) or edge
        if not side.inbound:
            edge = _beyond_stop_lines(side, edge, lanes)

        stretches, offsets = _up_to(side, edge)
        fewest = max(2, round(0.7 * support(len(stops))))
        centres = _lane_centres(np.array(list(offsets.values())), side.other_ends[list(offsets)], fewest)
        for number, left in enumerate(centres):
            members = [i for i, offset in offsets.items() if abs(centres - offset).argmin() == number]
            guess = Line((side.axis.points + left * side.axis.normals)[side.axis.along < edge + 4])
            end = float(guess.project(side.axis.at(edge))[0][0])
            # Stop lines may be staggered.
            end = _stop_line(guess, [queues[i] for i in members if i in queues], end - 6, end + 2) or end
            some = [stretches[i] for i in members[:: 1 + len(members) // 100]]
            lanes.append(
                FoundLane(side, left, members, middle_line(some, Line(guess.between(0, max(end, 2)))))
            )
    return [lane for lane in lanes if not any(_runs_against(lane, other) for other in lanes)]


def _beyond_stop_lines(side: Side, edge: float, lanes: list[FoundLane]) -> float:
    """Where only one road is in view, its exit must not reach back into the queue at its stop line."""
    feeders = [lane for lane in lanes if lane.side.inbound and not side.paths.keys().isdisjoint(lane.members)]
    along, left = side.axis.project(np.array([lane.centre.points[-1] for lane in feeders]).reshape(-1, 2))
    return max(2.0, float(np.min(along[abs(left) < HALF_ROAD] - 3, initial=edge)))


def _lane_centres(offsets: Floats, movements: Integers, fewest: int) -> Floats:
    """Where noise blurs a road's lanes into one band, each movement by itself still shows its own."""
    centres: list[float] = []
    busy = [label for label, count in Counter(movements.tolist()).most_common() if count >= 25 and label >= 0]
    for group in [*(offsets[movements == label] for label in busy), offsets]:
        for peak in _peaks(group, 0.45, NARROWEST_LANE, fewest):
            if all(abs(peak - centre) > NARROWEST_LANE for centre in centres):
                centres.append(peak)
    return np.sort(centres)


def _runs_against(lane: FoundLane, other: FoundLane) -> bool:
    """Wrong-way drivers make no lane of their own, however alike they drive."""
    if lane.side.inbound == other.side.inbound or len(other.members) < 4 * len(lane.members):
        return False
    along, left = other.centre.project(lane.centre.points)
    return bool(np.mean((abs(left) < NARROWEST_LANE) & (along < other.centre.length)) > 0.5)


def neighbouring_points(lanes: list[FoundLane]) -> Floats:
    """Along each pair of well-used neighbours: a point of one, the next point, and the point beside it."""
    rows = [np.empty((0, 3, 2))]
    for a, b in pairwise(lanes):
        if a.side is b.side and min(len(a.members), len(b.members)) >= 10 and a.centre.length > 10:
            along = a.centre.length * np.array([0.2, 0.55, 0.9])
            here, ahead = a.centre.at(along), a.centre.at(along + 0.1 * a.centre.length)
            abreast, gap = b.centre.project(here)
            rows.append(np.stack((here, ahead, b.centre.at(abreast)), axis=1)[abs(gap) > 1])
    return np.concatenate(rows)


def _up_to(side: Side, edge: float) -> tuple[dict[int, Floats], dict[int, float]]:
    """Each path until it reaches the box, and where across the road it drives in the last metres of that."""
    ends = np.cumsum([len(path) for path in side.paths.values()])[:-1]
    along, left = (
        np.split(column, ends) for column in side.axis.project(np.concatenate(list(side.paths.values())))
    )
    stretches, offsets = {}, {}
    for (i, path), its_along, its_left in zip(side.paths.items(), along, left, strict=True):
        last = int(np.argmax(np.append(its_along > edge, True)))
        near = slice(max(0, last - 4), last + 1)
        if 0 < last < len(path) and abs(its_left[near]).max() < 6 * LANE_WIDTH:
            stretches[i], offsets[i] = path[: last + 2], float(its_left[near].mean())
    return stretches, offsets


def _stop_line(line: Line, stops: list[Floats], earliest: float, latest: float) -> float | None:
    along, left = line.project(np.concatenate([np.empty((0, 2)), *stops]))
    along = along[(along > max(earliest, 0)) & (along < latest) & (abs(left) < HALF_ROAD)]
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
            kept.append(int(top))
    return np.sort(grid[kept])

"""Where traffic comes from and goes to, and where its streams meet: the junction before it has lanes."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from detectors.traffic.geometry import Line, cross, dot, inside, lengths, middle_line, unit
from detectors.traffic.site import Outline
from detectors.traffic.support import support
from tracking.tracks import Floats, Integers

PATH_SPACING = 2.0  # metres between a path's points
SAME_HEADING = np.cos(np.radians(35))
HALF_ROAD = 10.0  # metres to either side within which tracks start on the same road
FADE_IN = 25.0  # metres along a road over which a camera picks vehicles up


@dataclass
class Side:
    """The inbound or the outbound half of an arm.

    An outbound side holds its paths reversed, so that both kinds run from the edge of the view to the box.
    """

    inbound: bool
    paths: dict[int, Floats]
    other_ends: Integers
    """For each path of the junction, a label of the place where its other end lies."""
    streams: list[Line] = field(default_factory=list)
    """The centre line of each movement that uses it, the busiest first."""

    @cached_property
    def axis(self) -> Line:
        """The busiest of the streams that are about as straight as any."""
        straightness = np.array(
            [lengths(line.points[-1] - line.points[0]) / line.length for line in self.streams]
        )
        return self.streams[int(np.argmax(straightness > straightness.max() - 0.05))]


def find_sides(paths: list[Floats]) -> list[Side]:
    """The sides between which a usual number of vehicles travel."""
    backwards = [path[::-1] for path in paths]
    origins, destinations = _origins(paths), _origins(backwards)
    sides: dict[tuple[bool, int], Side] = {}
    movements = Counter(zip(origins.tolist(), destinations.tolist(), strict=True))
    for (origin, destination), count in movements.most_common():
        if min(origin, destination) < 0 or count < support(len(paths)):
            continue
        members = np.flatnonzero((origins == origin) & (destinations == destination))
        stream = middle_line([paths[i] for i in members[:: 1 + count // 100]], trim=0.1)
        entering = {i: paths[i] for i in np.flatnonzero(origins == origin).tolist()}
        leaving = {i: backwards[i] for i in np.flatnonzero(destinations == destination).tolist()}
        sides.setdefault((True, origin), Side(True, entering, destinations)).streams.append(stream)
        sides.setdefault((False, destination), Side(False, leaving, origins)).streams.append(
            Line(stream.points[::-1])
        )
    return list(sides.values())


def _origins(paths: list[Floats]) -> Integers:
    """Label each path with the place where it starts, or -1 where too few start."""
    starts = np.array([path[0] for path in paths])
    headings = unit(np.array([path[min(5, len(path) // 2)] for path in paths]) - starts)
    normals = headings[:, ::-1] * (-1, 1)
    near = headings @ headings.T > SAME_HEADING
    near &= abs(normals @ starts.T - dot(normals, starts)[:, None]) < HALF_ROAD
    near &= abs(headings @ starts.T - dot(headings, starts)[:, None]) < FADE_IN

    labels = np.full(len(paths), -1)
    leaders: list[tuple[Floats, Floats]] = []
    while True:
        free = labels < 0
        crowd = near[:, free].sum(axis=1) * free
        if crowd.max() < support(len(paths)):
            break
        members = near[crowd.argmax()] & free
        labels[members] = len(leaders)
        leaders.append((np.median(starts[members], axis=0), unit(headings[members].mean(axis=0))))

    # A group that starts beside another's way, or further along it, is more of the same road. One that
    # starts in the midst of other traffic is made of broken tracks.
    points = np.concatenate([path[:-1] for path in paths])
    directions = unit(np.concatenate([np.diff(path, axis=0) for path in paths]))
    owner = np.repeat(np.arange(len(paths)), [len(path) - 1 for path in paths])
    for label, (start, heading) in reversed(list(enumerate(leaders))):
        members, aside = labels == label, abs(cross(heading, points - start))
        passing = (
            (abs(dot(heading, points - start)) < 3)
            & (dot(directions, heading) > SAME_HEADING)
            & ~members[owner]
        )
        beside = labels[np.unique(owner[passing & (aside < HALF_ROAD)])]
        parallel = [
            other
            for other in beside.tolist()
            if other >= 0 and dot(leaders[other][1], heading) > SAME_HEADING
        ]
        if len(parallel) > 0.25 * members.sum():
            labels[members] = np.bincount(parallel).argmax()
        elif len(np.unique(owner[passing & (aside < 2)])) > members.sum():
            labels[members] = -1
    return labels


def first_conflict(side: Side, sides: list[Side]) -> float | None:
    """How far along a side its traffic first crosses or joins that of another."""
    rivals = [
        line
        for other in sides
        if other.inbound == side.inbound and other is not side
        for line in other.streams
    ]
    meetings = []
    for stream in side.streams:
        for rival in rivals:
            nearest = rival.nearest(stream.points)
            close = lengths(stream.points - rival.points[nearest]) < 2
            close &= (stream.along > 4) & (rival.along[nearest] < rival.length - 4)  # the ends waver
            meetings += list(
                stream.points[close & (dot(stream.directions, rival.directions[nearest]) > -0.8)][:1]
            )
    return float(side.axis.project(np.array(meetings))[0].min()) if meetings else None


def first_fork(side: Side) -> float | None:
    """How far along a side its movements start to turn away from each other."""
    forks = []
    for stream in side.streams:
        agreement = dot(stream.directions, side.axis.directions[side.axis.nearest(stream.points)])
        apart = np.flatnonzero(abs(side.axis.project(stream.points)[1]) > 1.5 * HALF_ROAD)
        if len(apart):
            together = np.flatnonzero(agreement[: apart[0]] > np.cos(np.radians(10)))
            forks.append(stream.points[together[-1] if len(together) else 0])
    return float(side.axis.project(np.array(forks))[0].min()) if forks else None


def box_edge(side: Side, conflict: float | None, drawn_box: Outline | None) -> float:
    """How far along a side the box begins, judged by its shape alone."""
    if drawn_box and (within := inside(drawn_box, side.axis.points)).any():
        return max(2.0, float(side.axis.along[within.argmax()]))
    fork = first_fork(side)
    edges = [edge - margin for edge, margin in ((conflict, 6), (fork, 2)) if edge is not None]
    edge = min(edges, default=side.axis.length / 2 - 3)
    # Where the view hardly reaches beyond the box, most vehicles must still be seen before its edge.
    first_seen = side.axis.project(np.array([path[0] for path in side.paths.values()]))[0]
    return max(edge, 2.0, min(float(np.median(first_seen)) + 2, side.axis.length / 3))

"""Pedestrians and cyclists keep to no lanes, so their rules are the steps that enough of them take."""

import numpy as np
from scipy.spatial import KDTree

from detectors.anomaly import Point
from detectors.traffic.geometry import dot, resample, to_source, transform, unit
from detectors.traffic.incidents import Incidents
from detectors.traffic.names import BOX
from detectors.traffic.point import score
from detectors.traffic.road_users import RoadUser
from detectors.traffic.rules import Rules
from detectors.traffic.sentences import Sentences
from detectors.traffic.support import support
from detectors.traffic.zones import Station
from tracking.tracks import Floats

FEWEST_TO_LEARN_FROM = 30
TRAIL_WIDTH = 4.0  # metres either side
CONVINCING_METRES = {"in_carriageway": 6.0, "wrong_way": 20.0}


def mine_trails(paths: list[Floats], ground: Floats) -> list[tuple[Point, Point]]:
    """Steps, a few metres apart, that enough of the paths share. Empty if there are too few paths to tell."""
    if len(paths) < FEWEST_TO_LEARN_FROM:
        return []
    paths = [resample(path, 2.0) for path in paths]
    points = np.concatenate([path[:-1] for path in paths])
    directions = unit(np.concatenate([np.diff(path, axis=0) for path in paths]))
    owner = np.repeat(np.arange(len(paths)), [len(path) - 1 for path in paths])
    # With direction as two more coordinates, steps are near only if they also go the same way.
    tree = KDTree(np.hstack((points, 2 * directions)))
    covered, kept = np.zeros(len(points), bool), []
    for step in range(len(points)):
        if not covered[step] and len(set(owner[tree.query_ball_point(tree.data[step], 2.5)])) > support(
            len(paths)
        ):
            covered[tree.query_ball_point(tree.data[step], 2.0)] = True
            kept.append(step)
    starts, ends = (to_source(ground, places) for places in (points[kept], (points + directions)[kept]))
    return list(zip(starts, ends, strict=True))


class TrailLevel:
    def __init__(self, rules: Rules, incidents: Incidents) -> None:
        self._rules, self._incidents, self._sentences = rules, incidents, Sentences(rules)
        self._trails = {}
        for kind, steps in rules.trails.items():
            starts, ends = (transform(np.array(rules.ground), places) for places in zip(*steps, strict=True))
            self._trails[kind] = KDTree(starts), unit(ends - starts)

    def stepped(self, user: RoadUser, station: Station) -> None:
        kind = self._offence(user, station)
        if kind is None:
            user.oddity = None
            return
        oddity = user.note_oddity(kind)
        evidence = oddity.metres / CONVINCING_METRES[kind]
        if user.excluded:
            self._incidents.amend(user, "point", end=user.now.time)
        elif evidence >= self._rules.site.patience:
            user.excluded = True
            explanation = self._sentences.off_trail(user, kind, station.zone)
            details = {"score": score(evidence), "explanation": explanation}
            self._incidents.report(user, "point", kind, start=oddity.start, place=station.zone, **details)

    def _offence(self, user: RoadUser, station: Station) -> str | None:
        now = user.now
        if now.kind not in self._trails or now.area or now.offset > 2:
            return None
        tree, directions = self._trails[now.kind]
        nearby = directions[tree.query_ball_point((now.x, now.y), TRAIL_WIDTH)]
        if now.kind == "pedestrian":
            return None if len(nearby) else "in_carriageway"
        # A cyclist may use any lane in its direction.
        against = station.agreement(user) < -0.7
        usual = (dot(nearby, np.array([user.heading_x, user.heading_y])) > 0.5).any()
        return "wrong_way" if against and station.zone != BOX and not usual else None

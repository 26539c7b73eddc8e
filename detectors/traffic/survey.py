"""The first step of mining: the ground, the lanes and every way between them, as draft rules."""

from dataclasses import dataclass
from itertools import compress, groupby
from operator import itemgetter

import numpy as np

from detectors.traffic.flows import PATH_SPACING, find_sides
from detectors.traffic.geometry import lengths, resample, transform
from detectors.traffic.ground import calibrated_ground, estimate_ground, on_ground, straighten
from detectors.traffic.lanes import LANE_WIDTH, FoundLane, find_lanes, neighbouring_points
from detectors.traffic.layout import Layout, box_outline
from detectors.traffic.road_users import VULNERABLE, RoadUser, Roster, Sample
from detectors.traffic.rules import Basis, Rules
from detectors.traffic.sampling import TICK, Samples, sample
from detectors.traffic.site import Site
from detectors.traffic.support import MINIMUM_VEHICLES, SETTLED_VEHICLES, TooFewVehicles
from detectors.traffic.trails import mine_trails
from tracking.errors import InputError
from tracking.tracks import Floats, Tracks

SHORTEST_SECONDS = 30  # in less, 50 tracks are rather the pieces of a few
LONGEST_INTERVAL = 2.1  # seconds
MAGNIFIED = 1.25
MOST_PATHS = 2500  # the cost of finding the sides grows with their square


def count_vehicles(tracks: Tracks) -> int:
    """How many vehicles there are to learn from."""
    samples = sample(tracks)
    ground = estimate_ground(samples)
    return 0 if ground is None else len(_vehicles(_follow(tracks, samples, ground)))


def draft_rules(tracks: Tracks, site: Site, previous: Rules | None) -> Rules:
    samples = sample(tracks, site.masks)
    ground = calibrated_ground(site.calibration) if site.calibration else estimate_ground(samples)
    if (interval := _interval(samples)) > LONGEST_INTERVAL:
        raise InputError(f"a track has a position every {interval:.1f} s; at least one every 2 s is needed")
    if ground is None:
        raise TooFewVehicles(0)
    users = _follow(tracks, samples, ground)
    vehicles = _vehicles(users)
    if len(vehicles) < MINIMUM_VEHICLES:
        if (site.calibration or site.masks) and count_vehicles(tracks) >= 2 * MINIMUM_VEHICLES:
            raise InputError(
                f"the site's calibration or masks leave only {len(vehicles)} moving vehicles; "
                "are their points in the tracks' own coordinates?"
            )
        raise TooFewVehicles(len(vehicles))
    if (seconds := tracks.end - tracks.start) < SHORTEST_SECONDS:
        raise TooFewVehicles(
            len(vehicles), f"Too short to learn from: {seconds:.0f} s. Some minutes are needed."
        )
    chosen = [vehicles[i] for i in np.unique(np.linspace(0, len(vehicles) - 1, MOST_PATHS).astype(int))]

    survey = _survey(chosen, ground, np.eye(3) if site.calibration else _by_lanes(chosen, ground, site), site)
    routes = []
    if survey.lanes:
        layout = Layout(survey.ground, survey.paths, survey.lanes, survey.steps)
        y_down = site.y_down or tracks.picture is not None or layout.looks_like_a_picture
        arms = layout.arms(y_down, previous.arms if previous else [])
        routes = layout.routes()
    if not routes:
        raise TooFewVehicles(
            len(vehicles), f"No lanes found: no two of the {len(vehicles)} vehicles seen drive alike."
        )

    trails = {}
    for kind in sorted(VULNERABLE):
        paths = [
            transform(survey.correction, np.array(user.path)[:, :2])
            for user in users
            if user.now.kind == kind
        ]
        if steps := mine_trails(paths[:: 1 + len(paths) // MOST_PATHS], survey.ground):
            trails[kind] = steps
    return Rules(
        format=1,
        version="",
        basis=Basis(len(vehicles), tracks.start, tracks.end, provisional=len(vehicles) < SETTLED_VEHICLES),
        picture=tracks.picture,
        y_down=y_down,
        site=Site(masks=site.masks, zones=site.zones),
        arms=arms,
        lanes=layout.lanes(),
        box=site.drawn_box or box_outline(survey.ground, routes),
        routes=routes,
        signal=None,
        ground=[(a, b, c) for a, b, c in survey.ground.tolist()],
        trails=trails,
    )


def _interval(samples: Samples) -> float:
    """The usual time between a track's samples."""
    ordered = samples.by_track()
    gaps = np.diff(ordered.time)[np.diff(ordered.track) == 0]
    return float(np.median(gaps)) if len(gaps) else 0.0


def _follow(tracks: Tracks, samples: Samples, ground: Floats) -> list[RoadUser]:
    """Every road user that travels, with its broken tracks joined."""
    roster, users = Roster(), []
    samples, xy = on_ground(samples, ground)
    rows = zip(samples.track.tolist(), samples.time.tolist(), *xy.T.tolist(), strict=True)
    points = (Sample(tracks.ids[track], tracks.classes[track], *rest) for track, *rest in rows)
    for tick, together in groupby(zip(samples.tick.tolist(), points, strict=True), itemgetter(0)):
        users += roster.expire(tick * TICK)
        roster.update(map(itemgetter(1), together))
    return [user for user in users + roster.expire(np.inf) if user.travels]


def _vehicles(users: list[RoadUser]) -> list[RoadUser]:
    return [user for user in users if user.now.kind not in VULNERABLE]


@dataclass
class Survey:
    correction: Floats
    ground: Floats
    paths: list[Floats]
    steps: Floats
    lanes: list[FoundLane]


def _by_lanes(vehicles: list[RoadUser], ground: Floats, site: Site) -> Floats:
    """The correction to an estimated ground that the spacing of its lanes calls for."""
    # Enlarged, so that lanes which the estimate squeezes together still show apart.
    first = _survey(vehicles, ground, np.diag([MAGNIFIED, MAGNIFIED, 1]), site)
    if not len(neighbours := neighbouring_points(first.lanes)):
        return np.eye(3)
    return straighten(neighbours / MAGNIFIED, LANE_WIDTH, first.steps[:, :2] / MAGNIFIED)


def _survey(vehicles: list[RoadUser], ground: Floats, correction: Floats, site: Site) -> Survey:
    ground = correction @ ground
    timed = [np.array(user.path) for user in vehicles]
    for path in timed:
        path[:, :2] = transform(correction, path[:, :2])
    reach = lengths(np.array([np.ptp(path[:, :2], axis=0) for path in timed]))
    timed = list(compress(timed, reach > 0.3 * np.percentile(reach, 80)))
    paths = [resample(path[:, :2], PATH_SPACING) for path in timed]
    stops, steps = [], []
    for path in timed:
        step = np.diff(path, axis=0)
        stops.append(path[:-1, :2][step[:, 2] > 4])
        steps.append(np.column_stack((path[1:, :2], lengths(step) / step[:, 2])))
    box = site.drawn_box
    lanes = find_lanes(find_sides(paths), stops, box and transform(ground, box).tolist())
    return Survey(correction, ground, paths, np.concatenate(steps), lanes)

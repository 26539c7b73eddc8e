"""Tracks to rules, with no labels.

Geometry comes first. The rest is counted from what the scoring processors publish when they are run over the
same tracks with draft rules, so that mining and scoring cannot disagree about what a vehicle did.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
from msgspec.structs import replace

from detectors.anomaly import Anomaly, last_revisions
from detectors.traffic.clospan import closed_subsequences
from detectors.traffic.events import Findings
from detectors.traffic.flows import PATH_SPACING, find_sides
from detectors.traffic.geometry import lengths, resample, transform
from detectors.traffic.ground import calibrated_ground, estimate_ground, straighten
from detectors.traffic.junction import Junction
from detectors.traffic.lanes import LANE_WIDTH, FoundLane, find_lanes, neighbouring_points
from detectors.traffic.layout import Layout, box_outline
from detectors.traffic.names import BOX, arm_of, route_name
from detectors.traffic.phases import mine_signal
from detectors.traffic.road_users import VULNERABLE, RoadUser, Roster, Sample
from detectors.traffic.rules import Basis, Route, Rules, revise
from detectors.traffic.sampling import TICK, Samples, sample
from detectors.traffic.site import Site
from detectors.traffic.support import MINIMUM_VEHICLES, ROAD_KNOWN_VEHICLES, SETTLED_VEHICLES, TooFewVehicles, support
from detectors.traffic.trails import mine_trails
from detectors.traffic.zones import BESIDE
from tracking.tracks import Floats, Tracks

MOST_PATHS = 2500  # for the geometry, whose cost grows with their square
TOO_COMMON = 0.05  # share of vehicles above which a kind of anomaly says more about the tracks than the drivers


def count_vehicles(tracks: Tracks) -> int:
    """How many vehicles there are to learn from."""
    samples = sample(tracks)
    ground = estimate_ground(samples)
    return 0 if ground is None else len(_vehicles(_follow(tracks, samples, ground)))


def mine(tracks: Tracks, site: Site | None = None, previous: Rules | None = None) -> Rules:
    """`previous` lends its arms' names and, unless `site` is given, the engineer's corrections."""
    site = site or (previous.site if previous else Site())
    draft = _mine_geometry(tracks, site, previous)
    found = _score(tracks, draft)
    routes, rare_routes = _usual_routes(found, draft)
    draft = replace(draft, routes=routes, rare_routes=rare_routes, signal=mine_signal(found, routes))
    draft = replace(draft, box=draft.box if _drawn_box(site) else box_outline(np.array(draft.ground), routes))
    return revise(_with_histogram(draft, _score(tracks, draft)), site)


def _mine_geometry(tracks: Tracks, site: Site, previous: Rules | None) -> Rules:
    samples = sample(tracks, site.masks)
    ground = calibrated_ground(site.calibration) if site.calibration else estimate_ground(samples)
    if ground is None:
        raise TooFewVehicles(0)
    users = _follow(tracks, samples, ground)
    vehicles = _vehicles(users)
    if len(vehicles) < MINIMUM_VEHICLES:
        raise TooFewVehicles(len(vehicles))
    chosen = [vehicles[i] for i in np.unique(np.linspace(0, len(vehicles) - 1, MOST_PATHS).astype(int))]

    survey = _survey(chosen, ground, np.eye(3), site)
    if not site.calibration and len(neighbours := neighbouring_points(survey.lanes)):
        survey = _survey(chosen, ground, straighten(neighbours, LANE_WIDTH, survey.steps[:, :2]), site)
    routes = []
    if survey.lanes:
        layout = Layout(survey.ground, survey.paths, survey.lanes, survey.steps)
        y_down = tracks.picture is not None or layout.looks_like_a_picture
        arms = layout.arms(y_down, previous.arms if previous else [])
        routes = layout.routes()
    if not routes:
        raise TooFewVehicles(len(vehicles), f"No lanes found: no two of the {len(vehicles)} vehicles seen drive alike.")

    trails = {}
    for kind in sorted(VULNERABLE):
        paths = [transform(survey.correction, np.array(user.path)[:, :2]) for user in users if user.now.kind == kind]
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
        box=_drawn_box(site) or box_outline(survey.ground, routes),
        routes=routes,
        signal=None,
        ground=[(a, b, c) for a, b, c in survey.ground.tolist()],
        trails=trails,
    )


def _follow(tracks: Tracks, samples: Samples, ground: Floats) -> list[RoadUser]:
    """Every road user that travels, with its broken tracks joined."""
    roster, users = Roster(), []
    rows = zip(samples.track.tolist(), samples.time.tolist(), *transform(ground, samples.xy).T.tolist(), strict=True)
    points = (Sample(tracks.ids[track], tracks.classes[track], *rest) for track, *rest in rows)
    for tick, together in groupby(zip(samples.tick.tolist(), points, strict=True), itemgetter(0)):
        users += roster.expire(tick * TICK)
        roster.update(map(itemgetter(1), together))
    return [user for user in users + roster.expire(np.inf) if user.travels]


def _vehicles(users: list[RoadUser]) -> list[RoadUser]:
    return [user for user in users if user.now.kind not in VULNERABLE]


def _drawn_box(site: Site) -> list[tuple[float, float]] | None:
    return next((zone.outline for zone in site.zones if zone.name == BOX), None)


@dataclass
class Survey:
    correction: Floats
    ground: Floats
    paths: list[Floats]
    steps: Floats
    lanes: list[FoundLane]


def _survey(vehicles: list[RoadUser], ground: Floats, correction: Floats, site: Site) -> Survey:
    ground = correction @ ground
    timed = [np.array(user.path) for user in vehicles]
    for path in timed:
        path[:, :2] = transform(correction, path[:, :2])
    reach = lengths(np.array([np.ptp(path[:, :2], axis=0) for path in timed]))
    timed = [path for path, far in zip(timed, reach, strict=True) if far > 0.3 * np.percentile(reach, 80)]
    paths = [resample(path[:, :2], PATH_SPACING) for path in timed]
    stops, steps = [], []
    for path in timed:
        step = np.diff(path, axis=0)
        stops.append(path[:-1, :2][step[:, 2] > 4])
        steps.append(np.column_stack((path[1:, :2], lengths(step) / step[:, 2])))
    box = _drawn_box(site)
    lanes = find_lanes(find_sides(paths), stops, box and transform(ground, box).tolist())
    return Survey(correction, ground, paths, np.concatenate(steps), lanes)


def _score(tracks: Tracks, rules: Rules) -> Findings:
    junction, found = Junction("", rules), Findings()
    for batch in tracks.batches(600):
        found.extend(junction.process(batch))
    found.extend(junction.finish())
    return found


def _usual_routes(found: Findings, draft: Rules) -> tuple[list[Route], dict[str, int]]:
    """The routes inside closed frequent subsequences of zones, and how often the others were taken."""
    windows = [window.zones for window in found.sequence_windows]
    needed = support(len(windows))
    supports: Counter[str] = Counter()
    for pattern, count in closed_subsequences(windows, max(2, needed // 2)).items():
        if BOX in pattern:
            middle = pattern.index(BOX)
            supports |= Counter({route_name(a, b): count for a in pattern[:middle] for b in pattern[middle + 1 :]})
    taken = Counter(journey.route for journey in found.journeys if journey.route and journey.road_user not in VULNERABLE)
    movements = Counter(journey.movement for journey in found.journeys)
    usual = [
        replace(route, vehicles=taken[route.name])
        for route in draft.routes
        # A rare turn may be lawful where a rare way of making a common one is not.
        if supports[route.name] >= needed
        or (supports[route.name] > 0.3 * movements[route.movement] > 0 and arm_of(route.entry) != arm_of(route.exit))
    ] or draft.routes
    names = {route.name for route in usual}
    return usual, {name: count for name, count in sorted(taken.items()) if name not in names}


def _with_histogram(rules: Rules, found: Findings) -> Rules:
    """Add which atomic events are usual. They are counted by vehicle, so that one long stall is still one."""
    vehicles = rules.basis.vehicles
    visitors = Counter(zone for _, zone in {(event.track_id, event.zone) for event in found.atomic_events})
    visitors.update({route.name: route.vehicles for route in rules.routes})
    bins: dict[tuple[str, str], list[Anomaly]] = defaultdict(list)
    for anomaly in last_revisions(found.anomalies):
        bins[anomaly.place or "", anomaly.kind].append(anomaly)

    usual_atoms, usual_dwell, rare = defaultdict(list), {}, []
    for (zone, kind), anomalies in sorted(bins.items()):
        needed = max(2, min(support(vehicles), round(0.15 * visitors[zone.removeprefix(BESIDE)])))
        if anomalies[0].level != "point" or len(anomalies) < needed:
            rare += anomalies
        elif kind == "stopped":
            usual_dwell[zone] = round(float(np.percentile([a.end - a.start for a in anomalies], 90)), 1)
        else:
            usual_atoms[zone].append(kind)

    kinds = Counter(anomaly.kind for anomaly in rare)
    too_common = {kind for kind, count in kinds.items() if count > max(3, TOO_COMMON * vehicles)}
    unjudged = sorted(too_common | ({"off_road"} if vehicles < ROAD_KNOWN_VEHICLES else set()))
    levels = Counter(anomaly.level for anomaly in rare if anomaly.kind not in unjudged)
    rates = {level: round(levels[level] / vehicles, 4) for level in ("point", "sequence", "cooccurrence")}
    return replace(rules, usual_atoms=dict(usual_atoms), usual_dwell=usual_dwell, unjudged=unjudged, offence_rates=rates)

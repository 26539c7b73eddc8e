"""Tracks to rules, with no labels.

Geometry comes first. The rest is counted from what the scoring processors publish when they are run over the
same tracks with draft rules, so that mining and scoring cannot disagree about what a vehicle did.
"""

from collections import Counter, defaultdict

import numpy as np
from msgspec.structs import replace

from detectors.anomaly import Anomaly, last_revisions
from detectors.traffic.clospan import closed_subsequences
from detectors.traffic.events import Findings
from detectors.traffic.incidents import LAYOUT
from detectors.traffic.junction import Junction
from detectors.traffic.layout import box_outline
from detectors.traffic.names import BOX, arm_of, route_name
from detectors.traffic.phases import mine_signal
from detectors.traffic.road_users import VULNERABLE
from detectors.traffic.rules import Route, Rules, revise
from detectors.traffic.site import Site
from detectors.traffic.support import ROAD_KNOWN_VEHICLES, support
from detectors.traffic.survey import draft_rules
from detectors.traffic.zones import BESIDE
from tracking.tracks import Tracks

# Above this share of vehicles, a kind of anomaly says more about the tracks than about the drivers.
TOO_COMMON = 0.05


def mine(tracks: Tracks, site: Site | None = None, previous: Rules | None = None) -> Rules:
    """`previous` lends its arms' names and, unless `site` is given, the engineer's corrections."""
    site = site or (previous.site if previous else Site())
    draft = draft_rules(tracks, site, previous)
    found = _score(tracks, draft)
    routes, rare_routes = _usual_routes(found, draft)
    draft = replace(draft, routes=routes, rare_routes=rare_routes)
    draft = replace(draft, signal=mine_signal(found, draft))
    draft = replace(draft, box=draft.box if site.drawn_box else box_outline(np.array(draft.ground), routes))
    return revise(_with_histogram(draft, _score(tracks, draft)), site)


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
            supports |= Counter(
                {route_name(a, b): count for a in pattern[:middle] for b in pattern[middle + 1 :]}
            )
    taken = Counter(
        journey.route for journey in found.journeys if journey.route and journey.road_user not in VULNERABLE
    )
    movements = Counter(journey.movement for journey in found.journeys)
    usual = [
        replace(route, vehicles=taken[route.name])
        for route in draft.routes
        # A rare turn may be lawful where a rare way of making a common one is not.
        if supports[route.name] >= needed
        or (
            supports[route.name] > 0.3 * movements[route.movement] > 0
            and arm_of(route.entry) != arm_of(route.exit)
        )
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
    unjudged = {kind for kind, count in kinds.items() if count > max(3, TOO_COMMON * vehicles)}
    if vehicles < ROAD_KNOWN_VEHICLES:
        unjudged.add("off_road")
    if len(rules.arms) <= 2:  # a plain road, on which lanes may be changed
        unjudged.add("lane_change_in_box")
    levels = Counter(anomaly.level for anomaly in rare if anomaly.kind not in unjudged)
    rates = {level: round(levels[level] / vehicles, 4) for level in ("point", "sequence", "cooccurrence")}
    routed = [bool(journey.movement) for journey in found.journeys if journey.road_user not in VULNERABLE]
    rates[LAYOUT] = round(routed.count(False) / max(len(routed), 1), 4)
    return replace(
        rules,
        usual_atoms=dict(usual_atoms),
        usual_dwell=usual_dwell,
        unjudged=sorted(unjudged),
        offence_rates=rates,
    )

"""What each view of the page is made from: plain data, and drawings that the report has too."""

from datetime import tzinfo
from functools import lru_cache
from typing import Any

import msgspec
from markupsafe import Markup

from detectors.anomaly import Anomaly
from detectors.sensors.messages import Clusters
from detectors.traffic.changes import describe_changes
from detectors.traffic.rules import Rules
from oddlane.dashboard import counts, history
from oddlane.dashboard.board import Board, offending_route, resolved_site
from oddlane.dashboard.database import Database
from oddlane.dashboard.live import LiveCamera
from oddlane.dashboard.review import Verdict
from oddlane.report import scene
from oddlane.report.close_ups import draw_anomaly
from oddlane.report.counts import Span, draw_turns, draw_volumes, tabulate_turns, volume_step
from oddlane.report.phases import draw_splits, draw_timeline
from oddlane.report.view import choose_view, map_of
from oddlane.report.words import heading, way, ways_by_origin
from oddlane.summary import caveats

Json = dict[str, Any]
HEALTH_WINDOWS = 30


def status(board: Board) -> Json:
    return {
        "cameras": [_camera_status(camera) for _, camera in sorted(board.cameras.copy().items())],
        "networks": sorted(board.networks.copy()),
        "problems": list(board.troubles().values()),
        "changed": str(board.changed),
    }


def _camera_status(camera: LiveCamera) -> Json:
    rules, learning, health = camera.rules, camera.learning, camera.health
    phases = rules.signal.phases if rules and rules.signal else []
    phase = next((phase for phase in phases if phase.name == camera.phase and health == "live"), None)
    return {
        "name": camera.name,
        "health": health,
        "problem": camera.feed and camera.feed.problem,
        "has_picture": camera.picture() is not None,
        "rules": rules and {"version": rules.version, "basis": rules.basis, "phases": len(phases)},
        "phase": rules
        and phase
        and {
            "name": rules.label(phase.name),
            "movements": phase.movements,
            "green": "; ".join(ways_by_origin(rules, phase.movements)),
        },
        "learning": learning
        and {
            "seen": learning.seen,
            "needed": learning.needed,
            "busy": learning.requested.is_set(),
            "note": learning.note,
            "proposal": learning.proposal and learning.proposal.version,
        },
    }


def draw_camera(camera: LiveCamera, rules: Rules | None, with_picture: bool) -> Markup:
    """What was learned, over the newest picture, or over the last minutes' tracks where there is none."""
    picture = camera.picture()
    tracks = camera.recent_tracks()
    view = choose_view(tracks, rules)
    layers = []
    if picture and with_picture:
        layers.append(scene.picture_layer(view, picture))
    elif tracks is not None and not picture:
        layers.append(scene.traces_layer(view, tracks, faint=True))
    if rules:
        layers.append(scene.rules_layer(view, rules))
    # Clicks on a still picture correct the rules, so they are in the rules' pixels.
    view = view.for_picture(rules.picture) if rules and with_picture else view
    return scene.draw_scene(view, *layers, label=camera.name)


def anomaly(board: Board, found: Anomaly, verdict: Verdict, with_drawing: bool) -> Json:
    snapshot, clip = (board.evidence.find(f"{found.id}.{suffix}") for suffix in ("jpg", "mp4"))
    camera = board.cameras.get(found.source)
    rules, route = camera.rules if camera else None, offending_route(found)
    described = msgspec.to_builtins(found) | {
        "title": heading(found.kind),
        "level_title": heading(found.level),
        "verdict": verdict,
        "snapshot": snapshot and f"api/evidence/{snapshot.name}",
        "clip": clip and f"api/evidence/{clip.name}",
        "acceptable_route": way(rules, route) if rules and route and route not in rules.site.accept else None,
    }
    if with_drawing and found.path and not snapshot:
        described["drawing"] = _sketch(msgspec.json.encode(found), camera, rules.version if rules else None)
    return described


@lru_cache(256)
def _sketch(body: bytes, camera: LiveCamera | None, _rules_version: str | None) -> Markup:
    """Kept, since every open page asks for the same few again and again."""
    found, rules = msgspec.json.decode(body, type=Anomaly), camera.rules if camera else None
    view = choose_view(None, rules) if rules else map_of(found.path or [], y_down=bool(found.picture))
    return draw_anomaly(view, found, rules, scene.road_layer(view, rules) if rules else Markup())


def rules(board: Board, camera: LiveCamera) -> Json:
    used, proposal = camera.rules, camera.learning and camera.learning.proposal
    described: Json = {"version": None, "drawing": draw_camera(camera, used, with_picture=True)}
    if not used:
        return described
    routes = {route.name: route.vehicles for route in used.routes}
    site = resolved_site(used)
    rare = dict.fromkeys(site.accept + site.forbid, 0) | used.rare_routes
    return described | {
        "version": used.version,
        "basis": used.basis,
        "caveats": caveats(used),
        "site": site,
        "arms": [{"name": name, "colour": colour} for name, colour in scene.arm_colours(used).items()],
        "routes": [
            {"name": name, "label": way(used, name), "vehicles": vehicles, "usual": name in routes}
            for name, vehicles in sorted((rare | routes).items(), key=lambda route: -route[1])
        ],
        "cycle_seconds": used.signal and used.signal.cycle_seconds,
        "splits": used.signal and draw_splits(used),
        "versions": history.rules_versions(board.database, camera.name),
        "proposal": proposal
        and {
            "version": proposal.version,
            "changes": describe_changes(used, proposal),
            "drawing": draw_camera(camera, proposal, with_picture=True),
        },
    }


def traffic(database: Database, camera: LiveCamera, span: Span, zone: tzinfo) -> Json:
    step, used = volume_step(span[1] - span[0]), camera.rules
    span = (span[0] // step * step, span[1])
    turns, volumes = counts.totals(database, camera.name, span, step)
    gaps = counts.gaps(database, camera.name, span)
    states = counts.signal_states(database, camera.name, span)
    return {
        "since": span[0],
        "until": span[1],
        "movements": {movement: vehicles for movement, vehicles in turns.items() if movement},
        "unknown": turns.get("", 0),
        "step": step,
        "volumes": sorted(volumes.items()),
        "gaps": gaps,
        "signal_states": states,
        "drawings": {
            "turns": used and draw_turns(used, turns),
            "table": used and tabulate_turns(used, turns),
            "volumes": draw_volumes(volumes, step, span, gaps, zone),
            "timeline": draw_timeline(used, states, zone) if used and states else None,
        },
    }


def sensors(database: Database, network: str, at: float) -> Json:
    """Up to the window that holds the moment `at`, or else the newest."""
    from oddlane.sensors.drawing import draw_health, draw_window

    rows = database.read(
        "SELECT body FROM sensor_windows WHERE source = ?1 AND time <= coalesce("
        " (SELECT min(time) FROM sensor_windows WHERE source = ?1 AND time >= ?2), ?2)"
        " ORDER BY time DESC LIMIT ?3",
        network,
        at,
        HEALTH_WINDOWS,
    )
    windows = [msgspec.json.decode(body, type=Clusters) for (body,) in reversed(rows)]
    if not windows:
        return {"window": None, "drawings": None}
    return {
        "window": windows[-1],
        "drawings": {"window": draw_window(windows[-1]), "health": draw_health(windows)},
    }

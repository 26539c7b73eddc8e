"""`report.html` for a replayed junction."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from markupsafe import Markup

from detectors.anomaly import Anomaly
from detectors.traffic.events import Findings, Journey
from detectors.traffic.rules import Rules
from oddlane.report import scene
from oddlane.report.close_ups import draw_anomaly
from oddlane.report.counts import draw_turns, draw_volumes, tabulate_turns, volume_step
from oddlane.report.page import render
from oddlane.report.phases import draw_splits, draw_timeline
from oddlane.report.svg import tag
from oddlane.report.view import choose_view
from tracking.tracks import Tracks

# These keep the page small enough to open and to send. The highest scores come first.
MOST_DRAWN = 1000
MOST_WITH_FOOTAGE = 60


def write_report(
    folder: Path,
    *,
    source: str,
    tracks: Tracks,
    rules: Rules | None,
    findings: Findings,
    note: str | None,
    videos: Sequence[Path] = (),
    annotate: bool = False,
    fps: float | None = None,
) -> None:
    """Write report.html and, if asked, annotated.mp4. `note` says why rules are missing or provisional."""
    health = [a for a in findings.anomalies if a.level == "health" and a.kind != "learning"]
    incidents = [a for a in findings.anomalies if a.level != "health"]
    ranked = sorted(incidents, key=lambda anomaly: -anomaly.score)

    view = choose_view(tracks, rules)
    ground, evidence = Markup(), {}
    if videos:
        # Imported here, so that a replay of trajectories loads no video library.
        from oddlane.evidence import recording
        from tracking.video import read_recording

        frames = partial(read_recording, videos, fps)
        ground = scene.picture_layer(view, recording.backdrop(frames(), tracks, with_boxes=not rules))
        evidence = recording.cut_recording(frames(), tracks, ranked[:MOST_WITH_FOOTAGE])
        if annotate:
            recording.write_annotated(folder / "annotated.mp4", frames(), tracks, rules, findings)

    layers = [tag("g", ground, id="ground")]
    if not (rules and ground):
        layers.append(scene.traces_layer(view, tracks, faint=rules is not None))
    if rules:
        layers.append(tag("defs", tag("g", scene.road_layer(view, rules), id="road")))
        layers.append(scene.rules_layer(view, rules))
    backdrop = tag("use", href="#ground" if ground else "#road")

    page = render(
        "traffic.html",
        source=source,
        tracks=tracks,
        rules=rules,
        note=note,
        has_frame=bool(videos),
        is_map=view.scale[1] < 0,
        health=health,
        incidents=incidents,
        groups=_by_kind(ranked[:MOST_DRAWN]),
        scene=scene.draw_scene(view, *layers, label="The junction"),
        draw_anomaly=partial(draw_anomaly, view, rules=rules, backdrop=backdrop),
        evidence=evidence,
        data_address=scene.data_address,
        road_users=Counter(journey.road_user for journey in findings.journeys) or Counter(tracks.classes),
        splits=rules and rules.signal and draw_splits(rules),
        timeline=rules and findings.signal_states and draw_timeline(rules, findings.signal_states),
        counts=rules and _draw_counts(rules, findings.journeys, tracks, health),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _by_kind(anomalies: Sequence[Anomaly]) -> dict[str, list[Anomaly]]:
    groups: dict[str, list[Anomaly]] = {}
    for anomaly in anomalies:
        groups.setdefault(anomaly.kind, []).append(anomaly)
    return groups


def _draw_counts(
    rules: Rules, journeys: Sequence[Journey], tracks: Tracks, health: Sequence[Anomaly]
) -> dict[str, object]:
    vehicles = [journey for journey in journeys if journey.road_user != "pedestrian"]
    turns = Counter(journey.movement for journey in vehicles if journey.movement)
    step = volume_step(tracks.end - tracks.start)
    volumes = Counter(journey.start // step * step for journey in vehicles)
    gaps = [(anomaly.start, anomaly.end) for anomaly in health if anomaly.kind.startswith("camera_")]
    return {
        "diagram": draw_turns(rules, turns),
        "table": tabulate_turns(rules, turns),
        "volumes": draw_volumes(volumes, step, (tracks.start, tracks.end), gaps),
        "unknown": len(vehicles) - turns.total(),
    }

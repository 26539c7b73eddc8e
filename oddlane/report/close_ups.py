"""Small drawings of one anomaly, or of one signal phase."""

from collections.abc import Iterable

import numpy as np
from markupsafe import Markup

from detectors.anomaly import Anomaly
from detectors.traffic.rules import Phase, Rules
from oddlane.report.scene import arrow
from oddlane.report.svg import colour, tag
from oddlane.report.view import WIDTH, Frame, View, coordinates, frame_around, subdivide
from tracking.tracks import Floats

POINTS_PER_PATH = 80


def draw_anomaly(view: View, anomaly: Anomaly, rules: Rules | None, backdrop: Markup) -> Markup:
    """The offender's path, beside the usual one and the other road user's."""
    project = view.for_picture(anomaly.picture).project if rules else view.project
    paths = {"usual": anomaly.usual_path, "other": anomaly.other_path, "offender": anomaly.path}
    lines = {role: subdivide(project(path), POINTS_PER_PATH) for role, path in paths.items() if path}
    spot = project([anomaly.position or (anomaly.path or [view.origin])[-1]])
    points = np.concatenate([spot, *lines.values()])
    if rules:
        # The long approaches would only make the incident small.
        box = view.for_picture(rules.picture).project(rules.box)
        size = np.ptp(box, axis=0)
        near = np.hypot(*(points - spot).T) <= size.max() * (0.8 if anomaly.level == "point" else 0.25)
        in_box = (np.abs(points - box.min(axis=0) - size / 2) <= size * 0.6).all(axis=1)
        points = points[near if anomaly.level == "point" else near | in_box]
    frame = frame_around(points, margin=0.1, least_width=WIDTH / 4)
    head = frame[2] / 28
    shapes = [
        arrow(_until_out(line, frame, head), f"var(--{role})", head, f"way {role}")
        for role, line in lines.items()
    ]
    if anomaly.position:
        x, y = spot[0].tolist()
        shapes.append(tag("circle", class_="spot", cx=x, cy=y, r=head / 2))
    return _close_up(frame, [backdrop, *shapes], anomaly.explanation)


def draw_phase(view: View, rules: Rules, phase: Phase, backdrop: Markup) -> Markup:
    """The box, with the routes that have green."""
    frame = frame_around(view.project(rules.box), margin=0.2, least_width=WIDTH / 10)
    paint = colour(rules.signal.phases.index(phase)) if rules.signal else "var(--usual)"
    green = [route for route in rules.routes if route.movement in phase.movements]
    arrows = [arrow(view.project(route.centre), paint, frame[2] / 24) for route in green]
    return _close_up(frame, [backdrop, *arrows], f"Routes with green in {rules.label(phase.name)}")


def _until_out(line: Floats, frame: Frame, inset: float) -> Floats:
    """The line as far as it last is in the frame, so that its arrowhead can be seen."""
    offsets = line - frame[:2]
    inside = ((offsets > inset / 2) & (offsets < np.subtract(frame[2:], inset / 2))).all(axis=1)
    return line[: len(line) - np.argmax(np.flip(inside))]


def _close_up(frame: Frame, shapes: Iterable[Markup], label: str) -> Markup:
    box = coordinates(np.array(frame))
    return tag("svg", *shapes, class_="scene", viewBox=box, role="img", aria_label=label)

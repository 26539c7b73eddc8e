"""The junction in pictures: its tracks, what was learned from them, and who broke the rules."""

from base64 import b64encode
from collections.abc import Iterable

import numpy as np
from markupsafe import Markup

from detectors.anomaly import Anomaly
from detectors.traffic.rules import Phase, Rules
from oddlane.report.svg import colour, tag
from oddlane.report.view import WIDTH, Points, View, arrowhead, frame_around
from oddlane.report.words import plural, way
from tracking.tracks import Floats, Tracks

MOST_TRACES = 400
POINTS_PER_TRACE = 30
FEW_TRACES = 80


def data_address(content: bytes, media_type: str) -> Markup:
    return Markup(f"data:{media_type};base64,{b64encode(content).decode()}")


def draw_scene(view: View, *layers: Markup, label: str) -> Markup:
    """The whole view. Scripts read `data-view` to add to the drawing and to place clicks on it."""
    return tag(
        "svg",
        *layers,
        class_="scene whole",
        viewBox=f"0 0 {WIDTH} {view.height:.1f}",
        data_view=" ".join(map(str, (*view.origin, *view.scale))),
        role="img",
        aria_label=label,
    )


def picture_layer(view: View, jpeg: bytes) -> Markup:
    address = data_address(jpeg, "image/jpeg")
    return tag(
        "image", class_="frame", href=address, width=WIDTH, height=view.height, preserveAspectRatio="none"
    )


def traces_layer(view: View, tracks: Tracks, faint: bool) -> Markup:
    """An even sample of the tracks: in colours if they are few and need not be faint."""
    rows = np.flatnonzero(tracks.track % (len(tracks.ids) // MOST_TRACES + 1) == 0)
    rows = rows[np.argsort(tracks.track[rows], kind="stable")]
    traces = np.split(tracks.xy[rows], np.flatnonzero(np.diff(tracks.track[rows])) + 1)
    lines = [view.line(_thin(trace)) for trace in traces if len(trace) > 1]
    if faint or len(lines) > FEW_TRACES:
        paths = Markup("".join(f'<path class="trace" d="{line}"/>' for line in lines))
        return tag("g", paths, stroke_opacity=min(1.8 / (len(lines) + 1) ** 0.5, 0.25))
    return Markup().join(
        tag("path", class_="trace strong", d=line, style=f"--colour:{colour(i)}")
        for i, line in enumerate(lines)
    )


def rules_layer(view: View, rules: Rules) -> Markup:
    view = view.for_picture(rules.picture)
    return _lanes(view, rules) + _routes(view, rules) + _names(view, rules)


def _lanes(view: View, rules: Rules) -> Markup:
    """Lanes in their arm's colour, stop lines, the box, and the areas that the engineer drew."""
    colours = arm_colours(rules)
    shapes = [tag("path", class_="box", d=view.line(rules.box) + "Z")] if rules.box else []
    for lane in rules.lanes:
        outline = view.line(lane.left_edge + lane.right_edge[::-1]) + "Z"
        kind, paint = "lane" if lane.inbound else "lane out", f"--colour:{colours[lane.arm]}"
        shapes.append(tag("path", tag("title", rules.label(lane.name)), class_=kind, d=outline, style=paint))
        if lane.inbound:
            shapes.append(tag("path", class_="stop", d=view.line([lane.left_edge[-1], lane.right_edge[-1]])))
    shapes += [
        tag("path", tag("title", zone.name), class_="box", d=view.line(zone.outline) + "Z")
        for zone in rules.site.zones
    ]
    shapes += [tag("path", class_="mask", d=view.line(mask) + "Z") for mask in rules.site.masks]
    return tag("g", *shapes, class_="lanes")


def road_layer(view: View, rules: Rules) -> Markup:
    """The lanes and the box in grey, as one element, since every small drawing repeats it."""
    view = view.for_picture(rules.picture)
    outlines = [lane.left_edge + lane.right_edge[::-1] for lane in rules.lanes]
    return tag("path", class_="road", d="".join(view.line(o) + "Z" for o in [*outlines, rules.box] if o))


def _routes(view: View, rules: Rules) -> Markup:
    """Each usual route, as wide as its traffic."""
    colours = arm_colours(rules)
    busiest = max((route.vehicles for route in rules.routes), default=0) or 1
    return Markup().join(
        tag(
            "g",
            tag("title", f"{way(rules, route.name)}: {plural(route.vehicles, 'vehicle')}"),
            _arrow(view, route.centre, colours[route.movement.split(">")[0]], head=11),
            class_="route",
            style=f"--width:{1 + 3 * (route.vehicles / busiest) ** 0.5:.1f}",
            data_movement=route.movement,
        )
        for route in rules.routes
    )


def _names(view: View, rules: Rules) -> Markup:
    """Each arm's name, moved along the arm until it is inside the drawing."""
    middle = view.project(rules.box or [arm.position for arm in rules.arms]).mean(axis=0)
    low, high = np.array((90, 24)), np.array((WIDTH - 90, view.height - 24))
    names = []
    for arm in rules.arms:
        reach = view.project([arm.position])[0] - middle
        room = np.abs(np.where(reach > 0, high, low) - middle) / np.maximum(np.abs(reach), 1e-9)
        x, y = np.clip(middle + reach * min(1, *room), low, high).tolist()
        names.append(tag("text", rules.label(arm.name), x=x, y=y, data_arm=arm.name))
    return Markup().join(names)


def draw_anomaly(view: View, anomaly: Anomaly, backdrop: Markup) -> Markup:
    """A close-up of the offender's path, beside the usual one and the other road user's."""
    focus = view.project(anomaly.path or [anomaly.position or view.origin])
    frame = frame_around(focus, margin=0.12, least_width=WIDTH * 0.5)
    head = frame[2] / 28
    shapes = [backdrop]
    if anomaly.usual_path:
        shapes.append(_arrow(view, anomaly.usual_path, "var(--usual)", head, "way dashed"))
    if anomaly.other_path:
        shapes.append(_arrow(view, anomaly.other_path, "var(--other)", head))
    if anomaly.path:
        shapes.append(_arrow(view, anomaly.path, "var(--offender)", head))
    if anomaly.position:
        x, y = view.project([anomaly.position])[0].tolist()
        shapes.append(tag("circle", class_="spot", cx=x, cy=y, r=head / 2))
    return _close_up(frame, shapes, anomaly.explanation)


def draw_phase(view: View, rules: Rules, phase: Phase, backdrop: Markup) -> Markup:
    """The box, with the routes that have green."""
    frame = frame_around(view.project(rules.box), margin=0.35, least_width=WIDTH * 0.1)
    paint = colour(rules.signal.phases.index(phase)) if rules.signal else "var(--usual)"
    green = [route for route in rules.routes if route.movement in phase.movements]
    arrows = [_arrow(view, route.centre, paint, frame[2] / 24) for route in green]
    return _close_up(frame, [backdrop, *arrows], f"Routes with green in {rules.label(phase.name)}")


def arm_colours(rules: Rules) -> dict[str, str]:
    return {arm.name: colour(i) for i, arm in enumerate(rules.arms)}


def _close_up(frame: Iterable[float], shapes: Iterable[Markup], label: str) -> Markup:
    box = " ".join(f"{value:.1f}" for value in frame)
    return tag("svg", *shapes, class_="scene", viewBox=box, role="img", aria_label=label)


def _arrow(view: View, points: Points, paint: str, head: float, kind: str = "way") -> Markup:
    line = tag("path", class_=kind, d=view.line(points))
    if (corners := arrowhead(view.project(points), head)) is not None:
        line += tag("polygon", class_="head", points=" ".join(f"{v:.1f}" for v in corners.ravel().tolist()))
    return tag("g", line, style=f"--colour:{paint}")


def _thin(trace: Floats) -> Floats:
    """Points at even distances, so that a long wait does not use them all up."""
    travelled = np.concatenate(([0], np.cumsum(np.hypot(*np.diff(trace, axis=0).T))))
    marks = np.searchsorted(travelled, np.linspace(0, travelled[-1], POINTS_PER_TRACE))
    return trace if len(trace) <= POINTS_PER_TRACE else trace[np.minimum(marks, len(trace) - 1)]

"""The junction in pictures: its tracks, and what was learned from them."""

from base64 import b64encode

import numpy as np
from markupsafe import Markup

from detectors.traffic.rules import Rules
from oddlane.report.svg import colour, tag
from oddlane.report.view import WIDTH, View, arrowhead, coordinates, subdivide
from oddlane.report.words import plural, way
from tracking.tracks import Floats, Tracks

MOST_TRACES = 400
POINTS_PER_TRACE = 30
FEW_TRACES = 80
NAME_SIZE = (110, 30)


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
    lines = [view.line(subdivide(trace, POINTS_PER_TRACE)) for trace in traces if len(trace) > 1]
    if faint or len(lines) > FEW_TRACES:
        paths = Markup("".join(f'<path class="trace" d="{line}"/>' for line in lines))
        return tag("g", paths, stroke_opacity=min(1.8 / (len(lines) + 1) ** 0.5, 0.25))
    return Markup().join(
        tag("path", class_="trace strong", d=line, style=f"--colour:{colour(i)}")
        for i, line in enumerate(lines)
    )


def rules_layer(view: View, rules: Rules) -> Markup:
    view = view.for_picture(rules.picture)
    return _lanes(view, rules) + _routes(view, rules) + _numerals(view, rules) + _names(view, rules)


def _lanes(view: View, rules: Rules) -> Markup:
    """Lanes in their arm's colour, stop lines, the box, trails, and the areas that the engineer drew."""
    colours = arm_colours(rules)
    shapes = [tag("path", class_="box", d=view.line(rules.box) + "Z")]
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
    if steps := [view.line(step) for steps in rules.trails.values() for step in steps]:
        title = tag("title", "Where pedestrians and cyclists usually go")
        shapes.append(tag("path", title, class_="trail", d="".join(steps)))
    shapes += [tag("path", class_="mask", d=view.line(mask) + "Z") for mask in rules.site.masks]
    return tag("g", *shapes, class_="lanes")


def road_layer(view: View, rules: Rules) -> Markup:
    """The lanes and the box in grey, in few elements, since every small drawing repeats them."""
    view = view.for_picture(rules.picture)
    lanes = "".join(view.line(lane.left_edge + lane.right_edge[::-1]) + "Z" for lane in rules.lanes)
    # The box follows the traffic, so it may not meet the lanes. A wedge from each one fills the chinks.
    middle = tuple(np.mean(rules.box, axis=0).tolist())
    ends = [(lane.left_edge[-lane.inbound], lane.right_edge[-lane.inbound]) for lane in rules.lanes]
    wedges = "".join(view.line([*end, middle]) + "Z" for end in ends)
    areas = [tag("path", d=outline) for outline in (view.line(rules.box), wedges)]
    return tag("g", *areas, tag("path", class_="kerb", d=lanes), class_="road")


def _routes(view: View, rules: Rules) -> Markup:
    """Each usual route, as wide as its traffic."""
    colours = arm_colours(rules)
    busiest = max((route.vehicles for route in rules.routes), default=0) or 1
    return Markup().join(
        tag(
            "g",
            tag("title", f"{way(rules, route.name)}: {plural(route.vehicles, 'vehicle')}"),
            arrow(view.project(route.centre), colours[route.movement.split(">")[0]], head=11),
            class_="route",
            style=f"--width:{1 + 3 * (route.vehicles / busiest) ** 0.5:.1f}",
            data_movement=route.movement,
        )
        for route in rules.routes
    )


def _numerals(view: View, rules: Rules) -> Markup:
    """Each lane's number, near the box, since the anomalies' sentences go by it."""
    numerals = []
    for lane in rules.lanes:
        outwards = slice(None, None, -1 if lane.inbound else 1)
        centre = subdivide(view.project(lane.centre)[outwards], 60)
        place = centre[min(np.sum(np.hypot(*(centre - centre[0]).T) < 20), 30)]
        edges = (subdivide(view.project(edge), 200) for edge in (lane.left_edge, lane.right_edge))
        size = min(sum(np.hypot(*(edge - place).T).min() for edge in edges), 14)
        if size >= 6:
            x, y = place.tolist()
            numerals.append(tag("text", lane.name.split()[-1], x=x, y=y, style=f"font-size:{size:.1f}px"))
    return tag("g", *numerals, class_="numerals")


def _names(view: View, rules: Rules) -> Markup:
    """Each arm's name, moved along the arm until it is inside the drawing, and clear of the others."""
    middle = view.project(rules.box).mean(axis=0)
    low, high = np.array((90, 24)), np.array((WIDTH - 90, view.height - 24))
    colours, names, taken = arm_colours(rules), [], list[Floats]()
    for arm in rules.arms:
        reach = view.project([arm.position])[0] - middle
        room = np.abs(np.where(reach > 0, high, low) - middle) / np.maximum(np.abs(reach), 1e-9)
        place = np.clip(middle + reach * min(1.12, *room), low, high)
        inwards = (0, np.copysign(NAME_SIZE[1], view.height / 2 - place[1]))
        while any((np.abs(place - other) < NAME_SIZE).all() for other in taken):
            place += inwards
        taken.append(place)
        (x, y), paint = place.tolist(), f"--colour:{colours[arm.name]}"
        names.append(tag("text", rules.label(arm.name), x=x, y=y, data_arm=arm.name, style=paint))
    return Markup().join(names)


def arm_colours(rules: Rules) -> dict[str, str]:
    return {arm.name: colour(i) for i, arm in enumerate(rules.arms)}


def arrow(line: Floats, paint: str, head: float, kind: str = "way") -> Markup:
    """Along points of the drawing."""
    shapes = tag("path", class_=kind, d=f"M{coordinates(line)}")
    if (corners := arrowhead(line, head)) is not None:
        shapes += tag("polygon", class_="head", points=coordinates(corners))
    return tag("g", shapes, style=f"--colour:{paint}")

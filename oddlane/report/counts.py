"""Traffic counts in pictures: the turning-movement diagram, its table, and volumes over time."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, tzinfo

import numpy as np
from markupsafe import Markup

from detectors.traffic.rules import Rules
from oddlane.report.scene import arm_colours
from oddlane.report.svg import key, tag
from oddlane.report.view import choose_view
from oddlane.report.words import clock, duration, plural, short_clock, way

Span = tuple[float, float]
RADIUS = 140
SLOT = 30
"""Distance between the ends of two neighbouring ribbons."""
STEPS = (10, 60, 300, 900, 3600, 6 * 3600, 86400)
MOST_BARS = 100


def draw_turns(rules: Rules, counts: Mapping[str, int]) -> Markup:
    """A ribbon for each movement, as wide as its count, with the arms where they really lie."""
    bearings, colours, side = _bearings(rules), arm_colours(rules), _driving_side(rules)
    flows = {(a, b): n for a in bearings for b in bearings if (n := counts.get(f"{a}>{b}"))}

    def end(arm: str, partner: str, partners: list[str], outward: float) -> complex:
        # The kerbside turn is outermost, so that one arm's ribbons do not cross.
        turns = {p: outward * np.angle(-bearings[p] / bearings[arm]) for p in partners}
        ranked = sorted(partners, key=lambda p: (p != arm, -turns[p]))
        pitch = min(SLOT, 3.6 * SLOT / len(ranked))
        return bearings[arm] * complex(RADIUS, outward * pitch * (ranked.index(partner) + 0.6))

    shapes = []
    for (a, b), count in sorted(flows.items(), key=lambda flow: -flow[1]):
        start = end(a, b, [to for origin, to in flows if origin == a], side)
        finish = end(b, a, [origin for origin, to in flows if to == b], -side)
        bend = max(abs(finish - start) * 0.4, SLOT)
        width = 1.5 + 13 * count / max(flows.values())
        curve = f"M{_pairs(start)}C{_pairs(start - bearings[a] * bend, finish - bearings[b] * bend, finish)}"
        head = (finish + bearings[b] * corner * (width / 2 + 4) for corner in (1j, -1j, 1.3))
        number = start + bearings[a] * 18
        shapes.append(
            tag(
                "g",
                tag("title", f"{way(rules, f'{a}>{b}')}: {plural(count, 'vehicle')}"),
                tag("path", d=curve, style=f"fill:none;stroke:{colours[a]};stroke-width:{width:.1f}"),
                tag("polygon", points=_pairs(*head), style=f"fill:{colours[a]}"),
                tag("text", _compact(count), x=number.real, y=number.imag),
            )
        )
    for arm, bearing in bearings.items():
        place = bearing * (RADIUS + 58)
        upright = (np.angle(bearing, deg=True) + 180) % 180 - 90
        turn = f"translate({_pairs(place)}) rotate({upright:.0f})"
        shapes.append(tag("text", rules.label(arm), transform=turn, font_weight=620))
    label = "Vehicles by turning movement"
    return tag(
        "svg", *shapes, class_="chart turns", viewBox="-215 -215 430 430", role="img", aria_label=label
    )


def tabulate_turns(rules: Rules, counts: Mapping[str, int]) -> Markup:
    """Origins down the side and destinations along the top."""
    names = [arm.name for arm in rules.arms]
    header = [tag("th", f"to {rules.label(name)}", class_="number") for name in names]
    rows = [tag("tr", tag("th", "From"), *header, tag("th", "All", class_="number"))]
    for origin, paint in arm_colours(rules).items():
        numbers = [counts.get(f"{origin}>{to}", 0) for to in names]
        cells = [tag("td", f"{n:,}" if n else "·", class_="number") for n in (*numbers, sum(numbers))]
        rows.append(tag("tr", tag("td", key(paint), rules.label(origin), class_="arm"), *cells))
    return tag("div", tag("table", *rows), class_="scroll")


def volume_step(seconds: float) -> int:
    """How many seconds one bar stands for, in a chart that spans `seconds`."""
    return next((step for step in STEPS if seconds / step <= MOST_BARS), math.ceil(seconds / MOST_BARS))


def draw_volumes(
    volumes: Mapping[float, int], step: int, span: Span, gaps: Sequence[Span], zone: tzinfo = UTC
) -> Markup:
    """Vehicles in each step, keyed by its start. Time that was not watched is shaded, not shown as zero."""
    start, end = span[0] // step * step, (span[1] // step + 1) * step
    top, floor = 22, 150
    peak = max(volumes.values(), default=0) or 1

    def band(first: float, last: float) -> dict[str, str]:
        return {
            "x": f"{(first - start) / (end - start):.2%}",
            "width": f"{(last - first) / (end - start):.2%}",
        }

    shapes = [
        tag("line", class_="rule", x2="100%", y1=top, y2=top),
        tag("line", class_="rule", x2="100%", y1=floor, y2=floor),
        tag("text", f"{plural(peak, 'vehicle')} in {duration(step)}", y=top - 7),
    ]
    for first, last in gaps:
        title = tag("title", f"Not watched from {clock(first, zone)} to {clock(last, zone)}")
        shapes.append(tag("rect", title, class_="gap", y=top, height=floor - top, **band(first, last)))
    for time, count in volumes.items():
        height = (floor - top) * count / peak
        title = tag("title", f"{clock(time, zone)}: {plural(count, 'vehicle')}")
        place = band(time + step * 0.1, time + step * 0.9)
        shapes.append(tag("rect", title, class_="volume", y=floor - height, height=height, rx=1.5, **place))
    for share, anchor in ((0, "start"), (0.5, "middle"), (1, "end")):
        moment = short_clock(start + share * (end - start), zone, with_day=end - start > 12 * 3600)
        shapes.append(tag("text", moment, x=f"{share:.0%}", y=floor + 18, text_anchor=anchor))
    return tag("svg", *shapes, class_="chart", height=floor + 24, role="img", aria_label="Vehicles over time")


def _bearings(rules: Rules) -> dict[str, complex]:
    """Each arm's direction in the drawing, as a unit complex number."""
    view = choose_view(None, rules)
    places = view.project([arm.position for arm in rules.arms])
    angles = np.angle((places - view.project(rules.box).mean(axis=0)) @ (1, 1j))
    order = np.argsort(angles)
    if np.diff(angles[order], append=angles.min() + math.tau).min() < math.radians(75):
        # Perspective crowds the far arms together: keep their order, and space them evenly.
        even = np.arange(len(order)) * math.tau / len(order)
        angles[order] = even + np.mean(angles[order] - even)
    return {arm.name: complex(np.exp(1j * angle)) for arm, angle in zip(rules.arms, angles, strict=True)}


def _driving_side(rules: Rules) -> float:
    """1 if inbound lanes lie clockwise of their arm's outbound ones in the drawing, otherwise -1."""
    view = choose_view(None, rules)
    middle = view.project(rules.box).mean(axis=0)
    mouths = [
        (lane, complex(*(view.project(lane.centre)[-1 if lane.inbound else 0] - middle)))
        for lane in rules.lanes
    ]
    turn = sum(
        (inward * outward.conjugate()).imag
        for entry, inward in mouths
        for leaving, outward in mouths
        if entry.inbound and not leaving.inbound and entry.arm == leaving.arm
    )
    return 1 if turn > 0 else -1


def _pairs(*points: complex) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)


def _compact(count: int) -> str:
    return str(count) if count < 1000 else f"{count / 1000:.{1 if count < 9950 else 0}f}k"

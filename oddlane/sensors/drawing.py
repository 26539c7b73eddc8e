"""Drawings of the published clusters, for the report and the dashboard alike."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC
from itertools import groupby

import numpy as np
from markupsafe import Markup

from detectors.sensors.measures import radius
from detectors.sensors.messages import Clusters, NodeView
from detectors.sensors.vat import ivat_image
from oddlane.report.svg import colour, tag
from oddlane.report.words import heading, plural, short_clock
from tracking.tracks import Floats

WIDTH, HEIGHT, LEFT, BOTTOM = 380, 320, 52, 36
MOST_LABELS = 12
MOST_ROWS = 100
MOST_COLUMNS = 400
PAINT = {
    "healthy": "color-mix(in srgb, var(--good) 35%, var(--card))",
    "learning": "color-mix(in srgb, var(--c0) 35%, var(--card))",
    "sparse": "var(--line)",
    "silent": "var(--muted)",
    "offset": "var(--c1)",
    "drifting": "var(--c3)",
    "noisy": "var(--c4)",
    "stuck": "var(--bad)",
    "apart": "var(--bad)",
}
"""From the least to the most serious."""
WELL = ("healthy", "learning", "sparse")


def draw_window(clusters: Clusters) -> Markup:
    count = plural(len({view.cluster for view in clusters.nodes}), "cluster")
    figures = {
        f"Each node's ellipse, coloured by cluster ({count}). Faulty nodes are bold.": draw_ellipses,
        f"iVAT image of the {clusters.measure} measure. Dark squares are nodes that are alike.": draw_ivat,
        "Eigenvalues of the dissimilarities, by size. Each large one suggests a cluster.": draw_eigenvalues,
    }
    cards = [
        tag("figure", draw(clusters), tag("figcaption", text), class_="card stack")
        for text, draw in figures.items()
    ]
    return tag("div", *cards, class_="grid")


def draw_ellipses(clusters: Clusters) -> Markup:
    """On the first two channels. With one channel, each node has a line of its own."""
    views, is_flat = clusters.nodes, len(clusters.channels) == 1
    centres = np.array([[*view.mean, row][:2] for row, view in enumerate(views)])
    reaches = radius(2) * np.array([[*view.deviation, 0.1][:2] for view in views])
    low, high = (centres - reaches).min(axis=0), (centres + reaches).max(axis=0)
    margin = np.where(high - low > 1e-9 * np.abs(high), (high - low) / 25, np.maximum(1, np.abs(high) / 100))
    low, high = low - margin, high + margin
    scale = np.array([WIDTH - LEFT, BOTTOM - HEIGHT]) / (high - low)
    origin = np.array([LEFT, HEIGHT - BOTTOM]) - low * scale

    marks = [tag("text", clusters.channels[0], x=(WIDTH + LEFT) / 2, y=HEIGHT - 2, text_anchor="middle")]
    for tick in _ticks(low[0], high[0]):
        x = origin[0] + tick * scale[0]
        marks.append(tag("line", x1=x, x2=x, y1=0, y2=HEIGHT - BOTTOM, class_="rule"))
        marks.append(tag("text", f"{tick:g}", x=x, y=HEIGHT - BOTTOM + 15, text_anchor="middle"))
    for tick in [] if is_flat else _ticks(low[1], high[1]):
        y = origin[1] + tick * scale[1]
        marks.append(tag("line", x1=LEFT, x2=WIDTH, y1=y, y2=y, class_="rule"))
        marks.append(tag("text", f"{tick:g}", x=LEFT - 5, y=y + 4, text_anchor="end"))
    upright = f"translate(10 {(HEIGHT - BOTTOM) / 2}) rotate(-90)"
    marks.append(tag("text", [*clusters.channels, "nodes"][1], transform=upright, text_anchor="middle"))

    places = origin + centres * scale
    faulty = [i for i, view in enumerate(views) if view.state not in WELL]
    for i in sorted(range(len(views)), key=lambda i: views[i].state not in WELL):
        marks.append(_ellipse(views[i], places[i], reaches[i] * scale))
    labelled: list[int] = []
    halo = "fill:var(--ink);stroke:var(--card);stroke-width:3;paint-order:stroke;font-weight:620"
    for i in faulty:
        if len(labelled) < MOST_LABELS and all(math.dist(places[i], places[j]) > 18 for j in labelled):
            labelled.append(i)
            x, y = places[i]
            marks.append(tag("text", views[i].node[:16], x=x, y=y - 5, text_anchor="middle", style=halo))
    return _chart("Ellipses by cluster", *marks)


def draw_ivat(clusters: Clusters) -> Markup:
    """The image is nested squares, one for each link, so it stays sharp at any size."""
    links = np.array([view.link for view in clusters.nodes])
    image, side = ivat_image(links, np.arange(len(links))), HEIGHT - 12
    cell, left = side / len(links), (WIDTH - side) / 2
    marks = []
    for position in np.argsort(-links, kind="stable"):
        block = np.flatnonzero(image[position] <= links[position])
        # The root keeps some grey in the main cluster when one node is very far away.
        grey = round(20 + 220 * math.sqrt(links[position] / (links.max() or 1)))
        corner, size = block[0] * cell, len(block) * cell
        marks.append(
            tag("rect", x=left + corner, y=corner, width=size, height=size, fill=f"rgb({grey},{grey},{grey})")
        )
    for position, view in enumerate(clusters.nodes):
        x, name = left + position * cell, tag("title", f"Node {view.node}: {view.state}")
        marks.append(tag("rect", x=x, y=position * cell, width=cell, height=cell, fill="#141414"))
        marks.append(tag("rect", name, x=x, y=side + 4, width=cell, height=8, fill=colour(view.cluster)))
    return _chart("iVAT image", *marks)


def draw_eigenvalues(clusters: Clusters) -> Markup:
    sizes = np.abs(clusters.eigenvalues)
    step, floor = WIDTH / max(len(sizes), 6), HEIGHT - 20
    marks = [tag("line", x1=0, x2=WIDTH, y1=floor, y2=floor, class_="rule")]
    for rank, size in enumerate(sizes):
        height, x = (floor - 18) * size / (sizes.max() or 1), (rank + 0.5) * step
        value = tag("title", f"{clusters.eigenvalues[rank]:.4g}")
        marks.append(
            tag(
                "rect",
                value,
                x=x - 0.35 * step,
                y=floor - height,
                width=0.7 * step,
                height=height,
                class_="volume",
            )
        )
        marks.append(tag("text", rank + 1, x=x, y=HEIGHT - 4, text_anchor="middle"))
    marks.append(tag("text", f"{sizes.max():.3g}", x=0.15 * step, y=12))
    return _chart("Ordered eigenvalues", *marks)


def draw_health(history: Sequence[Clusters]) -> Markup:
    """A strip for each node, those with most faults first. Where windows share a column, the worst shows."""
    start, end = history[0].start, history[-1].end
    columns = min(MOST_COLUMNS, round((end - start) / (history[0].end - start)))
    states = list(PAINT)
    strips: dict[str, list[int]] = defaultdict(lambda: [-1] * columns)
    for clusters in history:
        column = int((clusters.start + clusters.end - 2 * start) / 2 / (end - start) * columns)
        found = dict.fromkeys(clusters.silent, "silent") | {view.node: view.state for view in clusters.nodes}
        for node, state in found.items():
            strips[node][column] = max(strips[node][column], states.index(state))
    silent = states.index("silent")
    ranked = sorted(
        strips, key=lambda n: (-sum(s > silent for s in strips[n]), -strips[n].count(silent), len(n), n)
    )
    rows = []
    for node in ranked[:MOST_ROWS]:
        marks, x = [], 0
        for index, run in groupby(strips[node]):
            width = len(list(run))
            if index >= 0:
                hint = tag(
                    "title", f"{heading(states[index])} from {_moment(start + x / columns * (end - start))}"
                )
                marks.append(
                    tag("rect", hint, x=x, width=width, height=16, style=f"fill:{PAINT[states[index]]}")
                )
            x += width
        rows += [
            tag("span", node[:24], class_="muted"),
            tag("svg", *marks, viewBox=f"0 0 {columns} 16", preserveAspectRatio="none"),
        ]
    times = [tag("span", _moment(moment)) for moment in (start, (start + end) / 2, end)]
    axis = tag("div", *times, class_="muted row", style="justify-content:space-between")
    shown = sorted({index for strip in strips.values() for index in strip if index >= 0})
    keys = [
        tag("span", tag("i", class_="key", style=f"--colour:{PAINT[states[i]]}"), heading(states[i]))
        for i in shown
    ]
    more = [
        tag("p", f"And {plural(len(ranked) - MOST_ROWS, 'node')} with fewer faults or none.", class_="muted")
    ]
    timeline = tag(
        "div",
        tag("span", "Node", class_="muted"),
        axis,
        *rows,
        class_="timeline",
        style="gap:1px 10px;line-height:16px",
    )
    return tag(
        "div", tag("div", *keys, class_="legend"), timeline, *more * (len(ranked) > MOST_ROWS), class_="stack"
    )


def _ellipse(view: NodeView, centre: Floats, reach: Floats) -> Markup:
    shape = np.outer(reach, reach) * [[1, view.correlation], [view.correlation, 1]]
    squares, directions = np.linalg.eigh(shape)
    minor, major = np.sqrt(squares.clip(1))
    angle = math.degrees(math.atan2(directions[1, 1], directions[0, 1]))
    is_well = view.state in WELL
    return tag(
        "ellipse",
        tag("title", f"Node {view.node}: {view.state}"),
        rx=major,
        ry=minor,
        transform=f"translate({centre[0]:.1f} {centre[1]:.1f}) rotate({angle:.1f})",
        fill="none",
        stroke=colour(view.cluster),
        stroke_width=1 if is_well else 2.5,
        opacity=0.4 if is_well else 1,
    )


def _ticks(low: float, high: float) -> Floats:
    power = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= (high - low) / 6)
    return np.arange(math.ceil(low / step), high / step) * step


def _moment(seconds: float) -> str:
    return short_clock(seconds, UTC, with_day=True)


def _chart(label: str, *marks: Markup) -> Markup:
    return tag("svg", *marks, viewBox=f"0 0 {WIDTH} {HEIGHT}", class_="chart", role="img", aria_label=label)

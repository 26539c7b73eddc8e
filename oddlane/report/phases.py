"""The signal in pictures: its phases, their shares of the cycle, and when each one ran."""

from collections.abc import Sequence
from datetime import UTC, tzinfo

from markupsafe import Markup

from detectors.traffic.events import SignalState
from detectors.traffic.rules import Rules
from oddlane.report.close_ups import draw_phase
from oddlane.report.scene import road_layer
from oddlane.report.svg import colour, key, tag
from oddlane.report.view import choose_view
from oddlane.report.words import clock, duration, short_clock, ways_by_origin

ROW_SECONDS = (120, 300, 600, 900, 1800, 3600)
USUAL_ROWS = 10
MOST_ROWS = 48


def draw_splits(rules: Rules) -> Markup:
    """A card for each phase: who has green, for how long, and what share of the cycle that is."""
    phases = rules.signal.phases if rules.signal else []
    view = choose_view(None, rules)
    road = road_layer(view, rules)
    total = sum(phase.seconds for phase in phases)
    cards = []
    for i, phase in enumerate(phases):
        split = tag("span", f"{phase.seconds:.0f} s · {phase.seconds / total:.0%}", class_="last number")
        words = tag(
            "div",
            tag("div", tag("h3", key(colour(i)), rules.label(phase.name)), split, class_="row"),
            *(tag("p", line, class_="muted") for line in ways_by_origin(rules, phase.movements)),
            class_="padded",
        )
        cards.append(tag("div", draw_phase(view, rules, phase, road), words, class_="card flush"))
    return tag("div", *cards, class_="splits")


def draw_timeline(rules: Rules, states: Sequence[SignalState], zone: tzinfo = UTC) -> Markup:
    """The states, wrapped into rows like text, so that every cycle can be seen. A long run shows its end."""
    phases = rules.signal.phases if rules.signal else []
    colours = {phase.name: colour(i) for i, phase in enumerate(phases)}
    length = states[-1].end - states[0].start
    width = next((s for s in ROW_SECONDS if length <= s * USUAL_ROWS), ROW_SECONDS[-1])
    last_row = int((states[-1].end - 1e-3) // width)
    first_row = max(int(states[0].start // width), last_row - MOST_ROWS + 1)
    rows: dict[int, list[Markup]] = {row: [] for row in range(first_row, last_row + 1)}
    for state in states:
        title = tag("title", f"{rules.label(state.state)}: {duration(state.end - state.start)}")
        paint = f"fill:{colours.get(state.state, 'var(--muted)')}"
        for row in range(max(int(state.start // width), first_row), last_row + 1):
            left, right = max(state.start / width - row, 0), min(state.end / width - row, 1)
            if right <= 0:
                break
            rows[row].append(tag("rect", title, x=f"{left:.2%}", width=f"{right - left:.2%}", style=paint))
    strips = [
        tag("span", short_clock(row * width, zone), title=clock(row * width, zone), class_="muted number")
        + tag("svg", *blocks)
        for row, blocks in rows.items()
    ]
    legend = [tag("span", key(paint), rules.label(name)) for name, paint in colours.items()]
    legend.append(
        tag("span", f"Each row is {duration(width)}. Blank: no phase could be told from the traffic.")
    )
    return tag(
        "div", tag("div", *strips, class_="timeline"), tag("div", *legend, class_="legend"), class_="stack"
    )

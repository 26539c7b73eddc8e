"""How pages word times, amounts, and the levels and kinds of anomaly."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo

from detectors.traffic.rules import Rules

# Three years after 1970. No recording runs that long, so a later time is a date.
FIRST_DATE = 1e8
LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
TITLES = {
    "against_signal": "Against the signal",
    "cooccurrence": "Co-occurrence",
    "in_carriageway": "In the carriageway",
    "lane_change_in_box": "Lane change in the box",
    "off_road": "Off the road",
    "u_turn": "U-turn",
    "wrong_lane_turn": "Turn from the wrong lane",
}


def way(rules: Rules, name: str) -> str:
    """A movement or route in the engineer's words."""
    return rules.label(name).replace(">", " → ")


def ways_by_origin(rules: Rules, movements: Iterable[str]) -> list[str]:
    """One line for each arm that traffic comes from."""
    targets = defaultdict(list)
    for origin, _, target in (movement.partition(">") for movement in movements):
        targets[origin].append(rules.label(target))
    return [f"{rules.label(origin)} → {', '.join(names)}" for origin, names in targets.items()]


def heading(name: str) -> str:
    return TITLES.get(name) or name.replace("_", " ").capitalize()


def is_date(seconds: float) -> bool:
    return FIRST_DATE <= seconds < LAST_DATE


def clock(seconds: float, zone: tzinfo = UTC) -> str:
    """A moment: date and time where the input has them, otherwise time into the recording."""
    if is_date(seconds):
        return f"{datetime.fromtimestamp(seconds, zone):%Y-%m-%d %H:%M:%S %Z}"
    minutes, second = divmod(int(abs(seconds)), 60)
    hour, minute = divmod(minutes, 60)
    return "-" * (seconds < 0) + (f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}")


def short_clock(seconds: float, zone: tzinfo, with_day: bool = False) -> str:
    """A moment on an axis."""
    if is_date(seconds):
        return datetime.fromtimestamp(seconds, zone).strftime("%d %b %H:%M" if with_day else "%H:%M")
    return clock(seconds)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    if seconds < 72 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 86400:.1f} days"


def plural(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"

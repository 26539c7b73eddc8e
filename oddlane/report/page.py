"""Fills in templates, with users' text escaped, and words times as people read them."""

from datetime import UTC, datetime

import jinja2

# Three years after 1970. No recording runs that long, so a later time is a date.
FIRST_DATE = 1e8
LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def is_date(seconds: float) -> bool:
    return FIRST_DATE <= seconds < LAST_DATE


def clock(seconds: float) -> str:
    """A moment: date and time where the input has them, otherwise time into the recording."""
    if is_date(seconds):
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    minutes, second = divmod(int(abs(seconds)), 60)
    hour, minute = divmod(minutes, 60)
    return "-" * (seconds < 0) + (f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}")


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


def render(template: str, *, package: str = "oddlane.report", **values: object) -> str:
    """Fill in a template from `package`'s templates folder. It may extend base.html."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("oddlane.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(clock=clock, duration=duration, plural=plural)
    return environment.get_template(template).render(values)

"""A table's times in seconds, from numbers, frames or dates."""

import re
from datetime import UTC, datetime

import numpy as np
import polars as pl
from dateutil import parser

from tracking.errors import InputError
from tracking.tables.layout import UNIT, plain
from tracking.tables.table import Table
from tracking.tracks import Floats

HOUR, DAY = 3600, 86400
PER_SECOND = {
    **dict.fromkeys(["s", "sec", "secs", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 1e3),
    **dict.fromkeys(["us", "\u03bcs", "microseconds"], 1e6),
    **dict.fromkeys(["ns", "nanoseconds"], 1e9),
    **dict.fromkeys(["min", "minutes"], 1 / 60),
    **dict.fromkeys(["h", "hours"], 1 / HOUR),
}
UNITS = {name + unit: scale for name in ("time", "timestamp") for unit, scale in PER_SECOND.items()}
UNITS |= {"tms": 1e3, "seconds": 1, "milliseconds": 1e3, "globaltime": 1e3}
"""Columns whose name gives their unit, and how many of it make a second. The last is NGSIM's."""
TIME_NAMES = ["time", "timestamp", "datetime", "timestep_time", "unix_time", "utc", "t", "ts", *UNITS]
TIME_NAMES += ["elapsed_time", "simulation_time", "sim_time", "date"]
FRAME_NAMES = ["frame", "frame_id", "frame_no", "frame_num", "frame_number", "frame_index", "frame_idx"]
STAMP = r"""(?ix)
    ^(?<day>.*?) [T\s,_]*
    (?<hour>[0-9]{1,2}) : (?<minute>[0-5][0-9]) (: (?<second>[0-6][0-9]([.,][0-9]+)?))? \s*
    ((?<half>[ap]) \.?m\.?)? \s*
    (?<zone>(Z|UTC|GMT)? \s* ((?<sign>[-+]) (?<zone_hours>[0-9]{2}) :? (?<zone_minutes>[0-9]{2})?)?)$
"""
LOOKS_LIKE_STAMP = r":|\d[-/.]\w+[-/.]\d|[a-zA-Z]{3}.*\d"
MOST_DATES = 40_000
YEAR_2200 = 7.26e9


def time_column(table: Table) -> str | None:
    return table.find(*TIME_NAMES)


def read_times(table: Table, fps: float | None = None) -> Floats:
    """Seconds for each row, NaN where it has none. Dates give Unix time, and are UTC unless they say."""
    name = time_column(table)
    if name is None:
        frame = table.find(*FRAME_NAMES) or table.need("time")
        if fps is None:
            raise InputError(f"{table.path} has frame numbers and no times; give the frame rate with --fps")
        return table.numbers(frame) / fps
    column = table.column(name)
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.epoch("us").to_numpy() / 1e6
    if isinstance(column.dtype, pl.Duration):
        return column.dt.total_microseconds().to_numpy() / 1e6
    date = table.find("date")
    first = column.drop_nulls().head(100).cast(pl.String)
    if first.str.contains(LOOKS_LIKE_STAMP).sum() * 2 <= len(first):
        return _count_to_seconds(table, name)
    stamps = table.text(name)
    if date and date != name and not first.str.contains(r"\d{4}.*:\d\d:").any():
        stamps = table.text(date) + " " + stamps
    seconds, has_zone = _iso_seconds(stamps) or _written_seconds(table, name, stamps)
    return seconds if has_zone else _unfold_repeated_hour(seconds)


def _count_to_seconds(table: Table, name: str) -> Floats:
    counts = table.numbers(name)
    if plain(name) in UNITS:
        return counts / UNITS[plain(name)]
    if (unit := UNIT.search(name)) and plain(unit[0]) not in ("s", "utc", "unix", "epoch"):
        raise InputError(f"{table.path}: the unit of {name} is not known; name it time_s, time_ms or frame")
    # Unix time in seconds stays below 1e11 for three thousand years, so a larger count is in finer units.
    size = np.nanmedian(counts[:: len(counts) // 1000 + 1]) if np.isfinite(counts).any() else 0
    seconds = counts / next((scale for scale in (1e9, 1e6, 1e3) if size > 1e8 * scale), 1)
    # Such as 20250331140509, or a spreadsheet's count of days.
    not_unix_time = (seconds > YEAR_2200) | ((seconds < 1e8) & (plain(name) == "date"))
    table.refuse(name, not_unix_time, "is not seconds; write dates as 2025-03-31 14:05:09")
    return seconds


def _iso_seconds(stamps: pl.Series) -> tuple[Floats, bool] | None:
    """The quick way, for a column in one spelling of ISO 8601."""
    match = re.fullmatch(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[-+][\d:]+)?", stamps[0] or "")
    if not match:
        return None
    zone = {None: "", "Z": "Z"}.get(match[2], "%#z")
    parsed = stamps.str.to_datetime(f"%Y-%m-%d{match[1]}%H:%M:%S%.f{zone}", time_unit="us", strict=False)
    if parsed.null_count() > stamps.null_count():
        return None
    return parsed.dt.epoch("us").to_numpy() / 1e6, bool(zone)


def _written_seconds(table: Table, name: str, stamps: pl.Series) -> tuple[Floats, bool]:
    # Spreadsheets leave out the time at midnight.
    parts = stamps.str.replace(r"^([^:]+)$", "$1 00:00").str.extract_groups(STAMP).struct.unnest()
    bad = (parts["hour"].is_null() & stamps.is_not_null()) | (parts["hour"].cast(pl.Int8) > 24)
    table.refuse(name, bad, "is not a time such as 2025-03-31 14:05:09.5 or 2025-03-31T14:05:09+02:00")

    def number(part: str) -> pl.Expr:
        return pl.col(part).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    afternoon = pl.col("half").str.to_lowercase() == "p"
    hour = pl.coalesce(number("hour") % 12 + 12 * afternoon, pl.col("hour").cast(pl.Float64))
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    ahead = sign * (number("zone_hours") * HOUR + number("zone_minutes") * 60)
    clock = parts.select(hour * HOUR + number("minute") * 60 + number("second") - ahead).to_numpy()[:, 0]
    has_zone = bool((parts["zone"] != "").any())
    if (parts["day"] == "").all():
        return _past_midnight(clock), has_zone
    return _midnights(table, name, parts["day"]) + clock, has_zone


def _midnights(table: Table, name: str, days: pl.Series) -> Floats:
    """Each day's start, with day and month in the one order that suits the whole column."""
    spellings = days.unique().drop_nulls()
    if len(spellings) > MOST_DATES:
        raise InputError(f"{table.path} is over the limit of {MOST_DATES:,} different dates")
    readings = [
        days.replace_strict({day: _midnight(day, day_first) for day in spellings}, return_dtype=pl.Float64)
        for day_first in (True, False)
    ]
    best, other = sorted(readings, key=pl.Series.null_count)
    table.refuse(name, best.is_null() & days.is_not_null(), "has no date such as 2025-03-31")
    if other.null_count() == best.null_count():
        table.refuse(name, best != other, "may have the day or the month first; write dates as 2025-03-31")
    return best.to_numpy()


def _midnight(day: str, day_first: bool) -> float | None:
    if len(day) > len("Wednesday, 30th of September 2025"):
        return None
    numbers = re.fullmatch(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})", day)
    day_first = bool(numbers and (day_first or numbers[2] == "."))  # nobody writes 12.31.2025
    try:
        # A part that is left out would be taken from the default, so two defaults must agree.
        date, again = (parser.parse(day, default=datetime(n, n, n), dayfirst=day_first) for n in (1, 3))
    except (ValueError, OverflowError):
        return None
    if date != again or (numbers and date.day != int(numbers[1 if day_first else 3])):
        return None
    return date.replace(tzinfo=UTC).timestamp()


def _past_midnight(clock: Floats) -> Floats:
    """Times of day without a date run on into the next day."""
    known = np.isfinite(clock)
    seconds = clock.copy()
    seconds[known] = np.unwrap(clock[known], period=DAY, discont=DAY - 2 * HOUR)
    return seconds


def _unfold_repeated_hour(seconds: Floats) -> Floats:
    """Keep both hours of the night when local clocks go back, by running on in summer time.

    Only the order of the rows tells the two apart: time falls back within an early hour of a Sunday.
    """
    step = np.diff(seconds, prepend=seconds[0])
    falls = np.flatnonzero((step < -HOUR / 2) & (step > -HOUR))
    hours = seconds[falls] // HOUR
    sunday_night = ((hours // 24) % 7 == 3) & (hours % 24 < 4) & (hours == seconds[falls - 1] // HOUR)
    if np.mean(step < 0) > 0.25:
        return seconds
    unfolded = seconds.copy()
    for hour in np.unique(hours[sunday_night]):
        if datetime.fromtimestamp(hour * HOUR, UTC).month not in (4, 10, 11):
            continue
        within = seconds // HOUR == hour
        stays = within & np.roll(within, 1)
        turns = ~stays | (abs(step) > HOUR / 2)
        latest_turn = np.maximum.accumulate(np.where(turns, np.arange(len(step)), 0))
        unfolded += HOUR * ((stays & (step < 0))[latest_turn] | (seconds // HOUR > hour))
    return unfolded

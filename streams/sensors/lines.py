"""Readings that come a line or a message at a time: rows of a table, or JSON objects.

A node cannot afford the whole-file table reader's memory, so it shares only that reader's sense of layout,
and takes times as Unix time or ISO 8601.
"""

import csv
import math
import re
import time
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from io import BufferedReader
from typing import Any

import msgspec

from tracking.errors import InputError
from tracking.tables.contents import DAMAGE, OPENERS
from tracking.tables.layout import MISSING, Layout, find_layout, is_called, plain

MOST_BYTES = 32_768
"""In one line or MQTT message."""
MOST_TITLE_LINES = 200
BLANK = b' \t,;|"'
"""What an empty row is made of."""
NODE_NAMES = [kind + tail for kind in ("node", "mote", "sensor", "device", "station") for tail in ("", "_id")]
TIME_NAMES = ["time", "timestamp", "datetime", "ts", "t", "time_s"]
JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')

Reading = tuple[str, float, list[float]]
"""A node, a time and the channels' values."""


def refuse_spreadsheet_days(earliest: float, latest: float) -> None:
    """A spreadsheet counts days from 1900. Those of 2000 to 2050 would pass for a few hours of seconds."""
    if 36_526 <= earliest <= latest < 54_789:
        raise InputError(
            f"the time {earliest:g} may be a spreadsheet's count of days; "
            "write dates as 2025-03-31 14:05:09, or name a column of seconds time_s"
        )


def read_lines(file: BufferedReader) -> Iterator[list[bytes]]:
    """Whole lines, as soon as they have come. The file may be packed, and may never end."""
    start, rest = file.peek(), b""
    opener = next((opener for magic, opener in OPENERS.items() if start.startswith(magic)), None)
    stream = opener(file) if opener else file
    while piece := _read(stream):
        *lines, rest = (rest + piece).replace(b"\r", b"\n").split(b"\n")
        if max(map(len, [*lines, rest])) > MOST_BYTES:
            raise InputError(f"a line is over the limit of {MOST_BYTES:,} bytes")
        yield [line for line in lines if line.strip(BLANK)]
    yield [rest] if rest.strip(BLANK) else []


def _read(stream: BufferedReader) -> bytes:
    try:
        return stream.read1(MOST_BYTES)
    except DAMAGE as error:
        raise InputError(f"it is cut short or damaged: {error}") from None


class Parser:
    """Turns one line or message into a reading. `node`, if given, is whose they all are."""

    def __init__(self, channels: list[str], columns: list[str] | None, node: str | None) -> None:
        self._channels, self._columns, self._node = tuple(channels), columns, node
        self._layout: Layout | None = None
        self._titles: list[bytes] = []
        self._is_json = False

    def rows(self, lines: list[bytes]) -> list[bytes]:
        """The lines that hold readings. A table's first lines are kept back until its layout is plain."""
        if self._layout or self._is_json:
            return lines
        self._titles += lines
        # A serial line is often joined in the middle of an object.
        self._is_json = any(map(JSON_OBJECT.match, lines))
        if self._is_json:
            return self._titles
        layout = find_layout(
            [line.decode("utf-8-sig", "replace") for line in self._titles[:MOST_TITLE_LINES]]
        )
        if not layout.width:
            if len(self._titles) >= MOST_TITLE_LINES:
                raise InputError("the input is neither a table of readings nor JSON lines")
            return []
        self._columns = self._columns or layout.header
        if not self._columns:
            raise InputError("the table has no header; name its columns with --columns")
        node, clock, _ = _find_fields(tuple(self._columns), self._channels)
        if not clock or (node is None and not self._node):
            missing = "node column; give a lone node's name with --node" if clock else "time column"
            raise InputError(f"the table, with {', '.join(self._columns)[:200]}, has no {missing}")
        self._layout, rows = layout, self._titles[layout.first :]
        if plain(self._columns[clock[0]]) != "times":
            refuse_spreadsheet_days(*[self._first_time(rows)] * 2)
        return rows

    def parse(self, line: bytes, sender: str | None = None) -> Reading:
        """An object without a time is of this moment, and one without a node is `sender`'s."""
        try:
            if len(line) > MOST_BYTES:
                raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes")
            if self._layout and self._columns:
                names, cells = tuple(self._columns), self._cells(line, self._layout)
                cells += [""] * (len(names) - len(cells))
            else:
                fields = msgspec.json.decode(line.removeprefix(BOM_UTF8), type=dict[str, Any])
                names, cells = tuple(fields), list(fields.values())
            node, clock, channels = _find_fields(names, self._channels)
            name = self._node or (sender if node is None else _label(cells[node]))
            if not name:
                raise ValueError("it names no node")
            seconds = _seconds(" ".join([str(cells[i]) for i in clock])) if clock else time.time()
            return name, seconds, [_number(cells[i]) for i in channels]
        except (ValueError, TypeError, OverflowError, RecursionError, csv.Error) as error:
            raise InputError(
                f"cannot read {line[:80].decode(errors='replace')!r}: {str(error)[:200]}"
            ) from None

    def _first_time(self, rows: list[bytes]) -> float:
        for row in rows:
            with suppress(InputError):
                return self.parse(row)[1]
        return math.nan

    @staticmethod
    def _cells(line: bytes, layout: Layout) -> list[Any]:
        cells = layout.split(line.decode("utf-8-sig"))
        if any(cells[layout.width :]):
            raise ValueError(f"it has more than {layout.width} cells")
        return cells


@lru_cache(maxsize=16)
def _find_fields(
    names: tuple[str, ...], channels: tuple[str, ...]
) -> tuple[int | None, list[int], list[int]]:
    """The positions of the node, of the date and time, and of the channels."""

    def find(candidates: Sequence[str]) -> list[int]:
        return [i for wanted in candidates for i, name in enumerate(names) if is_called(name, wanted)][:1]

    if missing := [channel for channel in channels if not find([channel])]:
        raise InputError(f"there is no {missing[0]} among {', '.join(names)[:200]}")
    values = [find([channel])[0] for channel in channels]
    # A time with a unit in its name is not Unix time.
    in_seconds = [*TIME_NAMES, "times", "timeutc"]
    times = [i for i in find(TIME_NAMES) if i not in values and plain(names[i]) in in_seconds]
    return next(iter(find(NODE_NAMES)), None), find(["date"]) + times, values


def _label(cell: object) -> str:
    return "" if cell is None else str(cell).removesuffix(".0")


def _number(cell: Any) -> float:
    if not isinstance(cell, str):
        return math.nan if cell is None else float(cell)
    if cell.casefold() in MISSING:
        return math.nan
    whole, comma, fraction = cell.partition(",")
    if comma and len(fraction) == 3 and whole.lstrip("-") != "0":
        raise ValueError(f"{cell} may have a decimal or a thousands mark; write decimal points")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise ValueError(f"{cell!r} is not a plain number such as 1234.5") from None


def _seconds(stamp: str) -> float:
    try:
        count = float(stamp.replace(",", "."))
    except ValueError:
        try:
            moment = datetime.fromisoformat(stamp)
        except ValueError:
            raise ValueError(f"{stamp!r} is neither Unix time nor like 2025-03-31T14:05:09Z") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return count / 1000 if count > 1e11 else count

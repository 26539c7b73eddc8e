"""Delimited text to cells: which separator it has, and where its header and rows begin."""

import csv
import re
from collections import Counter
from pathlib import Path

import polars as pl

from tracking.errors import InputError

LINE = "#line"
"""The column that says where in the file each row is."""
MOST_COLUMNS = 1000
MOST_CELLS = 200_000_000
SAMPLE_BYTES = 1 << 16
NUMBER = re.compile(r"[-+]?[.,]?\d[-+\d.,:/eE]*")


def read_delimited(path: Path, contents: bytes) -> tuple[list[str] | None, pl.DataFrame]:
    """The header, if there is one, and the rows as text."""
    if b"\n" not in contents[:SAMPLE_BYTES]:
        contents = contents.replace(b"\r", b"\n")
    lines = _first_lines(path, contents)
    separator = _separator(lines)
    if separator == " " and _is_aligned(lines):
        contents = b"\n".join([b" ".join(line.split()) for line in contents.split(b"\n")])
        lines = _first_lines(path, contents)
    rows = [[cell.strip() for cell in _split(line, separator)] for line in lines]
    header, first = _find_start(rows)
    width = max(map(len, [header or [], *rows[first : first + 1]]))
    if width > MOST_COLUMNS or width * contents.count(b"\n") > MOST_CELLS:
        raise InputError(f"{path} is over the limit of {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells")
    try:
        cells = pl.read_csv(
            contents,
            has_header=False,
            separator=separator,
            skip_lines=first,
            schema={str(i): pl.String for i in range(width)},
            raise_if_empty=False,
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}{_what_is_wrong(contents, separator, first, width)}") from error
    last_line = contents[contents.rfind(b"\n") + 1 :].decode(errors="replace")
    if (
        last_line.strip()
        and cells.height > 1
        and cells.row(-2)[-1]
        and len(_split(last_line, separator)) < width
    ):
        raise InputError(f"{path} ends in the middle of a row, {last_line[:60]!r}: it is cut short")
    return header, cells.with_row_index(LINE, first + 1)


def _first_lines(path: Path, contents: bytes) -> list[str]:
    sample = contents if len(contents) <= SAMPLE_BYTES else contents[:SAMPLE_BYTES].rpartition(b"\n")[0]
    if not sample or b"\0" in sample:
        raise InputError(f"{path} is not a table: expected Parquet, or rows of UTF-8 text such as CSV")
    text = sample.decode("utf-8-sig", errors="replace")
    return [line.rstrip("\r") for line in text.split("\n")[:200]]


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\r", "")], delimiter=separator))


def _separator(lines: list[str]) -> str:
    """The first that most rows have. Commas and spaces come last, because cells hold them too."""
    rows = [line for line in lines if re.search(r"\d", line) and not line.startswith("#")][-20:] or lines
    for separator in ";\t|,":
        if 2 * sum(len(_split(row, separator)) > 1 for row in rows) > len(rows):
            return separator
    return " "


def _is_aligned(lines: list[str]) -> bool:
    """Whether a run of spaces pads a column. Otherwise it encloses empty cells."""
    rows = [line.split(" ") for line in lines if line.strip()][-100:]
    return len(set(map(len, rows))) > 1 or not all(map(any, zip(*rows, strict=True)))


def _find_start(rows: list[list[str]]) -> tuple[list[str] | None, int]:
    """The header, and the index of the line after it. Titles and notes above it are passed over."""
    is_data = [any(map(NUMBER.fullmatch, row)) for row in rows]
    widths = Counter(len(row) for row, data in zip(rows, is_data, strict=True) if data)
    if not widths:
        return next(row for row in reversed([[], *rows]) if any(row) or not row), len(rows)
    width = max(widths, key=lambda width: (widths[width], width))
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(count for count, data in zip(filled, is_data, strict=True) if data)[widths.total() // 2]
    first = next(i for i, data in enumerate(is_data) if data and filled[i] >= usual)
    headers = [i for i in range(first) if not is_data[i] and filled[i] >= max(2, usual - 1)]
    if headers:
        header = max(headers, key=lambda i: (-abs(len(rows[i]) - width), filled[i], i))
        return rows[header], header + 1
    return None, next(i for i, data in enumerate(is_data) if data and len(rows[i]) == width)


def _what_is_wrong(contents: bytes, separator: str, first: int, width: int) -> str:
    for number, line in enumerate(contents.split(b"\n"), 1):
        try:
            text = line.decode()
        except UnicodeDecodeError:
            return f", line {number}: not UTF-8 text; save the file as UTF-8"
        if number > first and text.count('"') % 2:
            return f", line {number}: a quotation mark is not closed"
        if number > first and text.count(separator) >= width and len(_split(text, separator)) > width:
            return f", line {number}: more than the {width} cells of the first row"
    return f" is not a table of cells separated by {separator!r}"

"""Delimited text to cells."""

import io
import re
from pathlib import Path

import polars as pl

from tracking.errors import InputError
from tracking.tables.layout import Layout, find_layout

LINE = "#line"
"""The column that says where in the file each row is."""
MOST_COLUMNS = 1000
MOST_ROWS = 25_000_000
MOST_CELLS = 200_000_000
SAMPLE_BYTES = 1 << 16
TOTAL = r"(?i)\s*(grand )?(totals?|sum|average|mean):?\s*"
"""What a spreadsheet's last row may be called."""


def check_size(path: Path, rows: int, columns: int) -> None:
    counts = {
        "columns": (columns, MOST_COLUMNS),
        "rows": (rows, MOST_ROWS),
        "cells": (rows * columns, MOST_CELLS),
    }
    for what, (count, limit) in counts.items():
        if count > limit:
            raise InputError(f"{path} is over the limit of {limit:,} {what}")


def read_delimited(path: Path, contents: bytes) -> tuple[list[str] | None, pl.DataFrame]:
    """The header, if there is one, and the rows as text."""
    if b"\n" not in contents[:SAMPLE_BYTES]:
        contents = contents.replace(b"\r", b"\n")
    layout = find_layout(_first_lines(path, contents))
    if layout.width < 2:
        raise InputError(f"{path} has no rows of data: expected a table of numbers, such as CSV")
    check_size(path, contents.count(b"\n"), layout.width)
    if layout.aligned:
        squeezed = io.BytesIO()
        squeezed.writelines(
            b" ".join(line.split(None, MOST_COLUMNS)) + b"\n" for line in io.BytesIO(contents)
        )
        contents = squeezed.getvalue() if contents.endswith(b"\n") else squeezed.getvalue()[:-1]
    try:
        cells = pl.read_csv(
            contents,
            has_header=False,
            separator=layout.separator,
            skip_lines=layout.first,
            # One to spare, for rows that end with a separator.
            schema={str(i): pl.String for i in range(layout.width + 1)},
            missing_columns="insert",
            raise_if_empty=False,
        )
        if not (cells.drop_in_place(str(layout.width)).drop_nulls().str.strip_chars() != "").any():
            _check_last_line(path, contents, layout)
            cells = cells.with_row_index(LINE, layout.first + 1).filter(_is_data(layout))
            has_total = any(re.fullmatch(TOTAL, cell or "") for cell in cells["0"].tail(1))
            return layout.header, cells.head(-1) if has_total else cells
    except pl.exceptions.PolarsError:
        pass  # its messages name no line
    raise InputError(f"{path}{_what_is_wrong(contents, layout)}")


def _is_data(layout: Layout) -> pl.Expr:
    first, last = pl.col("0"), str(layout.width - 1)
    empty = pl.all_horizontal(pl.exclude(LINE, "0").is_null()) & (first.str.strip_chars().fill_null("") == "")
    if layout.header is None:
        return ~empty
    # Files that were joined end to end repeat their header.
    return ~empty & (
        first.ne_missing(layout.header[0] or None) | pl.col(last).ne_missing(layout.header[-1] or None)
    )


def _first_lines(path: Path, contents: bytes) -> list[str]:
    sample = contents if len(contents) <= SAMPLE_BYTES else contents[:SAMPLE_BYTES].rpartition(b"\n")[0]
    text = sample.decode("utf-8-sig", errors="replace")
    if not text or "\0" in text or "\ufffd" in text[:2]:
        raise InputError(
            f"{path} is not a table in UTF-8 text or Parquet; from a spreadsheet, save as CSV UTF-8"
        )
    return text.split("\n")[:200]


def _check_last_line(path: Path, contents: bytes, layout: Layout) -> None:
    before, _, last = contents[-SAMPLE_BYTES:].decode(errors="replace").rpartition("\n")
    if last.strip() and len(layout.split(last)) < min(
        layout.width, len(layout.split(before.rpartition("\n")[2]))
    ):
        raise InputError(f"{path} ends in the middle of a row, {last[:60]!r}: it is cut short")


def _what_is_wrong(contents: bytes, layout: Layout) -> str:
    for number, line in enumerate(io.BytesIO(contents), 1):
        if number <= layout.first:
            continue
        try:
            text = line[:SAMPLE_BYTES].decode()
        except UnicodeDecodeError:
            return f", line {number}: not UTF-8 text; save the file as UTF-8"
        if text.count('"') % 2:
            return f", line {number}: a quotation mark is not closed"
        if text.count(layout.separator) >= layout.width and any(layout.split(text)[layout.width :]):
            return f", line {number}: more cells than the table's {layout.width} columns"
    return f" is not a table of {layout.width} columns separated by {layout.separator!r}"

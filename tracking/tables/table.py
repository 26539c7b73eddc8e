"""A table whose columns are found by name and read as numbers or labels."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from tracking.errors import InputError
from tracking.tables.contents import MOST_EXPANSION, PIECE, read_contents
from tracking.tables.delimited import LINE, check_size, read_delimited
from tracking.tables.layout import MISSING, is_called
from tracking.tracks import Floats, Integers

LONGEST_LABEL = 200
AMBIGUOUS = "may hold a decimal or a thousands mark; save it with no thousands marks"


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    """As the file or `--columns` spells them. Empty for a file with neither."""
    cells: pl.DataFrame
    """LINE, then the columns by position: "0", "1", ..."""

    def __len__(self) -> int:
        return self.cells.height

    def find(self, *candidates: str) -> str | None:
        """The first candidate that is a column, in any letter case, with or without a unit in brackets."""
        for candidate in candidates:
            found = [name for name in self.names if is_called(name, candidate)]
            if len(found) > 1:
                raise InputError(f"{self.path} has {len(found)} columns called {found[0]}; keep one")
            if found:
                return found[0]
        return None

    def need(self, *candidates: str) -> str:
        if name := self.find(*candidates):
            return name
        if not self.names:
            raise InputError(f"{self.path} has no header; name its columns with --columns")
        names = ", ".join(self.names)[:200]
        raise InputError(
            f"{self.path} has no {candidates[0]} column among {names}; --columns can rename them"
        )

    def column(self, name: str) -> pl.Series:
        return self.cells[str(self.names.index(name))]

    def text(self, name: str) -> pl.Series:
        """Trimmed, and null where the cell is empty."""
        return self.column(name).cast(pl.String).str.strip_chars().replace("", None)

    def numbers(self, name: str) -> Floats:
        """NaN where the cell is empty or says so."""
        column = self.column(name)
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.null_count() > column.null_count() or "," in self._decimal_marks:
            numbers = self._written_numbers(name)
        elif not self._decimal_marks and column.dtype == pl.String and column.str.contains(r"^\d{3}$").any():
            # Beside 996, and with nothing like 0.5 in the table, 1.004 may be the German for 1004.
            self.refuse(name, column.str.contains(r"^-?[1-9]\d?\.\d{3}$"), AMBIGUOUS)
        return numbers.to_numpy()

    def labels(self, name: str) -> tuple[list[str], Integers]:
        """The distinct values in order of appearance, and each row's index into them: -1 if it has none."""
        column = self.column(name)
        spellings = column.unique(maintain_order=True).drop_nulls().cast(pl.String)
        tidy = spellings.str.strip_chars().str.normalize().replace("", None)
        # Tools that know only floats write the id 7 as 7.0. Beside 7.1, though, that is its name.
        if not tidy.str.contains(r"^-?\d+[.,]\d*[1-9]\d*$").any():
            tidy = tidy.str.replace(r"^(-?\d+)[.,]0+$", "$1")
        unfit = spellings.filter(tidy.str.contains(r"\p{Cc}") | (tidy.str.len_chars() > LONGEST_LABEL))
        if len(unfit):
            self.refuse(name, column == unfit[0], f"has a control character, or is over {LONGEST_LABEL} long")
        labels = tidy.unique(maintain_order=True).drop_nulls()
        codes = tidy.cast(pl.Enum(labels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        spelt = column.cast(pl.String).cast(pl.Enum(spellings), strict=False)
        rows = spelt.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return labels.to_list(), np.append(codes, -1)[rows]

    def refuse(self, name: str, bad: pl.Series | np.ndarray, reason: str) -> None:
        """Raise for the first row that is `bad`, if there is one."""
        if bad.any():
            row = int(pl.Series(bad).arg_true()[0])
            value = str(self.column(name)[row] or "")[:60]
            raise InputError(f"{self.path}, line {self.cells[LINE][row]}: {name} {value!r} {reason}")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that the first rows use where they cannot be grouping thousands."""
        texts = self.cells.head(1000).select(cs.string()).get_columns()
        sure = r"^\s*[-+]?(\d*{0}(\d{{1,2}}|\d{{4,}})|(0|\d{{4,}}|\d+[^\d{1}]\d{{3}}){0}\d+)\s*$"
        patterns = {mark: sure.format(f"[{mark}]", f":/{mark}-") for mark in ".,"}
        return {mark for mark in ".," for text in texts if text.str.contains(patterns[mark]).any()}

    def _written_numbers(self, name: str) -> pl.Series:
        text = self.text(name).str.replace_all(r"[\s'](\d{3})\b", "$1").str.replace("\u2212", "-")
        text = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
        readings = {mark: _with_decimal_mark(text, mark) for mark in ".,"}
        marks = sorted(
            readings, key=lambda mark: (readings[mark].null_count(), mark not in self._decimal_marks)
        )
        best, other = (readings[mark] for mark in marks)
        self.refuse(name, best.is_null() & text.is_not_null(), "is not a number")
        if other.null_count() == best.null_count() and len(self._decimal_marks) != 1:
            self.refuse(name, best != other, AMBIGUOUS)
        return best


def _with_decimal_mark(text: pl.Series, mark: str) -> pl.Series:
    """Null where a cell is no number with this mark."""
    group = "," if mark == "." else "."
    grouped = rf"^[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{mark}]\d*)?$"
    fits = text.str.contains(grouped) | ~text.str.contains(group, literal=True)
    digits = text.str.replace_all(group, "", literal=True).str.replace(",", ".", literal=True)
    return digits.set(~fits.fill_null(True), None).cast(pl.Float64, strict=False)


def read_table(path: Path, columns: list[str] | None = None) -> Table:
    """Read Parquet or delimited text, packed or not. `columns` replaces the header; `_` skips a column."""
    return parse_table(path, read_contents(path), columns)


def parse_table(path: Path, contents: bytes, columns: list[str] | None) -> Table:
    if not contents or contents.isspace():
        raise InputError(f"{path} is empty")
    read = _read_parquet if contents.startswith(b"PAR1") else read_delimited
    header, cells = read(path, contents)
    if cells.is_empty():
        raise InputError(f"{path} has no rows of data")
    if columns and len(columns) >= cells.width:
        raise InputError(f"--columns names {len(columns)} columns, but {path} has {cells.width - 1}")
    return Table(path, columns or header or [], cells)


def _read_parquet(path: Path, contents: bytes) -> tuple[list[str] | None, pl.DataFrame]:
    try:
        scan = pl.scan_parquet(contents)
        rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        check_size(path, rows, columns)
        if rows * columns > max(PIECE, MOST_EXPANSION * len(contents)) / 2:
            raise InputError(f"{path} unpacks to over the limit for its size, with {rows:,} rows")
        return by_position(scan.select(~(cs.nested() | cs.binary())).collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is a Parquet file that is cut short or damaged") from error


def by_position(cells: pl.DataFrame) -> tuple[list[str], pl.DataFrame]:
    """The names and cells of a Table."""
    positions = {name: str(i) for i, name in enumerate(cells.columns)}
    return cells.columns, cells.rename(positions).with_row_index(LINE, 1)

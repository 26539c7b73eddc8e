"""A table whose columns are found by name and read as numbers or labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from tracking.errors import InputError
from tracking.tables.contents import read_contents
from tracking.tables.delimited import LINE, check_size, read_delimited
from tracking.tables.layout import is_called
from tracking.tracks import Floats, Integers

MISSING = ["", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"]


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
        raise InputError(f"{self.path} has no {candidates[0]} column among {names}; name them with --columns")

    def column(self, name: str) -> pl.Series:
        return self.cells[str(self.names.index(name))]

    def text(self, name: str) -> pl.Series:
        """Trimmed, and null where the cell is empty."""
        return self.column(name).cast(pl.String).str.strip_chars().replace("", None)

    def numbers(self, name: str) -> Floats:
        """NaN where the cell is empty or says so."""
        column = self.column(name)
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.null_count() > column.null_count():
            numbers = self._written_numbers(name)
        return numbers.to_numpy()

    def labels(self, name: str) -> tuple[list[str], Integers]:
        """The distinct values in order of appearance, and each row's index into them: -1 if it has none."""
        column = self.column(name).cast(pl.String)
        spellings = column.unique(maintain_order=True).drop_nulls()
        # Tools that know only floats write the id 7 as 7.0.
        tidy = spellings.str.strip_chars().str.replace(r"^(-?\d+)[.,]0+$", "$1").replace("", None)
        labels = tidy.unique(maintain_order=True).drop_nulls()
        codes = tidy.cast(pl.Enum(labels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        rows = column.cast(pl.Enum(spellings)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return labels.to_list(), np.append(codes, -1)[rows]

    def refuse(self, name: str, bad: pl.Series | np.ndarray, reason: str) -> None:
        """Raise for the first row that is `bad`, if there is one."""
        if bad.any():
            row = int(pl.Series(bad).arg_true()[0])
            value = str(self.column(name)[row] or "")[:60]
            raise InputError(f"{self.path}, line {self.cells[LINE][row]}: {name} {value!r} {reason}")

    def _written_numbers(self, name: str) -> pl.Series:
        text = self.text(name).str.replace_all("[ '\u00a0\u202f]", "").str.replace("\u2212", "-")
        text = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
        readings = []
        for point, group in (".", ","), (",", "."):
            grouped = rf"^[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{point}]\d*)?$"
            fits = text.str.contains(grouped) | ~text.str.contains(group, literal=True)
            digits = text.str.replace_all(group, "", literal=True).str.replace(",", ".", literal=True)
            readings.append(digits.set(~fits.fill_null(True), None).cast(pl.Float64, strict=False))
        best, other = sorted(readings, key=pl.Series.null_count)
        self.refuse(name, best.is_null() & text.is_not_null(), "is not a number")
        if other.null_count() == best.null_count():
            self.refuse(
                name, best != other, "may have a decimal or a thousands mark; save it without the latter"
            )
        return best


def read_table(path: Path, columns: list[str] | None = None) -> Table:
    """Read Parquet or delimited text, packed or not. `columns` replaces the header; `_` skips a column."""
    return parse_table(path, read_contents(path), columns)


def parse_table(path: Path, contents: bytes, columns: list[str] | None) -> Table:
    if not contents or contents.isspace():
        raise InputError(f"{path} is empty")
    header, cells = (_read_parquet if contents.startswith(b"PAR1") else read_delimited)(path, contents)
    values = pl.exclude(LINE)
    unused = pl.all_horizontal(values.is_null())
    if header and cells.schema["0"] == pl.String:
        unused |= pl.col("0").eq_missing(header[0]) & pl.nth(-1).eq_missing(header[-1])  # files joined by cat
    cells = cells.filter(~unused)
    if cells.is_empty():
        raise InputError(f"{path} has no rows of data")
    if columns and len(columns) >= cells.width:
        raise InputError(f"--columns names {len(columns)} columns, but {path} has {cells.width - 1}")
    return Table(path, columns or header or [], cells)


def _read_parquet(path: Path, contents: bytes) -> tuple[list[str] | None, pl.DataFrame]:
    try:
        scan = pl.scan_parquet(contents)
        check_size(path, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        cells = scan.select(~(cs.nested() | cs.binary())).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is a Parquet file that is cut short or damaged") from error
    return by_position(cells)


def by_position(cells: pl.DataFrame) -> tuple[list[str], pl.DataFrame]:
    """The names and cells of a Table."""
    positions = {name: str(i) for i, name in enumerate(cells.columns)}
    return cells.columns, cells.rename(positions).with_row_index(LINE, 1)

"""How a text table is laid out, judged from its first lines: separator, titles and header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace

MISSING = ["", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"]
"""What people write for no value, in lower case."""
NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[-+\d.,:/eE]*")
UNIT = re.compile(r"[(\[][^(\[]*[)\]]$")


def plain(name: str) -> str:
    """`Track ID`, `trackId` and `track_id` are one name."""
    return re.sub(r"[\W_]", "", name).casefold()


def is_called(name: str, candidate: str) -> bool:
    """In any letter case, with or without a unit in brackets."""
    return plain(candidate) in (plain(name), plain(UNIT.sub("", name)))


@dataclass(frozen=True)
class Layout:
    separator: str
    aligned: bool = False
    """Runs of blanks pad the columns. Otherwise they enclose empty cells."""
    header: list[str] | None = None
    first: int = 0
    """Index of the first line that may hold data."""
    width: int = 0

    def split(self, line: str) -> list[str]:
        line = " ".join(line.split()) if self.aligned else line.replace("\r", "").rstrip("\n")
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator))]


def find_layout(lines: list[str]) -> Layout:
    layout = _find_separator(lines)
    rows = [layout.split(line) for line in lines]
    data = [i for i, row in enumerate(rows) if any(map(NUMBER.fullmatch, row))]
    if not data:
        return replace(layout, first=len(rows))
    widths = Counter(len(rows[i]) for i in data)
    width = max(widths, key=lambda width: (widths[width], width))
    # Titles and notes fill fewer cells than the header and the rows do.
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled[i] for i in data)[len(data) // 2]
    first_full = next(i for i in data if filled[i] >= usual)
    headers = [i for i in range(first_full) if i not in data and filled[i] >= max(2, usual - 1)]
    headers = [i for i in headers if len(rows[i]) >= width - 1]
    headers = [i for i in headers if i - 1 not in headers or not _are_units(rows[i])]
    if headers:
        header = min(headers, key=lambda i: (abs(len(rows[i]) - width), -filled[i]))
        names, below = rows[header], rows[header + 1]
        if len(below) == len(names) and _are_units(below):
            names = list(map(_with_unit, names, below))
            header += 1
        return replace(layout, header=names, first=header + 1, width=len(names))
    first = min([first_full, *(i for i in data if len(rows[i]) >= width and 2 * filled[i] > usual)])
    return replace(layout, first=first, width=max(len(rows[i]) for i in data if i >= first))


def _are_units(row: list[str]) -> bool:
    return any(cell.strip("()[]") in ("s", "ms", "m", "px", "ft", "°C", "%") for cell in row) and not any(
        map(NUMBER.fullmatch, row)
    )


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("()[]")
    return f"{name} ({unit})" if plain(unit) and not name.endswith((f"_{unit}", ")", "]")) else name


def _find_separator(lines: list[str]) -> Layout:
    """The first that most rows have. Commas and spaces come last, because cells hold them too."""
    rows = [line for line in lines if re.search(r"\d", line) and not line.startswith("#")][-100:]
    for layout in map(Layout, ";\t|,"):
        if 2 * sum(len(layout.split(row)) > 1 for row in rows) > len(rows):
            return layout
    cells = [row.rstrip("\r\n").split(" ") for row in rows]
    return Layout(" ", aligned=len(set(map(len, cells))) > 1 or not all(map(any, zip(*cells, strict=True))))

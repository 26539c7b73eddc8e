"""A file's bytes, unpacked, up to a limit."""

import bz2
import io
import lzma
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from isal import igzip, isal_zlib

from tracking.errors import InputError

MOST_BYTES = 1 << 30
MOST_EXPANSION = 200
"""Tables pack to between a third and a fiftieth of their size. Far more than that is a bomb."""
PIECE = 1 << 24
MOST_ON_TRUST = 1 << 28
OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": igzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
DAMAGE: tuple[Any, ...] = (EOFError, OSError, isal_zlib.error, lzma.LZMAError)
"""What reading from those openers may raise."""


def read_contents(path: Path) -> bytes:
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or a device"
        raise InputError(f"{path} is {kind}, not a file" if path.exists() else f"{path}: no such file")
    size = path.stat().st_size
    if size > MOST_BYTES:
        raise InputError(f"{path} is over the limit of {MOST_BYTES >> 20} MiB; split it by time")
    with path.open("rb") as file:
        start = file.peek()
        opener = next((opener for magic, opener in OPENERS.items() if start.startswith(magic)), None)
        if opener is None:
            return file.read()
        limit = min(MOST_BYTES, max(PIECE, size * MOST_EXPANSION))
        try:
            with opener(file) as packed:
                unpacked = _read_within(packed, limit)
        except DAMAGE as error:
            raise InputError(f"{path} is cut short or damaged: {error}") from error
        if unpacked is None:
            raise InputError(f"{path} unpacks to over the limit of {limit >> 20} MiB for its size")
        return unpacked


def _read_within(file: BinaryIO, limit: int) -> bytes | None:
    """None if it is longer than `limit`. What is long is measured before it is kept."""
    kept = io.BytesIO()
    while file.tell() <= limit and (piece := file.read(PIECE)):
        if file.tell() <= MOST_ON_TRUST:
            kept.write(piece)
    if file.tell() > limit:
        return None
    if file.tell() > kept.tell():
        file.seek(kept.tell())
        shutil.copyfileobj(file, kept, PIECE)
    return kept.getvalue()

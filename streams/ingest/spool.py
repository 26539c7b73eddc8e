"""A camera's outbox on disk. Every batch goes through it, and leaves it only once Kafka has it."""

import math
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracking.errors import InputError

FORMAT = 1
SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA wal_autocheckpoint = 250;
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY, recording TEXT NOT NULL, reached REAL NOT NULL);
PRAGMA user_version = {FORMAT};
"""


class Spool:
    """One thread may add while another takes. No second process can open it."""

    def __init__(self, path: Path, most_bytes: float) -> None:
        self.path, self.most_bytes = path, most_bytes
        self._lock = threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, timeout=0, check_same_thread=False)
        with self._transaction() as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"{path} was written by a later Oddlane; upgrade this one")
            database.executescript(SCHEMA)

    def __len__(self) -> int:
        # Ids have no holes, and counting rows would read the whole file.
        span = "SELECT (SELECT max(id) FROM messages) - (SELECT min(id) FROM messages) + 1"
        with self._transaction() as database:
            return database.execute(span).fetchone()[0] or 0

    def size(self) -> int:
        with self._transaction() as database:
            return math.prod(
                database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size")
            )

    def is_full(self) -> bool:
        return self.size() >= self.most_bytes and len(self) > 0

    def add(self, value: bytes, recording: str | None = None, reached: float = 0) -> None:
        """Note with it how far a recording has been read, so that a restart repeats nothing."""
        with self._transaction() as database:
            database.execute("INSERT INTO messages (value) VALUES (?)", [zlib.compress(value, 1)])
            if recording:
                database.execute("REPLACE INTO progress VALUES (1, ?, ?)", [recording, reached])

    def oldest(self, count: int) -> list[tuple[int, bytes]]:
        with self._transaction() as database:
            rows = database.execute("SELECT id, value FROM messages ORDER BY id LIMIT ?", [count]).fetchall()
        return [(id, zlib.decompress(value)) for id, value in rows]

    def remove_through(self, id: int) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM messages WHERE id <= ?", [id])

    def reached(self, recording: str) -> float:
        with self._transaction() as database:
            row = database.execute("SELECT reached FROM progress WHERE recording = ?", [recording]).fetchone()
        return row[0] if row else -math.inf

    def forget_recording(self) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM progress")

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            is_busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            cause = "another `oddlane ingest` is sending this camera" if is_busy else error
            raise InputError(f"cannot use the spool {self.path}: {cause}") from None

"""The history's SQLite file: its version, its transactions, and keeping it within age and size."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from tracking.errors import InputError

FORMAT = 1
TIMED_TABLES = ("journeys", "counts", "signal_states", "watched", "sensor_windows", "tracks")
DELETE_AT_ONCE = 5000
"""Rows in one transaction, so that a camera never waits long to write."""


class Database:
    """Each use has a connection of its own, so any thread may call it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(self._connect()) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def write(self, statement: str, *values: object) -> int:
        """Returns how many rows changed."""
        with self.transaction() as connection:
            return connection.execute(statement, values).rowcount

    def read(self, query: str, *values: object) -> list[Any]:
        with closing(self._connect()) as connection:
            return connection.execute(query, values).fetchall()

    def used_bytes(self) -> int:
        return self.read(
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )[0][0]

    def prune(self, keep_seconds: float, most_bytes: float) -> None:
        """Delete what is too old, and then the oldest until the rest fits. Rules and bookmarks stay."""
        self._delete_older_than(keep_seconds)
        while self.used_bytes() > most_bytes and keep_seconds > 1:
            keep_seconds *= 0.9
            self._delete_older_than(keep_seconds)
        with closing(self._connect()) as connection:
            connection.executescript("PRAGMA incremental_vacuum")

    def _delete_older_than(self, age: float) -> None:
        for source, cutoff in self.read(
            "SELECT name, newest - stored_at + ? FROM sources", time.time() - age
        ):
            anomalies = (
                "DELETE FROM anomalies WHERE rowid IN (SELECT rowid FROM anomalies"
                " WHERE shelf IN (SELECT id FROM shelves WHERE source = ?1)"
                " AND verdict IN ('unreviewed', 'confirmed', 'fine') AND time < ?2 LIMIT ?3)"
            )
            others = [
                f"DELETE FROM {table} WHERE source = ?1 AND time IN"
                f" (SELECT time FROM {table} WHERE source = ?1 AND time < ?2 LIMIT ?3)"
                for table in TIMED_TABLES
            ]
            for statement in (anomalies, *others):
                while self.write(statement, source, cutoff, DELETE_AT_ONCE) >= DELETE_AT_ONCE:
                    time.sleep(0.05)  # SQLite's lock is not a queue: a waiting writer needs a gap

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=10, isolation_level=None)
        connection.execute("PRAGMA journal_size_limit = 16000000")
        return connection


@contextmanager
def open_database(folder: Path) -> Iterator[Database]:
    """Create or check `folder`'s history, and hold it against a second process."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "history.sqlite"
    with ExitStack() as held:
        try:
            # A lock that the system lets go of however the process ends, on every platform.
            lock = held.enter_context(closing(sqlite3.connect(folder / "history.lock", timeout=0)))
            lock.execute("BEGIN EXCLUSIVE")
            # While one connection stays open, the others do not fold the log in each time they close.
            _prepare(held.enter_context(closing(sqlite3.connect(path, isolation_level=None))), path)
        except sqlite3.Error as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise InputError(
                    f"another Oddlane is using {folder}; stop it, or choose another --data"
                ) from error
            raise InputError(f"{path} cannot be opened as a history: {error}") from error
        yield Database(path)


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, from a later Oddlane; this one reads format {FORMAT}")
    if version == 0:
        if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise InputError(f"{path} is another program's database")
        schema = Path(__file__).with_name("schema.sql").read_text()
        connection.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
            f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;"
        )

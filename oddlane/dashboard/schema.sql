-- Times are seconds on the source's own clock.

CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    newest REAL NOT NULL,
    -- Unix time when `newest` was stored. Ages count from it, so a replayed recording is not old at once.
    stored_at REAL NOT NULL
);

-- Filters pick shelves, and each shelf is in order of time, so no filter has to scan.
CREATE TABLE shelves (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    level TEXT NOT NULL,
    kind TEXT NOT NULL,
    UNIQUE (source, level, kind)
);

CREATE TABLE anomalies (
    id TEXT NOT NULL UNIQUE,
    shelf INTEGER NOT NULL REFERENCES shelves,
    verdict TEXT NOT NULL DEFAULT 'unreviewed',
    time REAL NOT NULL,
    hour INTEGER AS (CAST(time / 3600 AS INTEGER) * 3600),
    revision INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX anomalies_on_shelf ON anomalies (shelf, verdict, time);

-- Anomalies by the hour, so that a chart of a million needs no scan of them.
CREATE TABLE tallies (
    hour INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    shelf INTEGER NOT NULL,
    anomalies INTEGER NOT NULL,
    PRIMARY KEY (hour, verdict, shelf)
) WITHOUT ROWID;
CREATE TRIGGER tally_stored AFTER INSERT ON anomalies BEGIN
    INSERT INTO tallies VALUES (new.hour, new.verdict, new.shelf, 1)
    ON CONFLICT DO UPDATE SET anomalies = anomalies + 1;
END;
CREATE TRIGGER tally_deleted AFTER DELETE ON anomalies BEGIN
    UPDATE tallies SET anomalies = anomalies - 1 WHERE (hour, verdict, shelf) = (old.hour, old.verdict, old.shelf);
END;
CREATE TRIGGER tally_changed AFTER UPDATE OF shelf, verdict ON anomalies BEGIN
    UPDATE tallies SET anomalies = anomalies - 1 WHERE (hour, verdict, shelf) = (old.hour, old.verdict, old.shelf);
    INSERT INTO tallies VALUES (new.hour, new.verdict, new.shelf, 1)
    ON CONFLICT DO UPDATE SET anomalies = anomalies + 1;
END;
CREATE TRIGGER tally_emptied AFTER UPDATE ON tallies WHEN new.anomalies = 0 BEGIN
    DELETE FROM tallies WHERE (hour, verdict, shelf) = (new.hour, new.verdict, new.shelf);
END;

CREATE TABLE journeys (
    source TEXT NOT NULL,
    time REAL NOT NULL,
    track_id TEXT NOT NULL,
    movement TEXT NOT NULL,
    class TEXT NOT NULL,
    vehicles INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (source, time, track_id)
) WITHOUT ROWID;

-- Journeys by the quarter of an hour. A journey that is delivered twice is inserted, and counted, once.
CREATE TABLE counts (
    source TEXT NOT NULL,
    time REAL NOT NULL,
    movement TEXT NOT NULL,
    class TEXT NOT NULL,
    vehicles INTEGER NOT NULL,
    PRIMARY KEY (source, time, movement, class)
) WITHOUT ROWID;
CREATE TRIGGER count_journey AFTER INSERT ON journeys BEGIN
    INSERT INTO counts VALUES (new.source, CAST(new.time / 900 AS INTEGER) * 900, new.movement, new.class, 1)
    ON CONFLICT DO UPDATE SET vehicles = vehicles + 1;
END;

-- In these two `time` is the end.
CREATE TABLE signal_states (
    source TEXT NOT NULL,
    time REAL NOT NULL,
    start REAL NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (source, time)
) WITHOUT ROWID;

CREATE TABLE watched (
    source TEXT NOT NULL,
    time REAL NOT NULL,
    start REAL NOT NULL,
    PRIMARY KEY (source, time)
) WITHOUT ROWID;

CREATE TABLE sensor_windows (
    source TEXT NOT NULL,
    time REAL NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (source, time)
);

-- The recent traffic that `oddlane watch` learns from.
CREATE TABLE tracks (
    source TEXT NOT NULL,
    time REAL NOT NULL,
    observations INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (source, time)
);
CREATE INDEX track_sizes ON tracks (source, time, observations);

-- A camera's last row holds the rules in use.
CREATE TABLE rules (
    source TEXT NOT NULL,
    version TEXT NOT NULL,
    stored_at REAL NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (source, version)
);

-- What a process needs to go on where it stopped.
CREATE TABLE bookmarks (
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    value,
    PRIMARY KEY (source, name)
);

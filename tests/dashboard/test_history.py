import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from datetime import UTC
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.anomaly import anomaly_id
from detectors.traffic.events import Findings
from oddlane.dashboard import counts
from oddlane.dashboard.database import open_database
from oddlane.dashboard.history import Entry, bookmarks, record, stored_rules
from oddlane.dashboard.kept_traffic import kept_tracks
from oddlane.dashboard.review import Filter, Search, activity, find_anomalies, find_anomaly, set_verdict
from tests.dashboard.samples import NOON, anomaly, journey
from tracking.errors import InputError
from tracking.tracks import Tracks

DAY = 86400
SOURCES, KINDS = st.sampled_from(["gate", "x' OR 1 --"]), st.sampled_from(["stopped", "u_turn"])
VERDICTS = st.sampled_from(["unreviewed", "confirmed", "fine"])


@pytest.fixture
def database(board):
    return board.database


def store(database, source="gate", **found):
    record(database, [Entry(source, Findings(**found))])


def test_the_highest_revision_and_the_verdict_are_kept(database):
    store(database, anomalies=[anomaly()])
    set_verdict(database, anomaly().id, "fine")
    store(database, anomalies=[anomaly(revision=2, kind="u_turn"), anomaly(revision=1)])
    assert find_anomalies(database, Search(kind="u_turn")) == [(anomaly(revision=2, kind="u_turn"), "fine")]
    assert not find_anomalies(database, Search(kind="wrong_way"))


@given(
    st.lists(st.tuples(SOURCES, KINDS, VERDICTS, st.integers(0, 4)), max_size=12),
    st.fixed_dictionaries({}, optional={"source": SOURCES, "kind": KINDS, "verdict": VERDICTS}),
    st.integers(0, 2),
    st.integers(3, 5),
)
def test_paging_through_any_filter_gives_what_a_scan_gives(rows, wanted, since, until):
    with tempfile.TemporaryDirectory() as folder, open_database(Path(folder)) as database:
        store(database, anomalies=[anomaly(n, t, source=s, kind=k) for n, (s, k, _, t) in enumerate(rows)])
        for number, (_, _, verdict, _) in enumerate(rows):
            if verdict != "unreviewed":
                set_verdict(database, anomaly_id(number), verdict)
        ids, before = [], None
        while page := find_anomalies(
            database, Search(**wanted, since=since, until=until, before=before, limit=2)
        ):
            ids += [found.id for found, _ in page]
            before = ids[-1]
    matches = [
        (row[3], n)
        for n, row in enumerate(rows)
        if set(wanted.values()) <= set(row) and since <= row[3] < until
    ]
    assert ids == [anomaly_id(number) for _, number in sorted(matches, reverse=True)]


@given(
    st.lists(st.tuples(st.integers(0, 5), KINDS, VERDICTS), max_size=15), st.integers(0, 6), st.none() | KINDS
)
def test_hourly_totals_follow_revisions_verdicts_and_deletions(changes, first_kept, kind):
    with tempfile.TemporaryDirectory() as folder, open_database(Path(folder)) as database:
        for revision, (number, new_kind, verdict) in enumerate(changes):
            store(database, anomalies=[anomaly(number, 1500 * number, kind=new_kind, revision=revision)])
            set_verdict(database, anomaly_id(number), verdict)
        database.write("DELETE FROM anomalies WHERE time < ?", 1500 * first_kept)
        found = find_anomalies(database, Search(kind=kind))
        scanned = Counter((each.detected_at // 3600 * 3600, verdict) for each, verdict in found)
        assert {(hour, verdict): n for hour, verdict, n in activity(database, Filter(kind=kind))} == scanned


@pytest.mark.parametrize("step", [60, 900])
def test_a_journey_delivered_twice_counts_once(database, step):
    journeys = [
        journey(1, NOON),
        journey(2, NOON + 1),
        journey(3, NOON + 900, None),
        journey(4, NOON, None, "pedestrian"),
    ]
    store(database, journeys=journeys)
    store(database, journeys=journeys[:2])
    turns, volumes = counts.totals(database, "gate", (NOON, NOON + 1800), step)
    assert (turns, volumes) == ({"north>east": 2, "": 1}, {NOON: 2, NOON + 900: 1})


def test_faults_and_holes_are_gaps_however_often_they_are_delivered(database):
    for _ in range(2):
        for start in [*range(0, 100), *range(200, 1000)]:
            if start % 50 == 0:
                entry = Entry("gate")
            entry.add_tracks(
                Tracks(NOON + start, NOON + start + 1, fault="frozen" if 20 <= start < 30 else None)
            )
            if start % 50 == 49:
                record(database, [entry])
    gaps = counts.gaps(database, "gate", (NOON - 5, NOON + 1005))
    assert [(start - NOON, end - NOON) for start, end in gaps] == [
        (-5, 0),
        (20, 30),
        (100, 200),
        (1000, 1005),
    ]
    store(database, journeys=[journey(1, NOON + 5), journey(2, NOON + 950)])
    assert counts.export(database, "gate", None, (NOON, NOON + 1000), UTC).decode().splitlines() == [
        "start,end,movement,class,count,start_time,watched_seconds",
        "1700000100,1700001000,north>east,car,1,2023-11-14 22:15:00 UTC,790",
        "1700001000,1700001900,north>east,car,1,2023-11-14 22:30:00 UTC,100",
    ]


def test_age_goes_by_each_sources_own_clock(database):
    now = time.time()
    store(database, anomalies=[anomaly(0, now - 40 * DAY), anomaly(1, now), anomaly(2, now + 900 * DAY)])
    store(database, journeys=[journey(0, now - 40 * DAY), journey(1, now - DAY)])
    store(database, "tape", anomalies=[anomaly(3, 120, source="tape")])
    database.prune(30 * DAY, 1e9)
    assert [found.track_id for found, _ in find_anomalies(database, Search())] == ["2", "1", "3"]
    assert database.read("SELECT count(*) FROM journeys UNION ALL SELECT count(*) FROM counts") == [
        (1,),
        (1,),
    ]


def test_the_oldest_go_until_the_history_fits(database):
    now = time.time()
    store(database, anomalies=[anomaly(n, now - 600 * n) for n in range(4000)])
    limit = database.used_bytes() // 2
    database.prune(30 * DAY, limit)
    assert 0.7 * limit < database.read("PRAGMA page_count")[0][0] * 4096 <= limit
    assert find_anomaly(database, anomaly_id(0)) and not find_anomaly(database, anomaly_id(3999))


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("PRAGMA user_version = 2", "later Oddlane"),
        ("CREATE TABLE recipes (x)", "another program"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_not_this_history_is_refused_and_left_alone(tmp_path, script, words):
    path = tmp_path / "history.sqlite"
    if script:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)
    else:
        path.write_text("hello " * 100)
    before = path.read_bytes()
    with pytest.raises(InputError, match=words), open_database(tmp_path):
        pass
    assert path.read_bytes() == before


def test_a_history_of_format_1_opens_whole(tmp_path, database):
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as connection:
        connection.executescript(Path(__file__).with_name("history-1.sql").read_text())
    with open_database(tmp_path) as old:
        layout = "SELECT name, sql FROM sqlite_master ORDER BY name"
        assert old.read(layout) == database.read(layout), "a new layout needs a new format"
        assert find_anomalies(old, Search()) == [(anomaly(), "confirmed")]
        assert activity(old, Filter()) == [(NOON // 3600 * 3600, "confirmed", 1)]
        span = (NOON, NOON + 60)
        assert counts.totals(old, "gate", span, 900)[0] == {"north>east": 1}
        assert counts.gaps(old, "gate", span) == [(NOON + 30, NOON + 60)]
        assert [state.state for state in counts.signal_states(old, "gate", span)] == ["phase 1"]
        assert stored_rules(old, "gate").label("north>east") == "Mill Road>east"
        assert len(kept_tracks(old, "gate")) == 3


def test_a_second_process_is_refused(database):
    with pytest.raises(InputError, match="another Oddlane"), open_database(database.path.parent):
        pass


def test_after_sigkill_at_any_moment_the_history_opens_whole(tmp_path):
    chance = random.Random(0)
    for attempt in range(16):
        # Half of the kills fall while a new file is being set up, and half among writes to an old one.
        folder = tmp_path / ("old" if attempt % 2 else f"new-{attempt}")
        with subprocess.Popen(
            [sys.executable, Path(__file__).with_name("endless_writer.py"), folder], stdout=subprocess.PIPE
        ) as writer:
            lines = [writer.stdout.readline() for _ in range(1 + attempt % 2)]
            time.sleep(chance.uniform(0, 0.1 if attempt % 2 else 0.02))
            writer.kill()
            promised = int((b"".join(lines) + writer.stdout.read()).split()[-1])
        with open_database(folder) as database:
            assert database.read("PRAGMA integrity_check") == [("ok",)]
            written = bookmarks(database, "gate").get("written", 0)
            assert written >= promised
            sizes = [database.read(f"SELECT count(*) FROM {table}") for table in ("anomalies", "journeys")]
            assert sizes == [database.read("SELECT total(vehicles) FROM counts")] * 2 == [[(written,)]] * 2
    assert written >= 8 * 20

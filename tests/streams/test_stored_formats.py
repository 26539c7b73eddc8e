"""What version 1 left in a spool or in Redis opens whole, and what a later one left is refused."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from redis import Redis

from streams.ingest.spool import Spool
from streams.messages import TrackBatch, decode
from streams.worker.checkpoints import Checkpoints
from tests.streams.oracle import feed
from tracking.errors import InputError

SAMPLES = Path(__file__).with_name("samples")
MESSAGE = (SAMPLES / "tracks-1.json").read_bytes()


def test_a_message_of_version_1():
    tracks = decode(MESSAGE, TrackBatch).tracks()
    assert (tracks.ids, tracks.classes) == (["7", "8"], ["car", "bus"])
    assert (tracks.time.tolist(), tracks.xy.tolist()) == ([0.25, 0.5], [[1, 3], [2, 4]])


def test_a_spool_of_version_1(tmp_path):
    with closing(sqlite3.connect(tmp_path / "spool")) as database:
        database.executescript((SAMPLES / "spool-1.sql").read_text())
    with closing(Spool(tmp_path / "spool", 10**6)) as spool:
        assert (spool.oldest(10), spool.reached("monday.csv")) == ([(1, MESSAGE)], 1)


def test_a_spool_of_a_later_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "spool")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="later Oddlane"):
        Spool(tmp_path / "spool", 1000)


def test_a_checkpoint_of_version_1_remembers_its_batch_and_its_open_alert(deployment, redis):
    saved = {"format": 1, "checkpoint": (SAMPLES / "checkpoint-1.msgpack").read_bytes()}
    Redis(port=redis.port).hset(f"{deployment.settings.kafka.prefix}:checkpoint:traffic:0", mapping=saved)
    _, checkpoint = Checkpoints(deployment.settings, "traffic").claim(0)
    assert checkpoint.offset == 1
    last = json.dumps(
        json.loads(MESSAGE) | {"sequence": 1, "start": 1, "end": 2, "time": [1, 1], "last": True}
    )
    anomalies, _ = feed(deployment, [(b"a", MESSAGE), (b"a", last.encode())], state=checkpoint.states["a"])
    assert [(a["kind"], a["revision"], a["start"], a["end"]) for a in anomalies] == [("learning", 1, 0, 2)]

"""Records for a worker, and what it and `oddlane replay` find, as a consumer would keep it."""

import asyncio
import json
import time

import msgspec

from streams.messages import encode_tracks
from streams.replay import replay
from streams.topics import Topic
from streams.traffic import traffic_job
from streams.worker.job import Record


def as_json(value):
    return json.loads(msgspec.json.encode(value))


def rows(tracks):
    return [
        (tracks.ids[track], *row) for track, *row in zip(tracks.track, tracks.time, *tracks.xy.T, strict=True)
    ]


def replayed(source, tracks, rules):
    anomalies = as_json(replay(source, [tracks], rules).anomalies)
    assert anomalies, "a comparison of nothing proves nothing"
    return {anomaly["id"]: anomaly for anomaly in anomalies}


def kept(anomalies):
    """The highest revision of each. A revision that comes twice must be the same both times."""
    revisions = {}
    for anomaly in anomalies:
        assert revisions.setdefault((anomaly["revision"], anomaly["id"]), anomaly) == anomaly
    return {id: anomaly for (_, id), anomaly in sorted(revisions.items())}


def records(source, tracks, sender="test"):
    """Key and value of each message of a whole recording."""
    return records_of(source, list(tracks.batches(0.5)), sender)


def records_of(source, batches, sender="test"):
    return [
        (source.encode(), encode_tracks(batch, source, sender=sender, sequence=n, last=batch is batches[-1]))
        for n, batch in enumerate(batches)
    ]


def feed(deployment, values, times=None, state=None, topic=Topic.ANOMALIES):
    """What the camera "a" publishes for records that Kafka took at these times, and its state afterwards."""

    async def run():
        camera = await traffic_job(deployment.settings).open("a", state)
        moments = times or [time.time()] * len(values)
        outputs = [
            output
            for offset, ((_, value), received) in enumerate(zip(values, moments, strict=True))
            for output in await camera.process(Record(value, offset, received))
        ]
        return as_json([message for to, message in outputs if to == topic]), camera.save()

    return asyncio.run(run())


def poison(good):
    """Values that are no batch of the good one's camera, by the reason that their dead letters must give."""
    batch = json.loads(good) | {"sender": "stranger"}
    return {
        "unreadable message": b"{not json",
        "Expected `object`": b"[1]",
        "no value": None,
        "malformed": json.dumps(batch | {"x": [float("nan")]}).encode(),
        "has version 2": b'{"version": 2, "rows": []}',
        "differs from the record's key": json.dumps(batch | {"source": "another"}).encode(),
    }

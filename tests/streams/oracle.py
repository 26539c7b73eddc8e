"""What `oddlane replay` finds, in the form in which a consumer would keep it."""

import json

import msgspec

from streams.messages import encode_tracks
from streams.replay import replay


def as_json(value):
    return json.loads(msgspec.json.encode(value))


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
    batches = list(tracks.batches(0.5))
    return [
        (source.encode(), encode_tracks(batch, source, sender=sender, sequence=n, last=batch is batches[-1]))
        for n, batch in enumerate(batches)
    ]

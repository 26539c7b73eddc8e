"""A JSON Schema for each topic, from the message types. `python -m streams.schemas FOLDER` writes them."""

import sys
from pathlib import Path
from typing import Any

import msgspec

from detectors.anomaly import Anomaly
from detectors.sensors.messages import Clusters, Summary, Watermark
from detectors.traffic.events import AtomicEvent, Journey, SequenceWindow, Transaction
from streams.messages import DeadLetter, Events, SignalStates, TrackBatch
from streams.topics import Topic

MESSAGE_TYPES: dict[Topic, Any] = {
    Topic.TRACKS: TrackBatch,
    Topic.ATOMIC_EVENTS: Events[AtomicEvent],
    Topic.SEQUENCE_WINDOWS: Events[SequenceWindow],
    Topic.TRANSACTIONS: Events[Transaction],
    Topic.SIGNAL_STATES: SignalStates,
    Topic.JOURNEYS: Events[Journey],
    Topic.ANOMALIES: Anomaly,
    Topic.ELLIPSOIDS: Summary | Watermark,
    Topic.CLUSTERS: Clusters,
    Topic.DEAD_LETTERS: DeadLetter,
}


def schema_of(topic: Topic) -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": str(topic), **msgspec.json.schema(MESSAGE_TYPES[topic])}


if __name__ == "__main__":
    for topic in Topic:
        text = msgspec.json.format(msgspec.json.encode(schema_of(topic)))
        Path(sys.argv[1], f"{topic}.json").write_bytes(text + b"\n")

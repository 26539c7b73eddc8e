"""Version 1 of what sensor networks store opens whole. The samples are of six nodes, after three days."""

from pathlib import Path

import msgspec

from detectors.anomaly import Anomaly
from detectors.sensors.clustering import Method
from detectors.sensors.messages import Clusters, Summary, Watermark
from detectors.sensors.network import Network
from streams.messages import decode

STORED = Path(__file__).parent / "stored"


def test_a_checkpoint_carries_on_with_the_stored_messages():
    saved = (STORED / "checkpoint-1.msgpack").read_bytes()
    network = Network("lab", Method(), saved)
    assert network.save() == saved
    fault = network.state.incidents.open["2"]

    lines = (STORED / "ellipsoids-1.jsonl").read_bytes().splitlines()
    messages = [decode(line, Summary | Watermark) for line in lines]
    assert list(map(msgspec.json.encode, messages)) == lines
    published = [found for message in messages for found in network.process(message)]
    [revised] = [each for each in published if isinstance(each, Anomaly) and each.level == "node"]
    assert (revised.id, revised.revision, revised.kind) == (fault.id, 1, "offset")


def test_a_clusters_message():
    line = (STORED / "clusters-1.json").read_bytes().strip()
    assert msgspec.json.encode(decode(line, Clusters)) == line

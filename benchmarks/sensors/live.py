"""The Intel lab through a node, Kafka and a worker that is killed: `python -m benchmarks.sensors.live`."""

import gzip
import os
import signal

import msgspec

from benchmarks.kafka.common import cpu_seconds, deployed, megabytes, servers
from benchmarks.sensors.data import CHANNELS, DATA, run
from detectors.anomaly import Anomaly, last_revisions
from streams.sensors.table import read_readings
from streams.topics import Topic
from tests.servers import Command, Deployment, wait_for

FILE = DATA / "lab-faults.csv.gz"


def flood(lab: Deployment, worker: Command) -> None:
    good = next(each for each in lab.read(Topic.ELLIPSOIDS) if each["type"] == "ellipsoid") | {
        "network": "big"
    }
    floods = {
        "100 messages of 100,000 channels": (100, [good | {"channels": ["a"] * 100_000}] * 100),
        "100 messages with a 300 x 300 covariance": (100, [good | {"covariance": [[0.5] * 300] * 300}] * 100),
        "10,000 nodes in one network": (8000, [good | {"node": str(node)} for node in range(10_000)]),
    }
    for name, (refused, messages) in floods.items():
        letters, before = lab.count(Topic.DEAD_LETTERS) + refused, cpu_seconds(worker)
        lab.send(Topic.ELLIPSOIDS, [(b"big", msgspec.json.encode(message)) for message in messages])
        wait_for(lambda letters=letters: lab.count(Topic.DEAD_LETTERS) == letters)
        print(
            f"{name}: {refused} refused in {cpu_seconds(worker) - before:.1f} s, {megabytes(worker):.0f} MB"
        )


def main() -> None:
    expected, windows = run(read_readings(FILE, CHANNELS, None, None))
    lines = gzip.decompress(FILE.read_bytes()).splitlines(keepends=True)
    with servers() as (kafka, redis), deployed(kafka, redis, sensors__grace_seconds=15) as lab:
        os.mkfifo(lab.folder / "pipe")
        worker = lab.start("sensors", "worker")
        node = lab.start("sensors", "node", "--channels", ",".join(CHANNELS), "--network", "lab", "pipe")
        with (lab.folder / "pipe").open("wb") as pipe:
            pipe.writelines(lines)
            pipe.flush()
            wait_for(lambda: node.metric("oddlane_sensor_readings_total") == len(lines) - 1)
            rate, memory = len(lines) / cpu_seconds(node), megabytes(node)
        wait_for(lambda: lab.count(Topic.CLUSTERS))
        worker.stop(signal.SIGKILL)
        judged = lab.count(Topic.CLUSTERS)
        worker = lab.start("sensors", "worker")
        wait_for(lambda: any(each["end"] == windows[-1].end for each in lab.read(Topic.CLUSTERS)))
        lab.wait_until_processed(Topic.ELLIPSOIDS, "sensors")
        found = last_revisions(msgspec.convert(lab.read(Topic.ANOMALIES), list[Anomaly]))
        size = max(len(msgspec.json.encode(each)) for each in lab.read(Topic.ELLIPSOIDS))
        print(f"Node: {rate:,.0f} readings per CPU second, {memory:.0f} MB, {size:.0f} bytes a message")
        print(f"Worker killed after {judged} of {len(windows)} windows")
        print(f"{len(found)} anomalies; equal to replay's in every field: {found == expected}")
        flood(lab, worker)


if __name__ == "__main__":
    main()

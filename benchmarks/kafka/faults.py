"""The check hour through Kafka, with a fault in mid-run, against `oddlane replay`. About 8 minutes."""

import json
import random
import signal
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import click

from benchmarks.kafka.common import CHECK_FILE, check_hour, deployed, producer, rules, servers
from detectors.traffic.rules import encode_rules
from streams.rules_store import RulesStore
from streams.topics import Topic
from tests.servers import wait_for
from tests.streams.oracle import kept, poison, records

CAMERAS = ["north", "south"]
"""Both send the same hour. Their partitions have neighbouring numbers, so two workers get one each."""


class Run:
    """A deployment with one worker, to which the hour is sent a part at a time."""

    def __init__(self, kafka, redis, deployment):
        self.kafka, self.redis, self.deployment = kafka, redis, deployment
        for camera in CAMERAS:
            RulesStore(deployment.settings).publish(camera, rules())
        moments = zip(*(records(camera, check_hour()) for camera in CAMERAS), strict=True)
        self.records, self.sent = [record for moment in moments for record in moment], 0
        self.worker, self._producer = deployment.start("worker"), producer(kafka)

    @contextmanager
    def sending(self, share, per_second=400):
        """Send on up to this share of the hour, while the fault happens."""
        topic, end = Topic.TRACKS.on(self.deployment.settings.kafka), round(share * len(self.records))

        def send():
            for key, value in self.records[self.sent : end]:
                self._producer.produce(topic, value, key)
                time.sleep(1 / per_second)
            self._producer.flush()

        thread = threading.Thread(target=send)
        thread.start()
        yield
        thread.join()
        self.sent = end

    def send(self, share):
        with self.sending(share, per_second=10**6):
            pass

    def wait_for_records(self, count=1, worker=None):
        """Until the worker has taken this many more."""
        worker = worker or self.worker
        enough = worker.metric("oddlane_records_total") + count
        wait_for(lambda: worker.metric("oddlane_records_total") >= enough)


def undisturbed(run):
    for camera in CAMERAS:
        run.deployment.run("ingest", CHECK_FILE, "--camera", camera)


def twenty_kills(run):
    chance = random.Random(0)
    for kill in range(1, 21):
        run.worker.wait_for_log("working on partitions")
        with run.sending(kill / 21, per_second=300):
            time.sleep(chance.uniform(0.2, 2.2))
            run.worker.stop(signal.SIGKILL)
        run.worker = run.deployment.start("worker")
    run.send(1)


def ten_joins_and_leaves(run):
    for join in range(1, 11):
        with run.sending(join / 11, per_second=100):
            second = run.deployment.start("worker")
            second.wait_for_log("working on partitions")
        with run.sending((join + 0.5) / 11, per_second=200):
            run.wait_for_records(worker=second)
            assert second.stop() == 0
    run.send(1)


def _restart(run, server):
    run.worker.wait_for_log("working on partitions")
    with run.sending(1, per_second=600):
        run.wait_for_records(3000)
        server.stop(signal.SIGKILL)
        time.sleep(3)
        server.start()


def broker_restart(run):
    _restart(run, run.kafka)


def redis_restart(run):
    _restart(run, run.redis)


def outage_of_60_s_with_an_ingest_restart(run):
    deployment = run.deployment
    cameras = "".join(f"cameras.{camera}.source = '{CHECK_FILE}'\n" for camera in CAMERAS)
    # Half of the hour fits, so the second ingest has both a spool and a file to go on with.
    (deployment.folder / "oddlane.toml").write_text(f"storage.spool_megabytes = 4\n{cameras}")
    run.worker.wait_for_log("working on partitions")
    ingest = deployment.start("ingest")
    wait_for(lambda: ingest.metric("oddlane_sent_batches_total") > 1000)
    run.kafka.stop(signal.SIGKILL)
    time.sleep(30)
    assert ingest.metric("oddlane_spool_batches") > 0
    ingest.stop(signal.SIGKILL)
    ingest = deployment.start("ingest")
    time.sleep(30)
    run.kafka.start()
    assert ingest.wait(300) == 0


def poison_records(run):
    chance, bad = random.Random(0), list(poison(run.records[0][1]).values()) * 20
    for value in bad:
        run.records.insert(chance.randrange(len(run.records)), (CAMERAS[0].encode(), value))
    run.send(1)
    run.deployment.wait_until_processed(Topic.TRACKS, "traffic")
    assert run.deployment.count(Topic.DEAD_LETTERS) == len(bad)


FAULTS = {
    fault.__name__.replace("_", "-"): fault
    for fault in (
        undisturbed,
        twenty_kills,
        ten_joins_and_leaves,
        broker_restart,
        redis_restart,
        outage_of_60_s_with_an_ingest_restart,
        poison_records,
    )
}


def replayed_by_the_command(deployment):
    found = []
    with tempfile.TemporaryDirectory() as folder:
        rules_file = Path(folder, "rules.json")
        rules_file.write_bytes(encode_rules(rules()))
        for camera in CAMERAS:
            out = Path(folder, camera)
            deployment.run("replay", CHECK_FILE, "--rules", rules_file, "--source", camera, "--out", out)
            found += map(json.loads, (out / "anomalies.jsonl").read_text().splitlines())
    return kept(found)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(FAULTS)))
def main(names):
    print(
        "| Run | Anomalies of replay | Through Kafka | Repeated messages | Identical |\n|---|---|---|---|---|"
    )
    # Checkpoints come often, so that faults land before, in and after them.
    settings = {"kafka__partitions": 2, "worker__checkpoint_seconds": 1, "worker__session_seconds": 4}
    with servers() as (kafka, redis):
        with deployed(kafka, redis) as deployment:
            expected = replayed_by_the_command(deployment)
        failed = False
        for name in names or FAULTS:
            with deployed(kafka, redis, **settings) as deployment:
                FAULTS[name](Run(kafka, redis, deployment))
                deployment.wait_until_processed(Topic.TRACKS, "traffic")
                messages = deployment.read(Topic.ANOMALIES)
            found, distinct = kept(messages), {(each["id"], each["revision"]) for each in messages}
            row = name, len(expected), len(found), len(messages) - len(distinct), found == expected
            print("|", " | ".join(map(str, row)), "|", flush=True)
            failed |= found != expected
    raise SystemExit(failed)


if __name__ == "__main__":
    main()

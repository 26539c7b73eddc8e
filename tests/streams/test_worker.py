"""The worker's promises, on a processor whose output betrays any record that is lost, repeated or moved."""

import itertools
import random
import signal
import threading
from collections import defaultdict
from contextlib import contextmanager

import pytest
from redis import Redis as RedisClient

from deploy.servers import Kafka, Redis
from streams.topics import MAXIMUM_INPUT_BYTES, Topic
from streams.worker.checkpoints import Checkpoint, Checkpoints
from tests.servers import Deployment, running, wait_for
from tests.streams.tally import chain
from tracking.errors import InputError


class Load:
    """Numbered records for five sources, and the digests that they must give."""

    def __init__(self, deployment):
        self.deployment, self.numbers = deployment, itertools.count()
        self.states, self.expected = defaultdict(bytes), set()

    def send(self, count=50):
        records = [(b"source %d" % (n % 5), b"%d" % n) for n in itertools.islice(self.numbers, count)]
        self.deployment.send(Topic.ELLIPSOIDS, records)
        for key, value in records:
            self.states[key] = chain(self.states[key], value)
            self.expected.add((key.decode(), self.states[key].hex()))

    @contextmanager
    def flowing(self):
        stop = threading.Event()

        def flow():
            while not stop.wait(0.05):
                self.send()

        thread = threading.Thread(target=flow)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def check(self):
        """Returns how many outputs were repeated."""
        self.deployment.wait_until_processed(Topic.ELLIPSOIDS, "tally")
        output = self.deployment.read(Topic.CLUSTERS)
        assert {(message["source"], message["digest"]) for message in output} == self.expected
        return len(output) - len(self.expected)


def start_worker(deployment):
    return deployment.start(module="tests.streams.tally")


def wait_for_output(worker):
    before = worker.metric("oddlane_records_total")
    wait_for(lambda: worker.metric("oddlane_records_total") > before)


def test_a_clean_stop_and_restart_before_a_backlog_repeats_nothing(deployment):
    deployment.environment["ODDLANE_WORKER__CHECKPOINT_SECONDS"] = "600"
    load, worker = Load(deployment), start_worker(deployment)
    load.send(500)
    wait_for(lambda: worker.metric("oddlane_records_total") == 500)
    assert worker.troubles() == {}
    assert worker.stop() == 0
    assert deployment.lag(Topic.ELLIPSOIDS, "tally") == 0

    load.send(5000)
    deployment.environment["ODDLANE_WORKER__CHECKPOINT_SECONDS"] = "0.3"
    start_worker(deployment)
    assert load.check() == 0


def test_workers_that_are_killed_under_load_lose_nothing(deployment):
    load, chance = Load(deployment), random.Random(1)
    with load.flowing():
        for _ in range(2):
            worker, enough = start_worker(deployment), chance.randrange(300, 1000)
            wait_for(lambda: worker.metric("oddlane_records_total") > enough)  # noqa: B023
            worker.stop(signal.SIGKILL)
    start_worker(deployment)
    load.check()


def test_output_resumes_as_more_workers_than_partitions_join_and_leave(deployment):
    load, first = Load(deployment), start_worker(deployment)
    with load.flowing():
        wait_for_output(first)
        others = [start_worker(deployment), start_worker(deployment)]
        wait_for(lambda: not any(worker.troubles() for worker in others))
        wait_for(lambda: any(worker.metric("oddlane_records_total") for worker in others))
        assert [worker.stop() for worker in others] == [0, 0]
        wait_for_output(first)
    load.check()


def test_a_worker_that_wakes_after_being_replaced_does_no_harm(deployment):
    load, sleeper = Load(deployment), start_worker(deployment)
    with load.flowing():
        wait_for_output(sleeper)
        sleeper.send_signal(signal.SIGSTOP)
        successor = start_worker(deployment)
        wait_for(lambda: successor.metric("oddlane_checkpoints_total") > 2)
        sleeper.send_signal(signal.SIGCONT)
        wait_for(lambda: sleeper.log.count("working on partitions") > 1)
        successor.stop(signal.SIGKILL)
    load.check()


def test_only_the_latest_claim_can_save(deployment):
    checkpoints = Checkpoints(deployment.settings, "job")
    earlier, nothing = checkpoints.claim(0)
    assert nothing is None
    assert checkpoints.save(0, earlier, Checkpoint(5, {"a": b"five"}))
    later, found = checkpoints.claim(0)
    assert found == Checkpoint(5, {"a": b"five"})
    assert checkpoints.save(0, later, Checkpoint(7, {"a": b"seven"}))
    assert not checkpoints.save(0, earlier, Checkpoint(9, {"a": b"stale"}))
    assert checkpoints.claim(0)[1] == Checkpoint(7, {"a": b"seven"})


def test_a_checkpoint_of_a_later_format_stops_the_worker_and_is_kept(deployment, redis):
    key = f"{deployment.settings.kafka.prefix}:checkpoint:tally:0"
    RedisClient(port=redis.port).hset(key, mapping={"format": 2, "checkpoint": "?"})
    with pytest.raises(InputError, match="later Oddlane"):
        Checkpoints(deployment.settings, "tally").claim(0)
    worker = start_worker(deployment)
    assert worker.wait(120) == 1
    assert "later Oddlane" in worker.log
    assert RedisClient(port=redis.port).hget(key, "checkpoint") == b"?"


def test_a_redis_that_comes_back_with_old_checkpoints_is_caught_up_with(kafka, tmp_path):
    with running(Redis, "appendonly no\nsave ''") as redis, Deployment(kafka, redis, tmp_path) as deployment:
        load, worker = Load(deployment), start_worker(deployment)
        load.send()
        load.check()
        RedisClient(port=redis.port).save()
        load.send()
        load.check()
        redis.stop(signal.SIGKILL)
        load.send()
        wait_for(lambda: "redis" in worker.troubles())
        redis.start()
        load.check()
        assert worker.metric("oddlane_refetched_records_total") >= 50
        wait_for(lambda: not worker.troubles())


def test_a_worker_waits_for_its_broker_and_outlives_its_restart(redis, tmp_path):
    with running(Kafka) as kafka, Deployment(kafka, redis, tmp_path) as deployment:
        kafka.stop()
        load, worker = Load(deployment), start_worker(deployment)
        wait_for(lambda: "cannot use Kafka" in worker.troubles().get("kafka", ""))
        kafka.start()
        load.send(5000)
        wait_for(lambda: worker.metric("oddlane_records_total"))
        kafka.stop(signal.SIGKILL)
        kafka.start()
        load.send()
        load.check()
        wait_for(lambda: not worker.troubles())
        kafka.stop(signal.SIGKILL)
        assert worker.stop() == 0
        assert "Traceback" not in worker.log


def test_records_that_are_all_set_aside_still_advance_the_offsets(deployment):
    bad = {
        "no value": (b"a", None),
        "the key must be": (None, b"1"),
        "1 to 256 bytes": (b"k" * 5000, b"1"),
        "not UTF-8": (b"\xff", b"1"),
        "over 1000000 bytes": (b"a", b"1" * (MAXIMUM_INPUT_BYTES + 1)),
        "internal error: ZeroDivisionError": (b"a", b"bug"),
    }
    deployment.send(Topic.ELLIPSOIDS, bad.values())
    worker = start_worker(deployment)
    deployment.wait_until_processed(Topic.ELLIPSOIDS, "tally")
    letters = deployment.read(Topic.DEAD_LETTERS)
    assert len(letters) == worker.metric("oddlane_dead_letters_total") == len(bad)
    assert all(any(reason in letter["reason"] for letter in letters) for reason in bad)
    assert deployment.read(Topic.CLUSTERS) == []

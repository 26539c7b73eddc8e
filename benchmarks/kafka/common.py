"""The servers and the traffic that these benchmarks share."""

import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import confluent_kafka
import psutil

from deploy.servers import Kafka, Redis
from detectors.traffic.mining import mine
from streams.topics import Topic
from tests.servers import Deployment, running
from tracking.tables import read_tracks

SIMULATED = Path(__file__).resolve().parents[3] / "shared/data/simulated"
CHECK_FILE = SIMULATED / "cross-check.csv.gz"


@cache
def check_hour():
    return read_tracks(CHECK_FILE)


@cache
def rules():
    return mine(read_tracks(SIMULATED / "cross-learn.csv.gz"))


@contextmanager
def servers():
    with running(Kafka) as kafka, running(Redis) as redis:
        yield kafka, redis


@contextmanager
def deployed(kafka, redis, **settings):
    """A deployment with the default settings, and its topics. Its logs are shown only on failure."""
    with tempfile.TemporaryDirectory() as folder:
        deployment = Deployment(kafka, redis, Path(folder))
        for name in ("KAFKA__PARTITIONS", "WORKER__CHECKPOINT_SECONDS", "WORKER__SESSION_SECONDS"):
            del deployment.environment[f"ODDLANE_{name}"]
        deployment.environment |= {f"ODDLANE_{name.upper()}": str(value) for name, value in settings.items()}
        with deployment:
            deployment.send(Topic.TRACKS, [])
            yield deployment
            deployment.stop()


def producer(kafka, **options):
    """librdkafka's, which takes little CPU from what is measured."""
    usual = {"bootstrap.servers": kafka.address, "partitioner": "murmur2", "enable.idempotence": True}
    return confluent_kafka.Producer(usual | {"batch.size": 500_000, "log_level": 0} | options)


def cpu_seconds(command):
    return sum(psutil.Process(command.pid).cpu_times()[:2])


def megabytes(command):
    return psutil.Process(command.pid).memory_info().rss / 1e6

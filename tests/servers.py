"""Real servers for the tests, and a deployment of Oddlane's own commands on them.

A server that cannot be had skips its tests, unless the variable CI is set: then they fail.
"""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from prometheus_client.parser import text_string_to_metric_families

from deploy.servers import Kafka, MediaMTX, Mosquitto, Redis, Unavailable
from oddlane.settings import load_settings
from streams.kafka import client_options, create_topics, open_producer, open_reader, read_range


def wait_for(condition, seconds=120):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.05)
    return value


@contextmanager
def running(kind, configuration="", port=None):
    """A server on a free port. It has .address, .port, .start() and .stop(signal)."""
    try:
        kind.install()
    except Unavailable as reason:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {kind.__name__}: {reason}")
    with tempfile.TemporaryDirectory(prefix=f"oddlane-{kind.__name__}-") as folder:
        server = kind(Path(folder), port, configuration)
        try:
            server.start()
            yield server
        finally:
            server.stop(signal.SIGKILL)


def _server_fixture(kind):
    @pytest.fixture(scope="session", name=kind.__name__.lower())
    def fixture():
        with running(kind) as server:
            yield server

    return fixture


kafka, redis, mosquitto, mediamtx = map(_server_fixture, (Kafka, Redis, Mosquitto, MediaMTX))


@contextmanager
def rtsp_camera(mediamtx, video, name="camera"):
    """Play a recording in a loop, at its own pace. Yields its address, which answers soon after."""
    url = f"rtsp://{mediamtx.address}/{name}"
    play = [
        "ffmpeg",
        "-nostdin",
        "-v",
        "error",
        "-re",
        "-stream_loop",
        "-1",
        "-i",
        video,
        "-an",
        "-c",
        "copy",
    ]
    with subprocess.Popen([*play, "-f", "rtsp", "-rtsp_transport", "tcp", url]) as ffmpeg:
        try:
            yield url
        finally:
            ffmpeg.kill()


class Command(subprocess.Popen):
    """A running command, with its output in a file."""

    def __init__(self, arguments, environment, log):
        self.log_file = log
        with log.open("wb") as output:
            super().__init__(arguments, env=environment, cwd=log.parent, stdout=output, stderr=output)

    @property
    def log(self):
        return self.log_file.read_text()

    def wait_for_log(self, pattern):
        wait_for(lambda: self.poll() is not None or re.search(pattern, self.log))
        found = re.search(pattern, self.log)
        assert found, self.log
        return found

    def get(self, path):
        address = self.wait_for_log(r"metrics at (http://\S+)/metrics")[1]
        try:
            return urllib.request.urlopen(address + path).read().decode()
        except urllib.error.HTTPError as answer:
            return answer.read().decode()

    def troubles(self):
        return json.loads(self.get("/health"))["troubles"]

    def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels."""
        families = text_string_to_metric_families(self.get("/metrics"))
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def stop(self, how=signal.SIGTERM):
        self.send_signal(how)
        return self.wait(60)


class Deployment:
    """Topics, groups and Redis keys under a prefix of their own. Commands run in `folder`."""

    def __init__(self, kafka, redis, folder):
        self.folder, self.commands = folder, []
        self.environment = {
            "ODDLANE_KAFKA__BROKERS": kafka.address,
            "ODDLANE_KAFKA__PREFIX": f"test-{uuid.uuid4().hex[:8]}",
            "ODDLANE_KAFKA__PARTITIONS": "2",
            "ODDLANE_REDIS__URL": f"redis://{redis.address}",
            "ODDLANE_WORKER__CHECKPOINT_SECONDS": "0.3",
            "ODDLANE_WORKER__SESSION_SECONDS": "3",
            "ODDLANE_METRICS_PORT": "0",
        }

    @property
    def settings(self):
        return load_settings(None, self.environment)

    def start(self, *arguments, module="oddlane"):
        """Start `oddlane ARGUMENTS`. Whatever still runs when the test ends is killed."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ODDLANE_")}
        environment = inherited | {"PYTHONPATH": str(Path(__file__).parents[1])} | self.environment
        log = self.folder / f"command-{len(self.commands)}.log"
        self.commands.append(Command([sys.executable, "-m", module, *map(str, arguments)], environment, log))
        return self.commands[-1]

    def run(self, *arguments, status=0):
        """Run `oddlane ARGUMENTS` to its end, and return its output."""
        command = self.start(*arguments)
        assert command.wait(300) == status, command.log
        return command.log

    def send(self, topic, records, **options):
        """Publish (key, value) pairs of bytes."""

        async def send():
            async with open_producer(self.settings.kafka, max_batch_size=2**19, **options) as producer:
                name = topic.on(self.settings.kafka)
                await asyncio.gather(*[await producer.send(name, value, key) for key, value in records])

        asyncio.run(send())

    def read(self, topic):
        """The whole topic as parsed JSON, partition by partition."""

        async def read(consumer, ends):
            parts = [read_range(consumer, partition, 0, end) for partition, end in ends.items()]
            return [json.loads(record.value) for part in parts async for record in part]

        return self._with_ends(topic, read)

    def count(self, topic):
        async def count(_consumer, ends):
            return sum(ends.values())

        return self._with_ends(topic, count)

    def lag(self, topic, job):
        """How many of the topic's records the job has not yet checkpointed and committed."""

        async def lag(_consumer, ends):
            kafka = self.settings.kafka
            admin = AIOKafkaAdminClient(**client_options(kafka))
            await admin.start()
            try:
                done = await admin.list_consumer_group_offsets(f"{kafka.prefix}.{job}", partitions=list(ends))
            except KafkaError:  # the group's coordinator is still starting
                return sum(ends.values())
            finally:
                await admin.close()
            return sum(end - max(0, done[partition].offset) for partition, end in ends.items())

        return self._with_ends(topic, lag)

    def wait_until_processed(self, topic, job):
        """After this, all output for what has been sent so far can be read."""
        wait_for(lambda: self.lag(topic, job) == 0)

    def stop(self):
        """Kill the commands, and drop the logs that would be printed at the end."""
        while self.commands:
            self.commands.pop().stop(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for command in self.commands:
            command.stop(signal.SIGKILL)
            print(f"--- {' '.join(command.args[2:])}\n{command.log[-3000:]}", file=sys.stderr)

    def _with_ends(self, topic, use):
        async def main():
            kafka = self.settings.kafka
            await create_topics(kafka)
            async with open_reader(kafka) as consumer:
                partitions = [TopicPartition(topic.on(kafka), number) for number in range(kafka.partitions)]
                return await use(consumer, dict(sorted((await consumer.end_offsets(partitions)).items())))

        return asyncio.run(main())


@pytest.fixture
def deployment(kafka, redis, tmp_path):
    with Deployment(kafka, redis, tmp_path) as deployment:
        yield deployment

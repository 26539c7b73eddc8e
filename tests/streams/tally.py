"""A worker whose output shows at once if a record was lost, repeated or reordered: a running digest."""

import hashlib

from msgspec import Struct

from oddlane.settings import load_settings
from streams.monitoring import monitored, run_until_signalled
from streams.topics import Topic
from streams.worker.job import Job
from streams.worker.runner import run_worker


class Digest(Struct):
    source: str
    offset: int
    digest: str


def chain(state, value):
    return hashlib.md5(state + value).digest()


class Tally:
    def __init__(self, source, state):
        self.source, self.state = source, state or b""

    async def process(self, record):
        if record.value == b"bug":
            raise ZeroDivisionError
        self.state = chain(self.state, record.value)
        return [(Topic.CLUSTERS, Digest(self.source, record.offset, self.state.hex()))]

    def save(self):
        return self.state


async def open_tally(source, state):
    return Tally(source, state)


if __name__ == "__main__":
    with monitored("127.0.0.1", 0) as health:
        job = Job("tally", Topic.ELLIPSOIDS, open_tally)
        run_until_signalled(lambda: run_worker(job, load_settings(), health))

"""Checkpoints in Redis: one for each partition, which only its latest owner can write."""

import uuid
from typing import Any

import msgspec
from msgspec import Struct

from streams.redis import open_redis, reaching_redis
from streams.settings import StreamSettings
from tracking.errors import InputError

FORMAT = b"1"
SAVE_IF_OWNER = """
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'format', ARGV[2], 'checkpoint', ARGV[3])
return 1
"""


class Checkpoint(Struct, frozen=True):
    offset: int
    """Of the first record that the states have not seen."""
    states: dict[str, bytes]


class Checkpoints:
    def __init__(self, settings: StreamSettings, job: str) -> None:
        self._redis: Any = open_redis(settings.redis)
        self._prefix = f"{settings.kafka.prefix}:checkpoint:{job}:"

    def claim(self, partition: int) -> tuple[str, Checkpoint | None]:
        """Shut out every earlier owner. Returns the token that `save` needs, and their last checkpoint."""
        key, token = f"{self._prefix}{partition}", uuid.uuid4().hex
        with reaching_redis():
            at_once = self._redis.pipeline().hset(key, "owner", token).hmget(key, "format", "checkpoint")
            _, (format, saved) = at_once.execute()
        if format not in (None, FORMAT):
            raise InputError(f"the checkpoint {key} was written by a later Oddlane; upgrade this worker")
        return token, saved and msgspec.msgpack.decode(saved, type=Checkpoint)

    def save(self, partition: int, token: str, checkpoint: Checkpoint) -> bool:
        """False, and nothing is written, if the partition has been claimed since."""
        key, saved = f"{self._prefix}{partition}", msgspec.msgpack.encode(checkpoint)
        with reaching_redis():
            return bool(self._redis.eval(SAVE_IF_OWNER, 1, key, token, FORMAT, saved))

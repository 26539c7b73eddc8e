"""Each camera's published rules: a Redis stream, whose entry ids are the moments of publication.

A publication applies to the batches that Kafka receives `NOTICE_SECONDS` or more after it. A worker
that has looked here therefore knows for that long that nothing new applies, and one that repeats a dead
worker's batches changes rules at the very same batch.
"""

import asyncio
import math
import uuid
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from detectors.traffic.rules import MAXIMUM_RULES_BYTES, Rules, decode_rules, encode_rules
from streams.redis import open_redis, reaching_redis
from streams.settings import StreamSettings
from tracking.errors import InputError

NOTICE_SECONDS = 2
KEPT_PUBLICATIONS = 50


@dataclass(frozen=True)
class Publication:
    id: str
    version: str
    text: bytes

    @property
    def published(self) -> float:
        return int(self.id.partition("-")[0]) / 1000

    @property
    def applies_from(self) -> float:
        return self.published + NOTICE_SECONDS

    @cached_property
    def rules(self) -> Rules:
        return decode_rules(self.text)


class RulesStore:
    def __init__(self, settings: StreamSettings) -> None:
        self._redis: Any = open_redis(settings.redis)
        self._prefix = f"{settings.kafka.prefix}:rules:"
        self._stamp_key = f"{settings.kafka.prefix}:rules-stamp"
        self._stamp: bytes | None = None
        self._stamp_holds_until = -math.inf

    def publish(self, camera: str, rules: Rules) -> Publication:
        text = encode_rules(rules)
        if len(text) > MAXIMUM_RULES_BYTES:
            raise InputError(f"the rules are over {MAXIMUM_RULES_BYTES // 2**20} MB")
        entry = {"version": rules.version, "rules": text}
        with reaching_redis():
            at_once = self._redis.pipeline().set(self._stamp_key, uuid.uuid4().hex)
            at_once.xadd(self._prefix + camera, entry, maxlen=KEPT_PUBLICATIONS, approximate=False)
            _, id = at_once.execute()
        return Publication(id.decode(), rules.version, text)

    def cameras(self) -> list[str]:
        with reaching_redis():
            keys = set(self._redis.scan_iter(f"{self._prefix}*", count=1000, _type="stream"))
        return sorted(key.decode().removeprefix(self._prefix) for key in keys)

    def history(self, camera: str) -> list[Publication]:
        """Newest first."""
        return self._newest(camera, "+", KEPT_PUBLICATIONS)

    def current(self, camera: str) -> Rules | None:
        return next((publication.rules for publication in self._newest(camera, "+", 1)), None)

    def find(self, camera: str, version: str | None = None) -> Publication:
        """The newest publication, or the newest of `version`."""
        for publication in self.history(camera):
            if version in (None, publication.version):
                return publication
        wanted = f"rules of version {version}" if version else "published rules"
        raise InputError(f"the camera {camera} has no {wanted}; `oddlane rules list` shows what there is")

    def previous(self, camera: str) -> Publication:
        """What came before the current version first did, so that rolling back twice goes back two."""
        current, history = self.find(camera), self.history(camera)
        first = max(index for index, entry in enumerate(history) if entry.version == current.version)
        if first + 1 == len(history):
            raise InputError(f"the camera {camera} has no rules older than {current.version}")
        return history[first + 1]

    def get(self, camera: str, id: str) -> Publication | None:
        return next((entry for entry in self._newest(camera, id, 1) if entry.id == id), None)

    def in_force(self, camera: str, moment: float) -> Publication | None:
        latest_id = str(max(0, round((moment - NOTICE_SECONDS) * 1000)))
        return next(iter(self._newest(camera, latest_id, 1)), None)

    def following(self, camera: str, id: str | None) -> Publication | None:
        with reaching_redis():
            entries = self._redis.xrange(self._prefix + camera, f"({id or 0}", count=1)
        return _publication(*entries[0]) if entries else None

    async def stamp(self, moment: float) -> bytes | None:
        """Changes before any camera's new rules apply at `moment`, so that one look serves all cameras."""
        if moment >= self._stamp_holds_until:
            with reaching_redis():
                at_once = self._redis.pipeline().time().get(self._stamp_key)
                (seconds, microseconds), self._stamp = await asyncio.to_thread(at_once.execute)
            self._stamp_holds_until = seconds + microseconds // 1000 / 1000 + NOTICE_SECONDS
        return self._stamp

    def _newest(self, camera: str, latest_id: str, count: int) -> list[Publication]:
        with reaching_redis():
            entries = self._redis.xrevrange(self._prefix + camera, latest_id, count=count)
        return [_publication(*entry) for entry in entries]


def _publication(id: bytes, entry: dict[bytes, bytes]) -> Publication:
    return Publication(id.decode(), entry[b"version"].decode(), entry[b"rules"])

"""The Redis client made from the settings."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from streams.settings import RedisSettings
from tracking.errors import InputError


def open_redis(settings: RedisSettings) -> Redis:
    tls = {"ssl_ca_certs": str(settings.ca_file)} if settings.ca_file else {}
    try:
        return Redis.from_url(
            settings.url.reveal(),
            password=settings.password and settings.password.reveal(),
            socket_timeout=5,
            socket_connect_timeout=5,
            retry=Retry(NoBackoff(), 0),  # callers decide; a blind retry could publish rules twice
            protocol=2,
            **tls,
        )
    except ValueError:
        # The library's own message may quote a part of the password.
        raise InputError("redis.url cannot be read; give a password with signs in redis.password") from None


class RedisUnavailable(ConnectionError):
    """Redis did not answer, or refused us."""


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise RedisUnavailable(f"cannot use Redis ({error}); check that it runs, and [redis]") from None

"""The sections of the settings file that say how to reach Kafka and Redis, and how to use them."""

import ssl
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from tracking.errors import InputError


class Secret:
    """Text that shows as stars wherever it is printed or logged."""

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "***"


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the settings file."""


class KafkaSettings(Section, frozen=True):
    brokers: str | list[str] = "127.0.0.1:9092"
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")] = "oddlane"
    """Starts the name of every topic, consumer group and Redis key, so that deployments can share servers."""
    partitions: Annotated[int, Meta(ge=1, le=1000)] = 12
    replicas: Annotated[int, Meta(ge=1, le=9)] | None = None
    """Without it, three, or as many brokers as there are."""
    retention_days: Annotated[float, Meta(ge=0.01, le=36500)] = 7
    tls: bool | None = None
    """Without it, on whenever there is a certificate or a password to protect."""
    ca_file: Path | None = None
    certificate_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password: Secret | None = None
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"

    def __post_init__(self) -> None:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs certificate_file")
        ports = [address.rpartition(":")[2] for address in self.addresses]
        if not ports or not all(port.isdecimal() and int(port) < 2**16 for port in ports):
            raise ValueError("brokers must each be host:port")
        if any(set(address) & set("/@ ;") for address in self.addresses):
            raise ValueError("brokers must each be host:port, with commas between them")

    @property
    def addresses(self) -> list[str]:
        listed = self.brokers.split(",") if isinstance(self.brokers, str) else self.brokers
        return [address.strip() for address in listed]

    def tls_context(self) -> ssl.SSLContext | None:
        implied = bool(self.ca_file or self.certificate_file or self.password)
        if not (implied if self.tls is None else self.tls):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.certificate_file:
                context.load_cert_chain(self.certificate_file, self.key_file)
        except OSError as error:
            raise InputError(f"cannot load kafka.ca_file, certificate_file or key_file: {error}") from error
        return context


class RedisSettings(Section, frozen=True):
    url: Secret = field(default_factory=lambda: Secret("redis://127.0.0.1:6379"))
    """rediss:// turns TLS on."""
    password: Secret | None = None
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        if not self.url.reveal().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("url must start with redis://, rediss:// or unix://")
        if self.ca_file and not self.url.reveal().startswith("rediss://"):
            raise ValueError("ca_file needs a url that starts with rediss://")


class WorkerSettings(Section, frozen=True):
    checkpoint_seconds: Annotated[float, Meta(ge=0.05, le=600)] = 10
    """Raising it writes less to Redis, and repeats more output after a crash."""
    session_seconds: Annotated[float, Meta(ge=1, le=300)] = 10
    """How long a silent worker keeps its partitions. Raising it rides out pauses, and slows a takeover."""


class StreamSettings(Section, frozen=True):
    kafka: KafkaSettings = KafkaSettings()
    redis: RedisSettings = RedisSettings()
    worker: WorkerSettings = WorkerSettings()

"""What a worker is given to run."""

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from streams.topics import Topic

Output = tuple[Topic, Struct]


class Record(NamedTuple):
    value: bytes
    offset: int
    received: float
    """When Kafka took it, in Unix time. It is the same on every reading."""


class Processor(Protocol):
    """All that is known of one source. The same records must always give the same output."""

    async def process(self, record: Record) -> Iterable[Output]:
        """Raises InputError, with the state untouched, for a record that should become a dead letter."""

    def save(self) -> bytes: ...


class Host(Protocol):
    """The worker, as a job's background task sees it."""

    def partitions(self) -> set[int]:
        """The numbers of those that are assigned to this worker now."""

    def processors(self) -> Mapping[str, Any]:
        """Those of the sources that this worker holds now."""

    async def publish(self, topic: Topic, source: str, value: bytes) -> None:
        """Returns once Kafka has it; raises one of KAFKA_FAILURES otherwise."""


@dataclass(frozen=True)
class Job:
    name: str
    """Names its consumer group and its checkpoints."""
    topic: Topic
    open: Callable[[str, bytes | None], Awaitable[Processor]]
    """Gives the processor of a source, from what it saved if it has."""
    background: Callable[[Host], Coroutine[Any, Any, None]] | None = None
    """Runs for as long as the worker does."""

"""The traffic topics' messages. Those of the tracks topic come from outside, and are checked in full."""

from typing import Annotated, Generic, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct

from detectors.traffic.events import SignalState
from streams.topics import MAXIMUM_INPUT_BYTES
from tracking.errors import InputError
from tracking.tracks import CameraFault, Tracks

MAXIMUM_ROWS = 20_000
MAXIMUM_TRACKS = 2_000
MAXIMUM_SECONDS = 600

Message = TypeVar("Message")
Event = TypeVar("Event")
Name = Annotated[str, Meta(min_length=1, max_length=200)]
Seconds = Annotated[float, Meta(ge=-1e11, le=1e11)]
Coordinates = Annotated[list[Annotated[float, Meta(ge=-1e9, le=1e9)]], Meta(max_length=MAXIMUM_ROWS)]
Lengths = Annotated[list[Annotated[float, Meta(ge=0, le=1e9)]], Meta(max_length=MAXIMUM_ROWS)]
Pixels = Annotated[int, Meta(ge=1, le=2**16)]
RoadUser = Literal["car", "truck", "bus", "motorcycle", "bicycle", "pedestrian", "vehicle"]


class TrackBatch(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one camera saw from `start` up to, but not including, `end`: a row for each observation."""

    version: Literal[1]
    source: Name
    sender: Annotated[Name, Meta(description="Names the series that `sequence` counts in.")]
    sequence: Annotated[int, Meta(ge=0, lt=2**53, description="Rises with each batch; a repeat is skipped.")]
    start: Seconds
    end: Seconds
    ids: Annotated[list[Name], Meta(max_length=MAXIMUM_TRACKS)]
    classes: Annotated[list[RoadUser], Meta(description="One for each id.")]
    track: Annotated[
        list[Annotated[int, Meta(ge=0, lt=MAXIMUM_TRACKS)]],
        Meta(max_length=MAXIMUM_ROWS, description="For each row, its index into `ids`."),
    ]
    time: Annotated[list[Seconds], Meta(max_length=MAXIMUM_ROWS, description="Never decreases.")]
    x: Coordinates
    y: Coordinates
    width: Lengths | None = None
    height: Lengths | None = None
    picture: Annotated[tuple[Pixels, Pixels], Meta(description="Given if x and y are pixels.")] | None = None
    fault: CameraFault | None = None
    last: Annotated[bool, Meta(description="The recording ends with this batch.")] = False

    def __post_init__(self) -> None:
        columns: list[list] = [self.track, self.x, self.y]
        if self.width is not None or self.height is not None:
            columns += [self.width or [], self.height or []]
        if any(len(column) != len(self.time) for column in columns):
            raise ValueError("the columns differ in length")
        if not len(self.ids) == len(set(self.ids)) == len(self.classes):
            raise ValueError("each id must appear once, and have one class")
        if self.track and max(self.track) >= len(self.ids):
            raise ValueError("`track` points past the end of `ids`")
        if self.end < self.start:
            raise ValueError("`end` is before `start`")
        if self.time != sorted(self.time):
            raise ValueError("the rows are not in order of time")
        if self.time and not self.start <= self.time[0] <= self.time[-1] < self.end:
            raise ValueError("a row's time is outside `start` and `end`")
        if self.time and self.time[-1] - self.time[0] > MAXIMUM_SECONDS:
            raise ValueError(f"its rows span over {MAXIMUM_SECONDS} s")
        if len(set(zip(self.track, self.time, strict=True))) < len(self.time):
            raise ValueError("a track has two rows with the same time")

    def tracks(self) -> Tracks:
        return Tracks(
            start=self.start,
            end=self.end,
            ids=self.ids,
            classes=self.classes,
            track=np.array(self.track, np.int64),
            time=np.array(self.time, float),
            xy=_pairs(self.x, self.y),
            extent=None if self.width is None else _pairs(self.width, self.height or []),
            picture=self.picture,
            fault=self.fault,
        )


class Events(Struct, Generic[Event], frozen=True, kw_only=True):
    """The events of one kind that one message of the tracks topic gave."""

    version: Literal[1]
    source: str
    offset: Annotated[int, Meta(description="Of that message. With `source`, it identifies a repeat.")]
    events: list[Event]


class SignalStates(Events[SignalState], frozen=True, kw_only=True):
    """The phases that have ended, and the one now running."""

    current: str | None


class DeadLetter(Struct, frozen=True, kw_only=True):
    """A record that was set aside. The whole of it stays in its own topic, at this partition and offset."""

    version: Literal[1]
    topic: str
    partition: int
    offset: int
    reason: str
    excerpt: str


class _Versioned(Struct):
    version: int = 1


def decode(value: bytes, kind: type[Message]) -> Message:
    """Read a message of any topic, or say why it cannot be read."""
    try:
        try:
            return msgspec.json.decode(value, type=kind)
        except msgspec.ValidationError:
            if (version := msgspec.json.decode(value, type=_Versioned).version) != 1:
                raise ValueError(f"it has version {version}, and this Oddlane reads version 1") from None
            raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"unreadable message: {error}") from None


def encode_tracks(
    tracks: Tracks, source: str, *, sender: str = "oddlane", sequence: int = 0, last: bool = False
) -> bytes:
    """Numbers are written in full, so that `decode(value, TrackBatch).tracks()` gives the same tracks."""
    x, y = tracks.xy.T.tolist()
    width, height = (None, None) if tracks.extent is None else tracks.extent.T.tolist()
    fields = {
        "version": 1,
        "source": source,
        "sender": sender,
        "sequence": sequence,
        "start": float(tracks.start),
        "end": float(tracks.end),
        "ids": [str(name) for name in tracks.ids],
        "classes": [str(name) for name in tracks.classes],
        "track": tracks.track.tolist(),
        "time": tracks.time.tolist(),
        "x": x,
        "y": y,
        "width": width,
        "height": height,
        "picture": tracks.picture and [int(size) for size in tracks.picture],
        "fault": tracks.fault,
        "last": last or None,
    }
    return msgspec.json.encode({name: value for name, value in fields.items() if value is not None})


def split_to_fit(tracks: Tracks) -> list[Tracks]:
    """Halve a crowded or long batch until each part is within a message's limits."""
    most_bytes_a_row, most_bytes_an_id = 135, 20 + 6 * max(map(len, tracks.ids), default=0)
    size = len(tracks) * most_bytes_a_row + len(tracks.ids) * most_bytes_an_id
    seconds = tracks.time[-1] - tracks.time[0] if len(tracks) else 0
    if size < MAXIMUM_INPUT_BYTES - 2000 and len(tracks.ids) <= MAXIMUM_TRACKS and seconds <= MAXIMUM_SECONDS:
        return [tracks]
    moments = np.unique(tracks.time)
    if len(moments) < 2:
        raise InputError(f"{len(tracks.ids)} road users at once are too many for one message")
    middle = float(moments[len(moments) // 2])
    return split_to_fit(tracks.between(tracks.start, middle)) + split_to_fit(
        tracks.between(middle, tracks.end)
    )


def _pairs(first: list[float], second: list[float]) -> np.ndarray:
    pairs = np.empty((len(first), 2))
    pairs[:, 0], pairs[:, 1] = first, second
    return pairs

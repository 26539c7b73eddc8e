"""Observations of road users, in columns: what every source yields and every detector reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
CameraFault = Literal["offline", "frozen", "covered", "moved"]


@dataclass(frozen=True)
class Tracks:
    """Everything that one source saw from `start` up to, but not including, `end`.

    Rows are sorted by time. A batch without rows says that the road was watched and empty; a hole
    between one batch's `end` and the next one's `start` says that it was not watched.
    """

    start: float
    end: float
    ids: Sequence[str] = ()
    classes: Sequence[str] = ()
    """For each id: car, truck, bus, motorcycle, bicycle, pedestrian, or vehicle where unknown."""
    track: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    """For each row, its index into `ids`."""
    time: Floats = field(default_factory=lambda: np.empty(0))
    xy: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Where the road user stands. In a picture this is the middle of its box's lower edge."""
    extent: Floats | None = None
    """Width and height of each row's box, if the source has boxes."""
    picture: tuple[int, int] | None = None
    """Width and height of the picture, if positions are its pixels."""
    fault: CameraFault | None = None
    """Why the source cannot be trusted during this span."""

    def __len__(self) -> int:
        return len(self.time)

    def between(self, start: float, end: float) -> "Tracks":
        rows = slice(*np.searchsorted(self.time, (start, end)))
        present, track = np.unique(self.track[rows], return_inverse=True)
        return replace(
            self,
            start=start,
            end=end,
            ids=[self.ids[i] for i in present],
            classes=[self.classes[i] for i in present],
            track=track,
            time=self.time[rows],
            xy=self.xy[rows],
            extent=None if self.extent is None else self.extent[rows],
        )

    def batches(self, seconds: float) -> Iterator["Tracks"]:
        """Cut into consecutive spans. A stretch without rows comes as one span, however long."""
        start = self.start
        while start < self.end:
            following = np.searchsorted(self.time, start)
            next_row = float(self.time[following]) if following < len(self) else self.end
            end = min(max(start + seconds, next_row), self.end)
            yield self.between(start, end)
            start = end


def concatenate(batches: Sequence[Tracks]) -> Tracks:
    """Join consecutive batches of one source. A track keeps the class that it had last."""
    if len(batches) == 1:
        return batches[0]
    classes = {name: kind for batch in batches for name, kind in zip(batch.ids, batch.classes, strict=True)}
    index = {name: i for i, name in enumerate(classes)}
    extents = [batch.extent for batch in batches if batch.extent is not None]
    has_boxes = extents and all(batch.extent is not None for batch in batches if len(batch))
    return Tracks(
        start=batches[0].start,
        end=batches[-1].end,
        ids=list(classes),
        classes=list(classes.values()),
        track=np.concatenate([np.array([index[name] for name in b.ids], np.int64)[b.track] for b in batches]),
        time=np.concatenate([batch.time for batch in batches]),
        xy=np.concatenate([batch.xy for batch in batches]),
        extent=np.concatenate(extents) if has_boxes else None,
        picture=next((batch.picture for batch in batches if batch.picture), None),
    )


def trusted(batches: Sequence[Tracks]) -> Tracks:
    """What can be learned from: the batches without a fault, and of the first picture size."""
    sound = [batch for batch in batches if not batch.fault]
    picture = next((batch.picture for batch in sound if len(batch)), None)
    return concatenate(
        [b for b in sound if b.picture == picture] or [Tracks(batches[0].start, batches[-1].end)]
    )

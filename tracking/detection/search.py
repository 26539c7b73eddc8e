"""Where in the picture a network looks.

It sees the whole picture on every key frame. A large picture has to be shrunk for that, and small road
users vanish, so it also looks closely at tiles in which something moves. A tile that shows nothing new
is asked less and less often.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tracking.activity import Activity
from tracking.boxes import PEDESTRIAN, STRONG, Detections, Flags, Look, join, most_shared
from tracking.frames import Frame, Image
from tracking.tracker import elapsed
from tracking.tracks import Floats

INTERVAL, FAST_INTERVAL = 0.72, 0.84
"""Seconds between key frames. With more, a new road user could not be traced back to where it came in."""
LEAST_SCALE = 0.7
"""A picture that is shrunk more than this gets tiles."""
MOST_TILES_ACROSS = 3
TILE_OVERLAP = 0.14
SMALL = 48
"""The side, in the network's pixels, below which the whole view cannot be relied on."""
SHORTEST_WAIT, LONGEST_WAIT = 0.9, 8.0
"""Seconds between looks at a tile."""


@dataclass(frozen=True)
class NetworkDetector:
    detect: Callable[[Image], Detections]
    pixels: int
    """How many the network takes in."""
    interval: float
    tiles_per_look: int

    def new_search(self, picture: tuple[int, int]) -> "NetworkSearch":
        return NetworkSearch(self, picture)


@dataclass
class Tile:
    box: Floats
    inner: Floats
    """What lies within this is not cut off by the tile."""
    due: float = -math.inf
    wait: float = SHORTEST_WAIT
    stirred: bool = True

    def holds(self, boxes: Floats) -> Flags:
        return np.asarray(((boxes - self.inner) * (1, 1, -1, -1) >= 0).all(axis=1))


class NetworkSearch:
    def __init__(self, detector: NetworkDetector, picture: tuple[int, int]) -> None:
        self._detector = detector
        self._scale = math.sqrt(detector.pixels / math.prod(picture))
        across = min(math.ceil(1 / self._scale), MOST_TILES_ACROSS)
        self._tiles_per_look = min(detector.tiles_per_look, across - 1)
        self._tiles = _tiles(np.array(picture), across) if self._scale < LEAST_SCALE else []

    @property
    def unfinished(self) -> bool:
        return any(tile.due == -math.inf for tile in self._tiles)

    def look(self, frame: Frame, activity: Activity, tracked: Floats) -> Look:
        image = frame.image
        found = self._detector.detect(image)
        if not self._tiles:
            return Look(found)
        stirred = activity.stirred_in(np.array([tile.box for tile in self._tiles]))
        for tile, lately in zip(self._tiles, stirred, strict=True):
            tile.stirred |= lately
        due = sorted(
            (t for t in self._tiles if t.stirred and elapsed(t.due, frame.time) >= 0),
            key=lambda tile: tile.due,
        )
        visited = due[: self._tiles_per_look]
        for tile in visited:
            close = self._look_closely(tile, image)
            news = (close.scores >= STRONG) & (close.classes != PEDESTRIAN)
            news &= most_shared(close.boxes, found.boxes[found.scores >= STRONG]) < 0.5
            tile.wait = SHORTEST_WAIT if news.any() else min(2 * tile.wait, LONGEST_WAIT)
            tile.due, tile.stirred = frame.time + tile.wait, False
            found = join([found[~(tile.holds(found.boxes) & self._small(found.boxes))], close])
        return Look(
            found, lambda boxes: np.any([~self._small(boxes), *(t.holds(boxes) for t in visited)], axis=0)
        )

    def _look_closely(self, tile: Tile, image: Image) -> Detections:
        left, top, right, bottom = tile.box.astype(int)
        found = self._detector.detect(image[top:bottom, left:right])
        found.boxes[:] += (left, top, left, top)
        return found[tile.holds(found.boxes)]

    def _small(self, boxes: Floats) -> Flags:
        return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) * self._scale**2 < SMALL**2


def _tiles(picture: np.ndarray, across: int) -> list[Tile]:
    size = np.floor(picture / (across - (across - 1) * TILE_OVERLAP))
    corners = np.linspace(0, picture - size, across).round()
    tiles = []
    for top, left in itertools.product(corners[:, 1], corners[:, 0]):
        box = np.array([left, top, left + size[0], top + size[1]])
        margin = np.where(box == (0, 0, *picture), -np.inf, 0.01 * np.tile(size, 2))
        tiles.append(Tile(box, box + margin * (1, 1, -1, -1)))
    return tiles

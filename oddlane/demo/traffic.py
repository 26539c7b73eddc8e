"""The demo's simulated traffic, which `python -m benchmarks.scenes.demo` writes, and its camera."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from oddlane.demo.camera import Camera
from tracking.tracks import Floats

TRAFFIC_FILE = Path(__file__).with_name("traffic.npz")
CAMERA = Camera((-44, -62, 118), focal_length=1900, picture=(1280, 720), target=(0, -1, 0))
LEARNING_SECONDS, VIDEO_SECONDS = 1800, 120
LANE_WIDTH, KERB_RADIUS = 3.2, 9
"""Metres. Each of the four arms has two lanes in and two out."""


@dataclass(frozen=True)
class Car:
    number: int
    time: Floats
    xy: Floats

    def poses(self, times: Floats) -> tuple[Floats, Floats]:
        """Its centre and heading, as complex numbers in metres."""
        path = self.xy @ (1, 1j)
        travelled = np.append(0, abs(np.diff(path)).cumsum())
        now = np.interp(times, self.time, travelled)
        heading = np.interp(now + 1.5, travelled, path) - np.interp(now - 1.5, travelled, path)
        return np.interp(now, travelled, path), heading / abs(heading)


@cache
def cars(part: str) -> list[Car]:
    """`part` is "learning" or "video"."""
    number, deciseconds, *centimetres = np.load(TRAFFIC_FILE)[part].cumsum(axis=1)
    rows = np.split(np.arange(len(number)), np.flatnonzero(np.diff(number)) + 1)
    xy = np.transpose(centimetres) / 100
    return [Car(i, deciseconds[own] / 10, xy[own]) for i, own in enumerate(rows)]


def greens() -> Floats:
    """The video's signals. A row holds start, end, arm (clockwise from north) and lane (from the kerb)."""
    return np.load(TRAFFIC_FILE)["greens"]

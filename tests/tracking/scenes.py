"""Made-up scenes. A scene is a function from a time to the boxes of the vehicles, by name."""

from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np

from benchmarks.tracking.common import ffmpeg
from tracking.boxes import CLASSES, Detections, Look
from tracking.follower import Follower
from tracking.frames import Frame
from tracking.tracks import concatenate

SIZE = (320, 240)


def box(x, y, width=48, height=28):
    return np.array([x, y, x + width, y + height], float)


def driving(time):
    """One car from left to right, at 60 pixels a second."""
    return {"car": box(-50 + 60 * time, 100)}


def detections(boxes, score=0.9, kind="car"):
    boxes = np.array(list(boxes), float).reshape(-1, 4)
    return Detections(boxes, np.full(len(boxes), score), np.full(len(boxes), CLASSES.index(kind)))


@cache
def road(size=SIZE, seed=0):
    """Grey, with detail at every scale."""
    random = np.random.default_rng(seed)
    layers = (cv2.resize(random.normal(0, 14, (size[1] // n, size[0] // n)), size) for n in (4, 16))
    return cv2.cvtColor((110 + sum(layers)).clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)


@cache
def _paint(name):
    random = np.random.default_rng(list(str(name).encode()))
    return (random.integers(0, 90, (6, 8, 1)) + np.array([0, 20, 165])).astype(np.uint8)


def render(vehicles, size=SIZE):
    picture = road(size).copy()
    for name, (left, top, right, bottom) in sorted(vehicles.items(), key=lambda item: item[1][3]):
        body = cv2.resize(_paint(name), (round(right - left), round(bottom - top)))
        shift = np.array([[1, 0, left], [0, 1, top]])
        cv2.warpAffine(body, shift, size, picture, borderMode=cv2.BORDER_TRANSPARENT)
    return picture


def film(scene, times, size=SIZE):
    return (Frame.from_image(time, render(scene(time), size)) for time in times)


def ticks(seconds, fps=25):
    return (np.arange(round(seconds * fps)) / fps).tolist()


@dataclass
class Sees:
    """A detector that reports the boxes of `scene` that are at least a third in the picture."""

    scene: object
    interval: float = 0.7
    looks: list = field(default_factory=list)
    unfinished = False

    def new_search(self, picture):
        return self

    def look(self, frame, activity, tracked):
        self.looks.append(frame.time)
        whole = detections(self.scene(frame.time).values()).boxes
        seen = whole.clip(0, frame.size * 2)
        share = (seen[:, 2:] - seen[:, :2]).prod(axis=1) / (whole[:, 2:] - whole[:, :2]).prod(axis=1)
        return Look(detections(seen[share > 1 / 3]))


def follow(frames, detector):
    follower = Follower(detector)
    return [batch for frame in frames for batch in follower.push(frame)] + list(follower.finish())


def paths(batches):
    """For each track, its rows of time, x and y."""
    tracks = concatenate(list(batches))
    rows = np.column_stack([tracks.time, tracks.xy])
    return [rows[tracks.track == index] for index in range(len(tracks.ids))]


def speed(path, axis=1):
    """Pixels a second, by a line through the middle half of a path."""
    middle = path[len(path) // 4 : -len(path) // 4]
    return np.polyfit(middle[:, 0] - middle[0, 0], middle[:, axis], 1)[0]


def record(path, scene, times, *options, size=SIZE):
    """Encode the scene's pictures at 25 frames a second, without loss unless `options` choose a codec."""
    pictures = b"".join(render(scene(time), size).tobytes() for time in times)
    source = f"-f rawvideo -pix_fmt bgr24 -s {size[0]}x{size[1]} -r 25 -i - -pix_fmt yuv420p".split()
    lossless = () if "-c:v" in options else ("-c:v", "libx264", "-preset", "ultrafast", "-qp", "0")
    ffmpeg(*source, *lossless, *options, path, data=pictures)
    return path

"""Frames kept as JPEG, small enough to hold a minute of them, and written out as browser-ready video."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from typing import BinaryIO, NamedTuple

import av
import cv2
import numpy as np

from tracking.frames import Frame, Image

LONGEST_SIDE = 1280
SPACING = 0.075
"""Least seconds between two kept frames: every second one at 25 fps, every third at 30."""
MILLISECOND = Fraction(1, 1000)


class Picture(NamedTuple):
    time: float
    jpeg: bytes


def shrink(frame: Frame) -> Image:
    """The frame, divided by a whole factor because that is several times faster than any other."""
    factor = -(-max(frame.size) // LONGEST_SIDE)
    if factor == 1:
        return frame.image
    return np.asarray(
        cv2.resize(frame.image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    )


def to_jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()


def from_jpeg(jpeg: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))


def write_video(file: BinaryIO, images: Iterable[tuple[float, Image]]) -> None:
    """H.264 in MP4, which every browser plays, with each image at its own time."""
    start, first = next(images := iter(images))
    height, width = (side // 2 * 2 for side in first.shape[:2])
    with av.open(file, "w", format="mp4") as container:
        options = {"preset": "veryfast", "crf": "27", "threads": "1", "bf": "0"}
        stream = container.add_stream(
            "libx264", options=options, time_base=MILLISECOND, width=width, height=height
        )
        stamp = -1
        for time, image in chain([(start, first)], images):
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame = frame.reformat(width, height, "yuv420p", threads=1)
            frame.pts = stamp = max(round((time - start) / MILLISECOND), stamp + 1)
            frame.time_base = MILLISECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode())

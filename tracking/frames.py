"""One picture of a video, converted only as far as someone asks."""

from functools import cached_property

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from tracking.errors import InputError

Image = NDArray[np.uint8]

MAXIMUM_PIXELS = 4096 * 3072
DECODER_OPTIONS = {"max_pixels": str(2 * MAXIMUM_PIXELS)}
"""Stops FFmpeg from allocating a giant frame. It counts padding too, hence the room."""
GREY_SIDE = 1000
THUMBNAIL_SIDE = 320
_PLANAR_FORMATS = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}


def check_size(width: int, height: int, source: object) -> None:
    if width * height > MAXIMUM_PIXELS:
        raise InputError(f"{source} has pictures of {width}x{height}; the limit is 4096x3072 pixels in all")


class Frame:
    """A decoded picture and its time in seconds. Every view of it is upright."""

    def __init__(self, time: float, decoded: av.VideoFrame) -> None:
        self.time = time
        self._decoded = decoded

    @classmethod
    def from_image(cls, time: float, image: Image) -> "Frame":
        return cls(time, av.VideoFrame.from_ndarray(image, format="bgr24"))

    @cached_property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        width, height = self._decoded.width, self._decoded.height
        return (height, width) if self._quarter_turns % 2 else (width, height)

    @property
    def image(self) -> Image:
        """The whole picture in BGR, converted anew on each use so that waiting frames stay small."""
        return self._upright(self._decoded.to_ndarray(format="bgr24", threads=1))

    @cached_property
    def grey(self) -> Image:
        """Brightness for optical flow, shrunk by a whole factor to at most `GREY_SIDE`."""
        luma = self._luma()
        factor = -(-max(luma.shape) // GREY_SIDE)
        if factor > 1:
            luma = _resize(luma, 1 / factor, cv2.INTER_AREA)
        return self._upright(luma)

    @cached_property
    def thumbnail(self) -> Image:
        """Brightness at a sparse grid of points: the cheapest look at what changed."""
        luma = self._luma()
        return self._upright(_resize(luma, THUMBNAIL_SIDE / max(luma.shape), cv2.INTER_LINEAR))

    @cached_property
    def _quarter_turns(self) -> int:
        return round(self._decoded.rotation / 90) % 4

    def _upright(self, image: NDArray) -> Image:
        return np.ascontiguousarray(np.rot90(image, self._quarter_turns) if self._quarter_turns else image)

    def _luma(self) -> Image:
        decoded = self._decoded
        if decoded.format.name not in _PLANAR_FORMATS:
            decoded = decoded.reformat(format="gray", threads=1)
        plane = decoded.planes[0]
        return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]


def _resize(image: Image, scale: float, interpolation: int) -> Image:
    size = [max(round(side * scale), 2) for side in image.shape[1::-1]]
    return np.asarray(cv2.resize(image, size, interpolation=interpolation), np.uint8)

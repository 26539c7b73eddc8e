"""Flat shapes and lit solids, as the demo's camera sees them. Places are complex numbers, in metres."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from oddlane.demo.traffic import CAMERA
from tracking.tracks import Floats

Colour = Sequence[float]
"""Blue, green, red."""
SUBPIXEL_BITS = 4
SUN = np.exp(2.4j)
"""The direction that light comes from."""


def pixels(places: ArrayLike, height: ArrayLike = 0) -> Floats:
    places = np.asarray(places)
    points = np.empty((*places.shape, 3))
    points[..., 0], points[..., 1], points[..., 2] = places.real, places.imag, height
    return CAMERA.project(points)


def rectangle(west: float, east: float, south: float, north: float) -> np.ndarray:
    return np.array([west, east, east, west]) + 1j * np.array([south, south, north, north])


def circle(centre: complex, radius: float) -> np.ndarray:
    return centre + radius * np.exp(2j * np.pi * np.arange(64) / 64)


def fill(image: np.ndarray, outline: Floats, colour: Colour) -> None:
    """`outline` is in the camera's pixels, and `image` may be a multiple of the camera's size."""
    scale = (1 << SUBPIXEL_BITS) * image.shape[1] / CAMERA.picture[0]
    cv2.fillPoly(image, [(outline * scale).astype(np.int32)], tuple(colour), cv2.LINE_AA, SUBPIXEL_BITS)


def solid(
    image: np.ndarray,
    base: np.ndarray,
    top: np.ndarray,
    heights: tuple[float, float],
    walls: Colour,
    roof: Colour,
) -> None:
    """The walls between two anticlockwise outlines, and the roof on them."""
    corners = np.arange(len(base))
    following = (corners + 1) % len(base)
    low, high = pixels([base, top], np.array(heights)[:, None])
    along, up = low[following] - low, high - low
    facing_camera = along[:, 0] * up[:, 1] < along[:, 1] * up[:, 0]
    light = 0.72 + 0.16 * np.cos(np.angle((base[following] - base) / 1j / SUN))
    quads = np.stack([low, low[following], high[following], high], axis=1)
    for wall in corners[facing_camera]:
        fill(image, quads[wall], [level * light[wall] for level in walls])
    fill(image, high, roof)

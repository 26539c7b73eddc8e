"""A pinhole camera over a flat world in metres, with z up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracking.tracks import Floats


@dataclass(frozen=True)
class Camera:
    position: tuple[float, float, float]
    focal_length: float
    """In pixels."""
    picture: tuple[int, int] = (1920, 1080)
    target: tuple[float, float, float] = (0, 0, 0)

    @cached_property
    def _axes(self) -> Floats:
        """Columns: right, down and forward."""
        forward = np.subtract(self.target, self.position)
        right = np.cross(forward, (0, 0, 1))
        axes = np.array([right, np.cross(forward, right), forward])
        return axes.T / np.linalg.norm(axes, axis=1)

    def project(self, points: Floats) -> Floats:
        """Pixels of points (..., 3), or of points (..., 2) on the ground. NaN behind the camera."""
        if points.shape[-1] == 2:
            points = np.concatenate([points, np.zeros_like(points[..., :1])], axis=-1)
        seen = (points - self.position) @ self._axes
        depth = np.where(seen[..., 2:] > 0, seen[..., 2:], np.nan)
        return self.focal_length * seen[..., :2] / depth + np.divide(self.picture, 2)

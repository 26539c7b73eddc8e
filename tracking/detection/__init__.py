"""Finding road users in a frame."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tracking.errors import InputError

if TYPE_CHECKING:
    from tracking.activity import Activity
    from tracking.boxes import Look
    from tracking.frames import Frame
    from tracking.tracks import Floats


class Search(Protocol):
    """One camera's use of a detector."""

    @property
    def unfinished(self) -> bool:
        """Whether it wants another look even if nothing moves."""

    def look(self, frame: Frame, activity: Activity, tracked: Floats) -> Look:
        """Search a key frame, in which road users are known to be in the `tracked` boxes."""


class Detector(Protocol):
    """Cameras in any number of threads may share one."""

    @property
    def interval(self) -> float:
        """Seconds between key frames while anything moves."""

    def new_search(self, picture: tuple[int, int]) -> Search: ...


def load_detector(
    name: str = "detr",
    *,
    threads: int | None = None,
    fast: bool = False,
    device: str = "CPU",
    model_folder: Path | None = None,
) -> Detector:
    """`name` is detr, motion, or the path of an ONNX file."""
    import cv2

    cv2.setNumThreads(1)  # its work here is too small to share out
    if name.lower() == "motion":
        from tracking.detection.motion import MotionDetector

        return MotionDetector(fast)
    if name.lower() == "detr":
        from tracking.detection.detr import load_detr

        return load_detr(model_folder, fast, device, threads)
    if Path(name).suffix.lower() == ".onnx":
        from tracking.detection.onnx_models import load_onnx

        return load_onnx(Path(name), fast, device, threads)
    raise InputError(f"there is no detector {name!r}; choose detr, motion, or a file that ends in .onnx")

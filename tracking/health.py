"""Whether a camera's picture can be trusted."""

from tracking.frames import Frame
from tracking.tracks import CameraFault


class Health:
    def check(self, frame: Frame, moving: bool) -> CameraFault | None:
        return None

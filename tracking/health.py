"""Whether a camera's picture can be trusted: it may be frozen, covered or moved.

The fine detail of the scene is averaged over a minute and cut into tiles. Tiles that usually match the
average are landmarks; those full of traffic or leaves are not. A covered camera loses its landmarks'
detail, and a moved one shows detail that no longer matches them.
"""

import cv2
import numpy as np

from tracking.boxes import Flags
from tracking.frames import Frame, Image
from tracking.tracks import CameraFault

CHECK_SECONDS = 0.25
MEMORY_SECONDS = 60.0
FORGET_SECONDS = 600.0
"""After an outage this long the light has changed too much to compare."""
TILES, TILE_HEIGHT, TILE_WIDTH = 5, 16, 32
LEAST_LANDMARKS = 5
FAINTEST_DETAIL = 1.0
"""Grey levels."""
LEAST_SHIFT = 1.5
"""Of the 160 pixels across: about 1% of the picture."""

# How long a sign must last. A lorry can pass close by, and a still scene can look frozen for a while.
SHIFTED_SECONDS = 1.0
COVERED_SECONDS = 2.0
UNRECOGNISED_SECONDS = 5.0
STOPPED_DEAD_SECONDS = 2.0
UNCHANGED_SECONDS = 120.0


class Health:
    def __init__(self) -> None:
        self.fault: CameraFault | None = None
        self._freeze, self._view = _Freeze(), _View()
        self._checked = -np.inf

    def observe(self, frame: Frame, traffic_moves: bool) -> None:
        """`traffic_moves` says that some road user is driving through the picture."""
        frozen = self._freeze.observe(frame, traffic_moves)
        if frame.time - self._checked > FORGET_SECONDS:
            self._view = _View()
        if frame.time - self._checked >= CHECK_SECONDS:
            self._checked = frame.time
            self._view.observe(frame)
        # A cover also stops all motion, and must not be called frozen first.
        self.fault = self._view.fault or ("frozen" if frozen and self._view.sound else None)


class _Freeze:
    def __init__(self) -> None:
        self._anchor: Image = np.empty((0, 0), np.uint8)
        self._frozen_at = np.inf

    def observe(self, frame: Frame, traffic_moves: bool) -> bool:
        # Once frozen, it takes more than an encoder's noise to thaw.
        noise = 30 if frame.time >= self._frozen_at else 6
        picture = frame.thumbnail
        if picture.shape != self._anchor.shape or cv2.norm(picture, self._anchor, cv2.NORM_INF) > noise:
            self._anchor = picture
            self._frozen_at = frame.time + (STOPPED_DEAD_SECONDS if traffic_moves else UNCHANGED_SECONDS)
        return frame.time >= self._frozen_at


class _View:
    def __init__(self) -> None:
        self.fault: CameraFault | None = None
        self._average = np.zeros((TILES * TILE_HEIGHT, TILES * TILE_WIDTH), np.float32)
        self._steadiness = np.zeros((TILES, TILES))
        self._checks = 0
        self.sound = True
        self._last_sound = -np.inf

    def observe(self, frame: Frame) -> None:
        detail = _detail(frame.thumbnail)
        matching = _matching(detail, self._average)
        sign = self._sign_of_fault(frame.thumbnail, detail, matching)
        self.sound = not sign
        if sign:
            fault, seconds = sign
            if frame.time - self._last_sound >= seconds:
                self.fault = self.fault or fault
            return
        self.fault, self._last_sound = None, frame.time
        self._checks += 1
        rate = max(1 / self._checks, CHECK_SECONDS / MEMORY_SECONDS)
        self._average += rate * (detail - self._average)
        self._steadiness += rate * (matching - self._steadiness)

    def _sign_of_fault(
        self, picture: Image, detail: np.ndarray, matching: Flags
    ) -> tuple[CameraFault, float] | None:
        landmarks = self._steadiness > 0.7
        if landmarks.sum() < LEAST_LANDMARKS:
            dark = self._checks and _strength(detail).max() < FAINTEST_DETAIL and np.median(picture) < 30
            return ("covered", COVERED_SECONDS) if dark else None
        share = matching[landmarks].mean()
        # A fault ends only when the view is clearly back, so that one incident gives one alert.
        if share > 0.6:
            return None
        if np.median(_strength(detail)[landmarks] / _strength(self._average)[landmarks]) < 0.3:
            return "covered", COVERED_SECONDS
        shift, _ = cv2.phaseCorrelate(detail, self._average)
        shifted_back = np.roll(detail, np.rint(shift[::-1]).astype(int), axis=(0, 1))
        if np.linalg.norm(shift) >= LEAST_SHIFT and _matching(shifted_back, self._average)[
            landmarks
        ].mean() > max(share, 0.3):
            return "moved", SHIFTED_SECONDS
        return ("moved", UNRECOGNISED_SECONDS) if share < (0.4 if self.fault else 0.2) else None


def _detail(picture: Image) -> np.ndarray:
    # Captions at the top and bottom stay put when the camera moves.
    margin = len(picture) // 8
    size = (TILES * TILE_WIDTH, TILES * TILE_HEIGHT)
    doubled = cv2.resize(picture[margin : len(picture) - margin], (2 * size[0], 2 * size[1]))
    small = cv2.resize(doubled, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    return small - cv2.blur(small, (5, 5))


def _tile_means(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, (TILES, TILES), interpolation=cv2.INTER_AREA)


def _strength(detail: np.ndarray) -> np.ndarray:
    return np.sqrt(_tile_means(detail * detail))


def _matching(detail: np.ndarray, average: np.ndarray) -> Flags:
    """The tiles in which the two are correlated, and the detail has not all but vanished."""
    usual = _strength(average)
    present = np.maximum(_strength(detail), 0.25 * usual)
    return (_tile_means(detail * average) > 0.5 * present * usual) & (usual > FAINTEST_DETAIL)

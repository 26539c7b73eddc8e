"""One anomaly's snapshot and clip, from the pictures around it."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from detectors.anomaly import Anomaly
from oddlane.evidence.overlay import Canvas
from oddlane.evidence.pictures import Picture, from_jpeg, to_jpeg, write_video
from tracking.frames import Image
from tracking.tracks import Tracks

MARGIN_SECONDS = 3.0
"""Shown before and after the incident."""
LONGEST_INCIDENT_SECONDS = 6.0
SNAPSHOT_BRIGHTNESS = 0.72
"""Dimmed, so that the paths can be made out in a thumbnail."""


class Evidence(NamedTuple):
    snapshot: bytes
    """JPEG."""
    clip: bytes
    """MP4."""


def clip_span(anomaly: Anomaly) -> tuple[float, float]:
    """Up to when it became plain: some anomalies are known only after they end, and some last for hours."""
    plain = min(anomaly.detected_at, anomaly.end)
    earliest = plain - LONGEST_INCIDENT_SECONDS
    # A camera's fault starts when it has lasted some seconds, and what caused it is worth seeing.
    start = earliest if anomaly.level == "health" else max(anomaly.start, earliest)
    return start - MARGIN_SECONDS, plain + MARGIN_SECONDS


def cut(anomaly: Anomaly, pictures: Sequence[Picture], tracks: Tracks) -> Evidence | None:
    """None if no picture shows it."""
    start, end = clip_span(anomaly)
    shown = [picture for picture in pictures if start <= picture.time <= end]
    if not shown:
        return None

    def painted(picture: Picture, brightness: float = 1.0, weight: int = 1) -> Image:
        canvas = Canvas(
            np.asarray(cv2.convertScaleAbs(from_jpeg(picture.jpeg), alpha=brightness)), tracks.picture
        )
        canvas.paths(anomaly, weight)
        canvas.parties(anomaly, tracks, picture.time)
        return canvas.image

    clip = io.BytesIO()
    write_video(clip, ((picture.time, painted(picture)) for picture in shown))
    moment = end if anomaly.level == "health" else (start + end) / 2
    telling = min(shown, key=lambda picture: abs(picture.time - moment))
    return Evidence(to_jpeg(painted(telling, SNAPSHOT_BRIGHTNESS, weight=2)), clip.getvalue())

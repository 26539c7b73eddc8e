"""One anomaly's snapshot and clip, from the pictures around it."""

import io
from collections.abc import Sequence
from typing import NamedTuple

from detectors.anomaly import Anomaly
from oddlane.evidence.overlay import Canvas
from oddlane.evidence.pictures import Picture, from_jpeg, to_jpeg, write_video
from tracking.frames import Image
from tracking.tracks import Tracks

SECONDS_BEFORE = 6.0
SECONDS_AFTER = 3.0


class Evidence(NamedTuple):
    snapshot: bytes
    """JPEG."""
    clip: bytes
    """MP4."""


def key_moment(anomaly: Anomaly) -> float:
    """When it became plain. Some anomalies are known only after they end, and some last for hours."""
    return min(anomaly.detected_at, anomaly.end)


def clip_span(anomaly: Anomaly) -> tuple[float, float]:
    return key_moment(anomaly) - SECONDS_BEFORE, key_moment(anomaly) + SECONDS_AFTER


def cut(anomaly: Anomaly, pictures: Sequence[Picture], tracks: Tracks) -> Evidence | None:
    """None if no picture shows it."""
    start, end = clip_span(anomaly)
    shown = [picture for picture in pictures if start <= picture.time <= end]
    if not shown:
        return None

    def painted(picture: Picture) -> Image:
        canvas = Canvas(from_jpeg(picture.jpeg), tracks.picture)
        canvas.paths(anomaly)
        canvas.parties(anomaly, tracks, picture.time)
        return canvas.image

    clip = io.BytesIO()
    write_video(clip, ((picture.time, painted(picture)) for picture in shown))
    key = min(shown, key=lambda picture: abs(picture.time - key_moment(anomaly)))
    return Evidence(to_jpeg(painted(key)), clip.getvalue())

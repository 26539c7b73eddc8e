"""What `oddlane mine --camera` learns from: a stretch of the tracks topic, and the rules now published."""

import math
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from detectors.traffic.rules import Rules
from oddlane.settings import load_settings
from streams.history import read_tracks_topic
from streams.rules_store import RulesStore
from tracking.errors import InputError
from tracking.tracks import Tracks

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def read_camera(
    settings_file: Path | None, camera: str, since: str | None, until: str | None
) -> tuple[Tracks, Rules | None]:
    start = read_moment(since) if since else -math.inf
    end = read_moment(until) if until else math.inf
    if end <= start:
        raise InputError("--until must be later than --since")
    settings = load_settings(settings_file)
    published = RulesStore(settings).current(camera)
    return read_tracks_topic(settings.kafka, camera, start, end), published


def read_moment(text: str) -> float:
    """A time ago (24h), seconds on the camera's clock, or an ISO date, which is UTC unless it has a zone."""
    if number := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", text.strip().lower()):
        return time.time() - float(number[1]) * UNIT_SECONDS[number[2]] if number[2] else float(number[1])
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"{text!r} is not a time; write 24h for a day ago, or 2027-03-01T07:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

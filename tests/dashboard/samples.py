"""Rules and records for the tests of the report, the evidence and the dashboard."""

from functools import cache

import numpy as np

from detectors.anomaly import Anomaly, anomaly_id
from detectors.traffic.events import Journey
from detectors.traffic.mining import mine
from oddlane.demo.video import learning_tracks
from tracking.tracks import Tracks

MARKUP = '<img src=x onerror="document.title=1">&\'</script>'
NOON = 1_700_000_100.0
"""On a quarter of an hour."""

demo_tracks = cache(learning_tracks)


@cache
def demo_rules():
    return mine(demo_tracks())


def anomaly(number=0, time=NOON, **changes):
    fields = {
        "version": 1,
        "id": anomaly_id(number),
        "revision": 0,
        "open": False,
        "source": "gate",
        "level": "point",
        "kind": "wrong_way",
        "start": time - 2,
        "end": time,
        "detected_at": time,
        "score": 0.8,
        "explanation": f"Car {number} drove the wrong way.",
        "track_id": str(number),
        "position": (160, 60),
        "path": [(20, 60), (300, 60)],
        "usual_path": [(300, 140), (20, 140)],
    }
    return Anomaly(**fields | changes)


def journey(number, time, movement="north>east", road_user="car"):
    return Journey(str(number), time, time + 10, road_user, movement, None)


def straight_track(start, end, picture=(320, 180)):
    """Track "0", which moves right along y = 60 at 10 pixels a second."""
    time = np.arange(start, end - 0.01, 0.1)
    xy = np.column_stack([20 + 10 * (time % 25), np.full(len(time), 60.0)])
    extent = np.full((len(time), 2), 20.0)
    return Tracks(start, end, ["0"], ["car"], np.zeros(len(time), np.int64), time, xy, extent, picture)

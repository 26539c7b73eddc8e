from dataclasses import replace

import pytest

from detectors.traffic.mining import mine
from oddlane.demo.video import learning_tracks


@pytest.fixture(scope="session")
def learning():
    return learning_tracks()


@pytest.fixture(scope="session")
def rules(learning):
    return mine(learning)


@pytest.fixture(scope="session")
def traffic(learning):
    """Five minutes, in which every twentieth vehicle drives its path backwards."""
    tracks = learning.between(0, 300)
    xy = tracks.xy.copy()
    for index in range(0, len(tracks.ids), 20):
        xy[tracks.track == index] = xy[tracks.track == index][::-1]
    return replace(tracks, xy=xy)

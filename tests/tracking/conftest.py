import pytest

from tests.tracking.scenes import driving, record, ticks
from tracking.detection import load_detector


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Six seconds in which one car crosses, as a camera would encode them."""
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    return record(path, driving, ticks(6), "-c:v", "libx264", "-crf", "18", "-g", "25", "-bf", "0")


@pytest.fixture(scope="session")
def motion():
    return load_detector("motion")

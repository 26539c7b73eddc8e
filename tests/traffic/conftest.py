import pytest

from detectors.traffic.mining import mine
from tests.traffic.crossing import lawful_traffic, observe


@pytest.fixture(scope="session")
def learning():
    return observe(lawful_traffic(24))


@pytest.fixture(scope="session")
def rules(learning):
    return mine(learning)

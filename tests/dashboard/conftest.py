import re

import pytest
from playwright.sync_api import expect

from oddlane.dashboard.live import Learning, LiveCamera
from oddlane.dashboard.server import open_board
from oddlane.settings import Settings, StorageSettings
from tests.dashboard.rig import chromium, serving
from tests.dashboard.samples import demo_rules

expect.set_options(timeout=120_000)


@pytest.fixture
def board(tmp_path):
    with open_board(Settings(storage=StorageSettings(folder=tmp_path / "data"))) as board:
        yield board


@pytest.fixture
def camera(board):
    camera = board.cameras["gate"] = LiveCamera("gate", learning=Learning())
    board.use_rules(camera, demo_rules())
    return camera


@pytest.fixture
def client(board):
    with serving(board) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page on which no script may fail."""
    page, failures = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: failures.append(error.stack))
    page.on(
        "console",
        lambda line: (
            re.search("(Type|Reference)Error: (?!Failed to fetch)", line.text) and failures.append(line.text)
        ),
    )
    yield page
    page.context.close()
    assert not failures

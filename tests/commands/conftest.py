import pytest
from click.testing import CliRunner

from oddlane.cli import main
from tests.traffic.crossing import eventful, lawful_traffic, observe
from tracking.tables import write_tracks


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_tracks([observe(lawful_traffic(22))], folder / "learn.parquet")
    write_tracks([eventful()], folder / "check.csv")
    write_tracks([observe(lawful_traffic(1))], folder / "short.csv")
    CliRunner().invoke(main, ["mine", str(folder / "learn.parquet"), "--out", str(folder / "rules.json")])
    return folder


@pytest.fixture
def oddlane(files, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. The session's inputs are under `in/`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").symlink_to(files)
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)

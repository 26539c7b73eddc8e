import subprocess
import sys

import click
import pytest

from oddlane.cli import main


def command_lines(command, line=""):
    if not isinstance(command, click.Group):
        return [line]
    context = click.Context(command)
    names = command.list_commands(context)
    return [
        each for name in names for each in command_lines(command.get_command(context, name), f"{line} {name}")
    ]


@pytest.mark.parametrize("line", command_lines(main))
def test_each_command_shows_an_example_of_itself(oddlane, line):
    assert f"oddlane{line}" in " ".join(oddlane(f"{line} --help").output.partition("Example")[2].split())


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "oddlane", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in loaded
    assert not loaded & {"numpy", "scipy", "polars", "cv2", "av", "faust", "aiohttp", "numba"}

"""The `oddlane` command."""

import atexit
import gc
import importlib
import os
import pkgutil
import signal
from typing import Any

import click

from oddlane import commands
from tracking.errors import InputError


class Commands(click.Group):
    """Each module of `oddlane.commands` is a command, and the user's errors are one line each."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"oddlane.commands.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and error.filename:
                raise click.ClickException(f"{error.filename}: {error.strerror}") from error
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, epilog="Example: oddlane replay junction.mp4 --out results")
@click.version_option(package_name="oddlane")
def main() -> None:
    """Learn a junction's lanes, turns and signal phases, and say who broke them."""


def run() -> None:
    """The program: `main`, in a process that is ours to set up."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small; more threads would only spin
    gc.set_threshold(50_000)  # few of our many objects form cycles
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared, as on Ctrl-C
    main(prog_name="oddlane")

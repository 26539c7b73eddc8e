"""The `oddlane` command."""

import importlib
import pkgutil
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
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, epilog="Example: oddlane replay junction.mp4 --out results")
@click.version_option(package_name="oddlane")
def main() -> None:
    """Learn a junction's lanes, turns and signal phases, and say who broke them."""

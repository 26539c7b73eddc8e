"""Options of the commands that read the settings file."""

from pathlib import Path

import click

from oddlane.options import Decorator

settings_option = click.option(
    "--settings",
    "settings_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="ODDLANE_SETTINGS",
    show_envvar=True,
    help="The settings file. Without it, oddlane.toml in this folder, if there is one.",
)


def metrics_port_option(default: int) -> Decorator:
    return click.option(
        "--metrics-port",
        type=click.IntRange(0, 65535),
        default=default,
        show_default=True,
        envvar="ODDLANE_METRICS_PORT",
        help="Where /metrics and /health are served; 0 takes a free port.",
    )

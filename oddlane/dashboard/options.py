"""The command-line options that `watch` and `serve` share. They override the settings file."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from oddlane.settings import Settings

data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the history and the evidence.  [default: oddlane-data]",
)
host_option = click.option(
    "--host", help="Address to listen on. Any but loopback needs a password.  [default: 127.0.0.1]"
)
port_option = click.option(
    "--port", type=click.IntRange(0, 65535), help="Port to listen on; 0 takes a free one.  [default: 8080]"
)


def dashboard_settings(
    file: Path | None, data: Path | None, host: str | None, port: int | None
) -> "Settings":
    from msgspec.structs import replace

    from oddlane.settings import load_settings

    settings = load_settings(file)
    storage, dashboard = settings.storage, settings.dashboard
    return replace(
        settings,
        storage=replace(storage, folder=data or storage.folder),
        dashboard=replace(
            dashboard, host=host or dashboard.host, port=dashboard.port if port is None else port
        ),
    )

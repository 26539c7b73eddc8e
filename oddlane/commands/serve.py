from pathlib import Path

import click

from oddlane.dashboard.options import dashboard_settings, data_option, host_option, port_option
from oddlane.deployment.options import settings_option


@click.command(epilog="Example: oddlane serve --settings oddlane.toml --port 8080")
@settings_option
@data_option
@host_option
@port_option
def serve(settings_file: Path | None, data: Path | None, host: str | None, port: int | None) -> None:
    """Show the cameras and sensor networks on the Kafka topics in a dashboard."""
    from oddlane.dashboard.server import open_board, run
    from oddlane.dashboard.topics import Topics

    settings = dashboard_settings(settings_file, data, host, port)
    with open_board(settings) as board:
        run(board, settings, Topics(board, settings))

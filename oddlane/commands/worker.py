"""`oddlane worker`."""

from pathlib import Path

import click

from oddlane.deployment.options import metrics_port_option, settings_option


@click.command(epilog="Example: oddlane worker --settings /etc/oddlane/oddlane.toml")
@settings_option
@metrics_port_option(9471)
def worker(settings_file: Path | None, metrics_port: int) -> None:
    """Score the tracks topic, and publish what is found.

    Start more workers to share the cameras between them.
    """
    from oddlane.settings import load_settings
    from streams.monitoring import monitored, run_until_signalled
    from streams.traffic import traffic_job
    from streams.worker.runner import run_worker

    settings = load_settings(settings_file)
    with monitored(settings.metrics.host, metrics_port) as health:
        run_until_signalled(lambda: run_worker(traffic_job(settings), settings, health))

"""`oddlane ingest`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from oddlane.deployment.options import metrics_port_option, settings_option
from oddlane.options import table_options, video_options
from tracking.errors import InputError


@click.command(epilog="Example: oddlane ingest rtsp://192.0.2.7/stream --camera high-street")
@click.argument("source", required=False)
@click.option(
    "--camera",
    "names",
    multiple=True,
    metavar="NAME",
    help="The name of SOURCE. Without SOURCE, a camera of the settings to send; may be repeated.",
)
@click.option("--real-time", is_flag=True, help="Play a file at its own pace instead of flat out.")
@table_options
@video_options
@settings_option
@metrics_port_option(9470)
def ingest(
    source: str | None, names: tuple[str, ...], settings_file: Path | None, metrics_port: int, **options: Any
) -> None:
    """Track cameras, and send their tracks to Kafka.

    SOURCE is an RTSP or HTTP address, a device, a recording or a trajectory file. Without it, the
    cameras are those of the settings file. Options that are given here override the settings.
    """
    from msgspec.structs import replace

    from oddlane.deployment.sources import Sources
    from oddlane.settings import camera_at, load_settings
    from streams.ingest.runner import Ingest
    from streams.monitoring import monitored, run_until_signalled

    origin = click.get_current_context().get_parameter_source
    given = {name: value for name, value in options.items() if origin(name) is ParameterSource.COMMANDLINE}
    for_cameras = {name: given.pop(name) for name in ("real_time", "columns", "fps") if name in given}
    if "detector" in given:
        given["name"] = given.pop("detector")
    settings = load_settings(settings_file)
    settings = replace(settings, detector=replace(settings.detector, **given))
    if source and len(names) != 1:
        raise InputError("SOURCE needs a name: add one --camera NAME")
    cameras = camera_at(names[0], source) if source else settings.cameras
    if not cameras:
        raise InputError("there is no camera: give a SOURCE, or add [cameras.NAME] to the settings file")
    if unknown := set(names) - set(cameras):
        raise InputError(f"the settings have no camera {min(unknown)}, only {', '.join(cameras)}")
    with monitored(settings.metrics.host, metrics_port) as health, Sources(settings, health) as sources:
        chosen = [name for name in cameras if name in names or not names]
        feeds = [sources.feed(name, replace(cameras[name], **for_cameras)) for name in chosen]
        on_anomaly = sources.cut_evidence if sources.recorders else None
        run_until_signalled(Ingest(feeds, settings.kafka, health, sources.stop, on_anomaly).run)

from pathlib import Path
from typing import Any

import click

from oddlane.dashboard.options import dashboard_settings, data_option, host_option, port_option
from oddlane.deployment.options import settings_option
from oddlane.options import site_option, video_options


@click.command(epilog='Example: oddlane watch rtsp://192.168.1.20/stream --name "High Street"')
@click.argument("urls", metavar="[URL]...", nargs=-1)
@click.option("--name", "names", multiple=True, help="What to call a camera; give one for each URL.")
@click.option(
    "--rules",
    "rules_file",
    type=click.Path(path_type=Path),
    help="Start from these rules, in place of learning them.",
)
@site_option
@click.option(
    "--remine-days",
    type=click.FloatRange(0, 3650),
    default=7,
    show_default=True,
    help="How often to mine again and propose what changed; 0 for never.",
)
@video_options
@settings_option
@data_option
@host_option
@port_option
def watch(
    urls: tuple[str, ...],
    names: tuple[str, ...],
    rules_file: Path | None,
    site_file: Path | None,
    remine_days: float,
    settings_file: Path | None,
    data: Path | None,
    host: str | None,
    port: int | None,
    **detection: Any,
) -> None:
    """Watch cameras on this machine: learn their rules, score their traffic and show it in a dashboard.

    A URL is an RTSP or HTTP stream, a device, or a recording to play in real time. Without one, the
    cameras of the settings file are watched.
    """
    from oddlane.dashboard.one_box import OneBox, name_cameras
    from oddlane.dashboard.server import open_board, run
    from oddlane.inputs import read_rules
    from oddlane.site_files import read_site
    from tracking.camera import Camera
    from tracking.detection import load_detector
    from tracking.errors import InputError

    settings = dashboard_settings(settings_file, data, host, port)
    cameras = name_cameras(urls, names) or {name: c.source.reveal() for name, c in settings.cameras.items()}
    if not cameras:
        raise InputError("give a camera's URL, or list cameras in the settings file")
    if len(cameras) > 1 and (rules_file or site_file):
        raise InputError("--rules and --site describe one camera, so give only one")
    for url in cameras.values():
        Camera(url)  # refuses a wrong file before anything is created or downloaded
    rules = read_rules(rules_file) if rules_file else None
    site = read_site(site_file) if site_file else None

    source_of = click.get_current_context().get_parameter_source
    for option in detection:
        if source_of(option) is click.core.ParameterSource.DEFAULT:
            detection[option] = getattr(settings.detector, "name" if option == "detector" else option)
    with open_board(settings) as board:
        detector = load_detector(detection.pop("detector"), **detection)
        run(board, settings, OneBox(board, cameras, detector, rules, site, remine_days * 86400))

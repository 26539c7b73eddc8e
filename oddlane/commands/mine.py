"""`oddlane mine`: recordings, trajectory files or a stretch of the tracks topic to a rules file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from oddlane.deployment.options import settings_option
from oddlane.options import output_options, site_option, table_options, video_options
from oddlane.output import new_file
from tracking.errors import InputError


@click.command(epilog="Example: oddlane mine monday.mp4 --out rules.json")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=click.Path(path_type=Path))
@output_options("Rules file to write.")
@site_option
@click.option(
    "--previous",
    type=click.Path(path_type=Path),
    help="Earlier rules, whose names and corrections carry over. Default: those at --out, or the camera's.",
)
@click.option("--camera", help="Mine this camera's tracks from Kafka, in place of INPUT.")
@click.option("--since", help="With --camera: a date, seconds on its clock, or an age such as 24h.")
@click.option("--until", help="With --camera: likewise.")
@settings_option
@table_options
@video_options
def mine(
    inputs: tuple[Path, ...],
    out: Path,
    force: bool,
    site_file: Path | None,
    previous: Path | None,
    camera: str | None,
    since: str | None,
    until: str | None,
    settings_file: Path | None,
    **reading: Any,
) -> None:
    """Learn a junction's lanes, routes and signal phases from its traffic."""
    from detectors.traffic import mining
    from detectors.traffic.changes import describe_changes
    from detectors.traffic.rules import encode_rules
    from detectors.traffic.site import Site
    from oddlane.inputs import read_inputs, read_rules
    from oddlane.site_files import read_site
    from oddlane.summary import caveats, describe_rules
    from tracking.tracks import trusted

    if bool(inputs) == bool(camera) or (inputs and (since or until)):
        raise InputError("give either INPUT, or --camera with --since and --until if wanted")
    with new_file(out, force, [*inputs, site_file]) as draft:
        old = read_rules(previous) if previous else None
        if not (previous or camera):
            with suppress(InputError, FileNotFoundError):  # --force may also replace what is no rules file
                old = read_rules(out)
        site = read_site(site_file) if site_file else None
        if camera:
            from oddlane.deployment.past import read_camera

            tracks, published = read_camera(settings_file, camera, since, until)
            old = old or published
        else:
            tracks = trusted(read_inputs(inputs, **reading))
        rules = mining.mine(tracks, site, old)
        draft.write_bytes(encode_rules(rules))
    changes = (
        (describe_changes(old, rules) or ["Nothing has changed since the earlier rules."]) if old else []
    )
    if old and not site and old.site != Site():
        changes.append("The earlier rules' names and corrections were kept.")
    for line in filter(None, [describe_rules(rules), caveats(rules), *changes, f"Written to {out}"]):
        click.echo(line)

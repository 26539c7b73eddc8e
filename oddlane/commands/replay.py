"""`oddlane replay`: a recording or a trajectory file to anomalies, counts and a report."""

from pathlib import Path
from typing import Any

import click

from oddlane.options import output_options, site_option, table_options, video_options
from oddlane.output import new_folder
from tracking.errors import InputError


@click.command(epilog="Example: oddlane replay tuesday.mp4 --rules rules.json --out results")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@output_options("Folder for the results.")
@click.option(
    "--rules", "rules_file", type=click.Path(path_type=Path), help="Without it, INPUT is mined first."
)
@site_option
@click.option(
    "--source", help="The camera's name, which is part of each anomaly's id. Default: INPUT's name."
)
@click.option("--annotate", is_flag=True, help="Also write the video with tracks and anomalies drawn on it.")
@table_options
@video_options
def replay(
    inputs: tuple[Path, ...],
    out: Path,
    force: bool,
    rules_file: Path | None,
    site_file: Path | None,
    source: str | None,
    annotate: bool,
    **reading: Any,
) -> None:
    """Find the anomalies in consecutive videos or trajectory files."""
    from oddlane.inputs import are_videos, read_inputs, read_rules
    from oddlane.replaying import replay_into
    from oddlane.site_files import read_site

    videos = inputs if are_videos(inputs) else ()
    if annotate and not videos:
        raise InputError("--annotate needs video as INPUT")
    with new_folder(out, force) as draft:
        rules = read_rules(rules_file) if rules_file else None
        site = read_site(site_file) if site_file else None
        batches = read_inputs(inputs, **reading)
        source = source or inputs[0].resolve().name.partition(".")[0]
        _, summary = replay_into(
            draft, source, batches, rules, site=site, videos=videos, annotate=annotate, fps=reading["fps"]
        )
    click.echo(f"{summary}\nReport: {out / 'report.html'}")

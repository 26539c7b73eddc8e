"""`oddlane rules`."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oddlane.deployment.options import settings_option
from tracking.errors import InputError

if TYPE_CHECKING:
    from detectors.traffic.rules import Rules
    from streams.rules_store import RulesStore

camera_option = click.option("--camera", required=True, metavar="NAME", help="The camera's name.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
yes_option = click.option(
    "--yes", is_flag=True, help="Do not ask; publish even provisional or unchanged rules."
)


@click.group(epilog="Example: oddlane rules publish rules.json --camera high-street")
def rules() -> None:
    """Keep each camera's rules in Redis, where workers pick them up."""


@rules.command(epilog="Example: oddlane rules publish rules.json --camera high-street --dry-run")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@camera_option
@dry_run_option
@yes_option
@settings_option
def publish(file: Path, camera: str, dry_run: bool, yes: bool, settings_file: Path | None) -> None:
    """Show what FILE changes, and make it the camera's rules."""
    from oddlane.inputs import read_rules

    _switch(_store(settings_file), camera, read_rules(file), dry_run, yes)


@rules.command(epilog="Example: oddlane rules rollback --camera high-street")
@click.argument("version", required=False)
@camera_option
@dry_run_option
@yes_option
@settings_option
def rollback(version: str | None, camera: str, dry_run: bool, yes: bool, settings_file: Path | None) -> None:
    """Go back to VERSION, or to the one before the present."""
    store = _store(settings_file)
    earlier = store.find(camera, version) if version else store.previous(camera)
    _switch(store, camera, earlier.rules, dry_run, yes)


@rules.command(epilog="Example: oddlane rules show --camera high-street > rules.json")
@click.argument("version", required=False)
@camera_option
@settings_option
def show(version: str | None, camera: str, settings_file: Path | None) -> None:
    """Print the rules in use, or those of VERSION, as a rules file."""
    click.echo(_store(settings_file).find(camera, version).text)


@rules.command("list", epilog="Example: oddlane rules list --camera high-street")
@click.option("--camera", metavar="NAME", help="List every version of this camera.")
@settings_option
def list_rules(camera: str | None, settings_file: Path | None) -> None:
    """List the rules that each camera uses."""
    store = _store(settings_file)
    if camera:
        listed = [(camera, publication) for publication in store.history(camera)]
    else:
        listed = [(name, store.find(name)) for name in store.cameras()]
    if not listed:
        click.echo("No rules have been published" + (f" for {camera}." if camera else "."))
        return
    width = max(len("camera"), *(len(name) for name, _ in listed))
    click.echo(f"{'camera':{width}}  {'version':12}  {'published (UTC)':19}  vehicles")
    for index, (name, publication) in enumerate(listed):
        basis, moment = publication.rules.basis, datetime.fromtimestamp(publication.published, UTC)
        notes = ["provisional"] * basis.provisional + ["in use"] * (bool(camera) and index == 0)
        row = f"{name:{width}}  {publication.version:12}  {moment:%Y-%m-%d %H:%M:%S}  {basis.vehicles:8}"
        click.echo("  ".join([row, *notes]))


def _store(settings_file: Path | None) -> "RulesStore":
    from oddlane.settings import load_settings
    from streams.rules_store import RulesStore

    return RulesStore(load_settings(settings_file))


def _switch(store: "RulesStore", camera: str, new: "Rules", dry_run: bool, yes: bool) -> None:
    from detectors.traffic.changes import describe_changes
    from streams.rules_store import NOTICE_SECONDS

    old = store.current(camera)
    if old == new and not yes:
        click.echo(f"{camera} already uses rules {new.version}.")
        return
    if old is None:
        click.echo(f"Rules {new.version} are the first for {camera}.")
    else:
        click.echo(f"From rules {old.version} to {new.version}:")
        for change in describe_changes(old, new) or ["The lanes, routes and phases are the same."]:
            click.echo(f"  {change}")
    if dry_run:
        click.echo("Nothing was published.")
        return
    if old and not yes and sys.stdin.isatty():
        click.confirm("Use them?", abort=True)
    elif old and not yes and new.basis.provisional and not old.basis.provisional:
        # As when a schedule mines a day on which the camera was down.
        raise InputError("provisional rules would replace settled ones; add --yes if that is meant")
    store.publish(camera, new)
    time.sleep(NOTICE_SECONDS)  # so that the next line is true
    click.echo(f"{camera} uses rules {new.version} from now on.")

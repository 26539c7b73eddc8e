"""`oddlane demo`: the whole product on a simulated junction, with nothing to download."""

from pathlib import Path

import click

from oddlane.output import new_folder


@click.command(epilog="Example: oddlane demo --out first-look")
@click.option(
    "--out",
    default="oddlane-demo",
    show_default=True,
    type=click.Path(path_type=Path),
    help="Folder for the results.",
)
@click.option("--force", is_flag=True, help="Replace earlier results at --out.")
def demo(out: Path, force: bool) -> None:
    """Learn a simulated junction, then find the violations in a video of it."""
    from oddlane.demo.tour import show_junction, show_sensors

    with new_folder(out, force) as draft:
        show_junction(draft)
        show_sensors(draft / "sensors")
    click.echo(
        f"\nJunction report: {out / 'report.html'}\nSensor report:   {out / 'sensors' / 'report.html'}"
    )

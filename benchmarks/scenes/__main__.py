from pathlib import Path

import click

from benchmarks.scenes.catalogue import SCENES
from benchmarks.scenes.recording import write_scene


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(SCENES)))
@click.option("--minutes", default=60.0, type=click.FloatRange(3), show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(folder: Path, names: tuple[str, ...], minutes: float, seed: int) -> None:
    """Simulate the named scenes, or all, and write their tracks and truth to FOLDER."""
    for name in names or SCENES:
        write_scene(name, SCENES[name], folder, minutes * 60, seed)
        click.echo(name)


main()

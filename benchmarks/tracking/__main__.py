import tempfile
from pathlib import Path

import click

from benchmarks.tracking import capacity, clips, crossing, detections, mosaic

PARTS = {
    "clips": clips.main,
    "detr": clips.main_with_detr,
    "detections": detections.main,
    "mosaic": mosaic.main,
    "crossing": crossing.main,
    "cameras": capacity.cameras,
    "rest": capacity.rest,
    "memory": capacity.memory,
    "cores": capacity.cores,
    "start-up": capacity.start_up,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts):
    """Run the given parts, or all of them, on the data in ../shared."""
    with tempfile.TemporaryDirectory() as folder:
        for part in parts or PARTS:
            PARTS[part](Path(folder))


if __name__ == "__main__":
    main()

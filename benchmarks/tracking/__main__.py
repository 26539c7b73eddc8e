import os
import tempfile
from pathlib import Path

import click

from benchmarks.tracking import capacity, clips, crossing, detections, mosaic
from tracking.detection import runtime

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
@click.option("--avx2", is_flag=True, help="Run networks as a CPU without bf16, VNNI or AVX-512 would.")
def main(parts, avx2):
    """Run the given parts, or all of them, on the data in ../shared."""
    if avx2:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
        runtime.CPU_SETTINGS["INFERENCE_PRECISION_HINT"] = "f32"
    with tempfile.TemporaryDirectory() as folder:
        for part in parts or PARTS:
            PARTS[part](Path(folder))


if __name__ == "__main__":
    main()

"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def output_options(description: str) -> Decorator:
    return _together(
        click.option("--out", required=True, type=click.Path(path_type=Path), help=description),
        click.option("--force", is_flag=True, help="Replace earlier results at --out."),
    )


columns_option = click.option(
    "--columns",
    metavar="A,B,...",
    callback=lambda _context, _option, names: names and [name.strip() for name in names.split(",")],
    help="Name the columns of a file that has no header; _ skips one.",
)

site_option = click.option(
    "--site",
    "site_file",
    type=click.Path(path_type=Path),
    help="TOML file of names, calibration, masks, zones and corrections.",
)

table_options = _together(
    columns_option,
    click.option(
        "--fps",
        type=click.FloatRange(0, 1000, min_open=True),
        help="Frames a second, for input that has frame numbers in place of times.",
    ),
)

video_options = _together(
    click.option("--detector", default="detr", show_default=True, help="detr, motion, or an ONNX file."),
    click.option("--fast", is_flag=True, help="Trade a little accuracy for less CPU."),
    click.option(
        "--device",
        default="CPU",
        show_default=True,
        help="CPU, GPU (Intel) or CUDA (NVIDIA, ONNX files only).",
    ),
    click.option(
        "--model-folder",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Folder with DETR's model.safetensors, in place of the download.",
    ),
    click.option("--threads", type=click.IntRange(1), help="Most CPU threads to use."),
)

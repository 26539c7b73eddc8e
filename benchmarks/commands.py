"""Every command that ends by itself, on a usual input and on one ten times the size.

`python -m benchmarks.commands [WORD]...` runs those whose name has one of the words. Each is a whole process.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import click
import polars as pl

from deploy.servers import Redis
from detectors.traffic.rules import revise
from detectors.traffic.site import Site
from oddlane.inputs import read_rules
from oddlane.settings import load_settings
from streams.rules_store import RulesStore
from tests.servers import running

SIZES = (1, 10)
REPEATS = 5  # of the usual size, whose short runs vary most
TABLE, VIDEO, READINGS = "tracks{0}.csv.gz", "video{0}.mp4", "readings{0}.csv"
COMMANDS = {
    "--help": "--help",
    "mine, tracks": f"mine {TABLE} --out mined{{0}}.json",
    "replay, tracks": f"replay {TABLE} --rules rules.json --out out",
    "replay, tracks in Parquet": "replay tracks{0}.parquet --rules rules.json --out out",
    "track --detections": "track --detections detections{0}.txt --fps 10 --out out.csv",
    "track, detr": f"track {VIDEO} --out out.csv",
    "track, YOLOX-nano": f"track {VIDEO} --detector data/models/yolox_nano.onnx --out out.csv",
    "track, motion": f"track {VIDEO} --detector motion --out out.csv",
    "replay --annotate, motion": f"replay {VIDEO} --detector motion --annotate --out out",
    "sensors replay": f"sensors replay {READINGS} --channels temperature,humidity --out out",
    "rules publish --dry-run": "rules publish rules.json --camera c{0} --dry-run",
    "rules rollback --dry-run": "rules rollback --camera c{0} --dry-run",
    "rules show": "rules show --camera c{0}",
    "rules list": "rules list --camera c{0}",
}
FLOORS = {
    "floor: pandas reads the tracks": f"import pandas; pandas.read_csv('{TABLE}')",
    "floor: pandas reads the readings": f"import pandas; pandas.read_csv('{READINGS}')",
    "floor: PyAV decodes the video": f"import av; all(av.open('{VIDEO}').decode(video=0))",
}
# A child's peak memory counts that of the process that starts it, so a small one does.
METER = """
import os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, *sys.argv[1:]]), 0)
print([time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024])
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float


def measure(arguments: list[str], **environment: str) -> Cost:
    command = [sys.executable, "-S", "-c", METER, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise click.ClickException(f"{' '.join(arguments)}: {done.stderr[-2000:]}")
    return Cost(*json.loads(done.stdout.splitlines()[-1]))


def oddlane(line: str) -> list[str]:
    return ["-m", "oddlane", *line.split(), *["--force"] * ("--out" in line)]


def repeated(table: pl.DataFrame, times: int, **steps: object) -> pl.DataFrame:
    """Copies of the table, in each of which the named columns go on by their step."""
    return pl.concat(
        table.with_columns(pl.col(name) + step * copy for name, step in steps.items())
        for copy in range(times)
    )


def write_inputs(data: Path) -> None:
    Path("data").symlink_to(data)
    tracks = pl.read_csv(data / "simulated/cross-check.csv.gz")
    detections = pl.read_csv(data / "detections/cityflow-c002.det.txt", has_header=False)
    detections = detections.rename({detections.columns[0]: "frame"})
    readings = pl.read_csv(data / "sensors/lab-faults.csv.gz", try_parse_dates=True)
    for size in SIZES:
        hours = repeated(tracks, size, time=3600, track_id=10_000).with_columns(pl.col("time").round(1))
        Path(TABLE.format(size)).write_bytes(gzip.compress(hours.write_csv().encode(), compresslevel=3))
        hours.write_parquet(f"tracks{size}.parquet")
        frames = repeated(detections, size, frame=detections["frame"].max())
        frames.write_csv(f"detections{size}.txt", include_header=False)
        days = repeated(readings, size, time=pl.duration(days=9))
        days.write_csv(READINGS.format(size), datetime_format="%FT%TZ")
        loop = f"ffmpeg -v error -stream_loop {size - 1} -i data/video/london-elephant.mp4 -c copy"
        subprocess.run([*loop.split(), VIDEO.format(size)], check=True)


def publish_rules() -> None:
    """Five versions for one camera, and fifty, the most that are kept, for another."""
    measure(oddlane("mine data/simulated/cross-learn.csv.gz --out rules.json"))
    store, rules = RulesStore(load_settings(None)), read_rules(Path("rules.json"))
    for size in SIZES:
        for number in range(5 * size):
            store.publish(f"c{size}", revise(rules, Site(sensitivity=0.51 + number / 200)))


def rows(is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, list[Cost]]]:
    for name in filter(is_wanted, [*COMMANDS, *FLOORS]):
        line = COMMANDS.get(name) or FLOORS[name]
        lines = list(dict.fromkeys(line.format(size) for size in SIZES))
        runs = [oddlane(line) if name in COMMANDS else ["-c", line] for line in lines]
        measure(runs[0])  # fills the caches of bytecode, Numba and the model
        usual = sorted(measure(runs[0]) for _ in range(REPEATS))[REPEATS // 2]
        yield name, [usual, *map(measure, runs[1:])]
    if is_wanted(name := "demo, compiling first"):
        yield name, [measure(oddlane("demo --out demo"), NUMBA_CACHE_DIR=str(Path("numba").resolve()))]


@click.command()
@click.argument("words", nargs=-1)
@click.option(
    "--data", default="../shared/data", type=click.Path(exists=True, resolve_path=True, path_type=Path)
)
def main(words: tuple[str, ...], data: Path) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as folder, chdir(folder), running(Redis) as redis:
        os.environ["ODDLANE_REDIS__URL"] = f"redis://{redis.address}"
        write_inputs(data)
        publish_rules()
        click.echo(
            "| Command | Wall s | CPU s | MiB | Ten times: wall s | CPU s | MiB |\n|---" + "|--:" * 6 + "|"
        )
        for name, costs in rows(lambda name: not words or any(word in name for word in words)):
            cells = [f"{cost.wall:.2f} | {cost.cpu:.2f} | {cost.mebibytes:.0f}" for cost in costs]
            click.echo(f"| {name} | {' | '.join([*cells, '| |'][:2])} |")


if __name__ == "__main__":
    main()

"""The INPUT arguments of `mine` and `replay`: recordings or trajectory files, as tracks."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from detectors.traffic.rules import MAXIMUM_RULES_BYTES, Rules, decode_rules
from tracking.errors import InputError
from tracking.tracks import Tracks

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".parquet", ".gz"})


def are_videos(paths: Sequence[Path]) -> bool:
    if all(path.suffix.lower() in TABLE_SUFFIXES for path in paths):
        return False  # without loading the video libraries to ask them
    from tracking.video import is_video

    if len(kinds := set(map(is_video, paths))) > 1:
        raise InputError("give either videos or trajectory files, not both")
    return kinds.pop()


def read_inputs(
    paths: Sequence[Path],
    columns: list[str] | None,
    fps: float | None,
    detector: str,
    **detector_options: Any,
) -> list[Tracks]:
    """Consecutive batches, with the holes and camera faults that the input has."""
    if not are_videos(paths):
        from tracking.tables import read_many

        return [read_many(paths, columns, fps)]
    from tracking.detection import load_detector
    from tracking.pipeline import track_recording
    from tracking.video import recording_seconds

    seconds = recording_seconds(paths)
    batches = track_recording(paths, load_detector(detector, **detector_options), fps=fps)
    return list(with_progress("Tracking", batches, seconds))


def with_progress(task: str, batches: Iterable[Tracks], seconds: float | None) -> Iterator[Tracks]:
    with tqdm(desc=task, total=seconds or None, unit="s", unit_scale=True, leave=False, disable=None) as bar:
        for batch in batches:
            yield batch
            bar.update(min(batch.end - batch.start, (seconds or float("inf")) - bar.n))


def read_rules(path: Path) -> Rules:
    with path.open("rb") as file:
        content = file.read(MAXIMUM_RULES_BYTES + 1)
    try:
        return decode_rules(content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error

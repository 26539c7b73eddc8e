"""`oddlane track`: video or detections to a file of tracks."""

from pathlib import Path
from typing import Any

import click

from oddlane.options import output_options, video_options
from oddlane.output import new_file
from tracking.errors import InputError

MOTOR_VEHICLES = ("vehicle", "car", "truck", "bus")


@click.command(epilog="Example: oddlane track junction.mp4 --out tracks.csv")
@click.argument("videos", metavar="[VIDEO]...", nargs=-1, type=click.Path(path_type=Path))
@output_options("File to write: .csv, .parquet, or .txt for MOTChallenge.")
@click.option(
    "--detections",
    type=click.Path(path_type=Path),
    help="Track a MOTChallenge file of detections, in place of video. Needs --fps.",
)
@click.option(
    "--fps",
    type=click.FloatRange(0, 1000, min_open=True),
    help="Frames a second of detections or images, or of a video whose own timestamps are false.",
)
@click.option(
    "--all-road-users",
    is_flag=True,
    help="MOTChallenge output has no classes, so it holds only cars, trucks and buses unless this is given.",
)
@video_options
def track(
    videos: tuple[Path, ...],
    out: Path,
    force: bool,
    detections: Path | None,
    fps: float | None,
    all_road_users: bool,
    detector: str,
    **detector_options: Any,
) -> None:
    """Track the road users in consecutive videos, or in a folder of videos or images."""
    if bool(videos) == bool(detections):
        raise InputError("give either videos or --detections")
    if out.suffix.lower() not in (".csv", ".parquet", ".txt"):
        raise InputError(f"--out must end in .csv, .parquet or .txt, unlike {out}")
    with new_file(out, force, [*videos, detections]) as draft:
        from oddlane.inputs import with_progress
        from tracking import mot
        from tracking.boxes import CLASSES
        from tracking.detection import load_detector
        from tracking.pipeline import at_first_size, track_recording, with_fault_warnings
        from tracking.tables import write_tracks
        from tracking.tracks import concatenate
        from tracking.video import recording_seconds

        if detections:
            if not fps:
                raise InputError("--detections needs --fps, to turn frame numbers into seconds")
            frames = mot.read_detections(detections)
            seconds, batches = max(frames) / fps, mot.track_detections(frames, fps)
            frame_at = mot.frames_at_rate(fps)
        else:
            seconds, times = recording_seconds(videos) or 0, list[float]()
            model = load_detector(detector, **detector_options)
            batches = track_recording(videos, model, fps=fps, on_frame=lambda frame: times.append(frame.time))
            frame_at = mot.frames_among(times)
        batches = with_fault_warnings(with_progress("Tracking", batches, seconds))
        if out.suffix.lower() == ".txt":
            written = mot.write_mot(batches, frame_at, draft, CLASSES if all_road_users else MOTOR_VEHICLES)
        else:
            tracks = concatenate(list(at_first_size(batches)))
            write_tracks([tracks], draft)
            written = len(tracks.ids)
    click.echo(f"{written} {'track' if written == 1 else 'tracks'} written to {out}")

"""Scoring and timing that the tracking benchmarks share."""

import runpy
import subprocess
import time
from functools import cache
from pathlib import Path

from oddlane.commands.track import MOTOR_VEHICLES
from tracking import mot
from tracking.detection import load_detector
from tracking.pipeline import track_recording

SHARED = Path(__file__).resolve().parents[3] / "shared"
VIDEO = SHARED / "data" / "video"
CLIPS = ["detrac-40852", "london-blackfriars", "london-elephant", "london-penton"]
YOLOX = SHARED / "data" / "models" / "yolox_nano.onnx"


@cache
def _scorer():
    return runpy.run_path(str(SHARED / "tools" / "score_tracks.py"))


def evaluate(tracks_file, truth_prefix):
    return _scorer()["evaluate"](tracks_file, truth_prefix)


def pooled(results):
    """HOTA and IDF1."""
    return _scorer()["pooled"](results)


def timed(work, *arguments):
    """The result, and the CPU seconds of all threads."""
    start = time.process_time()
    result = work(*arguments)
    return result, time.process_time() - start


def networks():
    """Oddlane's presets on one thread, warmed up, since start-up is timed apart."""
    detectors = {
        "Oddlane, default": load_detector(threads=1),
        "Oddlane, `--fast`": load_detector(threads=1, fast=True),
        "Oddlane, YOLOX-nano": load_detector(str(YOLOX), threads=1),
    }
    for detector in detectors.values():
        list(track_recording([VIDEO / "london-cromwell.mp4"], detector))
    return detectors


def track_to_file(video, detector, path, classes=MOTOR_VEHICLES):
    """What `oddlane track --out PATH.txt` does. Returns the number of frames."""
    times = []
    batches = track_recording([video], detector, on_frame=lambda frame: times.append(frame.time))
    mot.write_mot(batches, mot.frames_among(times), path, classes)
    return len(times)


def ffmpeg(*arguments, data=b""):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], input=data, check=True)


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "|",
            " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row),
            "|",
            flush=True,
        )

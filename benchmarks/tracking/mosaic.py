"""Small vehicles in a large picture, made of the labelled clips."""

import numpy as np

from benchmarks.tracking import peers
from benchmarks.tracking.clips import detect_every
from benchmarks.tracking.common import (
    CLIPS,
    VIDEO,
    evaluate,
    ffmpeg,
    networks,
    pooled,
    print_table,
    timed,
    track_to_file,
)

MOSAICS = {
    "Three London clips apart": dict(zip([(80, 60), (780, 400), (1480, 740)], CLIPS[1:], strict=True)),
    "DETRAC four times": dict.fromkeys([(0, 0), (960, 0), (0, 540), (960, 540)], CLIPS[0]),
}
FRAMES = 240


def mosaic(layout, prefix):
    """Write a 1080p video with clips at their own size in the given places, and its truth."""
    inputs = [part for clip in layout.values() for part in ("-r", 25, "-i", VIDEO / f"{clip}.mp4")]
    places = "|".join(f"{x}_{y}" for x, y in layout)
    stack = f"xstack=inputs={len(layout)}:layout={places}:fill=gray,pad=1920:1080:color=gray"
    ffmpeg(*inputs, "-filter_complex", stack, "-frames:v", FRAMES, "-preset", "veryfast", f"{prefix}.mp4")
    truth, ignored = [], []
    for number, ((x, y), clip) in enumerate(layout.items()):
        rows = np.loadtxt(VIDEO / f"{clip}.gt.txt", delimiter=",", usecols=range(6))
        truth += list(rows[rows[:, 0] <= FRAMES] + (0, 10000 * number, x, y, 0, 0))
        ignored += list(
            np.loadtxt(VIDEO / f"{clip}.ignore.txt", delimiter=",", ndmin=2) + np.array([x, y, 0, 0])
        )
    np.savetxt(f"{prefix}.gt.txt", truth, delimiter=",")
    np.savetxt(f"{prefix}.ignore.txt", ignored, delimiter=",")
    return prefix.with_suffix(".mp4")


def main(folder):
    scratch, rows = folder / "tracks.txt", []
    detectors = networks()
    for title, layout in MOSAICS.items():
        video = mosaic(layout, truth := folder / "mosaic")
        for name, detector in detectors.items():
            _, cpu = timed(track_to_file, video, detector, scratch)
            rows.append([title, name, *pooled([evaluate(scratch, truth)]), FRAMES / cpu])
        (found, _), cpu = timed(detect_every, 1, detectors["Oddlane, YOLOX-nano"].detect, video)
        hota, idf1, _, more = peers.best(peers.bytetrack, {truth: found}, 25, scratch)
        rows.append([title, "YOLOX-nano on every frame + ByteTrack", hota, idf1, FRAMES / (cpu + more)])
    print_table("Clips tiled into 1080p", ["Scene", "Method", "HOTA", "IDF1", "Frames per CPU-second"], rows)

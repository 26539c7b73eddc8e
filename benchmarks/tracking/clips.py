"""The labelled clips: Oddlane against a network on every frame with a peer's tracker."""

import numpy as np
from safetensors.numpy import load_file

from benchmarks.tracking import peers
from benchmarks.tracking.common import (
    CLIPS,
    VIDEO,
    evaluate,
    networks,
    pooled,
    print_table,
    timed,
    track_to_file,
)
from oddlane.commands.track import MOTOR_VEHICLES
from tracking.boxes import CLASSES
from tracking.detection import detr, detr_graph
from tracking.detection.runtime import Network
from tracking.video import read_recording

HEADER = ["Method", "HOTA", "IDF1", *CLIPS, "Frames per CPU-second"]


def ours(detector, scratch, classes=MOTOR_VEHICLES):
    results, frames, seconds = [], 0, 0.0
    for clip in CLIPS:
        count, cpu = timed(track_to_file, VIDEO / f"{clip}.mp4", detector, scratch, classes)
        results.append(evaluate(scratch, VIDEO / clip))
        frames, seconds = frames + count, seconds + cpu
    return [*pooled(results), *(pooled([result])[0] for result in results), frames / seconds]


def detect_every(stride, detect, video):
    """Vehicles in every `stride`-th frame, and the number of frames."""
    vehicles, found = [CLASSES.index(name) for name in MOTOR_VEHICLES], {}
    for number, frame in enumerate(read_recording([video])):
        if number % stride == 0:
            seen = detect(frame.image)
            found[number + 1] = seen[np.isin(seen.classes, vehicles)]
    return found, number + 1


def peer_rows(label, detect, scratch, stride=1):
    detect(next(read_recording([VIDEO / "london-cromwell.mp4"])).image)
    runs = {VIDEO / clip: timed(detect_every, stride, detect, VIDEO / f"{clip}.mp4") for clip in CLIPS}
    sequences = {truth: found for truth, ((found, _), _) in runs.items()}
    frames, seconds = sum(count for (_, count), _ in runs.values()), sum(cpu for _, cpu in runs.values())
    for name, make in peers.PEERS.items():
        hota, idf1, each, cpu = peers.best(make, sequences, 25 / stride, scratch)
        yield [f"{label} + {name}", hota, idf1, *each, frames / (seconds + cpu)]


def rows(scratch):
    detectors = networks()
    yield from ([name, *ours(detector, scratch)] for name, detector in detectors.items())
    yield ["Oddlane, default, `--all-road-users`", *ours(detectors["Oddlane, default"], scratch, CLASSES)]
    yolox = detectors["Oddlane, YOLOX-nano"].detect
    yield from peer_rows("YOLOX-nano on every frame", yolox, scratch)
    yield from peer_rows("YOLOX-nano at 5 frames a second", yolox, scratch, stride=5)


def detr_rows(scratch):
    published = detr_graph.build(load_file(detr.find_weights(None)), quantised=False)
    yield from peer_rows("DETR on every frame", detr.Detr(Network(published, "CPU", 1), 512 * 640), scratch)


def main(folder):
    scratch = folder / "tracks.txt"
    print_table("Four labelled clips, one thread, decoding included", HEADER, list(rows(scratch)))


def main_with_detr(folder):
    scratch = folder / "tracks.txt"
    table = [["Oddlane, default", *ours(networks()["Oddlane, default"], scratch)], *detr_rows(scratch)]
    print_table("The same, against DETR as published", HEADER, table)

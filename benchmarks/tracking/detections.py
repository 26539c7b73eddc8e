"""The tracker alone, on given detections."""

import numpy as np

from benchmarks.tracking import peers
from benchmarks.tracking.common import SHARED, evaluate, pooled, print_table, timed
from tracking import mot
from tracking.boxes import CLASSES, Detections, from_centres

CAMERAS = ["c001", "c002", "c003", "c010"]
FPS = 10


def ours(frames):
    return list(mot.track_detections(frames, FPS))


def crowd(objects=300, frames=300):
    """Rows of vehicles that drive across a wide picture. One detection in twenty is missing."""
    random = np.random.default_rng(0)
    places = np.column_stack([np.arange(objects) % 20 * 90, np.arange(objects) // 20 * 60])
    speeds = random.uniform(-6, 6, objects // 20)[np.arange(objects) // 20, None] * (1, 0)
    scene = {}
    for number in range(1, frames + 1):
        centred = np.hstack([places + number * speeds, np.tile((50, 30), (objects, 1))])
        boxes = from_centres(centred + random.normal(0, 1, centred.shape))
        found = Detections(boxes, random.uniform(0.6, 1, objects), np.zeros(objects, np.int64))
        scene[number] = found[random.random(objects) > 0.05]
    return scene


def main(folder):
    scratch = folder / "tracks.txt"
    prefixes = [SHARED / "data" / "detections" / f"cityflow-{camera}" for camera in CAMERAS]
    sequences = {prefix: mot.read_detections(prefix.with_suffix(".det.txt")) for prefix in prefixes}
    frames, dense = sum(map(len, sequences.values())), crowd()
    ours(dense)  # start-up is timed apart
    results, seconds = [], 0.0
    for prefix, sequence in sequences.items():
        batches, cpu = timed(ours, sequence)
        mot.write_mot(batches, mot.frames_at_rate(FPS), scratch, CLASSES)
        results.append(evaluate(scratch, prefix))
        seconds += cpu
    each = [pooled([result])[0] for result in results]
    rows = [
        [
            "Oddlane",
            *pooled(results),
            *each,
            round(frames / seconds),
            round(len(dense) / timed(ours, dense)[1]),
        ]
    ]
    for name, make in peers.PEERS.items():
        hota, idf1, each, seconds = peers.best(make, sequences, FPS, scratch)
        _, dense_seconds = timed(peers.run, make(0.5, FPS), dense)
        rows.append([name, hota, idf1, *each, round(frames / seconds), round(len(dense) / dense_seconds)])
    header = ["Tracker", "HOTA", "IDF1", *CAMERAS, "Frames per CPU-second", "With 300 objects"]
    print_table("CityFlow detections", header, rows)

"""True trips as a tracker would report them, and the truth beside them."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.signal import lfilter

from benchmarks.scenes.scene import LEVELS, VIEW, Green, Scene, Trip
from benchmarks.scenes.simulation import simulate
from benchmarks.scenes.violations import Traffic, add_violations
from tracking.tracks import Floats

JITTER, DRIFT, DRIFT_SECONDS = 0.06, 0.06, 2
"""Metres of error that is new in each frame, and of error that lasts."""
PIXEL_JITTER = 0.5
MISSED_FRAMES, BROKEN_TRACKS = 0.03, 0.06


def make_traffic(scene: Scene, seconds: float, random: Generator) -> tuple[list[Trip], list[Green]]:
    trips, greens = simulate(scene, seconds, random)
    trips = add_violations(Traffic(scene, trips, greens, seconds, random))
    return sorted(trips, key=lambda trip: trip.time[0]), greens


def write_scene(name: str, scene: Scene, folder: Path, seconds: float = 3600, seed: int = 0) -> None:
    """Write NAME-learn and NAME-check, each as .csv.gz, .truth.csv and, if there are signals, .phases.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    for part, hour in (f"{name}-learn", scene), (f"{name}-check", replace(scene, **scene.then)):
        random = np.random.default_rng([seed, zlib.crc32(part.encode())])
        trips, greens = make_traffic(hour, seconds, random)
        tracks, truth = [], []
        for vehicle, trip in enumerate(trips, 1):
            for rows, label in _observe(hour, trip, seconds, random):
                tracks.append(rows.insert_column(1, pl.lit(len(tracks) + 1).alias("track_id")))
                truth.append({"track_id": len(tracks), "vehicle": vehicle, **label})
        text = pl.concat(tracks).sort("time", "track_id").write_csv()
        (folder / f"{part}.csv.gz").write_bytes(gzip.compress(text.encode(), compresslevel=3, mtime=0))
        pl.DataFrame(truth, infer_schema_length=None).write_csv(folder / f"{part}.truth.csv")
        if greens:
            phases = [(green.start, green.end, green.phase, " ".join(green.movements)) for green in greens]
            pl.DataFrame(phases, ["start", "end", "state", "green"], orient="row").write_csv(
                folder / f"{part}.phases.csv"
            )


def _observe(
    scene: Scene, trip: Trip, seconds: float, random: Generator
) -> Iterator[tuple[pl.DataFrame, dict]]:
    """One track, or two if it breaks, each with its row of the truth."""
    time = (
        np.arange(np.ceil(trip.time[0] * scene.hertz), min(trip.time[-1], seconds) * scene.hertz)
        / scene.hertz
    )
    xy = trip.at(time) + _error(scene, len(time), random)
    seen = (np.hypot(*xy.T) < VIEW) & (random.random(len(time)) > MISSED_FRAMES)
    if scene.camera:
        xy = scene.camera.project(xy) + random.normal(0, PIXEL_JITTER * scene.noise, xy.shape)
        seen &= ((xy >= 0) & (xy < scene.camera.picture)).all(axis=1)
    time, xy = time[seen].round(3), xy[seen].round(2)
    if len(time) < 5:
        return
    start, end = max(time[0], trip.span[0]), min(time[-1], trip.span[1])
    hidden = start >= end or (trip.route and not time[0] < trip.enters < trip.leaves < time[-1])
    level = "ignore" if hidden or trip.time[-1] > seconds - 1 else LEVELS[trip.kind]
    label = {
        "movement": trip.movement or None,
        "level": level,
        "kind": None if level in ("normal", "ignore") else trip.kind,
        "start": round(start, 2),
        "end": round(end, 2),
        "route": trip.route or None,
    }
    rows = pl.DataFrame({"time": time, "x": xy[:, 0], "y": xy[:, 1], "class": trip.road_user})
    lost = random.uniform(time[0], time[-1]) if random.random() < BROKEN_TRACKS else np.inf
    for piece in rows.filter(time < lost), rows.filter(time > lost + random.uniform(0.3, 1.5)):
        if len(piece):
            yield piece, label


def _error(scene: Scene, frames: int, random: Generator) -> Floats:
    memory = np.exp(-1 / (scene.hertz * DRIFT_SECONDS))
    drift = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(0, DRIFT, (frames, 2)), axis=0)
    return scene.noise * (drift + random.normal(0, JITTER, (frames, 2)))

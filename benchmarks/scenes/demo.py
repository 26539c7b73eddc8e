"""Writes the traffic that `oddlane demo` ships: `python -m benchmarks.scenes.demo`."""

from dataclasses import replace

import numpy as np

from benchmarks.scenes.catalogue import four_arms
from benchmarks.scenes.recording import make_traffic
from benchmarks.scenes.scene import LEVELS, Green, Phase, Scene, Trip
from oddlane.demo.traffic import LEARNING_SECONDS, TRAFFIC_FILE, VIDEO_SECONDS

PLAN = (Phase("NS NW SN SE", 18), Phase("NE SW", 8), Phase("EW EN WE WS", 18), Phase("ES WN", 8))
LEARNING = Scene(four_arms("rs l", 2, 440), PLAN, {"wrong_way": 2, "u_turn": 2, "red_run": 4}, trucks=0)
VIDEO = replace(LEARNING, violations={"wrong_way": 1, "wrong_lane_turn": 1, "red_run": 1})
VIDEO_SEED = 45
"""One at which each violation is seen whole and nobody collides."""


def _packed(trips: list[Trip], every: int) -> np.ndarray:
    """Number, deciseconds and centimetres, as differences, which compress well."""
    rows = []
    for number, trip in enumerate(trips):
        deciseconds = np.arange(np.ceil(trip.time[0] * 10), trip.time[-1] * 10, every)
        rows.append(
            np.column_stack([np.full(len(deciseconds), number), deciseconds, trip.at(deciseconds / 10) * 100])
        )
    return np.diff(np.concatenate(rows).round().T, prepend=0).astype(np.int16)


def _traffic(scene: Scene, seconds: float, seed: int) -> tuple[list[Trip], list[Green]]:
    trips, greens = make_traffic(scene, seconds, np.random.default_rng(seed))
    return [trip for trip in trips if trip.travelled[-1] > 10], greens


def main(seed: int = VIDEO_SEED) -> None:
    learning, _ = _traffic(LEARNING, LEARNING_SECONDS, 1)
    video, greens = _traffic(VIDEO, VIDEO_SECONDS, seed)
    signals = [
        (green.start, green.end, number, lane)
        for green in greens
        for number, arm in enumerate(VIDEO.arms)
        for lane, destinations in enumerate(arm.lanes)
        if arm.name + destinations[0] in green.movements
    ]
    np.savez_compressed(
        TRAFFIC_FILE,
        learning=_packed(learning, 4),
        video=_packed(video, 2),
        greens=signals,
        levels=[LEVELS[trip.kind] for trip in video],
    )


if __name__ == "__main__":
    main()

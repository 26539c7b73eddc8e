"""Writes the traffic that `oddlane demo` ships: `python -m benchmarks.scenes.demo`."""

from dataclasses import replace

import numpy as np

from benchmarks.scenes.catalogue import four_arms
from benchmarks.scenes.recording import make_traffic
from benchmarks.scenes.scene import Green, Phase, Scene, Trip
from oddlane.demo.traffic import LEARNING_SECONDS, TRAFFIC_FILE, VIDEO_SECONDS

PLAN = (Phase("NS NW SN SE", 18), Phase("NE SW", 8), Phase("EW EN WE WS", 18), Phase("ES WN", 8))
LEARNING = Scene(four_arms("rs l", 2, 440), PLAN, {"wrong_way": 2, "u_turn": 2, "red_run": 4}, trucks=0)
VIDEO = replace(LEARNING, violations={"wrong_way": 1, "wrong_lane_turn": 1, "red_run": 1})
VIDEO_SEED = 45
"""One at which each violation is seen whole and nobody collides."""


def video_traffic(seed: int = VIDEO_SEED) -> tuple[list[Trip], list[Green]]:
    return make_traffic(VIDEO, VIDEO_SECONDS, np.random.default_rng(seed))


def _packed(trips: list[Trip], every: int) -> np.ndarray:
    """Differences of number, deciseconds and centimetres, which compress well."""
    rows = []
    for number, trip in enumerate(trips):
        deciseconds = np.arange(np.ceil(trip.time[0] * 10), trip.time[-1] * 10, every)
        xy = trip.at(deciseconds / 10) * 100
        if np.ptp(xy, axis=0).max() > 300:
            rows.append(np.column_stack([np.full(len(xy), number), deciseconds, xy]))
    return np.diff(np.concatenate(rows).round().T, prepend=0).astype(np.int16)


def main(seed: int = VIDEO_SEED) -> None:
    learning, _ = make_traffic(LEARNING, LEARNING_SECONDS, np.random.default_rng(1))
    video, greens = video_traffic(seed)
    signals = [
        (green.start, green.end, number, lane)
        for green in greens
        for number, arm in enumerate(VIDEO.arms)
        for lane, destinations in enumerate(arm.lanes)
        if arm.name + destinations[0] in green.movements
    ]
    np.savez_compressed(TRAFFIC_FILE, learning=_packed(learning, 4), video=_packed(video, 2), greens=signals)


if __name__ == "__main__":
    main()

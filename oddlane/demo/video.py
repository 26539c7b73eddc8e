"""The demo's video, and the tracks that its camera would have made in the half hour before."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from tqdm import tqdm

from oddlane.demo.drawing import circle, fill, pixels, rectangle, solid
from oddlane.demo.scenery import KERB, QUARTERS, STOP_LINE, draw_scenery
from oddlane.demo.traffic import CAMERA, LEARNING_SECONDS, VIDEO_SECONDS, cars, greens
from tracking.tracks import Tracks

FPS = 10
AMBER_SECONDS = 3
PAINTS = [(242, 242, 240), (52, 56, 206), (190, 116, 40), (206, 202, 198), (60, 190, 244), (150, 160, 44)]
PAINTS += [(242, 242, 240), (50, 120, 236), (226, 184, 130), (140, 66, 36)]
GLASS, TYRES = (66, 46, 32), (30, 28, 28)
RED, AMBER, GREEN = (60, 60, 255), (30, 190, 255), (120, 240, 60)


def _rounded(back: float, front: float, half_width: float, corner: float) -> np.ndarray:
    along, inset = np.array([[front, front - corner, back + corner, back], [corner, 0, 0, corner]])
    left = along + 1j * (half_width - inset)
    return np.concatenate([left, left[::-1].conj()])


BODY = _rounded(-2.2, 2.2, 0.86, 0.3)
BELT = _rounded(-1.8, 1.1, 0.78, 0.2)
ROOF = _rounded(-1.2, 0.3, 0.62, 0.12)
SILL_HEIGHT, BELT_HEIGHT, ROOF_HEIGHT = 0.25, 0.85, 1.4


def frames(seconds: float = VIDEO_SECONDS) -> Iterator[np.ndarray]:
    """BGR pictures, FPS a second."""
    scenery, signals = draw_scenery(), greens()
    times = np.arange(round(seconds * FPS)) / FPS
    poses = [(car, *car.poses(times)) for car in cars("video")]
    for frame, time in enumerate(times):
        image = scenery.copy()
        for car, centres, headings in poses:
            if car.time[0] <= time <= car.time[-1]:
                _draw_car(image, centres[frame], headings[frame], PAINTS[car.number % len(PAINTS)])
        _draw_signals(image, signals, time)
        yield image


def render_video(path: Path, seconds: float = VIDEO_SECONDS) -> None:
    """Write H.264, with a key frame every two seconds as a camera would."""
    with av.open(path, "w") as container:
        stream = container.add_stream(
            "libx264", FPS, {"preset": "superfast", "crf": "24", "g": str(2 * FPS), "bf": "0"}
        )
        encoder = stream.codec_context
        encoder.width, encoder.height = CAMERA.picture
        encoder.thread_count = 2  # the pictures depend on it, and should not depend on the machine
        for image in tqdm(frames(seconds), "Drawing", round(seconds * FPS), leave=False, disable=None):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())


def learning_tracks() -> Tracks:
    """Simulated boxes in the video's pixels, with a tracker's jitter."""
    random, rows = np.random.default_rng(0), []
    heights = np.repeat([0, BELT_HEIGHT, ROOF_HEIGHT], len(BODY))
    for car in cars("learning"):
        times = np.arange(np.ceil(car.time[0] * FPS), car.time[-1] * FPS) / FPS
        centres, headings = car.poses(times)
        corners = pixels(centres[:, None] + headings[:, None] * np.concatenate([BODY, BODY, ROOF]), heights)
        low, high = (
            edge.clip(0, CAMERA.picture) for edge in (corners.min(axis=1) - 1, corners.max(axis=1) + 1)
        )
        seen = (high - low > 8).all(axis=1)
        xy = low + (high - low) * (0.5, 1) + random.normal(0, 0.5, low.shape)
        rows.append(np.column_stack([times, np.full(len(times), car.number), xy, high - low])[seen])
    table = np.concatenate(rows)
    time, number, xy, extent = map(np.copy, np.hsplit(table[table[:, 0].argsort(kind="stable")], (1, 2, 4)))
    numbers, track = np.unique(number[:, 0], return_inverse=True)
    ids, classes = [f"{number + 1:.0f}" for number in numbers], ["vehicle"] * len(numbers)
    return Tracks(0, LEARNING_SECONDS, ids, classes, track, time[:, 0], xy, extent, CAMERA.picture)


def _draw_car(image: np.ndarray, centre: complex, heading: complex, paint: tuple[int, int, int]) -> None:
    body, belt, roof = (centre + heading * outline for outline in (BODY, BELT, ROOF))
    fill(image, pixels(body), TYRES)
    solid(image, body, body, (SILL_HEIGHT, BELT_HEIGHT), paint, [0.92 * level for level in paint])
    solid(image, belt, roof, (BELT_HEIGHT, ROOF_HEIGHT), GLASS, paint)


def _draw_signals(image: np.ndarray, signals: np.ndarray, time: float) -> None:
    """A lamp for each lane, on a post beside the stop line."""
    for arm, quarter in enumerate(QUARTERS):
        post = -KERB - 2 + STOP_LINE * 1j
        fill(image, pixels(quarter * (post + rectangle(-0.9, 0.9, -0.42, 0.42)), 0.6), TYRES)
        for lane in 0, 1:
            start, end = signals[(signals[:, 2:] == (arm, lane)).all(axis=1), :2].T
            since_green = np.where(start <= time, time - end, np.inf).min(initial=np.inf)
            colour = GREEN if since_green < 0 else AMBER if since_green < AMBER_SECONDS else RED
            fill(image, pixels(quarter * circle(post + 0.9 * lane - 0.45, 0.13), 0.6), colour)

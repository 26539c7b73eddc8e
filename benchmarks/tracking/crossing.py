"""A vehicle that is in the picture for only a second and a half."""

import cv2
import numpy as np

from benchmarks.tracking.common import VIDEO, networks, print_table
from tracking.follower import Follower
from tracking.frames import Frame
from tracking.tracks import concatenate
from tracking.video import read_recording


def crossings(detector, tries):
    """A real car is pasted across a real road in 1.5 s. For each try, the share that each track covers."""
    pictures = list(read_recording([VIDEO / "Testvideo_FR20_2020-02-20_13-11-00.mp4"]))
    road, car = pictures[0].image, pictures[150].image[208:350, 55:327]
    (height, width), top = car.shape[:2], 380
    for enters in 1.5 + np.arange(tries) / tries * detector.interval:
        follower, batches = Follower(detector), []
        for time in np.arange(0, 4.5, 0.04).tolist():
            shift = np.array([[1, 0, (time - enters) / 1.5 * (road.shape[1] + width) - width], [0, 1, top]])
            picture = cv2.warpAffine(
                car, shift, road.shape[1::-1], road.copy(), borderMode=cv2.BORDER_TRANSPARENT
            )
            batches += follower.push(Frame.from_image(time, picture))
        tracks = concatenate([*batches, *follower.finish()])
        near = np.abs(tracks.xy[:, 1] - top - height) < height / 2
        yield [np.ptp(tracks.time[tracks.track == track]) / 1.5 for track in np.unique(tracks.track[near])]


def main(_folder):
    rows = []
    for name, detector in networks().items():
        tries = list(crossings(detector, 12))
        covered = [100 * max(shares, default=0.0) for shares in tries]
        rows.append([name, sum(len(shares) == 1 for shares in tries), min(covered), np.mean(covered)])
    header = ["Method", "One track, of 12 tries", "Least % of the crossing", "Mean %"]
    print_table("A car that crosses the picture in 1.5 s", header, rows)

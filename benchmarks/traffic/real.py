"""What is learned from the real tracks, and how far Zhengzhou's inferred phases follow its lights."""

from collections import Counter

import numpy as np
import polars as pl

from benchmarks.traffic.junctions import DATA
from benchmarks.traffic.scores import best_renaming
from detectors.traffic.mining import mine
from oddlane.summary import describe_findings, describe_rules
from streams.replay import replay
from tracking.tables import read_tracks

FOLDER = DATA / "trajectories"
ZHENGZHOU, FPS = "zhengzhou-drone.txt.gz", 30
LAYOUTS = {
    ZHENGZHOU: (["frame", "track_id", "x", "y"], FPS),
    "karlsruhe-k733.csv.gz": (),
    "qmul-junction.csv.gz": (),
    "ngsim-box-paths.csv.gz": (),
}


def share_right(states):
    """Of the frames in which one road has the green. Lights 0 and 2 face one road, 1 and 3 the other."""
    table = pl.read_csv(FOLDER / ZHENGZHOU, separator="\t", has_header=False).to_numpy()
    frames, light, colour = (table[:, column].astype(float) for column in (0, 7, 8))
    first, second = (set(frames[(light % 2 == road) & (colour == 0)]) for road in (0, 1))
    overlaps = Counter()
    for road, green in enumerate((first - second, second - first)):
        seconds = np.array(list(green)) / FPS
        for state in states:
            overlaps[road, state.state] += np.sum((state.start <= seconds) & (seconds < state.end))
    return best_renaming(overlaps) / len(first ^ second)


def main():
    for name, layout in LAYOUTS.items():
        tracks = read_tracks(FOLDER / name, *layout)
        rules = mine(tracks)
        found = replay(name, [tracks], rules)
        print(name, describe_rules(rules), *describe_findings(found, rules), sep="\n")
        if name == ZHENGZHOU:
            print(f"Signal state right for {share_right(found.signal_states):.0%} of green time")


if __name__ == "__main__":
    main()

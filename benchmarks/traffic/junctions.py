"""The junctions that accuracy is measured on: those beside the checkout, and the simulated scenes."""

from pathlib import Path

from benchmarks.scenes.catalogue import SCENES
from benchmarks.scenes.recording import write_scene
from tracking.tables import read_tracks

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
REFERENCE = ("cross", "tee", "skew-pixels")
NAMES = (*REFERENCE, "cvrr-cross", *SCENES)


def load(name, seed=0):
    """The tracks to learn from, the tracks to check, and the prefix of their truth files."""
    if name == "cvrr-cross":
        tracks = read_tracks(DATA / "trajectories" / f"{name}.csv.gz")
        return tracks, tracks, DATA / "trajectories" / name
    folder = DATA / "simulated" if name in REFERENCE else ROOT / "out" / f"scenes-{seed}"
    if name in SCENES and not (folder / f"{name}-check.truth.csv").exists():
        write_scene(name, SCENES[name], folder, seed=seed)
    learn, check = (read_tracks(folder / f"{name}-{part}.csv.gz") for part in ("learn", "check"))
    return learn, check, folder / f"{name}-check"

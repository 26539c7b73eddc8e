"""Draw each level's ROC curve on the simulated scenes, by turning the sensitivity from 0 to 1."""

from collections import defaultdict
from statistics import mean

import click
import matplotlib.pyplot as plt

from benchmarks.scenes.catalogue import SCENES
from benchmarks.traffic.junctions import ROOT, load
from benchmarks.traffic.scores import LEVELS, measure
from detectors.traffic.mining import mine
from detectors.traffic.rules import revise
from detectors.traffic.site import Site
from oddlane.summary import LEVEL_WORDS
from streams.replay import replay

SENSITIVITIES = (0, 0.25, 0.5, 0.75, 1)


@click.command(help=__doc__)
@click.option("--seed", default=2)
def main(seed):
    points = defaultdict(list)
    for name in (name for name, scene in SCENES.items() if "violations" not in scene.then):
        learn, check, truth = load(name, seed)
        rules = mine(learn)
        for sensitivity in SENSITIVITIES:
            figures = measure(replay(name, [check], revise(rules, Site(sensitivity=sensitivity))), truth)
            for level in figures.keys() & LEVELS:
                points[level, sensitivity].append((100 * figures[f"false {level}"], 100 * figures[level]))

    figure, panels = plt.subplots(1, 3, figsize=(10, 3.4), sharex=True, sharey=True, layout="constrained")
    for level, panel in zip(LEVELS, panels, strict=True):
        curve = [tuple(map(mean, zip(*points[level, s], strict=True))) for s in SENSITIVITIES]
        panel.plot(*zip(*curve, strict=True), color="grey", clip_on=False)
        for sensitivity, point in zip(SENSITIVITIES, curve, strict=True):
            print(f"{level} at {sensitivity}: {point[1]:.1f}% found, {point[0]:.3f}% false alarms")
            panel.plot(
                *point, "o", color=plt.cm.viridis(float(sensitivity)), label=sensitivity, clip_on=False
            )
        panel.set(title=LEVEL_WORDS[level], xlabel="normal vehicles with a false alarm, %")
        panel.grid(alpha=0.3)
    panels[0].set(ylabel="offenders found, %", xlim=(-0.005, 0.15), ylim=(None, 101))
    panels[-1].legend(title="sensitivity", loc="lower right")
    figure.savefig(ROOT / "docs" / "pictures" / "roc.png", dpi=100)


if __name__ == "__main__":
    main()

"""Mine one hour of each junction, replay another, and print the figures as a table."""

import click

from benchmarks.traffic.junctions import NAMES, load
from benchmarks.traffic.scores import measure
from detectors.traffic.mining import mine
from streams.replay import BATCH_SECONDS, replay

COLUMNS = {
    **dict.fromkeys(["point", "sequence", "cooccurrence"], "{:.0%}"),
    "false alarms": "{:.2%}",
    **dict.fromkeys(["right level", "right kind"], "{:.0%}"),
    "repeats": "{:.2f}",
    "delay": "{:.1f} s",
    **dict.fromkeys(["phases", "movements", "routes"], "{:.1%}"),
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--seed", default=2, help="Of the simulated scenes.")
def main(names, seed):
    print("| junction |", " | ".join(COLUMNS), "| health alerts |\n|", "--- |" * (len(COLUMNS) + 2))
    for name in names or NAMES:
        learn, check, truth = load(name, seed)
        found = replay(name, check.batches(BATCH_SECONDS), mine(learn))
        figures = measure(found, truth)
        cells = (form.format(figures[key]) if key in figures else "" for key, form in COLUMNS.items())
        alerts = sum(anomaly.level == "health" for anomaly in found.anomalies)
        print(f"| {name} |", " | ".join(cells), f"| {alerts} |", flush=True)


if __name__ == "__main__":
    main()

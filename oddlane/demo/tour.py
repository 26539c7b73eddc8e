"""The demo's steps. Past the drawing of the video, they are those of `oddlane mine` and `oddlane replay`."""

from pathlib import Path

import click

from detectors.traffic.mining import mine
from oddlane.demo.traffic import LEARNING_SECONDS, VIDEO_SECONDS
from oddlane.demo.video import learning_tracks, render_video
from oddlane.inputs import read_inputs
from oddlane.replaying import replay_into
from oddlane.sensors.demo import run_demo


def show_junction(folder: Path) -> None:
    _step(1, f"Learning a junction from {LEARNING_SECONDS // 60} minutes of simulated tracks, with no labels")
    rules = mine(learning_tracks())

    video = folder / "junction.mp4"
    _step(2, f"Drawing {VIDEO_SECONDS} s of new traffic there, in which three drivers break the rules")
    render_video(video)

    _step(3, "Detecting, tracking and scoring that video")
    batches = read_inputs([video], columns=None, fps=None, detector="motion")
    found, summary = replay_into(folder, "demo", batches, rules, videos=[video])
    click.echo(summary)
    for anomaly in found.anomalies:
        click.echo(f"At {int(anomaly.start)} s: {anomaly.explanation}")


def show_sensors(folder: Path) -> None:
    click.echo()
    _step(4, "Finding the faulty nodes in a simulated sensor network")
    click.echo(run_demo(folder))


def _step(number: int, text: str) -> None:
    click.secho(f"{number}/4 {text}", bold=True)

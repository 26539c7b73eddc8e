"""`oddlane sensors`."""

import re
from pathlib import Path
from typing import Any, BinaryIO

import click

from oddlane.deployment.options import metrics_port_option, settings_option
from oddlane.options import _together, columns_option, output_options

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _window(_context: click.Context, _option: click.Parameter, text: str) -> int:
    match = re.fullmatch(r"(\d{1,9}) ?([a-z]+)", text.lower())
    seconds = int(match[1]) * SECONDS.get(match[2], 0) if match else 0
    if not 0 < seconds <= 366 * 86400:
        raise click.BadParameter("give a length from 1s to 366d, such as 10m, 4h or 1d")
    return seconds


def _channels(_context: click.Context, _option: click.Parameter, text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise click.BadParameter("name each channel once, such as temperature,humidity")
    return names


def _clusters(_context: click.Context, _option: click.Parameter, text: str) -> str | int:
    if text not in ("gap", "eigenvalues") and not re.fullmatch(r"[1-9]\d?", text):
        raise click.BadParameter("give gap, eigenvalues or a number from 1 to 99")
    return int(text) if text.isdigit() else text


reading_options = _together(
    click.option(
        "--channels", required=True, metavar="A,B,...", callback=_channels, help="The columns to watch."
    ),
    click.option("--window", default="1d", show_default=True, callback=_window, help="Time per ellipsoid."),
    click.option(
        "--network", default="sensors", show_default=True, help="Names the nodes that are compared."
    ),
    click.option("--node", metavar="NAME", help="All the readings are this one node's."),
    columns_option,
)

method_options = _together(
    click.option(
        "--measure",
        type=click.Choice(["focal", "compound", "energy", "bhattacharyya"]),
        default="focal",
        show_default=True,
        help="How ellipsoids are compared.",
    ),
    click.option(
        "--clustering",
        type=click.Choice(["single-linkage", "clodd"]),
        default="single-linkage",
        show_default=True,
        help="How they are clustered.",
    ),
    click.option(
        "--clusters",
        metavar="[gap|eigenvalues|N]",
        default="gap",
        show_default=True,
        callback=_clusters,
        help="How many clusters there are.",
    ),
    click.option(
        "--plain", is_flag=True, help="As in the paper: report whatever is outside the largest cluster."
    ),
)


@click.group(
    epilog="Example: oddlane sensors replay readings.csv --channels temperature,humidity --out results"
)
def sensors() -> None:
    """Find the faulty nodes of a sensor network."""


@sensors.command(
    epilog="Example: oddlane sensors replay readings.csv --channels temperature,humidity --out results"
)
@click.argument("file", type=click.Path(path_type=Path))
@reading_options
@method_options
@output_options("Folder for report.html, anomalies.jsonl and clusters.jsonl.")
def replay(
    file: Path,
    channels: list[str],
    window: int,
    network: str,
    node: str | None,
    columns: list[str] | None,
    out: Path,
    force: bool,
    **method: Any,
) -> None:
    """Judge a table of recorded readings, with a column for the time, the node and each channel."""
    from detectors.sensors.clustering import Method
    from detectors.sensors.node import Gateway
    from oddlane.output import new_folder
    from oddlane.sensors.results import write_results
    from streams.sensors.table import read_readings

    gateway = Gateway(network, channels, window)
    with new_folder(out, force) as folder:
        readings = read_readings(file, channels, columns, node)
        click.echo(write_results(folder, file.name, readings, gateway, Method(**method)))
    click.echo(f"Report: {out / 'report.html'}")


@sensors.command(
    epilog="Example: read-sensors | oddlane sensors node --channels temperature,humidity --network lab"
)
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--mqtt-topic", metavar="FILTER", help="Take JSON readings from MQTT, such as lab/+/readings.")
@click.option(
    "--to", type=click.Choice(["kafka", "mqtt"]), default="kafka", show_default=True, help="Where to publish."
)
@reading_options
@settings_option
@metrics_port_option(9473)
def node(
    file: BinaryIO,
    mqtt_topic: str | None,
    to: str,
    channels: list[str],
    window: int,
    network: str,
    node: str | None,
    columns: list[str] | None,
    settings_file: Path | None,
    metrics_port: int,
) -> None:
    """Publish each node's ellipsoid once a window, and its outlying readings at once.

    Readings come in order of time from FILE or standard input, as CSV or JSON lines, or from an MQTT topic.
    """
    from detectors.sensors.node import Gateway
    from oddlane.settings import load_settings
    from streams.monitoring import log, monitored, run_until_signalled
    from streams.sensors.lines import Parser
    from streams.sensors.mqtt import Mqtt
    from streams.sensors.node import from_file, from_mqtt, run_node
    from streams.sensors.outbox import Outbox

    if to == "mqtt" and set(network) & set("/+#"):
        raise click.BadParameter("a name in an MQTT topic cannot hold /, + or #", param_hint="--network")
    settings = load_settings(settings_file)
    url, prefix = settings.sensors.mqtt_url, settings.kafka.prefix
    gateway, parser, outbox = (
        Gateway(network, channels, window),
        Parser(channels, columns, node),
        Outbox(network),
    )

    async def main() -> None:
        if mqtt_topic:
            source = from_mqtt(
                Mqtt(url, health, f"{prefix}-node-{network}-{mqtt_topic}", (mqtt_topic,)), parser
            )
        else:
            source = from_file(file.fileno(), parser)
        if to == "mqtt":
            await run_node(source, gateway, outbox, outbox.send_to_mqtt(Mqtt(url, health), prefix))
        else:
            await run_node(source, gateway, outbox, outbox.send_to_kafka(settings.kafka, health))

    with monitored(settings.metrics.host, metrics_port) as health:
        run_until_signalled(main)
    log.info("took %s", gateway.account())


@sensors.command(epilog="Example: oddlane sensors worker --settings /etc/oddlane/oddlane.toml")
@method_options
@settings_option
@metrics_port_option(9472)
def worker(settings_file: Path | None, metrics_port: int, **method: Any) -> None:
    """Judge the ellipsoids topic window by window, and publish clusters and anomalies.

    With mqtt_url in the settings, it also takes what nodes publish to MQTT.
    """
    from detectors.sensors.clustering import Method
    from oddlane.settings import load_settings
    from streams.monitoring import monitored, run_until_signalled
    from streams.sensors.worker import sensor_job
    from streams.worker.runner import run_worker

    settings = load_settings(settings_file)
    grace, url = settings.sensors.grace_seconds, settings.sensors.mqtt_url
    with monitored(settings.metrics.host, metrics_port) as health:
        job = sensor_job(Method(**method), grace, url, settings.kafka.prefix, health)
        run_until_signalled(lambda: run_worker(job, settings, health))

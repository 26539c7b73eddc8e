"""The output folder of a sensor replay."""

from collections import Counter
from pathlib import Path

import msgspec

from detectors.anomaly import Anomaly, last_revisions
from detectors.sensors.clustering import Method
from detectors.sensors.messages import Clusters
from detectors.sensors.node import Gateway, Readings
from oddlane.output import write_anomalies
from oddlane.report.page import render
from oddlane.report.words import plural
from oddlane.sensors.drawing import draw_health, draw_window
from streams.sensors.replay import replay
from tracking.errors import InputError

MOST_WINDOWS = 8
MOST_ROWS = 200
MOST_LINES = 10


def write_results(folder: Path, source: str, readings: Readings, gateway: Gateway, method: Method) -> str:
    """Replay the readings into `folder`, and return a few lines that say what was found."""
    published = list(replay(readings, gateway, method))
    history = [message for message in published if isinstance(message, Clusters)]
    anomalies = last_revisions(message for message in published if isinstance(message, Anomaly))
    if not history:
        raise InputError(f"{source} has {gateway.account()}")
    faults = [anomaly for anomaly in anomalies if anomaly.level in ("node", "group")]
    silences, outliers = ([a for a in anomalies if a.level == level] for level in ("health", "reading"))
    note = _note(history)
    page = render(
        "sensors.html",
        package="oddlane.sensors",
        source=source,
        gateway=gateway,
        history=history,
        note=note,
        faults=faults,
        silences=silences,
        outliers=outliers,
        most_rows=MOST_ROWS,
        health=draw_health(history),
        windows=[(clusters, draw_window(clusters)) for clusters in _telling_windows(history, faults)],
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    (folder / "clusters.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(history))
    write_anomalies(folder, anomalies)

    faulty = plural(len({fault.node for fault in faults}), "faulty node")
    lines = [
        f"{gateway.account()} in {plural(len(history), 'window')}.",
        f"Found {faulty}, {plural(len(silences), 'silence')} "
        f"and {plural(len(outliers), 'burst')} of outlying readings.",
        *(f"  {fault.explanation}" for fault in faults[:MOST_LINES]),
        f"  ... and {len(faults) - MOST_LINES:,} more" if len(faults) > MOST_LINES else "",
        note,
    ]
    return "\n".join(filter(None, lines))


def _note(history: list[Clusters]) -> str:
    """Why finding nothing may not mean that all is well."""
    states = Counter(view.state for clusters in history for view in clusters.nodes)
    if states["sparse"] > states.total() / 2:
        return "Most windows hold too few readings to be judged: choose a longer --window."
    if not states["healthy"]:
        return "Still learning: until nodes have a day of history, only gross faults are found."
    if max(len(clusters.nodes) for clusters in history) < 3:
        return "With fewer than three nodes, an offset or a drift cannot be told from the weather."
    return ""


def _telling_windows(history: list[Clusters], faults: list[Anomaly]) -> list[Clusters]:
    """Those in which most faults begin, and the fullest of the rest."""
    onsets = Counter(fault.start for fault in faults)
    ranked = sorted(
        history, key=lambda clusters: (onsets[clusters.start], len(clusters.nodes), clusters.start)
    )
    return sorted(ranked[-min(MOST_WINDOWS, len(onsets) + 1) :], key=lambda clusters: clusters.start)

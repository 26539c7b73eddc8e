"""The in-process runner for recordings: the same processor as the Kafka worker's, with no server."""

from collections.abc import Iterable

from detectors.anomaly import last_revisions
from detectors.traffic.events import Findings
from detectors.traffic.junction import Junction
from detectors.traffic.rules import Rules
from tracking.tracks import Tracks

BATCH_SECONDS = 300.0  # long enough for NumPy to pay off; it changes no result


def replay(source: str, batches: Iterable[Tracks], rules: Rules | None) -> Findings:
    """The journeys, the signal states and the last revision of each anomaly."""
    junction, kept = Junction(source, rules), Findings()

    def keep(found: Findings) -> None:
        kept.extend(
            Findings(journeys=found.journeys, signal_states=found.signal_states, anomalies=found.anomalies)
        )

    for batch in batches:
        keep(junction.process(batch))
    keep(junction.finish())
    kept.anomalies = last_revisions(kept.anomalies)
    return kept

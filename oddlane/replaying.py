"""A whole replay: mine if need be, score, and write the output folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectors.traffic.events import Findings
from detectors.traffic.rules import Rules, encode_rules, revise
from detectors.traffic.site import Site
from detectors.traffic.support import TooFewVehicles
from oddlane.inputs import with_progress
from oddlane.report.traffic import write_report
from oddlane.results import write_results
from oddlane.summary import caveats, describe_findings, describe_rules, mismatch
from streams.replay import BATCH_SECONDS, replay
from tracking.tracks import Tracks, concatenate, trusted


def replay_into(
    folder: Path,
    source: str,
    batches: Sequence[Tracks],
    rules: Rules | None,
    *,
    site: Site | None = None,
    videos: Sequence[Path] = (),
    annotate: bool = False,
    fps: float | None = None,
) -> tuple[Findings, str]:
    """The findings and their summary. Without `rules`, they are mined from the same tracks."""
    tracks, note = concatenate(batches), None
    if rules is None:
        from detectors.traffic.mining import mine  # slow to import, and not needed with rules at hand

        try:
            rules = mine(trusted(batches), site)
        except TooFewVehicles as error:
            note = f"{error} Nothing was judged."
    elif site:
        rules = revise(rules, site)
    if rules:
        note = " ".join(filter(None, [mismatch(rules, tracks), caveats(rules)])) or None
        (folder / "rules.json").write_bytes(encode_rules(rules))

    pieces = (piece for batch in batches for piece in batch.batches(BATCH_SECONDS))
    found = replay(source, with_progress("Scoring", pieces, tracks.end - tracks.start), rules)
    write_results(folder, found, rules)
    if videos:
        from tracking.tables import write_tracks

        write_tracks(batches, folder / "tracks.csv")
    footage: dict[str, Any] = {"videos": videos, "annotate": annotate, "fps": fps}
    write_report(folder, source=source, tracks=tracks, rules=rules, findings=found, note=note, **footage)
    lines = [describe_rules(rules), *describe_findings(found, rules)] if rules else []
    return found, "\n".join(filter(None, [*lines, note]))

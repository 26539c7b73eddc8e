"""What `mine` and `replay` say in the terminal and at the top of the report."""

from collections import Counter

from detectors.traffic.events import Findings
from detectors.traffic.rules import Rules
from detectors.traffic.support import SETTLED_VEHICLES
from detectors.traffic.zones import ZoneMap
from tracking.tracks import Tracks

LEVEL_WORDS = {"point": "point", "sequence": "sequence", "cooccurrence": "co-occurrence"}


def describe_rules(rules: Rules) -> str:
    signal = rules.signal
    phases = (
        f"{len(signal.phases)} signal phases in a cycle of {signal.cycle_seconds:.0f} s"
        if signal
        else "no phases found"
    )
    parts = (
        f"{len(things)} {name}"
        for name, things in (("arms", rules.arms), ("lanes", rules.lanes), ("routes", rules.routes))
    )
    return f"Rules from {rules.basis.vehicles:,} vehicles: {', '.join(parts)}, {phases}."


def caveats(rules: Rules) -> str | None:
    """What the rules cannot be trusted to say."""
    notes, basis = [], rules.basis
    if basis.provisional:
        minutes = max(1, (basis.end - basis.start) / 60)
        notes.append(
            f"These rules are provisional: they rest on {basis.vehicles} vehicles in "
            f"{minutes:.0f} min, so turns from little-used lanes are not judged. "
            f"About {SETTLED_VEHICLES} vehicles settle them."
        )
    if rules.unjudged:
        kinds = ", ".join(kind.replace("_", " ") for kind in rules.unjudged)
        notes.append(f"Not judged, because the traffic seen cannot tell them from what is usual: {kinds}.")
    if unmatched := rules.unmatched():
        notes.append(
            f"These corrections match nothing and have no effect: {'; '.join(unmatched)}. "
            f"The arms are {', '.join(arm.name for arm in rules.arms)}, "
            f"and a route is written {rules.routes[0].name}."
        )
    return " ".join(notes) or None


def mismatch(rules: Rules, tracks: Tracks) -> str | None:
    """A warning if the rules seem to be of another view. Scoring would find nothing, and look all clear."""
    first = tracks.between(tracks.start, tracks.time[0] + 120) if len(tracks) else tracks
    rescaled = rules.picture and tracks.picture not in (None, rules.picture)
    if len(first.ids) < 5 or rescaled or ZoneMap(rules).share_on_road(first) > 0.25:
        return None
    return "Hardly any track touches the lanes of these rules. Are they of another camera, or in other units?"


def describe_findings(found: Findings, rules: Rules) -> list[str]:
    counted = sum(journey.movement is not None for journey in found.journeys)
    lines = [f"{len(found.journeys):,} road users followed, {counted:,} of them counted under a movement."]
    for level, word in LEVEL_WORDS.items():
        if level == "cooccurrence" and not rules.signal:
            lines.append(f"    - {word} is not judged, as no phases were found")
            continue
        kinds = Counter(
            anomaly.kind.replace("_", " ") for anomaly in found.anomalies if anomaly.level == level
        )
        detail = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        lines.append(f"{kinds.total():>5} {word}" + (f" ({detail})" if detail else ""))
    return lines + [anomaly.explanation for anomaly in found.anomalies if anomaly.level == "health"][:5]

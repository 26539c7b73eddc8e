"""The life of a node's anomalies: each is opened once, revised while it lasts, and closed."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from detectors.anomaly import Anomaly, Level, anomaly_id
from detectors.sensors.judgement import Verdict
from detectors.sensors.messages import Summary

NAMED_COMPANIONS = 5


@dataclass
class Incidents:
    """Each node has at most one that is open. The methods return what to publish."""

    network: str
    open: dict[str, Anomaly] = field(default_factory=dict)

    def is_silent(self, node: str) -> bool:
        return node in self.open and self.open[node].level == "health"

    def fault(self, summary: Summary, verdict: Verdict, now: float) -> list[Anomaly]:
        node, fault = summary.node, verdict.fault
        level: Level = "group" if verdict.companions else "node"
        channel = summary.channels[fault.channel]
        earlier = self.open.get(node)
        self.open[node] = Anomaly(
            version=1,
            id=earlier.id if earlier else anomaly_id(self.network, node, "fault", summary.start),
            revision=earlier.revision + 1 if earlier else 0,
            open=True,
            source=self.network,
            level=level,
            kind=fault.kind,
            start=earlier.start if earlier else summary.start,
            end=summary.end,
            detected_at=earlier.detected_at if earlier else now,
            score=round(fault.severity / (1 + fault.severity), 3),
            explanation=f"Node {node}'s {channel} {fault.description}.{_company(verdict.companions)}",
            node=node,
            channel=channel,
        )
        return [self.open[node]]

    def silence(self, node: str, since: float, now: float) -> list[Anomaly]:
        closed = self.close(node)
        self.open[node] = Anomaly(
            version=1,
            id=anomaly_id(self.network, node, "silent", since),
            revision=0,
            open=True,
            source=self.network,
            level="health",
            kind="silent",
            start=since,
            end=now,
            detected_at=now,
            score=1,
            explanation=f"Node {node} has stopped sending complete readings: check its power and link.",
            node=node,
        )
        return [*closed, self.open[node]]

    def close(self, node: str, end: float | None = None) -> list[Anomaly]:
        if (anomaly := self.open.pop(node, None)) is None:
            return []
        return [
            replace(
                anomaly, revision=anomaly.revision + 1, open=False, end=anomaly.end if end is None else end
            )
        ]


def _company(companions: list[str]) -> str:
    if not companions:
        return ""
    if len(companions) == 1:
        return f" The same goes for node {companions[0]}: look for a common cause."
    named, rest = companions[:NAMED_COMPANIONS], companions[NAMED_COMPANIONS:]
    last = f"{len(rest)} more" if rest else named.pop()
    return f" The same goes for nodes {', '.join(named)} and {last}: look for a common cause."

"""One window of one network: its clusters, and which nodes are faulty alone or together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detectors.sensors.baseline import DAY, Baseline, Climate
from detectors.sensors.clustering import Clustering, Method, cluster
from detectors.sensors.diagnosis import Fault, diagnose
from detectors.sensors.measures import MEASURES, Dissimilarity
from detectors.sensors.messages import NodeView, Summary
from detectors.sensors.robust import median
from detectors.sensors.symptoms import Observed
from detectors.sensors.vat import vat_image
from tracking.tracks import Floats

FEWEST_READINGS = 3
"""With fewer, one corrupt packet would be taken for the node's state."""


@dataclass(frozen=True)
class Verdict:
    fault: Fault
    companions: list[str]
    """The other nodes of its group."""


@dataclass(frozen=True)
class Judgement:
    views: list[NodeView]
    eigenvalues: list[float]
    verdicts: dict[str, Verdict | None]
    """None for a node that is well; absent for one that cannot be judged."""


def judge(summaries: Sequence[Summary], past: Baseline, climate: Climate, method: Method) -> Judgement:
    """`past` has a row for each summary. It and `climate` learn from the window."""
    judged = [i for i, summary in enumerate(summaries) if method.plain or summary.count >= FEWEST_READINGS]
    grown = method.plain | (past.windows * (summaries[0].end - summaries[0].start) >= DAY)
    faults: dict[int, Fault] = {}
    if judged and not method.plain:
        rows = past[judged]
        found = diagnose(Observed.of([summaries[i] for i in judged]), rows, climate)
        faults, past[judged] = {judged[row]: fault for row, fault in found.items()}, rows

    means, covariances = np.array([s.mean for s in summaries]), np.array([s.covariance for s in summaries])
    units = np.where(climate.variance > 0, np.sqrt(climate.variance), 1)
    between = MEASURES[method.measure](means / units, covariances / np.outer(units, units))
    clustering = cluster(between, len(summaries), method)
    if method.plain:
        faults = _set_apart(means, covariances, clustering)
        groups = {i: np.flatnonzero(clustering.labels == clustering.labels[i]).tolist() for i in faults}
    else:
        groups = _groups(faults, between, past.astray)

    verdicts: dict[str, Verdict | None] = {summaries[i].node: None for i in judged}
    for i, fault in faults.items():
        verdicts[summaries[i].node] = Verdict(fault, [summaries[j].node for j in groups[i] if j != i])
    states = dict.fromkeys(range(len(summaries)), "sparse")
    states |= {i: "healthy" if grown[i] else "learning" for i in judged}
    states |= {i: fault.kind for i, fault in faults.items()}
    views = [
        _view(summaries[i], int(clustering.labels[i]), float(link), states[i])
        for i, link in zip(clustering.vat.order, clustering.vat.links, strict=True)
    ]
    return Judgement(views, clustering.eigenvalues.tolist(), verdicts)


def _set_apart(means: Floats, covariances: Floats, clustering: Clustering) -> dict[int, Fault]:
    """The paper's rule: whatever lies outside the largest cluster."""
    main = clustering.labels == 0
    deviations = np.sqrt(covariances.diagonal(0, 1, 2))
    mean, deviation = median(means[main], 0), median(deviations[main], 0)
    distances = np.hypot(means - mean, deviations - deviation) / deviation.clip(1e-30)
    faults = {}
    for i in map(int, np.flatnonzero(~main)):
        k = int(distances[i].argmax())
        own, theirs = f"{means[i, k]:.4g} ± {deviations[i, k]:.2g}", f"{mean[k]:.4g} ± {deviation[k]:.2g}"
        description = f"stands apart: it reads {own}, and the largest cluster {theirs}"
        faults[i] = Fault("apart", k, float(distances[i, k]), description)
    return faults


def _groups(faults: dict[int, Fault], between: Dissimilarity, astray: Floats) -> dict[int, list[int]]:
    """The third order: nodes that got the same fault within a day of each other, and whose ellipsoids are
    nearer to each other than to any sound node's."""
    if not faults:
        return {}
    faulty = np.array(list(faults))
    sound = np.setdiff1d(np.arange(len(astray)), faulty)
    to_sound = np.array([between(i, sound).min(initial=np.inf) for i in faulty[:, None]])
    symptoms = np.array([f"{fault.kind} {fault.channel}" for fault in faults.values()])
    alike = vat_image(between, faulty) < np.minimum.outer(to_sound, to_sound)
    alike &= symptoms[:, None] == symptoms
    alike &= np.abs(astray[faulty, None] - astray[faulty]) <= DAY
    return {i: faulty[row].tolist() for i, row in zip(faults, alike, strict=True)}


def _view(summary: Summary, label: int, link: float, state: str) -> NodeView:
    deviation = summary.ellipsoid.deviation
    product = deviation[:2].prod() if len(deviation) > 1 else 0
    return NodeView(
        node=summary.node,
        cluster=label,
        link=link,
        mean=summary.mean,
        deviation=deviation.tolist(),
        correlation=min(1, max(-1, float(summary.covariance[0][1] / product))) if product else 0,
        state=state,
    )

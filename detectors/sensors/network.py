"""One network's processor: gathers its nodes' summaries by window, and judges each closed window."""

from dataclasses import dataclass, field

import msgspec
import numpy as np
from msgspec.structs import replace

from detectors.anomaly import Anomaly
from detectors.sensors.baseline import DAY, Baseline, Climate
from detectors.sensors.clustering import Method
from detectors.sensors.incidents import Incidents
from detectors.sensors.judgement import judge
from detectors.sensors.messages import MOST_NODES, Clusters, Summary, Watermark, check_summary
from tracking.errors import InputError

VERSION = 1
MOST_WAITING = 20_000
"""Summaries in open windows. Beyond this the oldest window is closed."""
SILENT_WINDOWS = 3
"""A node is silent once it has missed this many windows, or a day."""
RETIRED = 90 * DAY
"""A node that has been silent for this long is forgotten."""


@dataclass
class State:
    channels: list[str]
    window: float
    incidents: Incidents
    baseline: Baseline
    climate: Climate
    heard: dict[str, float] = field(default_factory=dict)
    """The end of each node's last judged window, in the order of the baseline's rows."""
    waiting: dict[float, dict[str, Summary]] = field(default_factory=dict)
    """The open windows, by their ends."""
    newcomers: set[str] = field(default_factory=set)
    """Nodes that are in open windows only."""
    judged_until: float = -np.inf


class Network:
    """The same messages in the same order give the same output, whenever it is saved and restored."""

    def __init__(self, name: str, method: Method, saved: bytes | None = None) -> None:
        self.name, self._method = name, method
        self.state = _decode(saved) if saved else None

    def process(self, message: Summary | Watermark) -> list[Clusters | Anomaly]:
        """Raises InputError, and changes nothing, for a message that cannot be used."""
        if message.network != self.name:
            raise InputError(f"a message of network {message.network!r} has the key {self.name!r}")
        if isinstance(message, Summary):
            return self._gather(message)
        if self.state is None or (message.idle and self.state.waiting):
            return []
        ends = sorted(end for end in self.state.waiting if end <= message.time)
        published = [found for end in ends for found in self._close(self.state, end)]
        return [*published, *_find_silent(self.state, message.time)] if message.idle else published

    def save(self) -> bytes:
        return msgspec.msgpack.encode([VERSION, self.state], enc_hook=_pack_array)

    def _gather(self, summary: Summary) -> list[Clusters | Anomaly]:
        check_summary(summary)
        width = len(summary.channels)
        state = self.state or State(
            summary.channels,
            summary.end - summary.start,
            Incidents(self.name),
            Baseline.blank(0, width),
            Climate.blank(width),
        )
        _check_belongs(summary, state)
        self.state = state
        if summary.node not in state.heard:
            state.newcomers.add(summary.node)
        window = state.waiting.setdefault(summary.end, {})
        window[summary.node] = _combine(window[summary.node], summary) if summary.node in window else summary
        if sum(map(len, state.waiting.values())) > MOST_WAITING:
            return self._close(state, min(state.waiting))
        return []

    def _close(self, state: State, end: float) -> list[Clusters | Anomaly]:
        summaries = [summary for _, summary in sorted(state.waiting.pop(end).items())]
        start, newest = end - state.window, max(summary.last for summary in summaries)
        incidents = state.incidents
        published: list[Clusters | Anomaly] = [*_find_silent(state, start), *_enrol(state, summaries)]
        row_of = {node: row for row, node in enumerate(state.heard)}
        rows = [row_of[summary.node] for summary in summaries]
        past = state.baseline[rows]
        judgement = judge(summaries, past, state.climate, self._method)
        state.baseline[rows], state.judged_until = past, end
        for summary in summaries:
            if incidents.is_silent(summary.node):
                published += incidents.close(summary.node, end=summary.first)
            if verdict := judgement.verdicts.get(summary.node):
                published += incidents.fault(summary, verdict, newest)
            elif summary.node in judgement.verdicts:
                published += incidents.close(summary.node)
        if newest > start + state.window / 2:  # a recording may end before most nodes have had their turn
            published += _find_silent(state, end)
        clusters = Clusters(
            version=1,
            network=self.name,
            start=start,
            end=end,
            channels=state.channels,
            measure=self._method.measure,
            nodes=judgement.views,
            silent=list(filter(incidents.is_silent, state.heard)),
            eigenvalues=judgement.eigenvalues,
        )
        return [*published, clusters]


def _check_belongs(summary: Summary, state: State) -> None:
    who, length = f"node {summary.node!r}", summary.end - summary.start
    if summary.channels != state.channels or length != state.window:
        raise InputError(
            f"{who} sends {','.join(summary.channels)} every {length:g} s, but its network has "
            f"{','.join(state.channels)} every {state.window:g} s; match that, or name another network"
        )
    if summary.end <= state.judged_until:
        raise InputError(f"{who} is late: its window has been judged; check its clock, or lengthen the grace")
    is_new = summary.node not in state.heard and summary.node not in state.newcomers
    if is_new and len(state.heard) + len(state.newcomers) >= MOST_NODES:
        raise InputError(f"{who} is one more than a network's limit of {MOST_NODES:,} nodes")


def _combine(earlier: Summary, later: Summary) -> Summary:
    """Two summaries of one node and window: pieces are merged, and of repeats the fuller one is kept."""
    if earlier.first <= later.last and later.first <= earlier.last:
        return later if later.count > earlier.count else earlier
    merged = earlier.ellipsoid.merge(later.ellipsoid)
    parts = zip(earlier.profile, later.profile, strict=True)
    return replace(
        earlier,
        first=min(earlier.first, later.first),
        last=max(earlier.last, later.last),
        count=earlier.count + later.count,
        mean=merged.mean.tolist(),
        covariance=merged.covariance.tolist(),
        jitter=np.average([earlier.jitter, later.jitter], 0, [earlier.count, later.count]).tolist(),
        profile=[
            np.mean([one, other], 0).tolist() if one and other else one or other for one, other in parts
        ],
    )


def _enrol(state: State, summaries: list[Summary]) -> list[Anomaly]:
    """Note who has been heard, give newcomers a baseline, and forget those that are long gone."""
    before, end = list(state.heard), summaries[0].end
    state.heard |= {summary.node: end for summary in summaries}
    state.newcomers.difference_update(state.heard)
    retired = [node for node, heard in state.heard.items() if heard < end - max(RETIRED, 10 * state.window)]
    for node in retired:
        del state.heard[node]
    if retired or len(state.heard) > len(before):
        kept = [row for row, node in enumerate(before) if node in state.heard]
        baseline = Baseline.blank(len(state.heard), len(state.channels))
        baseline[list(range(len(kept)))] = state.baseline[kept]
        state.baseline = baseline
    return [anomaly for node in retired for anomaly in state.incidents.close(node, end)]


def _find_silent(state: State, now: float) -> list[Anomaly]:
    patience = state.window * min(SILENT_WINDOWS, -(-DAY // state.window))
    return [
        anomaly
        for node, heard in state.heard.items()
        if heard + patience <= now and not state.incidents.is_silent(node)
        for anomaly in state.incidents.silence(node, heard, heard + patience)
    ]


def _pack_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_array(_type: type, packed: tuple[str, list[int], bytes]) -> np.ndarray:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _decode(saved: bytes) -> State | None:
    try:
        version, state = msgspec.msgpack.decode(saved, type=tuple[int, msgspec.Raw])
        if version != VERSION:
            raise ValueError(f"it has version {version}, and this Oddlane reads version {VERSION}")
        return msgspec.msgpack.decode(state, type=State | None, dec_hook=_unpack_array)
    except ValueError as error:
        raise InputError(f"a sensor network's checkpoint is unreadable: {error}") from None

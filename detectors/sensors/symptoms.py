"""The ways in which a channel goes wrong.

A severity is [node, channel], in multiples of what is tolerated. Every threshold is a ratio, or a multiple
of the channel's spread, which is its deviation over a week at a typical node. So units do not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detectors.sensors.baseline import DAY, Baseline, Mask, Trail
from detectors.sensors.messages import PARTS, Summary
from detectors.sensors.peers import Comparison
from detectors.sensors.robust import median, median_of_positive, typical_size
from tracking.tracks import Floats

FEWEST_READINGS = 10
"""Fewer say nothing about being stuck or noisy."""
FEWEST_PEERS = 5
"""Fewer cannot say what a node with no history should read."""
NOISE_RATIO = 3
"""Times its own usual jitter."""
LEAST_NOISE = 0.08
"""In spreads: less does no harm."""
SCATTERS = 3
LEAST_OFFSET = 0.35
"""In spreads."""
GROSS = 4
"""A severity that needs no time to prove itself."""


@dataclass(frozen=True)
class Observed:
    """One window's summaries, as arrays with a row for each node."""

    seconds: float
    count: Floats
    mean: Floats
    deviation: Floats
    jitter: Floats
    profile: Floats
    """[node, channel, part], NaN where the node sent nothing."""

    @classmethod
    def of(cls, summaries: Sequence[Summary]) -> "Observed":
        nothing = [np.nan] * len(summaries[0].channels)
        return cls(
            seconds=summaries[0].end - summaries[0].start,
            count=np.array([[summary.count] for summary in summaries], float),
            mean=np.array([summary.mean for summary in summaries]),
            deviation=np.sqrt(np.array([summary.covariance for summary in summaries]).diagonal(0, 1, 2)),
            jitter=np.array([summary.jitter for summary in summaries]),
            profile=np.array([[part or nothing for part in s.profile] for s in summaries]).swapaxes(1, 2),
        )


def is_saturated(now: Observed, past: Baseline, spread: Floats) -> Mask:
    """Near an end of the nodes' range, while those that move are calm and close by: humidity in fog."""
    low, high = np.sort(now.mean, axis=0)[[len(now.mean) // 8, -1 - len(now.mean) // 8]]
    at_end = ((now.mean <= low) | (now.mean >= high)) & ~past.faulty[:, None]
    moving = np.where((now.deviation > 0) & ~past.faulty[:, None], [now.mean, now.deviation], np.nan)
    level, deviation = median(moving, 1)
    return at_end & (np.abs(now.mean - level) < spread) & (deviation < spread / 3)


def is_stuck(now: Observed, past: Baseline, spread: Floats) -> Mask:
    """Far stiller than it has ever been, while other nodes move."""
    stillest = np.where(past.windows[:, None] > 0, past.least_deviation, median(now.deviation, 0) / 10)
    still = now.deviation < stillest / 5
    witnesses = ~still & ~past.faulty[:, None]
    witnessed = witnesses.sum(axis=0) >= max(2, (~past.faulty).sum() / 10)
    # Darkness stills every light sensor at once, but not for a whole day.
    needs_no_witness = past.faulty[:, None] | (now.seconds >= DAY) | (len(still) < 3)
    theirs = median(np.where(witnesses, now.deviation, np.nan), 0)
    expected = np.where(witnessed, theirs, spread * needs_no_witness)
    return still & (now.deviation < expected / 20) & (now.count >= FEWEST_READINGS)


def usual_jitter(now: Observed, past: Baseline) -> Floats:
    return np.where(past.windows[:, None] > 0, past.jitter, median_of_positive(now.jitter))


def noise_severity(now: Observed, past: Baseline, spread: Floats) -> Floats:
    ratio = now.jitter / np.maximum(usual_jitter(now, past), spread / 1000)
    ratio[past.windows == 0] /= 3  # nodes differ from each other more than from themselves
    if (~past.faulty).sum() >= 3:
        ratio /= np.quantile(ratio[~past.faulty], 0.25, axis=0).clip(1)  # gusts shake every node
    # A node that loses most of its packets seems to jump between those that are left.
    sparseness = np.sqrt(np.median(now.count) / now.count).clip(1)
    severity = np.minimum(ratio / NOISE_RATIO, now.jitter / spread / LEAST_NOISE) / sparseness
    return severity * (now.count >= FEWEST_READINGS)


def offset_severity(now: Observed, past: Baseline, peers: Comparison, spread: Floats) -> Floats:
    """An error that holds for half the window, a larger one for its last quarter, or a gross one briefly."""
    excess = np.abs(peers.errors) / _tolerance(now, past, peers, spread)
    ranked = -np.sort(-excess, axis=2)
    heard = (~np.isnan(excess)).sum(axis=2, keepdims=True)
    needed = (heard - heard // 4).clip(max=PARTS // 2)  # in an outage, most of what was heard
    lasting = np.take_along_axis(ranked, needed - 1, axis=2)[..., 0]
    latest = excess[..., -PARTS // 4 :].min(axis=2) / 1.25
    return np.fmax(lasting, np.fmax(latest, ranked[..., 1] / GROSS))


def _tolerance(now: Observed, past: Baseline, peers: Comparison, spread: Floats) -> Floats:
    days = past.windows * now.seconds / DAY
    tolerance = np.maximum(
        SCATTERS * past.waywardness.clip(1)[..., None] * peers.scatter, LEAST_OFFSET * spread[:, None]
    )
    # A few nodes understate the scatter, and a few days of history give only a rough offset.
    tolerance *= (1 + 9 / len(days) ** 2) * (1 + 1 / days.clip(1))[:, None, None]
    tolerance *= max(1, DAY / now.seconds) ** 0.05  # short windows give chance more tries
    # Until a node has been through a day, it can only be held to the range of the other nodes' offsets.
    if len(days) < FEWEST_PEERS:
        tolerance[past.windows == 0] = np.inf
    offsets = np.where(past.windows[:, None] > 0, past.offset, median(peers.errors, 2))
    widest = np.maximum(10 * typical_size(offsets, 0), 3 * spread)
    tolerance[days < 1] = np.maximum(tolerance[days < 1], widest[:, None])
    return tolerance


def is_drifting(errors: Trail) -> bool:
    """Whether one channel's recent errors look more like a ramp than a step or a constant."""
    times = np.flatnonzero(~np.isnan(errors))
    series = errors[times].astype(float)
    if len(times) < 4:
        return False
    since = (times - times[:-2, None]).clip(0)

    def best_fit(shapes: Floats) -> Floats:
        centred = shapes - shapes.mean(axis=1, keepdims=True)
        slopes = centred @ series / (centred**2).sum(axis=1)
        fits = centred * slopes[:, None]
        return fits[np.argmax((fits**2).sum(axis=1))]

    ramp, step = best_fit(since), best_fit(np.sign(since))
    growth = (ramp[-1] - ramp[0]) * np.sign(series[-1])
    return bool(ramp @ ramp > step @ step and growth > abs(series.mean() + ramp[-1]) / 4)

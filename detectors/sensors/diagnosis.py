"""Anomalies of the second order: each node against its peers and its own history."""

from dataclasses import dataclass

import numpy as np

from detectors.sensors.baseline import DAY, Baseline, Climate, Mask, extend
from detectors.sensors.peers import Comparison, compare
from detectors.sensors.robust import median, median_of_positive, typical_size
from detectors.sensors.symptoms import (
    GROSS,
    Observed,
    is_drifting,
    is_saturated,
    is_stuck,
    noise_severity,
    offset_severity,
    usual_jitter,
)
from tracking.tracks import Floats, Integers

PROBATION = DAY / 2
"""What is not gross must last longer than this, as sunshine does not. A window of a day does so by itself."""
STUCK_PROBATION = 3 * 3600
"""A coarse sensor rests on one value for an hour or two of a still night."""
RECOVERED = 0.6
"""The severity under which a faulty node counts as well again."""
BASELINE_MEMORY = 60 * DAY


@dataclass(frozen=True)
class Fault:
    kind: str
    channel: int
    severity: float
    description: str
    """What follows the channel's name in a sentence."""


def diagnose(now: Observed, past: Baseline, climate: Climate) -> dict[int, Fault]:
    """The faults, by row. `past` and `climate` learn from the nodes that have none."""
    spread = _spread(now, climate)
    saturated = is_saturated(now, past, spread)
    stuck = is_stuck(now, past, spread) & ~saturated
    last_level = climate.level if climate.windows else median(now.mean, 0)
    peers = compare(now.profile, past, stuck, last_level, spread)
    noise, offset = noise_severity(now, past, spread), offset_severity(now, past, peers, spread)
    severity = np.max([GROSS * stuck, noise, offset], axis=(0, 2))

    astray = severity > np.where(past.faulty, RECOVERED, 1)
    # Noon hides an offset that the night shows, so suspicion fades slowly. A recovery ends it.
    faded = (past.astray - now.seconds / 2).clip(0) * ~past.faulty
    past.astray = np.where(astray, past.astray + now.seconds, faded)
    probation = np.where(stuck.any(axis=1), STUCK_PROBATION, PROBATION)
    past.faulty = astray & (past.faulty | (past.astray > probation) | (severity > GROSS))
    past.errors = extend(past.errors, peers.errors)

    def describe(i: int) -> tuple[str, int, str]:
        if stuck[i].any():
            k = int(stuck[i].argmax())
            return "stuck", k, f"is stuck at {now.mean[i, k]:.4g}; it should vary by about {spread[k]:.2g}"
        if noise[i].max() > offset[i].max():
            k = int(noise[i].argmax())
            jitter, usual = now.jitter[i, k], usual_jitter(now, past)[i, k]
            return (
                "noisy",
                k,
                f"is noisy: it jitters by {jitter:.2g} between readings, not the usual {usual:.2g}",
            )
        k = int(offset[i].argmax())
        kind = "drifting" if is_drifting(past.errors[i, k]) else "offset"
        errors = peers.errors[i, k]
        error = errors[np.abs(errors) >= median(np.abs(errors), 0)][-1]  # the latest of the larger half
        side = "above" if error > 0 else "below"
        return (
            kind,
            k,
            f"is {kind}: it reads {abs(error):.3g} {side} what its peers and its own history predict",
        )

    faults = {}
    for i in map(int, np.flatnonzero(past.faulty)):
        kind, channel, description = describe(i)
        faults[i] = Fault(kind, channel, float(severity[i]), description)
    healthy = (past.astray == 0) & ~np.isnan(peers.level).any()
    # How still a sensor is against its stop says nothing of how still it can be elsewhere.
    telling = healthy[:, None] & ~(saturated & (past.windows[:, None] > 0))
    np.minimum(past.least_deviation, now.deviation, out=past.least_deviation, where=telling)
    _learn(now, past, climate, peers, healthy)
    return faults


def _spread(now: Observed, climate: Climate) -> Floats:
    """Each channel's deviation over time. The window stands in while the climate has seen too little."""
    spread, present = np.sqrt(climate.variance), median_of_positive(now.deviation)
    rounding = np.maximum(1e-9 * np.abs(median(now.mean, 0)), 1e-30)
    unknown = (climate.windows * now.seconds < DAY) | (spread <= rounding)
    return np.maximum(np.maximum(spread, present * unknown), rounding)


def _learn(now: Observed, past: Baseline, climate: Climate, peers: Comparison, healthy: Mask) -> None:
    def share(windows: Integers) -> Floats:
        return (healthy / np.clip(windows, 1, 1 + BASELINE_MEMORY / now.seconds))[:, None]

    # A first window shows only the offset. Ten typical ones are presumed, so one odd day counts for little.
    waywardness = typical_size(peers.errors / peers.scatter, 2).clip(max=3)
    past.waywardness += (
        share(past.windows + 10) * (past.windows > 0)[:, None] * (waywardness - past.waywardness)
    )
    past.windows += healthy
    reported = ~np.isnan(peers.swings)
    precision = reported * (peers.scatter.min(axis=1, keepdims=True) / peers.scatter) ** 2
    step = share(past.windows) * np.average(np.nan_to_num(peers.swings), axis=2, weights=precision)
    past.offset += step
    past.jitter += share(past.windows) * (now.jitter - past.jitter)
    # A node that is unwell or unheard is taken to have swung with its neighbours, and so keeps them.
    swings = np.where(reported & healthy[:, None, None], peers.swings - step[..., None], peers.predicted)
    past.swings = extend(past.swings, swings)
    if healthy.any():
        climate.learn(peers.level, median(now.deviation[healthy], 0), now.seconds)

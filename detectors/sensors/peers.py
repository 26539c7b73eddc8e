"""What a node's peers say that it should read."""

from dataclasses import dataclass

import numpy as np

from detectors.sensors.baseline import Baseline, Mask, Trail
from detectors.sensors.robust import median, typical_size
from tracking.tracks import Floats

NEIGHBOURS = 4
AGREEMENT = 0.8
"""Nodes agree if they have moved alike to within this many of the channel's spreads."""
UNEVENNESS = 0.25
"""And within this share of the move itself: a heatwave warms some nodes more than others."""
QUORUM = 1 / 8
"""A smaller share of the nodes cannot overrule the rest, which would then stay faulty for good."""
FAR = 4
"""A level this many spreads from the last is believed only if most trusted nodes agree on it."""
LEAST_SCATTER = 0.04
"""In spreads, so that a few nodes that happen to coincide do not make everything else look far."""


@dataclass(frozen=True)
class Comparison:
    level: Floats
    """[channel] The network's mean in this window; NaN if no nodes can be believed."""
    swings: Floats
    """[node, channel, part] Departures from the level plus the node's offset."""
    predicted: Floats
    """[node, channel, part] Its neighbours' swings."""
    scatter: Floats
    """[channel, part] How far sound nodes are from their predictions: little by night, much in the sun."""

    @property
    def errors(self) -> Floats:
        return self.swings - self.predicted


def compare(profiles: Floats, past: Baseline, stuck: Mask, last_level: Floats, spread: Floats) -> Comparison:
    """`profiles` is [node, channel, part], NaN where a node sent nothing."""
    adjusted = profiles - past.offset[..., None]
    known, trusted = past.windows > 0, ~past.faulty & ~stuck.any(axis=1)
    levels, scatter = np.full(len(spread), np.nan), np.empty(profiles.shape[1:])
    swings, predicted = np.empty_like(profiles), np.zeros_like(profiles)
    for k, channel in enumerate(adjusted.swapaxes(0, 1)):
        sound = trusted.copy()
        if known.any():
            voters = known & ~stuck[:, k]
            sound[:] = False
            sound[voters] = agreeing(channel[voters], trusted[voters], last_level[k], spread[k])
        level = median(channel[sound], 0)
        if sound.any():
            levels[k] = np.nanmean(level)
        # Where no sound node reported, all that is known is the level of late, give or take a spread.
        swings[:, k] = channel - np.nan_to_num(level, nan=levels[k] if sound.any() else last_level[k])
        if known.any():
            predicted[:, k] = neighbours_swing(swings[:, k], past.swings[:, k], sound)
        scatter[k] = np.nan_to_num(typical_size((swings - predicted)[sound, k], 0), nan=spread[k])
    return Comparison(levels, swings, predicted, np.maximum(scatter, LEAST_SCATTER * spread[:, None]))


def agreeing(profiles: Floats, trusted: Mask, last_level: float, spread: float) -> Mask:
    """The nodes that set one channel's level.

    Weather moves all nodes together, and faults scatter them. So take the largest party that agrees, marked
    down for its distance from the last level: a quarter of the nodes that stay where they were outvote the
    rest that leap together, and a leap to where more nodes are already known to be faulty is no weather.
    Faulty nodes vote only if hardly any others are left, and only for a nearby level.
    """
    voters = trusted if trusted.sum() > QUORUM * len(trusted) else np.ones_like(trusted)
    centre = median(profiles[voters], 0)
    shifts = median(profiles - centre, 1) / spread
    leap = np.abs(shifts + (median(centre, 0) - last_level) / spread)
    reach = AGREEMENT + UNEVENNESS * leap
    near = np.abs(shifts[:, None] - shifts) <= np.minimum.outer(reach, reach)
    support, backing = (near & voters).sum(axis=1), (near & trusted).sum(axis=1)
    is_majority = (backing > trusted.sum() / 2) & (backing >= min(3, len(voters)))
    is_weather = is_majority & (backing > (near & ~trusted).sum(axis=1))
    credible = voters & ((leap < FAR) | is_weather) & (support >= QUORUM * trusted.sum())
    if not credible.any():
        return credible
    merit = 4 * support / voters.sum() - np.minimum(leap, 2) ** 2 / 2
    leader = np.argmax(np.where(credible, merit, -np.inf))
    return voters & (np.abs(shifts - median(shifts[near[leader] & voters], 0)) <= reach[leader])


def neighbours_swing(swings: Floats, past: Trail, sound: Mask) -> Floats:
    """For each node and part, the median swing of the sound nodes that have swung most like it.

    Sun on one wall or heating in one room moves a few nodes together. This takes it out, without a map.
    """
    helpers = np.flatnonzero(sound)
    if len(helpers) <= NEIGHBOURS:
        return np.zeros_like(swings)
    history = past.astype(float)
    distances = (history[helpers] ** 2).sum(axis=1) - 2 * history @ history[helpers].T
    distances[helpers, np.arange(len(helpers))] = np.inf
    nearest = helpers[np.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]]
    return np.nan_to_num(median(swings[nearest], 1))

"""The hidden Markov model of a signal.

A phase is a chain of hidden states: stages of green, the more of them the steadier its length, then a fixed
change interval for amber and all-red. The evidence in each tick is which lanes a vehicle enters from
and which have one waiting. Only what is seen counts, never what is absent, so that a model learned in the
rush hour still holds at night.
"""

import numpy as np

from detectors.traffic.rules import Phase
from detectors.traffic.sampling import TICK
from tracking.tracks import Floats, Integers

CHANGE_TICKS = 5
FEWEST_STAGES, MOST_STAGES = 3, 30
# Timings change through the day, so a green may always be cut short or drag on.
CUT_SHORT = 0.002  # chance in each tick
DRAGS_ON = 0.03  # chance in each cycle
GOING = 0.25  # entry rate, of a lane's best, from which it is taken to have the green
# Likelihood of an entry during a change, from a lane that is losing or about to get the green.
ON_AMBER, EARLY_START = 0.1, 0.03
# Likelihood, in each tick, that a vehicle stands at a green light. One that does not go at once is being
# blocked, and says little more by staying.
SLOW_START, BLOCKED = 0.5, 0.9
START_SECONDS = 4.0


class SignalModel:
    def __init__(self, phases: list[Phase]) -> None:
        self.lanes = list(phases[0].entering)
        rates = np.array([[phase.entering[lane] for lane in self.lanes] for phase in phases])
        self.going = rates > GOING
        following = np.array(
            [[phase.followed_by.get(other.name, 0.0) for other in phases] for phase in phases]
        )
        following /= following.sum(axis=1, keepdims=True)
        going_next = (following > 0.1) @ self.going

        chains = [_chain(phase) for phase in phases]
        firsts = np.cumsum([0, *map(len, chains)])
        self.transitions = np.zeros((firsts[-1], firsts[-1]))
        self.part_of = np.zeros(firsts[-1], np.int64)
        """For each state, its index into the phases' greens and changes, taken in turn."""
        self.entering, self.waiting = np.ones((2, len(self.lanes), firsts[-1]))
        for i, (phase, chain, first, end) in enumerate(zip(phases, chains, firsts, firsts[1:], strict=False)):
            change, going = end - CHANGE_TICKS, self.going[i]
            self.transitions[first:end, first:end] = chain
            self.transitions[end - 1, firsts[:-1]] = following[i]
            self.part_of[first:change], self.part_of[change:end] = 2 * i, 2 * i + 1
            self.entering[:, first:change] = rates[i, :, None]
            in_change = [going & going_next[i], going, going_next[i]], [1, ON_AMBER, EARLY_START], rates[i]
            self.entering[:, change:end] = np.select(*in_change)[:, None]
            starting = max(1, round((change - first) * START_SECONDS / max(phase.seconds, 2 * START_SECONDS)))
            self.waiting[going, first:change] = BLOCKED
            self.waiting[going, first : first + starting] = SLOW_START
        self.by_part = np.eye(2 * len(phases))[self.part_of].T
        self.ignorance = np.full(firsts[-1], 1 / firsts[-1])

    def viterbi(self, entering: Floats, waiting: Floats) -> Integers:
        """Each tick's part of the cycle along the likeliest path, given counts shaped (ticks, lanes)."""
        return self.part_of[viterbi(self.transitions, self._log_evidence(entering, waiting))]

    def smooth(self, entering: Floats, waiting: Floats) -> Integers:
        """Each tick's likeliest part over all paths. A long chain has too many for one to stand out."""
        by_part = smooth(self.transitions, np.exp(self._log_evidence(entering, waiting))) @ self.by_part.T
        phase = (by_part[:, ::2] + by_part[:, 1::2]).argmax(axis=1)
        ticks = np.arange(len(phase))
        return 2 * phase + (by_part[ticks, 2 * phase + 1] > by_part[ticks, 2 * phase])

    def _log_evidence(self, entering: Floats, waiting: Floats) -> Floats:
        return entering @ np.log(self.entering) + waiting @ np.log(self.waiting)


def _chain(phase: Phase) -> Floats:
    """Transitions within a phase: stages that add up to its mean and spread, overtime, then the change."""
    ticks = max(phase.seconds / TICK - CHANGE_TICKS, 2 * FEWEST_STAGES)
    stages = int(np.clip(ticks**2 / ((phase.spread / TICK) ** 2 + ticks), FEWEST_STAGES, MOST_STAGES))
    overtime, change = stages, stages + 1
    onward = stages / ticks
    chain = np.eye(change + CHANGE_TICKS, k=1)
    chain[:stages] *= onward
    chain[stages - 1, overtime : change + 1] = onward * DRAGS_ON, onward * (1 - DRAGS_ON)
    chain[:stages, change] += CUT_SHORT
    chain[overtime, change] = 1 / ticks
    green = np.arange(change)
    chain[green, green] = np.maximum(1 - chain[:change].sum(axis=1), 0)
    return chain


def viterbi(transitions: Floats, log_likelihoods: Floats) -> Integers:
    with np.errstate(divide="ignore"):
        into = np.log(transitions.T)
    states = np.arange(len(into))
    came_from = np.empty(log_likelihoods.shape, np.int16)
    best = log_likelihoods[0]
    for tick in range(1, len(log_likelihoods)):
        ways = into + best
        came_from[tick] = previous = ways.argmax(axis=1)
        best = ways[states, previous] + log_likelihoods[tick]
    path = [int(best.argmax())]
    for tick in range(len(log_likelihoods) - 1, 0, -1):
        path.append(came_from.item(tick, path[-1]))
    return np.array(path[::-1])


def smooth(transitions: Floats, likelihoods: Floats) -> Floats:
    """The forward-backward algorithm: for each tick, numbers in proportion to the chance of each state."""
    beliefs = np.empty(likelihoods.shape)
    ahead = behind = np.ones(len(transitions))
    for tick, evidence in enumerate(likelihoods):
        ahead = ahead * evidence
        beliefs[tick] = ahead = ahead / ahead.sum()
        ahead = ahead @ transitions
    for tick in range(len(likelihoods) - 1, 0, -1):
        behind = transitions @ (behind * likelihoods[tick])
        behind /= behind.sum()
        beliefs[tick - 1] *= behind
    return beliefs

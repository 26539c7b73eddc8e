"""The hidden Markov model of a signal.

A phase is a chain of hidden states: a few stages of green, which make a very short phase unlikely, then a
fixed change interval for amber and all-red. The evidence in each tick is which lanes a vehicle enters from
and which have one waiting. Only what is seen counts, never what is absent, so that a model learned in the
rush hour still holds at night.
"""

import numpy as np

from detectors.traffic.rules import Phase
from detectors.traffic.sampling import TICK
from tracking.tracks import Floats, Integers

GREEN_STAGES = 4
CHANGE_TICKS = 5
STATES_PER_PHASE = GREEN_STAGES + CHANGE_TICKS
WAITING_WEIGHT = 0.5  # one wait is seen in many ticks, which are not independent


class SignalModel:
    def __init__(self, phases: list[Phase]) -> None:
        states = np.arange(len(phases) * STATES_PER_PHASE)
        self.phase_of = states // STATES_PER_PHASE
        self.part_of = 2 * self.phase_of + (states % STATES_PER_PHASE >= GREEN_STAGES)
        """Index into each phase's green and change, in turn."""

        self.transitions = np.eye(len(states), k=1)
        for first, phase in zip(states[::STATES_PER_PHASE], phases, strict=True):
            leaving = min(0.5, GREEN_STAGES / max(phase.seconds / TICK - CHANGE_TICKS, 1))
            for stage in range(first, first + GREEN_STAGES):
                self.transitions[stage, stage : stage + 2] = 1 - leaving, leaving
            following = np.array([phase.followed_by.get(other.name, 0.0) for other in phases])
            self.transitions[first + STATES_PER_PHASE - 1, ::STATES_PER_PHASE] = following / following.sum()

        parts = [part for phase in phases for part in (phase.green, phase.change)]
        self.lanes = list(parts[0].entering)
        self.entering = np.array([[part.entering[lane] for part in parts] for lane in self.lanes])[:, self.part_of]
        waiting = np.array([[part.waiting[lane] for part in parts] for lane in self.lanes])
        self.waiting = waiting[:, self.part_of] ** WAITING_WEIGHT
        self.ignorance = np.full(len(states), 1 / len(states))

    def viterbi(self, entering: Floats, waiting: Floats) -> Integers:
        """The likeliest state in each tick, given counts shaped (ticks, lanes)."""
        return viterbi(self.transitions, entering @ np.log(self.entering) + waiting @ np.log(self.waiting))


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

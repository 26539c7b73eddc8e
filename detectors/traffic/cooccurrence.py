"""The third level: each tick's transaction, the signal state behind it, and who entered out of phase.

The state is filtered forwards, so nothing waits on the future. A vehicle that may have entered on red keeps
its own copy of the belief, split by the state at its entry, which later ticks go on weighing. That is
fixed-lag smoothing, with a verdict as soon as it is sure.
"""

import numpy as np
from msgspec import Struct
from scipy.spatial import KDTree

from detectors.traffic.events import Findings, SignalState, Transaction
from detectors.traffic.geometry import resample
from detectors.traffic.hmm import SignalModel
from detectors.traffic.incidents import Incidents
from detectors.traffic.names import arm_of
from detectors.traffic.road_users import RoadUser, Roster
from detectors.traffic.rules import Rules
from detectors.traffic.sentences import Sentences
from tracking.tracks import Floats

SURE_ODDS = 50.0  # of red against green
WORTH_WATCHING, DOUBTFUL = 0.003, 0.3  # chances of red
LONGEST_LAG = 12.0  # seconds after the entry
SETTLED_AFTER = 4.0  # seconds that a new phase must last to be believed
IN_LANE = 1.6  # metres from a centre line; further out, a lower level may have more to say
MOST_AT_ONCE = 100  # suspects, and vehicles remembered; more than any junction lets through
TOGETHER = 10.0  # seconds between the entries of two vehicles that share the box


class Suspect(Struct):
    user: str
    start: float
    belief: Floats
    """Shaped (part of the cycle at its entry, state now)."""
    red: float = 0.0
    """The chance that it entered on red."""


class Passer(Struct):
    """A vehicle that has entered the box, remembered for a while after it has gone."""

    name: str
    track_id: str
    entry: str
    entered: float
    routes: list[str]
    path: list[tuple[float, float, float]]


class SignalBelief(Struct):
    states: Floats | None = None
    phase: int | None = None
    since: float = 0.0
    rival: int | None = None
    rival_since: float = 0.0
    suspects: list[Suspect] = []
    convicted: dict[str, int] = {}
    """The phase that each offender still in view entered in."""
    departed: list[Passer] = []


class CooccurrenceLevel:
    def __init__(self, rules: Rules, roster: Roster, incidents: Incidents, state: SignalBelief) -> None:
        self._rules, self._roster, self._incidents, self._state = rules, roster, incidents, state
        self._sentences = Sentences(rules)
        self._phases = rules.signal.phases if rules.signal else []
        if not self._phases:
            return
        self._model = model = SignalModel(self._phases)
        self._entering = dict(zip(model.lanes, model.entering, strict=True))
        self._waiting = dict(zip(model.lanes, model.waiting, strict=True))
        self._by_phase = model.by_part[::2] + model.by_part[1::2]
        self._arms_going = [
            {movement.partition(">")[0] for movement in phase.movements} for phase in self._phases
        ]
        self._sure = 1 / (1 + SURE_ODDS**-rules.site.patience)
        # In a change interval, the phase that ends and those that usually follow may both go.
        self._held: list[set[str]] = []
        for phase in self._phases:
            following = [
                set(other.held) for other in self._phases if phase.followed_by.get(other.name, 0) > 0.1
            ]
            self._held += [set(phase.held), set(phase.held).intersection(*following)]

    @property
    def phase(self) -> str | None:
        return None if self._state.phase is None else self._phases[self._state.phase].name

    def stands_beyond_line(self, user: RoadUser) -> None:
        if user.passage.crossed_in is None:
            user.passage.crossed_in = self._state.phase

    def step(
        self,
        time: float,
        in_box: list[RoadUser],
        entering: list[RoadUser],
        waiting: set[str],
        found: Findings,
    ) -> None:
        lanes, queues = [user.passage.entry or "" for user in entering], sorted(waiting)
        if in_box or lanes or queues:
            routes = [min(user.passage.routes, key=user.passage.strayed.__getitem__) for user in in_box]
            found.transactions.append(Transaction(time, routes, lanes, queues))
        if not self._phases:
            return

        state, model = self._state, self._model
        evidence = model.ignorance
        for table, names in ((self._entering, sorted(set(lanes))), (self._waiting, queues)):
            for lane in names:
                evidence = evidence * table.get(lane, 1.0)
        belief = evidence if state.states is None else (state.states @ model.transitions) * evidence
        total = belief.sum()
        state.states = belief = belief / total
        for suspect in state.suspects:
            suspect.belief = (suspect.belief @ model.transitions) * (evidence / total)
        state.suspects += [Suspect(user.id, user.start, model.by_part * belief) for user in entering]
        if state.suspects:
            users = {(user.id, user.start): user for user in self._roster.users.values()}
            state.suspects = [
                suspect
                for suspect in state.suspects[-MOST_AT_ONCE:]
                if self._still_open(suspect, users.get((suspect.user, suspect.start)), time)
            ]
        if lanes or queues or state.rival is not None:
            self._follow_phase(time, found)

    def _still_open(self, suspect: Suspect, user: RoadUser | None, time: float) -> bool:
        if user is None or time - user.passage.entered > LONGEST_LAG:
            # Of two who cross each other's way, one is out of phase, even if it is not known which.
            if DOUBTFUL < suspect.red < self._sure:
                self._incidents.count_offender("cooccurrence", suspect.red)
            return False
        passage = user.passage
        routes = [passage.route] if passage.route else passage.routes
        if user.excluded or not routes:
            return False
        if passage.crossed_in is not None and not self._held[2 * passage.crossed_in].issuperset(routes):
            return False  # it is clearing a box that it entered on green

        parts = list(zip(suspect.belief.sum(axis=1).tolist(), self._held, strict=True))
        red = [chance * held.issuperset(routes) for chance, held in parts]
        suspect.red, phase = sum(red), red.index(max(red)) // 2
        if suspect.red > self._sure and not self._may_be_astray(user, phase):
            if witnesses := self._witnesses(user, phase):
                self._report(user, phase, min(witnesses, key=lambda w: abs(w.entered - passage.entered)))
            return not witnesses
        return sum(chance for chance, held in parts if not held.isdisjoint(routes)) > WORTH_WATCHING

    def _may_be_astray(self, user: RoadUser, phase: int) -> bool:
        """A lower level's matter: it may be leaving the road, or taking its arm's green in the wrong lane."""
        passage, state = user.passage, self._state
        # One that sat through the start of that green was not waiting for it.
        sat_out = passage.waited_until and state.phase == phase and passage.waited_until > state.since + 2
        follows_arm = arm_of(passage.entry or "") in self._arms_going[phase] and not sat_out
        return user.now.offset > IN_LANE or (follows_arm and user.moving and not passage.finished)

    def _witnesses(self, user: RoadUser, phase: int) -> list[Passer]:
        """Those who had or got the green while it was in the box, from another arm if there are any."""
        present = (self._passer(other) for other in self._roster.users.values() if other.passage.entry)
        going = [
            other
            for other in (*present, *self._state.departed)
            if abs(other.entered - user.passage.entered) < TOGETHER
            and not self._held[2 * phase + 1].issuperset(other.routes)
        ]
        return [other for other in going if arm_of(other.entry) != arm_of(user.passage.entry or "")] or going

    def _passer(self, user: RoadUser) -> Passer:
        passage = user.passage
        routes = [passage.route] if passage.route else list(passage.routes)
        name = self._sentences.who(user)
        return Passer(name, user.now.track_id, passage.entry or "", passage.entered, routes, user.path)

    def _report(self, user: RoadUser, phase: int, other: Passer) -> None:
        self._state.convicted[user.id] = phase
        self._incidents.report(
            user,
            "cooccurrence",
            "against_signal",
            start=user.passage.entered,
            place=user.passage.entry or "",
            score=0.7,
            explanation=self._sentences.against_signal(user, phase, other.name, None),
            other_track_id=other.track_id,
            other_path=self._incidents.in_source(other.path),
        )

    def release(self, user: RoadUser) -> None:
        """Now that an offender's whole path is known, name whom it came closest to."""
        if not self._phases or not user.passage.entry:
            return
        state = self._state
        if (phase := state.convicted.pop(user.id, None)) is not None:
            meetings = [
                (encroachment(user.path, other.path), other) for other in self._witnesses(user, phase)
            ]
            seconds, other = min(meetings, key=lambda meeting: meeting[0], default=(np.inf, None))
            if other and seconds < np.inf:
                self._incidents.amend(
                    user,
                    "cooccurrence",
                    score=round(0.7 + 0.3 * 0.5**seconds, 3),
                    explanation=self._sentences.against_signal(user, phase, other.name, seconds),
                    other_track_id=other.track_id,
                    other_path=self._incidents.in_source(other.path),
                    post_encroachment_time=round(seconds, 1),
                )
        horizon = user.now.time - 3 * TOGETHER
        recent = (other for other in state.departed[-MOST_AT_ONCE:] if other.entered > horizon)
        state.departed = [*recent, self._passer(user)]

    def _follow_phase(self, time: float, found: Findings) -> None:
        state = self._state
        assert state.states is not None
        leader = int((self._by_phase @ state.states).argmax())
        if leader == state.phase:
            state.rival = None
        elif leader != state.rival:
            state.rival, state.rival_since = leader, time
        elif time - state.rival_since >= SETTLED_AFTER:
            self._end_phase(state.rival_since, found)
            state.phase, state.since, state.rival = leader, state.rival_since, None

    def _end_phase(self, time: float, found: Findings) -> None:
        if self.phase and time > self._state.since:
            found.signal_states.append(SignalState(self._state.since, time, self.phase))

    def forget(self, time: float, found: Findings) -> None:
        """Nothing was seen after `time`, so the signal's state is unknown."""
        self._end_phase(time, found)
        state = self._state
        state.states = state.phase = state.rival = None
        state.suspects, state.departed = [], []


def encroachment(a: list[tuple[float, float, float]], b: list[tuple[float, float, float]]) -> float:
    """Post-encroachment time: the least time between two paths' passing the same spot, or infinity."""
    first, second = resample(np.array(a), 0.5), resample(np.array(b), 0.5)
    distance, nearest = KDTree(second[:, :2]).query(first[:, :2])
    shared = distance < 1.5
    return float(np.min(abs(first[shared, 2] - second[nearest[shared], 2]), initial=np.inf))

"""One source's processor: batches of tracks in, findings out, with state that can be saved and restored.

Work is done in whole ticks of the data's own clock, and the rows of an unfinished tick are held back. So the
findings do not depend on how the tracks are cut into batches.
"""

from dataclasses import replace
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct, field

from detectors.traffic.events import Findings
from detectors.traffic.incidents import Incidents, IncidentState
from detectors.traffic.rules import Rules
from detectors.traffic.sampling import TICK
from detectors.traffic.scoring import Levels, LevelsState
from tracking.errors import InputError
from tracking.tracks import Tracks, concatenate

OUTAGE = 2.0  # seconds unwatched, after which no track can be trusted to go on
LULL = 120.0  # seconds of empty road, after which the signal's state is unknown
CLOCK_RESET = 600.0  # seconds; a smaller step back is taken for rows sent twice
CAMERA_FAULTS = {
    "offline": "The camera is sending no pictures.",
    "frozen": "The camera's picture is frozen.",
    "covered": "The camera's view is covered.",
    "moved": "The camera has moved, so its rules no longer match the picture.",
    "reshaped": "The camera's picture has another shape than the one that its rules were learned on.",
}


class JunctionState(Struct):
    format: Literal[1] = 1
    until: float | None = None
    """The end of what has been received."""
    tick: int = 0
    """The next one to score."""
    newest: float = 0.0
    unfinished: Tracks | None = None
    fault: str | None = None
    incidents: IncidentState = field(default_factory=IncidentState)
    levels: LevelsState = field(default_factory=LevelsState)


class Junction:
    def __init__(self, source: str, rules: Rules | None, state: bytes | None = None) -> None:
        """`state` comes from `save`, under the same rules."""
        self.source = source
        try:
            self._state = JunctionState() if state is None else _DECODER.decode(state)
        except msgspec.DecodeError as error:
            raise InputError(
                f"the saved state of {source} is damaged or from a later Oddlane: {error}"
            ) from error
        self._use(rules)

    def _use(self, rules: Rules | None) -> None:
        state, self.rules = self._state, rules
        self._incidents = Incidents(self.source, rules, state.incidents)
        self._incidents.now = state.newest
        self._levels = Levels(rules, self._incidents, state.levels) if rules else None

    @property
    def phase(self) -> str | None:
        return self._levels.cooccurrence.phase if self._levels else None

    def save(self) -> bytes:
        return _ENCODER.encode(self._state)

    def process(self, tracks: Tracks) -> Findings:
        state, found = self._state, Findings()
        if state.until is not None and -CLOCK_RESET < tracks.start - state.until < 0:
            if tracks.end <= state.until:
                return found
            tracks = tracks.between(state.until, tracks.end)
        tracks, fault = self._in_learned_picture(tracks)
        if state.until is None or abs(tracks.start - state.until) > OUTAGE or fault != state.fault:
            self._interrupt(found)
            state.tick = int(tracks.start // TICK)
            self._incidents.now = tracks.start
        if fault != state.fault:
            self._incidents.end_alert("camera", tracks.start)
        state.until, state.fault = tracks.end, fault

        if fault:
            explanation = f"{CAMERA_FAULTS[fault]} Nothing is counted or judged meanwhile."
            self._incidents.alert("camera", f"camera_{fault}", tracks.start, explanation)
        elif not self.rules:
            explanation = "Learning: there are no rules yet, so nothing is judged."
            self._incidents.alert("learning", "learning", tracks.start, explanation)
        else:
            self._score(concatenate([state.unfinished, tracks]) if state.unfinished else tracks, found)
        return self._publish(found)

    def adopt(self, rules: Rules) -> Findings:
        """Switch rules. Road users in view carry over if only the engineer's corrections have changed."""
        found, old = Findings(), self.rules
        if not old or (old.ground, old.lanes, old.routes, old.signal) != (
            rules.ground,
            rules.lanes,
            rules.routes,
            rules.signal,
        ):
            self._interrupt(found)
            self._state.tick = int((self._state.until or 0) // TICK)
            self._incidents.end_rule_alerts(self._state.until or 0)
        self._publish(found)
        self._use(rules)
        return found

    def finish(self) -> Findings:
        """Close everything, at the end of a recording."""
        found, end = Findings(), self._state.until or 0
        self._interrupt(found)
        self._incidents.end_rule_alerts(end)
        self._incidents.end_alert("camera", end)
        return self._publish(found)

    def _in_learned_picture(self, tracks: Tracks) -> tuple[Tracks, str | None]:
        """The tracks at the resolution of the rules, and the reason why they cannot be judged, if any."""
        learned = self.rules and self.rules.picture
        if tracks.fault or not learned or tracks.picture in (None, learned):
            return tracks, tracks.fault
        scale = np.divide(learned, tracks.picture or learned)
        if abs(scale[0] / scale[1] - 1) > 0.02:
            return tracks, "reshaped"
        return replace(tracks, xy=tracks.xy * scale, picture=learned), None

    def _score(self, tracks: Tracks, found: Findings) -> None:
        assert self._levels
        state, end = self._state, int(tracks.end // TICK)
        state.unfinished = None
        if len(tracks) and tracks.time[-1] >= end * TICK:
            state.unfinished = tracks.between(end * TICK, tracks.end)
            tracks = tracks.between(tracks.start, end * TICK)
        if len(tracks):
            ticks, samples = self._levels.zones.locate(tracks)
            busy, firsts = np.unique(ticks, return_index=True)
            newest = tracks.time[np.searchsorted(tracks.time, (busy + 1) * TICK) - 1]
            bounds = [*firsts.tolist(), len(samples)]
            for tick, time, first, last in zip(
                busy.tolist(), newest.tolist(), bounds, bounds[1:], strict=False
            ):
                self._pass_time(tick, found)
                self._incidents.now = time
                self._levels.step(tick, samples[first:last], found)
                state.tick = tick + 1
        self._pass_time(end, found)

    def _pass_time(self, until_tick: int, found: Findings) -> None:
        assert self._levels
        state = self._state
        while state.tick < until_tick:
            if state.tick * TICK > self._incidents.now + LULL:
                self._levels.clear(self._incidents.now, found)
                state.tick = until_tick
            else:
                self._levels.step(state.tick, [], found)
                state.tick += 1

    def _interrupt(self, found: Findings) -> None:
        if self._levels:
            if unfinished := self._state.unfinished:
                self._score(replace(unfinished, end=unfinished.start + TICK), found)
            self._levels.clear(self._incidents.now, found)

    def _publish(self, found: Findings) -> Findings:
        found.anomalies, self._incidents.published = self._incidents.published, []
        self._state.newest = self._incidents.now
        return found


def _pack_array(array: Any) -> Any:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_array(_: type, packed: Any) -> Any:
    dtype, shape, content = packed
    return np.frombuffer(content, dtype).reshape(shape)


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_pack_array)
_DECODER = msgspec.msgpack.Decoder(JunctionState, dec_hook=_unpack_array)

"""Evidence from a recording, which is read a second time now that the anomalies are known."""

import math
from bisect import bisect
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from detectors.anomaly import Anomaly
from detectors.traffic.events import Findings
from detectors.traffic.rules import Rules
from oddlane.evidence.cut import MARGIN_SECONDS, Evidence, clip_span, cut
from oddlane.evidence.overlay import Canvas
from oddlane.evidence.pictures import SPACING, Picture, shrink, to_jpeg, write_video
from oddlane.report.words import heading
from tracking.frames import Frame, Image
from tracking.tracks import Tracks

# Late enough for the exposure to have settled and for the first road users to be tracked.
BACKDROP_SECONDS = 5.0


def backdrop(frames: Iterable[Frame], tracks: Tracks, with_boxes: bool) -> bytes:
    """An early frame, as JPEG."""
    wanted = tracks.start + min(BACKDROP_SECONDS, (tracks.end - tracks.start) / 2)
    for frame in frames:
        if frame.time >= wanted:
            break
    canvas = Canvas(shrink(frame), tracks.picture)
    if with_boxes:
        canvas.road_users(tracks, frame.time, accused={})
    return to_jpeg(canvas.image)


def cut_recording(
    frames: Iterable[Frame], tracks: Tracks, anomalies: Sequence[Anomaly]
) -> dict[str, Evidence]:
    """Evidence by anomaly id. Only frames inside a clip are converted, and reading stops after the last."""
    remaining = iter(frames)
    pictures: deque[Picture] = deque()
    found = {}
    for anomaly in sorted(anomalies, key=clip_span):
        start, end = clip_span(anomaly)
        while pictures and pictures[0].time < start:
            pictures.popleft()
        newest = pictures[-1].time if pictures else -math.inf
        while newest < end and (frame := next(remaining, None)):
            if frame.time >= max(start, newest + SPACING):
                newest = frame.time
                pictures.append(Picture(newest, to_jpeg(shrink(frame))))
        if evidence := cut(anomaly, pictures, tracks):
            found[anomaly.id] = evidence
    return found


def write_annotated(
    path: Path, frames: Iterable[Frame], tracks: Tracks, rules: Rules | None, findings: Findings
) -> None:
    """The whole recording, with boxes, lanes, the signal state, and each offender marked."""
    states = findings.signal_states
    phases = {phase.name: phase for phase in rules.signal.phases} if rules and rules.signal else {}

    def painted() -> Iterator[tuple[float, Image]]:
        for frame in frames:
            canvas, time = Canvas(shrink(frame), tracks.picture), frame.time
            begun = bisect(states, time, key=lambda state: state.start)
            phase = phases.get(states[begun - 1].state) if begun and time < states[begun - 1].end else None
            if rules:
                canvas.lanes(rules, phase.movements if phase else ())
            current = [
                a for a in findings.anomalies if a.track_id and a.start <= time <= a.end + MARGIN_SECONDS
            ]
            for anomaly in current:
                canvas.paths(anomaly)
            canvas.road_users(tracks, time, {anomaly.track_id: heading(anomaly.kind) for anomaly in current})
            if rules and phase:
                canvas.caption(rules.label(phase.name))
            yield time, canvas.image

    with path.open("wb") as file:
        write_video(file, painted())

"""A made-up crossing whose truth is plain: two lanes each way, and a green for each arm in turn.

Points are complex numbers in metres. Lane 1 turns left; lane 2 goes straight on or turns right.
"""

from dataclasses import dataclass, replace

import numpy as np

from streams.replay import replay
from tracking.tracks import Tracks

ARMS = {"south": 1, "east": 1j, "north": -1, "west": -1j}
LINE, VIEW, SPEED = 12, 70, 10
GREEN, CYCLE = 20, 80


@dataclass(frozen=True)
class Trip:
    time: np.ndarray
    place: np.ndarray
    kind: str = "car"
    name: str = ""

    def during(self, start, end):
        time = np.clip(self.time, start, end)
        return replace(self, time=time, place=np.interp(time, self.time, self.place))

    def pausing(self, at, seconds):
        time = np.sort([*self.time, at])
        before, place = time <= at, np.interp(time, self.time, self.place)
        return replace(
            self,
            time=np.r_[time[before], at + seconds, time[~before] + seconds],
            place=np.r_[place[before], place[before][-1], place[~before]],
        )


def in_lane(arm, lane, metres_out):
    """Lanes of the exit have negative numbers."""
    return ARMS[arm] * (np.sign(lane) * (3.3 * abs(lane) - 1.65) - 1j * metres_out)


def along(points, start, speed=SPEED, kind="car"):
    points = np.array(points)
    return Trip(start + np.r_[0, abs(np.diff(points)).cumsum()] / speed, points, kind)


def drive(route, enters, waits=0, speed=SPEED):
    """`route` is written like "south 2>north 2". It crosses the stop line at `enters`."""
    (origin, entry), (goal, exit) = (half.split() for half in route.split(">"))
    a, b = in_lane(origin, int(entry), LINE), in_lane(goal, -int(exit), LINE)
    reach, t = 0.4 * abs(a - b), np.linspace(0, 1, 20)
    after, before = a + 1j * ARMS[origin] * reach, b + 1j * ARMS[goal] * reach
    curve = (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * after + t * before) + t**3 * b
    points = [in_lane(origin, int(entry), VIEW), *curve, in_lane(goal, -int(exit), VIEW)]
    trip = along(points, enters - waits - (VIEW - LINE) / speed, speed)
    return trip.pausing(enters - waits - 2 / speed, waits) if waits else trip


def lawful_traffic(cycles, order=tuple(ARMS)):
    trips, names = [], list(ARMS)
    for number, arm in enumerate(order * cycles):
        right, ahead, left = (names[(names.index(arm) + turn) % 4] for turn in (1, 2, 3))
        green = 30 + GREEN * number
        for route, enters, waits in (
            (f"{arm} 1>{left} 1", 1, 14),
            (f"{arm} 2>{ahead} 2", 1, 20),
            (f"{arm} 2>{right} 2", 5, 0),
            (f"{arm} 1>{left} 1", 8, 0),
            (f"{arm} 2>{ahead} 2", 11, 0),
            (f"{arm} 2>{ahead} 2", 15, 0),
        ):
            trips.append(drive(route, green + enters, waits, SPEED + number % 3 - 1))
    return trips


def observe(trips, jitter=0.05, missing=0.0):
    """Tracks at 10 Hz. A trip without a name is known by its place in the list."""
    random, rows = np.random.default_rng(0), []
    for number, trip in enumerate(trips):
        time = np.arange(np.ceil(trip.time[0] * 10), trip.time[-1] * 10) / 10
        time = time[random.random(len(time)) >= missing]
        place = np.interp(time, trip.time, trip.place)
        rows.append(np.column_stack((time, np.full(len(time), number), place.real, place.imag)))
    table = np.concatenate(rows)
    table = table[table[:, 0].argsort(kind="stable")]
    return Tracks(
        start=float(table[0, 0]),
        end=float(table[-1, 0]) + 0.1,
        ids=[trip.name or str(number) for number, trip in enumerate(trips)],
        classes=[trip.kind for trip in trips],
        track=table[:, 1].astype(np.int64),
        time=table[:, 0].copy(),
        xy=table[:, 2:] + random.normal(0, jitter, (len(table), 2)),
    )


# In the second cycle, south has the green from 110 s, east from 130 s, north from 150 s and west from 170 s.
OFFENCES = {
    "wrong_way": along([in_lane("west", -1, VIEW), in_lane("west", -1, 25)], 150),
    "off_road": along([in_lane("east", 2, 70), in_lane("east", 4, 55), in_lane("east", 4, 25)], 155),
    "too_fast": drive("north 2>south 2", 163, speed=22),
    "stopped": drive("west 2>east 2", 183).pausing(188, 19),
    "wrong_lane_turn": drive("south 2>west 1", 123),
    "lane_change_in_box": drive("east 2>west 1", 143),
    "u_turn": drive("north 1>north 2", 162),
    "against_signal": drive("west 2>east 2", 119.5),
}


def eventful():
    offenders = [replace(trip, name=kind) for kind, trip in OFFENCES.items()]
    return observe(lawful_traffic(3) + offenders)


def score(tracks, rules):
    return replay("camera", [tracks], rules)


def culprits(found):
    return sorted((anomaly.track_id or "", anomaly.kind) for anomaly in found.anomalies)

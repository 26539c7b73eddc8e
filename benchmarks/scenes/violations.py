"""Violations that SUMO's drivers will not make. Each is a lawful trip, bent or moved in time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from benchmarks.scenes.scene import VIEW, Green, Scene, Trip
from benchmarks.scenes.simulation import how_many

CLEARANCE = 2.6
"""Metres between centres at which two cars do not touch."""
TRIES = 400


@dataclass
class Traffic:
    scene: Scene
    trips: list[Trip]
    greens: list[Green]
    seconds: float
    random: Generator

    def is_red(self, trip: Trip) -> bool:
        """Well after amber and well before green, so that nobody would argue."""
        near = [green for green in self.greens if green.start - 6 < trip.enters < green.end + 7]
        return trip.movement not in [
            *self.scene.on_red.split(),
            *(name for green in near for name in green.movements),
        ]

    def is_green(self, trip: Trip) -> bool:
        now = [green for green in self.greens if green.start + 3 < trip.enters < green.end]
        return not self.greens or any(trip.movement in green.movements for green in now)

    def crossed_by(self, trip: Trip, reach: float = 3) -> list[str]:
        """Movements of other arms' vehicles that pass within `reach` metres and 3 s of it in the box."""
        times = np.arange(trip.enters, min(trip.leaves + 1, trip.enters + 8), 0.2)
        return [
            other.movement
            for other in self.trips
            if not other.kind
            and abs(other.enters - trip.enters) < 8
            and other.movement[0] != trip.movement[0]
            for theirs in [np.arange(other.enters, other.leaves + 1, 0.2)]
            if (
                np.linalg.norm(trip.at(times)[:, None] - other.at(theirs), axis=2)[
                    abs(times[:, None] - theirs) < 3
                ]
                < reach
            ).any()
        ]

    def clearance(self, trip: Trip, without: Trip | None) -> float:
        during = [
            t
            for t in self.trips
            if t.time[0] < trip.time[-1] and t.time[-1] > trip.time[0] and t is not without
        ]
        times = np.arange(trip.time[0], trip.time[-1], 0.1)
        path = trip.at(times)
        gaps = [np.hypot(*(path - t.at(times)).T)[(times > t.time[0]) & (times < t.time[-1])] for t in during]
        return float(np.concatenate([[np.inf], *gaps]).min())

    @cached_property
    def unhindered(self) -> list[Trip]:
        return [trip for trip in self._cars if trip.speed.min() > 4]

    @cached_property
    def first_in_queue(self) -> list[Trip]:
        return [
            t
            for t in self._cars
            if (t.speed[(t.time > t.enters - 14) & (t.time < t.enters - 2.5)] < 0.1).all()
            and t.time[0] < t.enters - 14
        ]

    @property
    def _cars(self) -> list[Trip]:
        return [trip for trip in self.trips if trip.road_user == "car" and trip.route and not trip.kind]

    def pick(self, trips: list[Trip], least_turn: float = -180, most_turn: float = 180) -> Trip:
        fitting = [trip for trip in trips if least_turn <= self.scene.turn(trip.movement) <= most_turn]
        if not fitting:
            raise LookupError
        return fitting[self.random.integers(len(fitting))]

    def some_time(self) -> float:
        return self.random.uniform(10, self.seconds - 30)


Attempt = tuple[Trip, Trip | None] | None
"""The offender and the lawful trip that it replaces, if the attempt came off."""


def wrong_way(traffic: Traffic) -> Attempt:
    lawful = traffic.pick(traffic.unhindered, -45, 45)
    time = traffic.some_time() + lawful.time - lawful.time[0]
    return Trip("car", time, lawful.xy[::-1], lawful.movement[::-1]), None


def speeding(traffic: Traffic) -> Attempt:
    lawful = traffic.pick(traffic.unhindered, -45, 45)
    factor = max(2.2, traffic.random.uniform(27, 32) / lawful.speed.max())
    trip = lawful.retimed(traffic.some_time() + (lawful.time - lawful.time[0]) / factor)
    return (trip, None) if traffic.is_green(trip) else None


def off_road(traffic: Traffic) -> Attempt:
    """Cuts the corner, across the verge."""
    lawful = traffic.pick(traffic.unhindered, 55, 125)
    corner = lawful.at(np.array([(lawful.enters + lawful.leaves) / 2]))[0]
    outwards = sum(end / np.linalg.norm(end) for end in (lawful.xy[0] - corner, lawful.xy[-1] - corner))
    nearness = np.clip(1 - np.hypot(*(lawful.xy - corner).T) / 32, 0, 1)
    push = np.sin(nearness * np.pi / 2)[:, None] ** 2 * outwards / np.linalg.norm(outwards)
    return replace(lawful, xy=lawful.xy + push * traffic.random.uniform(8, 12)), lawful


def jaywalk(traffic: Traffic) -> Attempt:
    """Crosses an arm far from its crossing."""
    bearing = np.radians(traffic.random.choice([arm.bearing for arm in traffic.scene.arms]))
    along, across = np.array([[np.sin(bearing), np.cos(bearing)], [np.cos(bearing), -np.sin(bearing)]])
    metres = np.arange(-11, 8, 0.3)
    xy = along * traffic.random.uniform(35, 50) + across * metres[:, None]
    return Trip("pedestrian", traffic.some_time() + metres / 1.5, xy), None


def _leave_early(traffic: Traffic, lawful: Trip, hold_at: float = np.inf) -> Trip:
    """Pulls away from the stop line before green, and waits again `hold_at` metres on."""
    standing = np.flatnonzero((lawful.speed < 0.1) & (lawful.time < lawful.enters))
    last = standing[-1]
    first = np.searchsorted(lawful.travelled, lawful.travelled[last] - 0.3)
    start = traffic.random.uniform(lawful.time[first] + 1, lawful.time[last])
    beyond = np.clip(lawful.travelled - lawful.travelled[last], 0, None)
    time = np.where(
        np.arange(len(beyond)) < last, np.minimum(lawful.time, start), lawful.time - lawful.time[last] + start
    )
    if np.isfinite(hold_at):
        time = np.where(beyond > hold_at, lawful.time, time + np.clip(time - start, 0, None) * 0.5)
    # Strictly rising, so that speeds are defined.
    return lawful.retimed(np.maximum.accumulate(time) + np.arange(len(time)) * 1e-6, span=(start, start + 10))


def red_run(traffic: Traffic) -> Attempt:
    """Half arrive at speed, and half tire of waiting."""
    if sum(trip.kind == "red_run" for trip in traffic.trips) % 2:
        waiting = None
        lawful = traffic.pick(traffic.unhindered, most_turn=45)
        trip = lawful.retimed(traffic.some_time() + lawful.time - lawful.time[0])
        trip = replace(trip, span=(trip.enters, np.inf))
    else:
        waiting = traffic.pick(traffic.first_in_queue, most_turn=45)
        trip = _leave_early(traffic, waiting)
    return (trip, waiting) if traffic.is_red(trip) and traffic.crossed_by(trip) else None


def right_into_left(traffic: Traffic) -> Attempt:
    """The paper's figure 4a: a right turn into the lane that left-turners are entering."""
    lawful = traffic.pick(traffic.first_in_queue, least_turn=45)
    trip = _leave_early(traffic, lawful)
    merging = [name for name in traffic.crossed_by(trip) if traffic.scene.turn(name) < -45]
    return (trip, lawful) if traffic.is_red(trip) and merging else None


def edging_left(traffic: Traffic) -> Attempt:
    """The paper's figure 4b: a left-turner goes beyond the line while oncoming traffic goes straight."""
    lawful = traffic.pick(traffic.first_in_queue, most_turn=-45)
    trip = _leave_early(traffic, lawful, hold_at=traffic.random.uniform(10, 14))
    oncoming = [name for name in traffic.crossed_by(trip, reach=7) if abs(traffic.scene.turn(name)) <= 45]
    facing = any(abs(traffic.scene.turn(trip.movement[0] + name[0])) <= 45 for name in oncoming)
    return (
        (replace(trip, span=(trip.span[0], lawful.enters)), lawful)
        if traffic.is_red(trip) and facing
        else None
    )


MAKERS = [wrong_way, speeding, off_road, jaywalk, red_run, right_into_left, edging_left]


def add_violations(traffic: Traffic) -> list[Trip]:
    for make in MAKERS:
        for _ in range(how_many(traffic.scene, make.__name__, traffic.seconds)):
            if attempt := _clearest(traffic, make):
                offender, lawful = attempt
                traffic.trips = [trip for trip in traffic.trips if trip is not lawful]
                traffic.trips.append(replace(offender, kind=make.__name__))
    return [_detour(traffic.scene, trip) for trip in traffic.trips]


def _clearest(traffic: Traffic, make: Callable[[Traffic], Attempt]) -> Attempt:
    """The first attempt that hits nobody, or failing that the one that comes nearest to it."""
    best, widest = None, -1.0
    for _ in range(TRIES):
        try:
            attempt = make(traffic)
        except LookupError:  # a short scene may have no trip to make it from
            return None
        if attempt and attempt[1] in [None, *traffic.trips] and (gap := traffic.clearance(*attempt)) > widest:
            best, widest = attempt, gap
            if gap > CLEARANCE:
                break
    return best


def _detour(scene: Scene, trip: Trip) -> Trip:
    bearing = np.radians(scene.arms[0].bearing)
    along = np.clip((trip.xy @ (np.sin(bearing), np.cos(bearing)) - 18) / (VIEW - 18), 0, 0.5)
    push = scene.detour * np.sin(np.pi * along)[:, None] ** 2
    return replace(trip, xy=trip.xy + push * (np.cos(bearing), -np.sin(bearing)))

"""Tracks to road users: follow each one's motion, and join the pieces of a track that broke."""

from collections.abc import Iterable
from math import hypot, inf

import numpy as np
from msgspec import Struct, field

from detectors.traffic.events import Heading
from detectors.traffic.geometry import travelled
from tracking.tracks import Floats

STEP = 1.5  # metres; a smaller shift may be jitter
STANDING_AFTER = 1.5  # seconds without a step
KEPT_MOVING = 3.5  # seconds for which a lost road user may come back
KEPT_STANDING = 15.0  # longer, as queues hide each other
MOST_PATH_POINTS = 200
MOST_PAIRINGS = 10_000  # in a tick; in a greater crowd, any track would pass for any other
VULNERABLE = frozenset({"pedestrian", "bicycle"})


class Sample(Struct, array_like=True, gc=False):
    """A track in one tick, in metres on the ground."""

    track_id: str
    kind: str
    time: float
    x: float
    y: float
    station: int = 0
    """The nearest station of the zone map."""
    offset: float = 0.0
    """How far to the side of it."""
    area: str | None = None
    """The verge or drawn zone that it is in, if any."""


class Oddity(Struct):
    """An unbroken run of rare atomic events of one kind."""

    kind: str
    start: float
    metres: float = 0.0
    samples: int = 0


class Passage(Struct):
    """A vehicle's way through the junction, so far."""

    approach: dict[str, float] = {}
    """Inbound lanes, oldest first, each with the odometer's reading when it was last in it."""
    waited_until: float | None = None
    """When it last stood at the stop line."""
    crossed_in: int | None = None
    """The phase in which it crept over the line, if it stood beyond it."""
    entry: str | None = None
    entered: float = 0.0
    strayed: dict[str, float] = {}
    """For each route from its entry lane, the metres that it was away from it, summed over its samples."""
    routes: list[str] = []
    """The routes that it may still be on."""
    exits: list[str] = []
    exited_at: float = 0.0
    finished: bool = False
    route: str | None = None
    movement: str | None = None


class RoadUser(Struct):
    id: str
    """Its first track's id."""
    start: float
    now: Sample
    path: list[tuple[float, float, float]]
    """x, y and time at each step."""
    first_station: int
    confirmed: bool = False
    speed: float = 0.0
    slowing: bool = False
    heading_x: float = 0.0
    heading_y: float = 0.0
    step: float = 0.0
    """Length of the step that the newest sample completed, or 0."""
    odometer: float = 0.0
    moving: bool = True

    atom: tuple[str, Heading, bool] | None = None
    oddity: Oddity | None = None
    held_up_at: float = 0.0
    looked_at: float = -inf
    excluded: bool = False
    """It made a point anomaly, so the higher levels leave it out."""
    passage: Passage = field(default_factory=Passage)

    def move_to(self, sample: Sample) -> None:
        before, self.now = self.now, sample
        x, y, time = self.path[-1]
        dx, dy = sample.x - x, sample.y - y
        seconds = sample.time - before.time
        speed = hypot(sample.x - before.x, sample.y - before.y) / (seconds if seconds > 0.1 else 0.1)
        self.slowing, self.speed = speed < self.speed, speed
        step = hypot(dx, dy)
        if step < STEP:
            self.step, self.moving = 0.0, sample.time - time < STANDING_AFTER
            return
        self.step, self.moving = step, True
        self.heading_x, self.heading_y = dx / step, dy / step
        self.odometer += step
        if len(self.path) == MOST_PATH_POINTS:
            del self.path[1::2]
        self.path.append((sample.x, sample.y, sample.time))

    def note_oddity(self, kind: str) -> Oddity:
        """Add the newest step to the run of this kind, or start one."""
        if self.oddity is None or self.oddity.kind != kind:
            self.oddity = Oddity(kind, self.path[-2][2])
        self.oddity.metres += self.step
        self.oddity.samples += 1
        return self.oddity

    def path_since(self, odometer: float) -> Floats:
        points = np.array(self.path)[:, :2]
        along = travelled(points)
        return points[min(np.searchsorted(along, along[-1] - (self.odometer - odometer)), len(points) - 2) :]

    @property
    def travels(self) -> bool:
        """False for what is parked, or is no road user at all."""
        x0, y0, _ = self.path[0]
        return any(hypot(x - x0, y - y0) > 4 * STEP for x, y, _ in self.path[:1:-1])

    @property
    def velocity(self) -> tuple[float, float]:
        speed = self.speed if self.moving else 0.0
        return speed * self.heading_x, speed * self.heading_y


class Roster(Struct):
    """Who is in view, by the id of their current track."""

    users: dict[str, RoadUser] = {}

    def update(self, samples: Iterable[Sample]) -> list[RoadUser]:
        """Take one tick's samples and return those seen. A new track waits a tick to show its direction."""
        seen: list[RoadUser] = []
        arrivals: list[RoadUser] = []
        for sample in samples:
            user = self.users.get(sample.track_id)
            if user is None:
                path = [(sample.x, sample.y, sample.time)]
                self.users[sample.track_id] = RoadUser(
                    sample.track_id, sample.time, sample, path, sample.station
                )
            else:
                user.move_to(sample)
                (seen if user.confirmed else arrivals).append(user)
        crowded = len(arrivals) * len(self.users) > MOST_PAIRINGS
        return seen + [self._admit(user, () if crowded else self.users.values()) for user in arrivals]

    def expire(self, time: float) -> list[RoadUser]:
        """Remove and return those who have been out of sight for too long."""
        cutoff = time - KEPT_MOVING
        gone = [
            track_id
            for track_id, user in self.users.items()
            if user.now.time < cutoff and (user.moving or user.now.time < time - KEPT_STANDING)
        ]
        return [user for user in map(self.users.pop, gone) if user.confirmed]

    def _admit(self, arrival: RoadUser, known: Iterable[RoadUser]) -> RoadUser:
        lost = [user for user in known if user.now.time < arrival.start and user.confirmed]
        user = min(lost, key=lambda user: _mismatch(user, arrival), default=None)
        if user is None or _mismatch(user, arrival) > 1:
            arrival.confirmed = True
            return arrival
        del self.users[user.now.track_id]
        self.users[arrival.id] = user
        user.move_to(arrival.now)
        return user


def _mismatch(lost: RoadUser, arrival: RoadUser) -> float:
    """Above 1 where `arrival` cannot be `lost` come back, given how hard road users brake and turn."""
    if (lost.now.kind in VULNERABLE) != (arrival.now.kind in VULNERABLE):
        return 2.0
    if lost.moving and lost.heading_x * arrival.heading_x + lost.heading_y * arrival.heading_y < -0.7:
        return 2.0  # one has left the picture where the other comes in
    x, y, time = arrival.path[0]
    gap = time - lost.now.time
    unseen = min(gap, KEPT_MOVING)
    (old_x, old_y), (new_x, new_y) = lost.velocity, arrival.velocity
    miss = hypot(x - lost.now.x - gap * (old_x + new_x) / 2, y - lost.now.y - gap * (old_y + new_y) / 2)
    return max(miss / (2 + 1.2 * unseen), hypot(new_x - old_x, new_y - old_y) / (5 + 4.5 * unseen))

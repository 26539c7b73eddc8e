"""How often something must be seen to count as usual."""

from math import sqrt

from tracking.errors import InputError

MINIMUM_VEHICLES = 50
ROAD_KNOWN_VEHICLES = 200  # by which a lane or a turn that 2% use has almost surely been seen twice
SETTLED_VEHICLES = 500


class TooFewVehicles(InputError):
    def __init__(self, seen: int, message: str = "") -> None:
        self.seen, self.needed = seen, max(MINIMUM_VEHICLES, 2 * seen if message else 0)
        super().__init__(
            message
            or f"Too little traffic to learn from: {seen} moving vehicles seen, and about {MINIMUM_VEHICLES} "
            f"are needed for provisional rules ({SETTLED_VEHICLES} for settled ones)."
        )


def support(vehicles: int) -> int:
    """The paper's 1% drops lawful turns that 0.9% take; each kind of violation runs near 0.15%.

    So the share is 0.5%, and more in a small sample, where a few violators make a larger share by chance.
    """
    return max(2, round(0.2 * sqrt(vehicles)), round(0.005 * vehicles))


def is_rare(took: int, others: int) -> bool:
    """Whether a way's share is small even at its upper bound, which is some three vehicles more."""
    return took + 3 <= 0.2 * (took + others)

"""A vehicle's path against the lines of the routes, where the zones that it passed do not settle it."""

from detectors.traffic.geometry import departure
from detectors.traffic.rules import Route
from detectors.traffic.zones import ZoneMap
from tracking.tracks import Floats

CLEARLY_APART = 2.5  # metres from a route, three quarters of the way to the next lane
MOST_OF_THE_BOX = 0.6  # over half, so that only one piece of a broken track can cover it


def tolerance(wander: float) -> float:
    """Metres that a vehicle may stray from a route, which is more where tracks are noisy."""
    return max(CLEARLY_APART, 2.5 * wander)


def kept_to(path: Floats, routes: list[Route], zones: ZoneMap) -> list[Route]:
    """The routes that the path never clearly leaves, the closest first."""
    gaps = {route.name: departure(path, zones.whole_routes[route.name]) for route in routes}
    near = (route for route in routes if gaps[route.name] < tolerance(route.wander))
    return sorted(near, key=lambda route: gaps[route.name])


def best_fit(path: Floats, routes: list[Route], zones: ZoneMap) -> Route:
    """The route nearest to the path as a whole, which noise at one end cannot sway."""
    return min(routes, key=lambda route: float((zones.whole_routes[route.name].project(path)[1] ** 2).sum()))


def covered(path: Floats, routes: list[Route], zones: ZoneMap) -> list[Route]:
    """The routes along most of whose way through the box the path runs."""

    def share(route: Route) -> float:
        line = zones.lines[route.name]
        start, end = line.project(path[[0, -1]])[0].clip(0, line.length)
        return (end - start) / line.length

    return kept_to(path, [route for route in routes if share(route) > MOST_OF_THE_BOX], zones)

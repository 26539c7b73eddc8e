"""The transactions as tables: who entered the box in each tick, and who waited at its edge."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detectors.traffic.events import Findings
from detectors.traffic.geometry import lengths, transform, travelled
from detectors.traffic.rules import Route, Rules
from detectors.traffic.sampling import TICK
from tracking.tracks import Floats

LONGEST_LULL = 240  # ticks; a longer stretch with nothing in it is cut to this


@dataclass
class Activity:
    routes: list[Route]
    straight: NDArray[np.bool_]
    """For each route. A turn may wait for a gap on green; one who goes straight on waits only on red."""
    lanes: list[str]
    entering: Floats
    waiting: Floats
    route_entering: Floats
    route_waiting: Floats


def tabulate(findings: Findings, rules: Rules) -> Activity:
    routes = rules.routes
    lanes = sorted({route.entry for route in routes})
    ticks = np.array([transaction.time // TICK for transaction in findings.transactions], np.int64)
    rows = np.cumsum(np.minimum(np.diff(ticks, prepend=ticks[0]), LONGEST_LULL))
    entering, waiting = np.zeros((2, rows[-1] + 1, len(lanes)))
    column = {lane: i for i, lane in enumerate(lanes)}
    for row, transaction in zip(rows.tolist(), findings.transactions, strict=True):
        for table, names in ((entering, transaction.entering), (waiting, transaction.waiting)):
            for lane in column.keys() & names:
                table[row, column[lane]] = 1

    route_entering, route_waiting = np.zeros((2, len(entering), len(routes)))
    index = {route.name: i for i, route in enumerate(routes)}
    cleared = dict.fromkeys(lanes, 0)
    for window in sorted(findings.sequence_windows, key=lambda window: window.start):
        if window.route in index:
            route = index[window.route]
            row = rows[np.searchsorted(ticks[:-1], window.start // TICK)]
            lane = routes[route].entry
            route_entering[row, route] += 1
            # Whoever enters next from a lane is the one who was waiting in it.
            route_waiting[cleared[lane] : row, route] = waiting[cleared[lane] : row, column[lane]]
            cleared[lane] = row
    centres = [transform(np.array(rules.ground), route.centre) for route in routes]
    straight = np.array([lengths(line[-1] - line[0]) > 0.97 * travelled(line)[-1] for line in centres])
    return Activity(routes, straight, lanes, entering, waiting, route_entering, route_waiting)

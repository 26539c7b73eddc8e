"""The ground plane: a homography from the source's coordinates to metres, or to something close to them.

Every threshold of the traffic method is in metres on this plane, so none depends on the source's units,
origin, rotation or perspective. An estimated plane is never used to state a speed or a distance.
"""

from collections.abc import Callable

import numpy as np

from detectors.traffic.geometry import cross, lengths, transform, unit
from detectors.traffic.sampling import Samples
from detectors.traffic.site import Calibration
from tracking.tracks import Floats

FREE_SPEED = 13.0  # m/s that unhindered urban traffic is taken to drive, until lanes give a better scale
FREE_QUANTILE = 0.9
REACH = 400.0  # metres from the origin; towards the horizon, a pixel grows without bound
LONGEST_STRIDE = 5.0  # seconds


def calibrated_ground(calibration: Calibration) -> Floats:
    """The homography through the four pairs, by way of the projective basis that each four points span.

    Its origin is among them, wherever the survey's is.
    """
    metres = np.array(calibration.metres) - np.mean(calibration.metres, axis=0)
    return _from_basis(metres) @ np.linalg.inv(_from_basis(np.array(calibration.source)))


def on_ground(samples: Samples, ground: Floats) -> tuple[Samples, Floats]:
    """The samples that are within reach and on this side of the horizon, and where they stand."""
    in_front = samples.xy[:, 0] * ground[2, 0] + samples.xy[:, 1] * ground[2, 1] + ground[2, 2] > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        xy = transform(ground, samples.xy)
    kept = in_front & (lengths(xy) < REACH)
    if kept.all():
        return samples, xy
    return samples.take(kept), xy[kept]


def _from_basis(points: Floats) -> Floats:
    corners = np.vstack((points.T, np.ones(4)))
    return corners[:, :3] * np.linalg.solve(corners[:, :3], corners[:, 3])


def estimate_ground(samples: Samples) -> Floats | None:
    """The view in which the fastest tenth of the traffic is equally fast everywhere and in every direction.

    It is a quantile regression on log speed. None if nothing moves.
    """
    starts, ends, seconds = _strides(samples)
    if len(seconds) < 10:
        return None
    directions = unit(ends - starts)
    # Two roads can be made equally fast at any angle. Rewarding area picks the view that has them square,
    # but a plain road, whose traffic has one direction, must not be pulled apart sideways.
    for_area = min(0.5, 10 * np.linalg.eigvalsh(directions.T @ directions / len(directions))[0])

    def log_speeds(view: Floats) -> Floats:
        return np.log(lengths(transform(view, ends) - transform(view, starts)) / seconds / FREE_SPEED)

    def cost(view: Floats, log_scale: float) -> float:
        excess = log_speeds(view)
        reward = (1 - FREE_QUANTILE) * (for_area * log_scale + (1 - for_area) * excess)
        return float(np.mean(0.05 * np.logaddexp(0, excess / 0.05) - reward)) / (1 - FREE_QUANTILE)

    scale = np.exp(-np.quantile(log_speeds(np.eye(3)), FREE_QUANTILE))
    return _best_view(np.vstack((starts, ends)), scale, cost)


def straighten(neighbours: Floats, width: float, points: Floats) -> Floats:
    """The correction that puts neighbouring lanes `width` apart everywhere; they vary less than speeds do.

    A row of `neighbours` holds a point of a lane, the next point along it, and a point of the next lane.
    """

    def cost(view: Floats, _: float) -> float:
        here, ahead, beside = (transform(view, neighbours[:, i]) for i in range(3))
        error = np.log(abs(cross(unit(ahead - here), beside - here)) / width)
        return float(np.mean(np.hypot(error, 0.03)))

    return _best_view(points, 1.0, cost)


def _best_view(points: Floats, scale: float, cost: Callable[[Floats, float], float]) -> Floats:
    """Fit the scale, two numbers for foreshortening and two for the horizon, which stays off `points`."""
    # Replay never needs these, and they are slow to import.
    from scipy.linalg import expm
    from scipy.optimize import minimize

    centre = points.mean(axis=0)
    reach = np.sqrt(np.mean(lengths(points - centre) ** 2))
    spread = (points - centre) / reach
    variances, axes = np.linalg.eigh(spread.T @ spread / len(spread))
    whiten = axes / np.sqrt(variances + 0.02) @ axes.T
    normalise = np.array([[1, 0, -centre[0]], [0, 1, -centre[1]], [0, 0, reach]]) / reach

    def view(parameters: Floats) -> Floats:
        log_scale, stretch, shear, *tilt = parameters
        shape = np.pad(expm([[stretch, shear], [shear, -stretch]]), ((0, 0), (0, 1)))  # keeps areas
        horizon = 0.5 * whiten @ tilt
        horizon /= np.hypot(1, 1.15 * (spread @ horizon).min())
        return np.vstack((np.exp(log_scale) * scale * reach * shape, [*horizon, 1])) @ normalise

    def total(parameters: Floats) -> float:
        # Many sources are true to shape already, so a distortion has to earn its place.
        distortion = np.linalg.norm([*parameters[:3], 0.05]) + np.linalg.norm([*parameters[3:], 0.05])
        return cost(view(parameters), parameters[0]) + 0.05 * float(distortion)

    return view(minimize(total, np.zeros(5), method="BFGS").x)


def _strides(samples: Samples, most: int = 6000) -> tuple[Floats, Floats, Floats]:
    """Start, end and duration of one-second stretches in which a track really moved."""
    ordered = samples.by_track()
    track, time, xy = ordered.track, ordered.time, ordered.xy
    seconds = time[2:] - time[:-2]
    first = np.flatnonzero((track[2:] == track[:-2]) & (seconds < LONGEST_STRIDE))
    speed = lengths(xy[first + 2] - xy[first]) / seconds[first]
    if not speed.any():
        return xy[:0], xy[:0], time[:0]
    fastest = np.zeros(track.max() + 1)
    np.maximum.at(fastest, track[first], speed)
    moving = (speed > 0.25 * fastest[track[first]]) & (speed > 0.05 * np.percentile(fastest[fastest > 0], 75))
    away = lengths(xy - np.median(xy[first[moving]], axis=0))
    moving &= np.maximum(away[first], away[first + 2]) <= 10 * np.percentile(away[first[moving]], 90)
    first = first[moving][:: 1 + moving.sum() // most]
    return xy[first], xy[first + 2], seconds[first]

"""The ground plane: a homography from the source's coordinates to metres, or to something close to them.

Every threshold of the traffic method is in metres on this plane, so none depends on the source's units,
origin, rotation or perspective. An estimated plane is never used to state a speed or a distance.
"""

from itertools import combinations

import numpy as np

from detectors.traffic.geometry import cross, lengths, transform, unit
from detectors.traffic.sampling import Samples
from detectors.traffic.site import Calibration
from tracking.errors import InputError
from tracking.tracks import Floats

FREE_SPEED = 13.0  # m/s that unhindered urban traffic is taken to drive, until lanes give a better scale
FREE_QUANTILE = 0.9


def calibrated_ground(calibration: Calibration) -> Floats:
    """The homography through the four pairs, by way of the projective basis that each four points span."""
    return _from_basis(np.array(calibration.metres)) @ np.linalg.inv(_from_basis(np.array(calibration.source)))


def _from_basis(points: Floats) -> Floats:
    area = np.ptp(points, axis=0).max() ** 2
    if not all(abs(cross(b - a, c - a)) > 1e-4 * area for a, b, c in combinations(points, 3)):
        raise InputError("three of the four calibration points lie on one line; choose the corners of an area")
    corners = np.vstack((points.T, np.ones(4)))
    return corners[:, :3] * np.linalg.solve(corners[:, :3], corners[:, 3])


def estimate_ground(samples: Samples) -> Floats | None:
    """The view in which the fastest tenth of the traffic is equally fast everywhere and in every direction.

    Five numbers are fitted, by quantile regression on log speed: the scale, two for foreshortening and two
    for the horizon. None if nothing moves.
    """
    from scipy.optimize import minimize  # replay never needs it, and it is slow to import

    starts, ends, seconds = _strides(samples)
    if len(seconds) < 10:
        return None
    centre = starts.mean(axis=0)
    radius = np.sqrt(np.mean(lengths(starts - centre) ** 2))
    normalise = np.array([[1, 0, -centre[0]], [0, 1, -centre[1]], [0, 0, radius]]) / radius
    starts, ends = transform(normalise, starts), transform(normalise, ends)
    reach = max(lengths(starts).max(), lengths(ends).max())

    def view(parameters: Floats) -> Floats:
        scale, stretch, shear, tilt_x, tilt_y = parameters
        # The shape keeps areas, and the horizon stays outside the traffic.
        diagonal = np.sqrt(1 + stretch**2 + shear**2)
        shape = np.exp(scale) * np.array([[diagonal + stretch, shear, 0], [shear, diagonal - stretch, 0]])
        tilt = np.array([tilt_x, tilt_y]) / np.sqrt(1 + (tilt_x**2 + tilt_y**2) * (1.05 * reach) ** 2)
        return np.vstack((shape, [*tilt, 1]))

    def log_speeds(parameters: Floats) -> Floats:
        homography = view(parameters)
        speeds = lengths(transform(homography, ends) - transform(homography, starts)) / seconds
        return np.log(speeds / FREE_SPEED)

    # Two roads can be made equally fast at any angle. Rewarding area picks the view that has them square,
    # but a plain road, whose traffic has one direction, must not be pulled apart sideways.
    directions = unit(ends - starts)
    for_area = min(0.5, 10 * np.linalg.eigvalsh(directions.T @ directions / len(directions))[0])
    # A minor road has as much to say about the view as a major one.
    weights = 1 / np.sqrt(np.mean((directions @ directions[:: 1 + len(directions) // 300].T) ** 32, axis=1) + 0.02)

    def cost(parameters: Floats) -> float:
        excess = log_speeds(parameters)
        log_scale = parameters[0] - 1.5 * np.log(starts @ view(parameters)[2, :2] + 1)
        reward = (1 - FREE_QUANTILE) * (for_area * log_scale + (1 - for_area) * excess)
        pinball = 0.05 * np.logaddexp(0, excess / 0.05) - reward
        return float(np.average(pinball, weights=weights) + 0.002 * np.sum(parameters[1:] ** 2))

    level = np.array([-np.quantile(log_speeds(np.zeros(5)), FREE_QUANTILE), 0, 0, 0, 0])
    return view(minimize(cost, level, method="BFGS").x) @ normalise


def _strides(samples: Samples, most: int = 6000) -> tuple[Floats, Floats, Floats]:
    """Start, end and duration of one-second stretches in which a track really moved."""
    order = np.argsort(samples.track, kind="stable")
    track, time, xy = samples.track[order], samples.time[order], samples.xy[order]
    seconds = time[2:] - time[:-2]
    first = np.flatnonzero((track[2:] == track[:-2]) & (seconds < 5))
    speed = lengths(xy[first + 2] - xy[first]) / seconds[first]
    if not speed.any():
        return xy[:0], xy[:0], time[:0]
    fastest = np.zeros(track.max() + 1)
    np.maximum.at(fastest, track[first], speed)
    moving = (speed > 0.25 * fastest[track[first]]) & (speed > 0.05 * np.percentile(fastest[fastest > 0], 75))
    first = first[moving][:: 1 + moving.sum() // most]
    return xy[first], xy[first + 2], seconds[first]

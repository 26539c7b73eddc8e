"""What nodes and the worker publish, and the limits on it."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from detectors.sensors.ellipsoid import Ellipsoid
from tracking.errors import InputError

MOST_CHANNELS = 16
MOST_NODES = 2000
LONGEST_NAME = 64
LARGEST_VALUE = 1e30
LATEST_TIME = 1e10
"""Seconds; the year 2286. Anything later is a clock in other units."""
PARTS = 12
"""A window's profile has this many equal parts."""

NODE_STATES = ("healthy", "learning", "sparse", "offset", "drifting", "stuck", "noisy", "apart", "silent")

Name = Annotated[str, Meta(min_length=1, max_length=LONGEST_NAME)]
Time = Annotated[float, Meta(ge=-LATEST_TIME, le=LATEST_TIME)]
Value = Annotated[float, Meta(ge=-LARGEST_VALUE, le=LARGEST_VALUE)]


class Summary(Struct, frozen=True, kw_only=True, tag="ellipsoid"):
    """One node's readings in one window. Windows start at multiples of their length."""

    version: Literal[1]
    network: Name
    node: Name
    start: Time
    end: Time
    first: Time
    """Time of the first reading. A node that restarts sends a window in pieces, which the worker merges."""
    last: Time
    channels: Annotated[list[Name], Meta(min_length=1, max_length=MOST_CHANNELS)]
    count: Annotated[int, Meta(ge=1, le=2**40)]
    mean: list[Value]
    covariance: list[list[float]]
    jitter: list[Value]
    """For each channel, the deviation of its noise from one reading to the next."""
    profile: list[list[Value] | None]
    """The mean in each twelfth of the window, or null. Nodes that lose packets are compared hour for hour."""

    @property
    def ellipsoid(self) -> Ellipsoid:
        return Ellipsoid(self.count, np.array(self.mean), np.array(self.covariance))


class Watermark(Struct, frozen=True, kw_only=True, tag="watermark"):
    """Closes every window that ends by `time`. It goes through the topic so that a recovery decides alike."""

    version: Literal[1]
    network: Name
    time: Time
    idle: bool = False
    """No node at all has been heard until `time`. This marks them silent, and closes nothing."""


class NodeView(Struct, frozen=True, kw_only=True):
    node: str
    cluster: int
    """0 is the largest."""
    link: float
    """The dissimilarity at which VAT reached this node. The links in order hold the whole iVAT image."""
    mean: list[float]
    deviation: list[float]
    correlation: float
    """Between the first two channels."""
    state: str
    """healthy, learning (under a day of history), sparse (too few readings), or the kind of fault."""


class Clusters(Struct, frozen=True, kw_only=True):
    """One network in one window."""

    version: Literal[1]
    network: str
    start: float
    end: float
    channels: list[str]
    measure: str
    nodes: list[NodeView]
    """Those that reported, in VAT order."""
    silent: list[str]
    eigenvalues: list[float]
    """Of the dissimilarity matrix, largest in absolute value first."""


def check_summary(summary: Summary) -> None:
    """Refuse a summary that no readings could have produced."""
    who, width = f"node {summary.node!r}", len(summary.channels)
    parts = [part for part in summary.profile if part is not None]
    rows = [summary.mean, summary.jitter, *summary.covariance, *parts]
    if len(summary.covariance) != width or any(len(row) != width for row in rows):
        raise InputError(f"{who} names {width} channels, but its numbers have another dimension")
    if len(summary.profile) != PARTS or not parts:
        raise InputError(f"{who} needs a profile of {PARTS} parts, not all of them null")
    length = summary.end - summary.start
    if length < 1 or length % 1 or summary.start % length:
        raise InputError(f"{who} needs a window of whole seconds that starts at a multiple of its length")
    if not summary.start <= summary.first <= summary.last < summary.end:
        raise InputError(f"{who} has readings outside its window")
    if not (np.abs(rows) <= 4 * LARGEST_VALUE**2).all() or min(summary.jitter) < 0:
        raise InputError(f"{who} has a number that is out of range")
    covariance = np.array(summary.covariance)
    # Judged as a correlation matrix, so that channels in very different units are treated alike.
    scale = np.sqrt(np.abs(covariance.diagonal())).clip(1e-100)
    correlation = covariance / np.outer(scale, scale)
    lopsided = np.abs(correlation - correlation.T).max() > 1e-4
    if lopsided or covariance.diagonal().min() < 0 or np.linalg.eigvalsh(correlation)[0] < -1e-4:
        raise InputError(
            f"{who} has an impossible covariance: it must be symmetric and positive semidefinite"
        )

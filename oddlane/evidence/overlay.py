"""Paints paths, boxes and lanes onto video frames, in the colours of the report's drawings."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from detectors.anomaly import Anomaly, Point
from detectors.traffic.rules import Rules
from oddlane.report.view import arrowhead
from tracking.frames import Image
from tracking.tracks import Floats, Integers, Tracks

Colour = tuple[int, int, int]
OFFENDER, USUAL, OTHER = (106, 77, 255), (168, 230, 62), (63, 210, 255)
WHITE, DARK = (255, 255, 255), (32, 26, 22)
NEAR_SECONDS = 0.25


def rows_at(tracks: Tracks, time: float) -> Integers:
    """The rows of the frame nearest to `time`, or none if no frame is near."""
    first, last = np.searchsorted(tracks.time, (time - NEAR_SECONDS, time + NEAR_SECONDS))
    apart = np.abs(tracks.time[first:last] - time)
    return first + np.flatnonzero(apart == apart.min(initial=np.inf))


class Canvas:
    """An image, painted on in the coordinates of the source picture, which may have been larger."""

    def __init__(self, image: Image, picture: tuple[int, int] | None) -> None:
        self.image = image
        self._scale = image.shape[1] / picture[0] if picture else 1.0
        self._pen = max(round(image.shape[1] / 420), 1)

    def paths(self, anomaly: Anomaly, weight: int = 1) -> None:
        pixels = Canvas(self.image, anomaly.picture)._pixels if anomaly.picture else self._pixels
        # The usual path is the widest, so that it shows beneath a wrong-way driver's.
        for points, colour, width in (
            (anomaly.usual_path, USUAL, 2),
            (anomaly.other_path, OTHER, 1),
            (anomaly.path, OFFENDER, 1),
        ):
            if points:
                self._arrow(pixels(points), colour, width * weight * self._pen)

    def parties(self, anomaly: Anomaly, tracks: Tracks, time: float) -> None:
        colours = {anomaly.other_track_id: OTHER, anomaly.track_id: OFFENDER}
        for row in rows_at(tracks, time):
            if colour := colours.get(tracks.ids[tracks.track[row]]):
                self._box(tracks, row, colour, self._pen)

    def road_users(self, tracks: Tracks, time: float, accused: Mapping[str | None, str]) -> None:
        """A box on everyone. `accused` says what to write above a track."""
        for row in rows_at(tracks, time):
            if charge := accused.get(tracks.ids[tracks.track[row]]):
                self.caption(charge, self._box(tracks, row, OFFENDER, self._pen), OFFENDER)
            else:
                self._box(tracks, row, WHITE, 1)

    def lanes(self, rules: Rules, green: Sequence[str]) -> None:
        """Lane edges, and the routes of the movements that have green."""
        pixels = Canvas(self.image, rules.picture)._pixels
        edges = [pixels(edge) for lane in rules.lanes for edge in (lane.left_edge, lane.right_edge)]
        routes = [pixels(route.centre) for route in rules.routes if route.movement in green]
        painted = self.image.copy()
        cv2.polylines(painted, edges, False, OTHER, 1, cv2.LINE_AA)
        cv2.polylines(painted, routes, False, USUAL, self._pen, cv2.LINE_AA)
        cv2.addWeighted(painted, 0.5, self.image, 0.5, 0, self.image)

    def caption(self, text: str, corner: tuple[int, int] = (0, 0), ground: Colour = DARK) -> None:
        """White text on a plate that stands on `corner`, or as near to it as the image allows."""
        font, size, margin = cv2.FONT_HERSHEY_SIMPLEX, 0.25 + 0.12 * self._pen, 2 * self._pen
        (width, height), _ = cv2.getTextSize(text, font, size, 1)
        x = max(min(corner[0], self.image.shape[1] - width - 2 * margin), 0)
        y = max(corner[1], height + 2 * margin)
        cv2.rectangle(
            self.image, (x, y - height - 2 * margin), (x + width + 2 * margin, y), ground, cv2.FILLED
        )
        cv2.putText(self.image, text, (x + margin, y - margin), font, size, WHITE, 1, cv2.LINE_AA)

    def _box(self, tracks: Tracks, row: int, colour: Colour, pen: int) -> tuple[int, int]:
        """Returns the box's top left corner."""
        width, height = (8, 8) if tracks.extent is None else tracks.extent[row]
        corners = tracks.xy[row] + np.array(((-width / 2, -height), (width / 2, 0)))
        (left, top), (right, bottom) = self._pixels(corners).tolist()
        cv2.rectangle(self.image, (left, top), (right, bottom), colour, pen, cv2.LINE_AA)
        return left, top

    def _arrow(self, line: NDArray[np.int32], colour: Colour, pen: int) -> None:
        cv2.polylines(self.image, [line], False, colour, pen, cv2.LINE_AA)
        if (head := arrowhead(line.astype(float), 5 * self._pen + 2.5 * pen)) is not None:
            cv2.fillConvexPoly(self.image, head.round().astype(np.int32), colour, cv2.LINE_AA)

    def _pixels(self, points: Sequence[Point] | Floats) -> NDArray[np.int32]:
        # Far enough to be outside any picture, near enough for OpenCV's integers.
        return np.clip(np.multiply(points, self._scale), -30000, 30000).round().astype(np.int32)

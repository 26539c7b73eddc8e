"""What a trajectory table's columns are usually called, and what they mean."""

import re

import numpy as np

from tracking.errors import InputError
from tracking.tables.table import Table
from tracking.tracks import Floats, Integers

# fmt: off
ID_NAMES = ["track_id", "track", "tracker_id", "tracking_id", "trajectory_id", "vehicle_id", "veh_id",
            "object_id", "obj_id", "agent_id", "car_id", "vehicle_no", "vehicle_number", "track_no",
            "track_number", "id", "vehicle"]
CLASS_NAMES = ["class_name", "class", "agent_type", "object_type", "vehicle_type", "vehicle_class",
               "road_user", "classification", "category", "type", "label"]
POINT_NAMES = ["{}", "{}_m", "{}_px", "{}_center", "{}_centre", "center_{}", "centre_{}", "c{}", "{}c",
               "pos_{}", "{}_pos", "position_{}", "{}_position", "local_{}", "vehicle_{}", "world_{}",
               "global_{}", "utm_{}"]
# fmt: on
POINTS = [(name.format("x"), name.format("y")) for name in POINT_NAMES] + [("easting", "northing")]
CORNERS = [("x1", "y1", "x2", "y2"), ("xmin", "ymin", "xmax", "ymax"), ("left", "top", "right", "bottom")]
BOXES = [tuple(prefix + name for name in ("left", "top", "width", "height")) for prefix in ("bb", "bbox", "")]
DEGREES = [("longitude", "latitude"), ("lon", "lat"), ("lng", "lat"), ("long", "lat")]
METRES_PER_DEGREE = 111_195

CLASSES = {
    "motorcycle": "motorc|motorb|moped|scooter",
    "bicycle": "bike|cycl",
    "pedestrian": r"pedestrian|person$|people|\bped\b|pedtype|walker",
    "truck": "truck|lorry|hgv|heavy|semi",
    "bus": "bus|coach",
    "car": "car|van|auto|taxi|passenger|suv|sedan|pickup",
}
"""The first that matches counts, so a cargo bike is no car."""
NGSIM_CLASSES = {"1": "motorcycle", "2": "car", "3": "truck"}


def road_user(label: str) -> str:
    if label.casefold() == "pedestrian/bicycle":  # INTERACTION does not tell them apart
        return "pedestrian"
    return next((name for name, words in CLASSES.items() if re.search(words, label.casefold())), "vehicle")


def read_classes(table: Table) -> tuple[list[str], Integers]:
    """Names of road users, and each row's index into them."""
    if name := table.find("v_Class"):
        labels, rows = table.labels(name)
        return [NGSIM_CLASSES.get(label, "vehicle") for label in [*labels, ""]], rows
    labels, rows = table.labels(name) if (name := table.find(*CLASS_NAMES)) else ([], np.full(len(table), -1))
    return [road_user(label) for label in [*labels, ""]], rows  # -1, an empty cell, picks the last


def read_positions(table: Table) -> tuple[Floats, Floats | None]:
    """Where each road user stands, and the size of its box if the table has boxes."""

    def first_of(choices: list) -> Floats | None:
        complete = next((names for names in choices if all(map(table.find, names))), None)
        return complete and np.column_stack([table.numbers(table.need(name)) for name in complete])

    if (points := first_of(POINTS)) is not None:
        return points, first_of([("box_width", "box_height")])
    if (boxes := first_of(BOXES)) is not None:
        return boxes[:, :2] + boxes[:, 2:] * (0.5, 1), boxes[:, 2:]
    if (corners := first_of(CORNERS)) is not None:
        extent = corners[:, 2:] - corners[:, :2]
        return corners[:, :2] + extent * (0.5, 1), extent
    if (degrees := first_of(DEGREES)) is not None:
        if (abs(degrees) > (360, 90)).any() or np.isnan(degrees).all(axis=0).any():
            raise InputError(f"{table.path}: its longitudes and latitudes are not degrees")
        return _local_metres(degrees), None
    return np.column_stack([table.numbers(table.need(axis)) for axis in "xy"]), None


def _local_metres(degrees: Floats) -> Floats:
    """East and north of the nearest whole degrees, so that all files of a junction share an origin."""
    east, north = (degrees - np.nanmedian(degrees, axis=0).round()).T * METRES_PER_DEGREE
    return np.column_stack([east * np.cos(np.radians(degrees[:, 1])), north])

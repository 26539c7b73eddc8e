"""Runs a scene in SUMO, with the offenders that SUMO can drive itself."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, parse

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.scenes.network import VEHICLE_CLASSES, build_network, links, run, save, tag
from benchmarks.scenes.scene import VIEW, Green, Scene, Trip

STEP = 0.2
STALL_SECONDS, JAM_SECONDS = 35, 300
LENGTHS = {"car": 4.5, "truck": 8.5, "bicycle": 1.7, "pedestrian": 0}
ROAD_USERS = {
    "car": {"vClass": "passenger", "speedDev": 0.1, "lcKeepRight": 0.2},
    "truck": {"vClass": "truck", "speedDev": 0.05, "lcKeepRight": 0.2},
    "bicycle": {"vClass": "bicycle"},
}


def how_many(scene: Scene, kind: str, seconds: float) -> int:
    return int(np.ceil(scene.violations.get(kind, 0) * seconds / 3600))


def simulate(scene: Scene, seconds: float, random: Generator) -> tuple[list[Trip], list[Green]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build_network(scene, folder)
        demand = [*_traffic(scene, seconds, random), *_offenders(scene, seconds, random)]
        save(
            folder / "routes.xml", [*_types(), *sorted(demand, key=lambda trip: float(trip.attrib["depart"]))]
        )
        options = (
            f"-n net.xml -r routes.xml -a additional.xml --end {seconds} --seed {random.integers(1 << 30)}"
        )
        options += f" --step-length {STEP} --step-method.ballistic --lanechange.duration 3 --no-step-log"
        options += " --collision.action none --time-to-teleport -1 --ignore-junction-blocker 20"
        run("sumo", f"{options} --fcd-output fcd.csv --fcd-output.attributes x,y,angle,lane", folder)
        trips = list(_read_trips(scene, folder / "fcd.csv", random))
        return _doubt_those_held_up(trips), _read_greens(scene, folder, seconds) if scene.phases else []


def _types() -> Iterator[Element]:
    for name, behaviour in ROAD_USERS.items():
        yield tag("vType", id=name, length=LENGTHS[name], **behaviour)
    for kind, vehicle_class in VEHICLE_CLASSES.items():
        yield tag("vType", id=kind, vClass=vehicle_class, length=LENGTHS["car"], lcKeepRight=0, lcSpeedGain=0)


def _vehicle(name: str, vehicle_type: str, movement: str, depart: float, *stops: Element) -> Element:
    ends = {"from_": f"{movement[0]}in", "to": f"{movement[1]}out"}
    start = {"depart": f"{depart:.2f}", "departLane": "best", "departSpeed": "max"}
    return tag("trip", *stops, id=f"{name}.{movement}.{depart}", type=vehicle_type, **ends, **start)


def _traffic(scene: Scene, seconds: float, random: Generator) -> Iterator[Element]:
    def arrivals(an_hour: float) -> np.ndarray:
        return random.uniform(0, seconds, random.poisson(an_hour * seconds / 3600))

    for arm in scene.arms:
        movements = [arm.name + destination for destination in sorted(set("".join(arm.lanes)))]
        shares = np.array([3.0 if abs(scene.turn(movement)) <= 45 else 1.0 for movement in movements])
        mix = [1 - scene.trucks - scene.cyclists, scene.trucks, scene.cyclists]
        for depart in arrivals(arm.flow):
            road_user = random.choice(list(ROAD_USERS), p=mix)
            yield _vehicle(
                f"{road_user}.", road_user, random.choice(movements, p=shares / shares.sum()), depart
            )
    for depart in arrivals(scene.pedestrians):
        origin, destination = (arm.name for arm in random.choice(scene.arms, 2, replace=False))
        walk = tag("walk", from_=f"{origin}in", to=f"{destination}out", arrivalPos=VIEW)
        yield tag("person", walk, id=f"pedestrian...{depart}", depart=f"{depart:.2f}", departPos=-VIEW)


def _offenders(scene: Scene, seconds: float, random: Generator) -> Iterator[Element]:
    ways = {kind: [link[0] for link in links(scene) if link[3] == kind] for kind in ["", *scene.violations]}
    kerb = int(scene.pedestrians > 0)  # SUMO counts the pavement as lane 0
    for kind in "u_turn", *VEHICLE_CLASSES:
        for depart in random.uniform(
            0, seconds - 90, how_many(scene, kind, seconds) if ways.get(kind) else 0
        ):
            yield _vehicle(
                f"car.{kind}", kind if kind in VEHICLE_CLASSES else "car", random.choice(ways[kind]), depart
            )
    for depart in random.uniform(0, seconds - 90, how_many(scene, "stall", seconds)):
        movement = random.choice(ways[""])
        stop = tag(
            "stop", lane=f"{movement[1]}out_{kerb}", endPos=random.uniform(24, 34), duration=STALL_SECONDS
        )
        yield _vehicle("car.stall", "car", movement, depart, stop)
    blocked = scene.arms[0]
    for depart in np.linspace(0, seconds, int(np.ceil(scene.jams * seconds / 3600)) + 2)[1:-1]:
        for lane in range(kerb, kerb + blocked.exits):
            stop = tag("stop", lane=f"{blocked.name}out_{lane}", endPos=VIEW + 1, duration=JAM_SECONDS)
            edge = {"from_": f"{blocked.name}out", "to": f"{blocked.name}out", "departLane": lane}
            yield tag("trip", stop, id=f"car...{depart}-{lane}", depart=depart, departPos=VIEW, **edge)


def _read_trips(scene: Scene, path: Path, random: Generator) -> Iterator[Trip]:
    rows = pl.read_csv(path, separator=";", infer_schema=False, has_header=False, skip_rows=1)
    rows = rows.select(pl.nth(range(6))).rename(
        dict(zip(rows.columns, ["time", "id", "x", "y", "angle", "lane"], strict=False))
    )
    rows = rows.with_columns(pl.col("time", "x", "y", "angle").cast(float))
    for seen in rows.filter(pl.col("x") ** 2 + pl.col("y") ** 2 < (VIEW + 6) ** 2).partition_by("id"):
        road_user, kind, movement, _ = seen["id"][0].split(".", 3)
        time, angle = seen["time"].to_numpy(), np.radians(seen["angle"].to_numpy())
        ahead, right = (
            np.column_stack([np.sin(angle), np.cos(angle)]),
            np.column_stack([np.cos(angle), -np.sin(angle)]),
        )
        # SUMO gives the front bumper, on the lane's centre line.
        aside = random.normal(0, 0.22) + (road_user == "bicycle") * (-1 if scene.left_hand else 1)
        trip = Trip(
            road_user, time, seen["x", "y"].to_numpy() - ahead * LENGTHS[road_user] / 2 + right * aside
        )
        if len(time) > 2:
            yield (
                _label(replace(trip, movement=movement, kind=kind), seen["lane"].to_numpy())
                if movement
                else trip
            )


def _label(trip: Trip, lanes: np.ndarray) -> Trip:
    inbound, outbound = (np.flatnonzero([side in lane for lane in lanes]) for side in ("in_", "out_"))
    if not len(inbound) or not len(outbound):
        return replace(trip, kind="doubtful")
    last, first = inbound[-1], outbound[0]
    trip = replace(
        trip, route=f"{lanes[last]}>{lanes[first]}", enters=trip.time[last], leaves=trip.time[first]
    )
    if trip.kind == "stall":
        standing = trip.time[first:][trip.speed[first:] < 0.2]
        return (
            replace(trip, span=(standing[0], standing[-1]))
            if len(standing) * STEP > 20
            else replace(trip, kind="doubtful")
        )
    # A lane change that begins or ends in the box is neither clearly lawful nor clearly not.
    near = (trip.travelled > trip.travelled[last] - 8) & (trip.travelled < trip.travelled[first] + 15)
    if {lanes[i] for i in [*inbound, *outbound] if near[i]} != {lanes[last], lanes[first]}:
        return replace(trip, kind="doubtful")
    return trip


def _doubt_those_held_up(trips: list[Trip]) -> list[Trip]:
    """Those who stand behind a stall, or are caught in the box, may fairly be reported or not."""
    stalls = [trip.span for trip in trips if trip.kind == "stall"]

    def is_held_up(trip: Trip) -> bool:
        slow = trip.time[(trip.speed < 1) & (trip.time > trip.enters)]
        return (
            any(((slow > start) & (slow < end + 10)).any() for start, end in stalls)
            or trip.leaves - trip.enters > 45
        )

    return [replace(trip, kind="doubtful") if not trip.kind and is_held_up(trip) else trip for trip in trips]


def _read_greens(scene: Scene, folder: Path, seconds: float) -> list[Green]:
    switches = [
        (float(s.attrib["time"]), int(s.attrib["phase"]))
        for s in parse(folder / "signals.xml").iter("tlsState")
    ]
    return [
        Green(
            start,
            end,
            step // 3,
            [name.upper() for name in scene.phases[step // 3].green.split() if name[0] != "x"],
        )
        for (start, step), (end, _) in pairwise([*switches, (seconds, 0)])
        if step % 3 == 0  # green, amber, all red
    ]

"""A scene's roads and signal plan, in SUMO's files."""

import subprocess
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, parse

import numpy as np
import sumo

from benchmarks.scenes.scene import VIEW, Arm, Phase, Scene
from tracking.tracks import Floats

ARM_LENGTH = 170
RING = 15
AMBER, ALL_RED = 3, 2
VEHICLE_CLASSES = {"wrong_lane_turn": "custom1", "box_lane_change": "custom2"}
"""These offenders get connections that are closed to everyone else, and only those."""


def tag(name: str, /, *children: Element, **attributes: object) -> Element:
    element = Element(name, {key.rstrip("_"): str(value) for key, value in attributes.items()})
    element.extend(children)
    return element


def save(path: Path, elements: Iterable[Element]) -> None:
    ElementTree(tag(path.stem, *elements)).write(path)


def run(program: str, options: str, folder: Path) -> None:
    command = [
        Path(sumo.SUMO_HOME, "bin", program),
        *options.split(),
        "--no-warnings",
        "--xml-validation=never",
    ]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def build_network(scene: Scene, folder: Path) -> None:
    parts = list(_roundabout(scene) if scene.control == "roundabout" else _crossing(scene))
    save(folder / "nodes.xml", [part for part in parts if part.tag == "node"])
    save(folder / "edges.xml", [part for part in parts if part.tag in ("edge", "roundabout")])
    save(folder / "connections.xml", [part for part in parts if part.tag in ("connection", "crossing")])
    options = "-n nodes.xml -e edges.xml -x connections.xml -o net.xml --offset.disable-normalization"
    options += " --no-turnarounds --default.junctions.radius 9 --junctions.internal-link-detail 12"
    run(
        "netconvert",
        f"{options} --lefthand {scene.left_hand} --sidewalks.guess {scene.pedestrians > 0}",
        folder,
    )
    save(folder / "additional.xml", _signal_plan(scene, parse(folder / "net.xml")) if scene.phases else [])


def links(scene: Scene) -> Iterator[tuple[str, int, int, str]]:
    """Every way through the box: movement, inbound lane, exit lane, and the violation that it is."""
    exits = {arm.name: arm.exits for arm in scene.arms}
    for arm in scene.arms:
        yield arm.name * 2, len(arm.lanes) - 1, 0, "u_turn"
        for destination in sorted(set("".join(arm.lanes))):
            movement, last = arm.name + destination, exits[destination] - 1
            lanes = [i for i, lane in enumerate(arm.lanes) if destination in lane]
            turn = scene.turn(movement)
            for rank, lane in enumerate(lanes):
                exit_lane = last if turn < -45 else min(rank, last)
                yield movement, lane, exit_lane, ""
                if abs(turn) <= 45 and last:
                    yield movement, lane, abs(exit_lane - 1), "box_lane_change"
            if abs(turn) > 45 and len(lanes) < len(arm.lanes):
                yield movement, lanes[0] - 1 if turn < 0 else lanes[-1] + 1, exit_lane, "wrong_lane_turn"


def _towards(bearings: Floats | float) -> Floats:
    return np.column_stack([np.sin(np.radians(bearings)), np.cos(np.radians(bearings))])


def _shape(points: Floats) -> str:
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in points)


def _arm(arm: Arm, hub: str, start: float, priority: int) -> Iterator[Element]:
    bearings = arm.bearing + arm.bend * np.clip((np.arange(ARM_LENGTH) - 20) / (VIEW - 20), 0, 1.5)
    line = _towards(bearings).cumsum(axis=0)[int(start) :: 3]
    yield tag("node", id=arm.name, x=line[-1, 0], y=line[-1, 1])
    road = {"speed": 13.8, "priority": priority}
    yield tag(
        "edge",
        id=f"{arm.name}in",
        from_=arm.name,
        to=hub,
        numLanes=len(arm.lanes),
        shape=_shape(line[::-1]),
        **road,
    )
    yield tag(
        "edge", id=f"{arm.name}out", from_=hub, to=arm.name, numLanes=arm.exits, shape=_shape(line), **road
    )


def _crossing(scene: Scene) -> Iterator[Element]:
    yield tag("node", id="hub", x=0, y=0, type=scene.control, keepClear=not scene.jams)
    for arm in scene.arms:
        yield from _arm(arm, "hub", 0, priority=int(arm.flow))
        if scene.pedestrians:
            yield tag("crossing", node="hub", edges=f"{arm.name}in {arm.name}out", width=3)
    for (origin, destination), lane, exit_lane, kind in links(scene):
        yield tag(
            "connection",
            from_=f"{origin}in",
            to=f"{destination}out",
            fromLane=lane,
            toLane=exit_lane,
            allow=VEHICLE_CLASSES.get(kind, "passenger truck bicycle"),
            changeLeft="authority",
            changeRight="authority",
        )


def _roundabout(scene: Scene) -> Iterator[Element]:
    for arm, following in pairwise([*scene.arms[::-1], scene.arms[-1]]):
        hub, (x, y) = f"hub{arm.name}", RING * _towards(arm.bearing)[0]
        yield tag("node", id=hub, x=x, y=y, radius=5)
        yield from _arm(arm, hub, RING, priority=1)
        arc = RING * _towards(arm.bearing - np.linspace(0, (arm.bearing - following.bearing) % 360, 12))
        ends = {"from_": hub, "to": f"hub{following.name}"}
        yield tag("edge", id=f"ring{arm.name}", speed=8, priority=2, shape=_shape(arc), **ends)
    yield tag("roundabout", edges=" ".join(f"ring{arm.name}" for arm in scene.arms))


def _signal_plan(scene: Scene, net: ElementTree) -> Iterator[Element]:
    crossings = {edge.get("id"): "x" + edge.get("crossingEdges", "")[:1] for edge in net.iter("edge")}
    connections = sorted(net.iterfind("connection[@tl]"), key=lambda link: int(link.attrib["linkIndex"]))
    movements = [link.attrib["from"][0] + link.attrib["to"][0] for link in connections]
    movements = [
        crossings[link.get("to")] if ":" in name else name
        for name, link in zip(movements, connections, strict=True)
    ]
    # A U-turn is made from the lane furthest from the kerb, on that lane's signal.
    u_turns = {arm.name * 2: arm.name + arm.lanes[-1][-1] for arm in scene.arms}

    def light(movement: str, phase: Phase) -> str:
        if movement in u_turns:
            return light(u_turns[movement], phase).lower()
        if movement in phase.green.split():
            return "G"
        return (
            "g"
            if movement.lower() in phase.green.split()
            else "s"
            if movement in scene.on_red.split()
            else "r"
        )

    steps = []
    for number, (phase, following) in enumerate(pairwise([*scene.phases, scene.phases[0]])):
        now, then = ([light(movement, each) for movement in movements] for each in (phase, following))
        ending = [a in "Gg" and b not in "Gg" for a, b in zip(now, then, strict=True)]
        limits = {"minDur": phase.seconds, "maxDur": phase.longest or phase.seconds}
        steps.append(tag("phase", name=number, duration=phase.seconds, state="".join(now), **limits))
        for colour, seconds in ("y", AMBER), ("r", ALL_RED):
            steps.append(tag("phase", duration=seconds, state="".join(np.where(ending, colour, now))))
    actuated = any(phase.longest for phase in scene.phases)
    yield tag("tlLogic", *steps, id="hub", programID="plan", type="actuated" if actuated else "static")
    yield tag("timedEvent", type="SaveTLSSwitchStates", source="hub", dest="signals.xml")

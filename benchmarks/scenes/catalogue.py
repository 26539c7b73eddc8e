"""The scenes. Each differs from a usual signalled crossing in one way."""

from dataclasses import replace

from benchmarks.scenes.scene import Arm, Phase, Scene
from oddlane.demo.camera import Camera


def four_arms(
    lanes: str, exits: int, flow: float, bearings: tuple[float, ...] = (0, 90, 180, 270)
) -> tuple[Arm, ...]:
    """Alike arms. `lanes` gives each lane's turns, from the kerb: "rs" is right or straight on."""
    return tuple(
        Arm(
            name,
            bearing,
            tuple(lanes.translate(str.maketrans("lsr", ("NESW" * 2)[i + 1 : i + 4])).split()),
            exits,
            flow,
        )
        for i, (name, bearing) in enumerate(zip("NESW", bearings, strict=True))
    )


POINT = {"wrong_way": 6, "off_road": 6, "stall": 5, "speeding": 5}
ONE_LANE = POINT | {"u_turn": 4, "red_run": 20}
USUAL = ONE_LANE | {"wrong_lane_turn": 10, "box_lane_change": 7}

PROTECTED = (Phase("NS NW SN SE", 24), Phase("NE SW", 12), Phase("EW EN WE WS", 22), Phase("ES WN", 12))
PERMITTED = (Phase("NS NW SN SE ne sw", 30), Phase("EW EN WE WS es wn", 26))
SPLIT = (Phase("NS NW NE", 18), Phase("EW EN ES", 18), Phase("SN SE SW", 20), Phase("WE WS WN", 17))
LEADING_LEFT = (Phase("NE SW", 9), PERMITTED[0], Phase("ES WN", 9), PERMITTED[1])
LEAD_LAG = (Phase("NS NW NE", 11), Phase("NS NW SN SE", 16), Phase("SN SE SW", 11), PERMITTED[1])
CROSS = Scene(four_arms("rs s l", 2, 480, (8, 95, 186, 272)), PROTECTED, USUAL)

SCENES = {
    "left-hand": Scene(
        four_arms("ls s r", 2, 480),
        (Phase("NS NE SN SW", 25), Phase("NW SE", 12), Phase("EW ES WE WN", 22), Phase("EN WS", 11)),
        USUAL,
        left_hand=True,
    ),
    "split-phases": Scene(four_arms("rs sl", 2, 400), SPLIT, USUAL),
    "permitted-left": replace(CROSS, phases=PERMITTED),
    "leading-left": replace(CROSS, phases=LEADING_LEFT),
    "lead-lag": replace(CROSS, phases=LEAD_LAG),
    "right-on-red": Scene(four_arms("r s s l", 2, 520), PROTECTED, USUAL, on_red="NW EN SE WS"),
    "jam": replace(CROSS, then={"jams": 3}),
    "roundabout": Scene(four_arms("rsl", 1, 280), violations=POINT, control="roundabout"),
    "unsignalised": Scene(
        (
            Arm("N", 0, ("WSE",), 1, 330),
            Arm("E", 85, ("NWS",), 1, 110),
            Arm("S", 180, ("ENW",), 1, 330),
            Arm("W", 265, ("SEN",), 1, 110),
        ),
        violations=POINT | {"u_turn": 4},
        control="priority",
    ),
    "pedestrians": Scene(
        four_arms("rs s l", 2, 400),
        (
            Phase("NS nw SN se xE xW", 26),
            Phase("NE SW", 11),
            Phase("EW en WE ws xN xS", 26),
            Phase("ES WN", 11),
        ),
        USUAL | {"jaywalk": 6},
        pedestrians=300,
        cyclists=0.08,
    ),
    "5-hertz": replace(CROSS, hertz=5),
    "30-hertz": replace(CROSS, hertz=30),
    "noisy": replace(CROSS, noise=2),
    "paper-cases": Scene(
        four_arms("r s l", 1, 400),
        PROTECTED,
        POINT | {"right_into_left": 12, "edging_left": 12, "red_run": 6},
    ),
    "single-lane": Scene(four_arms("rsl", 1, 260), PERMITTED, ONE_LANE),
    "light-traffic": Scene(
        four_arms("rs s l", 2, 130), PROTECTED, {kind: n / 3 for kind, n in USUAL.items()}
    ),
    "actuated": replace(CROSS, phases=tuple(Phase(p.green, p.seconds / 2, p.seconds * 2) for p in PROTECTED)),
    "five-arms": Scene(
        (
            Arm("N", 0, ("WS", "SE"), 2, 400),
            Arm("E", 80, ("NW", "S"), 1, 260, bend=25),
            Arm("S", 170, ("EN", "NW"), 2, 400),
            Arm("V", 232, ("SEN",), 1, 130, bend=-15),
            Arm("W", 290, ("VE", "N"), 1, 260),
        ),
        (Phase("NW NS SE SN ne sw", 28), Phase("EN EW WV WE es wn", 24), Phase("VS VE VN", 13)),
        USUAL,
    ),
    "curved": replace(
        CROSS,
        arms=tuple(replace(arm, bend=bend) for arm, bend in zip(CROSS.arms, (40, 0, 35, -30), strict=True)),
    ),
    "low-pole": Scene(four_arms("rs l", 1, 330), PROTECTED, USUAL, camera=Camera((24, -30, 7), 1100)),
    "new-plan": replace(CROSS, then={"phases": SPLIT, "violations": {}}),
    "roadworks": replace(CROSS, then={"detour": 5, "violations": {}}),
}

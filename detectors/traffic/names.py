"""What arms, lanes, movements and routes are called."""

BOX = "box"
COMPASS = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")
# A picture's y grows downwards, and it does not say where north is.
PICTURE = ("right", "lower-right", "bottom", "lower-left", "left", "upper-left", "top", "upper-right")


def lane_name(arm: str, inbound: bool, number: int) -> str:
    """Lanes are numbered from the middle of the road to the kerb."""
    return f"{arm} {number}" if inbound else f"{arm} out {number}"


def arm_of(lane: str) -> str:
    return lane.partition(" ")[0]


def is_outbound(lane: str) -> bool:
    return " out " in lane


def route_name(entry: str, exit: str) -> str:
    return f"{entry}>{exit.replace(' out ', ' ')}"


def movement_name(entry: str, exit: str) -> str:
    return f"{arm_of(entry)}>{arm_of(exit)}"

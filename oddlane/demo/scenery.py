"""The demo's junction with nobody on it. One quarter is described, and turned four times."""

import cv2
import numpy as np
from numpy.random import Generator

from oddlane.demo.drawing import SUN, circle, fill, pixels, rectangle, solid
from oddlane.demo.traffic import CAMERA, KERB_RADIUS, LANE_WIDTH

KERB = 2 * LANE_WIDTH
STOP_LINE = KERB + KERB_RADIUS
FAR = 90
QUARTERS = [1, -1j, -1, 1j]
"""What turns the north arm into each arm, clockwise."""

ASPHALT, PAINT, KERBSTONE, PAVEMENT = (96, 91, 88), (226, 230, 232), (214, 218, 220), (176, 186, 194)
GRASS, LEAVES, WALLS = (104, 160, 128), (62, 118, 70), (206, 222, 236)
ROOFS = [(92, 112, 184), (150, 142, 136), (108, 134, 196), (176, 174, 172)]


def draw_scenery() -> np.ndarray:
    random = np.random.default_rng(0)
    width, height = CAMERA.picture
    image = np.full((2 * height, 2 * width, 3), ASPHALT, np.uint8)
    for quarter in QUARTERS:
        for inset, colour in (0, KERBSTONE), (0.3, PAVEMENT), (3, GRASS):
            fill(image, pixels(quarter * _block(inset)), colour)
        for marking in _markings():
            fill(image, pixels(quarter * marking), PAINT)
    houses = [(quarter * outline, random.uniform(5, 9)) for quarter in QUARTERS for outline in _houses()]
    trees = [(quarter * place, random.uniform(1.7, 2.4)) for quarter in QUARTERS for place in _trees()]
    image = (
        (image * _grain(image.shape, random) * _shade(image.shape, houses, trees))
        .clip(0, 255)
        .astype(np.uint8)
    )
    for place, radius in trees:
        _draw_tree(image, place, radius, random)
    for outline, eaves in sorted(houses, key=lambda house: pixels(house[0].mean())[1]):
        _draw_house(image, outline, eaves, ROOFS[random.integers(len(ROOFS))])
    return cv2.resize(image, CAMERA.picture, interpolation=cv2.INTER_AREA)


def _block(inset: float) -> np.ndarray:
    """The land between the north and east arms, `inset` metres back from the kerb."""
    corner = STOP_LINE * (1 + 1j) - (KERB_RADIUS - inset) * np.exp(1j * np.linspace(0, np.pi / 2, 24))
    return np.array([KERB + inset + FAR * 1j, *corner, FAR + (KERB + inset) * 1j, FAR * (1 + 1j)])


def _markings() -> list[np.ndarray]:
    def stripe(x: float, start: float, end: float, width: float = 0.1) -> np.ndarray:
        return rectangle(x - width / 2, x + width / 2, start, end)

    def arrow(tail: complex, direction: complex, length: float) -> np.ndarray:
        half = np.array([0.07j, length + 0.07j, length + 0.3j])
        return tail + direction * np.array([*half, length + 0.8, *half[::-1].conj()])

    kerb_lane, turn_lane, arrows = -1.45 * LANE_WIDTH, -0.62 * LANE_WIDTH, STOP_LINE + 7
    return [
        rectangle(-KERB, 0, STOP_LINE - 0.2, STOP_LINE + 0.2),
        *(stripe(x, STOP_LINE, FAR) for x in (-0.14, 0.14)),
        *(stripe(x, y, y + 2) for x in (-LANE_WIDTH, LANE_WIDTH) for y in np.arange(STOP_LINE, FAR, 5)),
        *(stripe(x, STOP_LINE - 4, STOP_LINE - 1.2, 0.5) for x in np.linspace(-5.8, 5.8, 11)),
        arrow(kerb_lane + arrows * 1j, -1j, 2.8),
        arrow(kerb_lane + (arrows - 1) * 1j, np.exp(-2.4j), 0.8),
        stripe(turn_lane, arrows - 2, arrows, 0.14),
        arrow(turn_lane + (arrows - 2) * 1j, np.exp(-0.7j), 0.8),
    ]


def _houses() -> list[np.ndarray]:
    return [
        rectangle(x, x + 13, y, y + 10)
        for x, y in [(25, 19), (43, 19), (19, 35), (19, 50), (39, 36), (61, 19)]
    ]


def _trees() -> list[complex]:
    avenue = [complex(along, 13.2) for along in range(24, 70, 9)]
    return [*avenue, *(place.conjugate() * 1j for place in avenue), 17 + 17j, 20 + 26j, 37 + 51j, 57 + 35j]


def _grain(shape: tuple[int, ...], random: Generator) -> np.ndarray:
    def blotches(size: int) -> np.ndarray:
        noise = random.standard_normal((shape[0] // size, shape[1] // size), np.float32)
        return cv2.resize(noise, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)[..., None]

    return 1 + 0.018 * blotches(2) + 0.008 * blotches(16) + 0.014 * blotches(120)


def _shade(
    shape: tuple[int, ...], houses: list[tuple[np.ndarray, float]], trees: list[tuple[complex, float]]
) -> np.ndarray:
    shadows = np.zeros(shape[:2], np.uint8)
    for outline, eaves in houses:
        for reach in np.linspace(0, 0.5 * eaves, 16):
            fill(shadows, pixels(outline - SUN * reach), [255])
    for place, radius in trees:
        fill(shadows, pixels(circle(place - SUN * 1.2, radius)), [255])
    return 1 - cv2.blur(shadows, (13, 13))[..., None] * np.array([0.2, 0.27, 0.32], np.float32) / 255


def _draw_tree(image: np.ndarray, place: complex, radius: float, random: Generator) -> None:
    for rise in np.linspace(0, 1, 60):
        tuft = place + radius * 0.75 * np.sqrt(1 - rise**2) * np.exp(2j * np.pi * random.random())
        light = 0.72 + 0.45 * rise + 0.18 * ((tuft - place) / SUN).real / radius + random.normal(0, 0.03)
        fill(
            image, pixels(circle(tuft, radius * 0.34), 1.8 + 2.2 * rise), [level * light for level in LEAVES]
        )


def _draw_house(image: np.ndarray, outline: np.ndarray, eaves: float, roof: tuple[int, int, int]) -> None:
    solid(image, outline, outline, (0, eaves), WALLS, roof)
    for start, end in zip(outline, np.roll(outline, -1), strict=True):
        if ((complex(*CAMERA.position[:2]) - start) / (end - start)).imag < 0:
            for along in np.arange(0.08, 0.9, 0.18):
                for sill in np.arange(1, eaves - 1.6, 2.7):
                    pane = start + (end - start) * (along + np.array([0, 0.1, 0.1, 0]))
                    fill(image, pixels(pane, sill + np.array([0, 0, 1.4, 1.4])), (120, 98, 82))
    centre, length = outline.mean(), outline[1] - outline[0]
    ridge = centre + length * np.array([-0.16, 0.16, 0.16, -0.16]) + (outline - centre) * 0.01
    solid(
        image,
        centre + (outline - centre) * 1.05,
        ridge,
        (eaves, eaves + 2.5),
        [1.25 * level for level in roof],
        roof,
    )

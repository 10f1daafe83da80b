"""The small pictures that a board is drawn with."""

import math
from collections.abc import Sequence

from gymloom.envs.drawing import BREEZE, BRICK, CORAL, GOLD, INK, PAPER, WHITE, Colour
from gymloom.envs.window import pygame

# From the newest step of a trail to the older ones.
TRAIL = [pygame.Color(CORAL).lerp((246, 176, 150), age / 24) for age in range(25)]


class _Sketch:
    """A square sprite, drawn in coordinates from -1 to 1."""

    def __init__(self, size: int, edge: Colour) -> None:
        # pygame's polygons have jagged edges, so small sprites are drawn large and shrunk.
        self.scale = 4 if size <= 512 else 1
        self.size, self.half = size, size * self.scale / 2
        self.surface = pygame.Surface((size * self.scale,) * 2, pygame.SRCALPHA)
        self.surface.fill((*edge, 0))

    def disc(self, colour: Colour, radius: float) -> _Sketch:
        pygame.draw.circle(self.surface, colour, (self.half, self.half), radius * self.half)
        return self

    def polygon(self, colour: Colour, points: Sequence[tuple[float, float]]) -> _Sketch:
        pygame.draw.polygon(
            self.surface, colour, [((x + 1) * self.half, (y + 1) * self.half) for x, y in points]
        )
        return self

    def done(self) -> pygame.Surface:
        return pygame.transform.smoothscale(self.surface, (self.size, self.size))


def agent(size: int) -> pygame.Surface:
    return _Sketch(size, WHITE).disc(WHITE, 0.58).disc(CORAL, 0.48).done()


def start(size: int) -> pygame.Surface:
    return _Sketch(size, INK).disc(INK, 0.95).disc(WHITE, 0.8).done()


def goal(size: int) -> pygame.Surface:
    corners = [(0.33 if k % 2 else 0.72, k * math.pi / 5) for k in range(10)]
    star = [(radius * math.sin(angle), 0.05 - radius * math.cos(angle)) for radius, angle in corners]
    return (
        _Sketch(size, INK)
        .polygon(INK, [(1.2 * x, 1.2 * y - 0.01) for x, y in star])
        .polygon(GOLD, star)
        .done()
    )


def pit(size: int) -> pygame.Surface:
    return _Sketch(size, BRICK).disc((124, 40, 50), 0.72).disc((30, 22, 32), 0.56).done()


def cliff(size: int) -> pygame.Surface:
    sketch = _Sketch(size, BRICK)
    for x in (-0.42, 0, 0.42):
        sketch.polygon((244, 206, 200), [(x - 0.2, 0.35), (x, -0.35), (x + 0.2, 0.35)])
    return sketch.done()


def arrow(size: int, heading: int) -> pygame.Surface:
    up = [(0, -0.8), (0.6, -0.05), (0.17, -0.05), (0.17, 0.75), (-0.17, 0.75), (-0.17, -0.05), (-0.6, -0.05)]
    return pygame.transform.rotate(_Sketch(size, INK).polygon(INK, up).done(), -90 * heading)


def gust(size: int, strength: int) -> pygame.Surface:
    sketch, sign = _Sketch(size, BREEZE), math.copysign(1, strength)
    for y in [-0.8, -0.58, -0.36][: abs(strength)]:
        chevron = [(0.42, 0.2), (0.62, 0), (0.82, 0.2), (0.82, 0.3), (0.62, 0.1), (0.42, 0.3)]
        sketch.polygon(BREEZE, [(x, sign * (y + dy)) for x, dy in chevron])
    return sketch.done()


def grout(size: int) -> pygame.Surface:
    """Paper with a rounded hole, which turns the square of colour beneath it into a tile."""
    sketch = _Sketch(size, PAPER)
    sketch.surface.fill(PAPER)
    side, gap = size * sketch.scale, max(1, size // 40) * sketch.scale
    hole = (gap, gap, side - 2 * gap, side - 2 * gap) if size > 24 else (0, 0, side - gap, side - gap)
    pygame.draw.rect(sketch.surface, (*PAPER, 0), hole, border_radius=side // 9)
    return sketch.done()

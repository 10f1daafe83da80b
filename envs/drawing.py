"""The colours and the text that every view draws with."""

from functools import lru_cache

import numpy as np

from gymloom.envs.window import pygame

Colour = tuple[int, int, int]

PAPER = (252, 251, 248)
TILE = (235, 233, 226)
INK = (38, 48, 66)
SLATE = (62, 74, 96)
WHITE = (255, 255, 255)
GOLD = (255, 196, 32)
CORAL = (232, 84, 46)
BRICK = (170, 58, 66)
BREEZE = (58, 84, 150)
ROUTE = (214, 30, 110)

# Light enough for dark text everywhere, and steadily darker, so it reads in grey and without red or green.
_HEAT_STOPS = [(255, 249, 222), (208, 236, 186), (136, 208, 190), (92, 176, 208), (98, 142, 216)]
HEAT = np.column_stack(
    [np.interp(np.arange(256), np.linspace(0, 255, 5), channel) for channel in zip(*_HEAT_STOPS, strict=True)]
).astype(np.uint8)


def blank(height: int, width: int) -> np.ndarray:
    """A frame of bare paper."""
    return np.frombuffer(bytearray(PAPER) * (height * width), np.uint8).reshape(height, width, 3)


@lru_cache(maxsize=4096)
def text(words: str, size: int, colour: Colour = INK) -> pygame.Surface:
    pygame.font.init()
    try:
        return _font(size).render(words, True, colour)
    except pygame.error:  # another environment's close() has called pygame.quit(), which ends every font
        _font.cache_clear()
        return _font(size).render(words, True, colour)


@lru_cache(maxsize=64)
def _font(size: int) -> pygame.font.Font:
    return pygame.font.Font(None, size)

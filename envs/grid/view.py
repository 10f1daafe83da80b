"""Pictures of a board: values as heat, a policy as arrows, the agent and its trail."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gymloom.core.checks import count
from gymloom.envs import drawing
from gymloom.envs.grid import sprites
from gymloom.envs.grid.board import Board, board_of
from gymloom.envs.grid.layout import CLIFF, FLOOR, GOAL, PIT, START, WALL
from gymloom.envs.window import as_surface, pygame

MAX_PIXELS = 8192
# The least cell, in pixels, that has room for each detail.
ROOM_FOR_CORNERS, ROOM_FOR_NUMBER, ROOM_FOR_ARROW, ROOM_FOR_GROUT = 72, 40, 12, 9
LEAST_MARKER = 24
LEGEND_HEIGHT = 32


class BoardView:
    """Draws one board. What never changes is drawn once."""

    def __init__(self, board: Board, size: int | None = None) -> None:
        self.board = board
        longest = max(board.cells.shape)
        if size is None:
            size = max(min(512, 128 * longest), min(48 * longest, 640), min(5 * longest, 1000))
        self.cell = count("size", size, 16, MAX_PIXELS) // longest or size / longest
        self.height, self.width = (max(1, round(side * self.cell)) for side in board.cells.shape)
        self.letters = board.cells.ravel()
        self.open = np.isin(self.letters, [FLOOR, START])

        palette = np.full((256, 3), drawing.TILE, np.uint8)
        palette[[WALL, PIT, CLIFF, GOAL]] = drawing.SLATE, drawing.BRICK, drawing.BRICK, (255, 236, 170)
        self.colours = palette[self.letters]
        self.marker = max(int(self.cell), LEAST_MARKER)
        self.agent = sprites.agent(self.marker)
        self.overlay = self._overlay()
        self.plain = self._tiles(self.colours)

    def frame(self, env: Any) -> np.ndarray:
        return self.picture(state=env.state, trail=env.trail)

    def picture(
        self,
        values: np.ndarray | None = None,
        policy: np.ndarray | None = None,
        state: int | None = None,
        trail: Sequence[int] = (),
    ) -> np.ndarray:
        """Values that are not finite get no heat, and negative actions no arrow."""
        if first := self.board.first_state:
            state, trail = None if state is None else state - first, [s - first for s in trail]
        own = slice(first, first + len(self.letters))
        values, policy = (None if table is None else table[own] for table in (values, policy))
        frame = self.plain.copy() if values is None else self._tiles(self._heat(values))
        surface = as_surface(frame)
        self._draw_trail(surface, trail)
        numbered, roomy = values is not None and self.cell >= ROOM_FOR_NUMBER, self.cell >= ROOM_FOR_CORNERS
        if policy is not None:
            self._draw_policy(surface, policy, lift=0.1 * self.cell if numbered and not roomy else 0)
        if state is not None:
            self._stamp(surface, self.agent, [state])
        if values is not None and numbered:
            # In a corner where there is room, out of the trail's way.
            lift, shift = (-0.35, 0.25) if roomy else (-0.28 * (policy is not None), 0)
            for s in self._valued(values):
                label = drawing.text(_short(values[s]), int(self.cell * (0.23 if roomy else 0.32)))
                self._stamp(surface, label, [s], lift * self.cell, shift * self.cell)
        return frame

    def legend(self, values: np.ndarray, width: int) -> np.ndarray:
        """A strip that says which value each colour stands for."""
        strip = drawing.blank(LEGEND_HEIGHT, width)
        low, high = self._range(values[self.board.first_state :][: len(self.letters)])
        left, right = drawing.text(f"value  {_short(low)}", 20), drawing.text(_short(high), 20)
        x0, x1 = min(width // 3, 110), width - min(width // 5, 64)
        strip[11:21, x0:x1] = drawing.HEAT[np.linspace(0, 255, x1 - x0).astype(int)]
        surface = as_surface(strip)
        surface.blit(left, left.get_rect(midright=(x0 - 8, 17)))
        surface.blit(right, right.get_rect(midleft=(x1 + 8, 17)))
        return strip

    def _valued(self, values: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.open[: len(values)] & np.isfinite(values))

    def _range(self, values: np.ndarray) -> tuple[float, float]:
        shown = values[self._valued(values)]
        return (shown.min(), shown.max()) if len(shown) else (0.0, 0.0)

    def _heat(self, values: np.ndarray) -> np.ndarray:
        colours, states = self.colours.copy(), self._valued(values)
        low, high = self._range(values)
        shares = (values[states] / 2 - low / 2) / (
            high / 2 - low / 2 or 1
        )  # halved, as a diverged table's may overflow
        colours[states] = drawing.HEAT[(shares * 255).astype(int)]
        return colours

    def _tiles(self, colours: np.ndarray) -> np.ndarray:
        frame = np.empty((self.height, self.width, 3), np.uint8)
        surface, small = as_surface(frame), as_surface(colours.reshape(*self.board.cells.shape, 3))
        scale = pygame.transform.scale if self.cell >= 1 else pygame.transform.smoothscale
        scale(small, surface.get_size(), surface)
        surface.blit(self.overlay, (0, 0))
        return frame

    def _overlay(self) -> pygame.Surface:
        overlay, size = pygame.Surface((self.width, self.height), pygame.SRCALPHA), int(self.cell)
        if size >= ROOM_FOR_GROUT:
            self._stamp(overlay, sprites.grout(size), range(len(self.letters)))
            for letter, sprite in [(PIT, sprites.pit), (CLIFF, sprites.cliff)]:
                self._stamp(overlay, sprite(size), np.flatnonzero(self.letters == letter))
            for column, strength in enumerate(self.board.wind or ()):
                states = np.arange(column, len(self.letters), self.board.cells.shape[1])
                self._stamp(overlay, sprites.gust(size, strength), states[self.open[states]])
        # On a large map a marker outgrows its cell, to be found at all, unless there are many.
        goals, starts = (np.flatnonzero(self.letters == letter) for letter in (GOAL, START))
        if size >= ROOM_FOR_GROUT or len(goals) <= 20:
            self._stamp(overlay, sprites.goal(size if len(goals) > 20 else self.marker), goals)
        if size >= ROOM_FOR_NUMBER:
            self._stamp(overlay, drawing.text("S", int(0.28 * size)), starts, 0.32 * size, -0.34 * size)
        elif len(starts) <= 20:
            self._stamp(overlay, sprites.start(self.marker), starts)
        return overlay

    def _draw_policy(self, surface: pygame.Surface, policy: np.ndarray, lift: float) -> None:
        states = np.flatnonzero(self.open[: len(policy)] & (policy >= 0))
        size = int(0.44 * self.cell if self.cell >= ROOM_FOR_NUMBER else 0.7 * self.cell)
        if self.cell < ROOM_FOR_ARROW:
            self._draw_route(surface, policy)
            if self.open.mean() < 0.7:
                return
            # In open country, an arrow every few cells shows the flow.
            stride, size = math.ceil(2 * ROOM_FOR_ARROW / self.cell), ROOM_FOR_ARROW + 2
            rows, columns = np.divmod(states, self.board.cells.shape[1])
            states = states[(rows % stride == stride // 2) & (columns % stride == stride // 2)]
        for action in np.unique(policy[states]).tolist():
            headings = self.board.headings
            sprite = sprites.arrow(size, headings[action]) if headings else drawing.text(f"a{action}", size)
            self._stamp(surface, sprite, states[policy[states] == action], lift)

    def _draw_route(self, surface: pygame.Surface, policy: np.ndarray) -> None:
        """The way that the arrows point from the first start, until they stop or come full circle."""
        if not self.board.headings or self.board.wind:
            return
        (height, width), state, route = self.board.cells.shape, int((self.letters == START).argmax()), {}
        while state not in route and self.letters[state] != WALL:
            route[state] = self._centre(state)
            if not self.open[state] or policy[state] < 0:
                break
            down, right = [(-1, 0), (0, 1), (1, 0), (0, -1)][self.board.headings[policy[state]]]
            row, column = divmod(state, width)
            state = min(max(row + down, 0), height - 1) * width + min(max(column + right, 0), width - 1)
        if len(route) > 1:
            pygame.draw.lines(surface, drawing.ROUTE, False, list(route.values()), 3)

    def _draw_trail(self, surface: pygame.Surface, trail: Sequence[int]) -> None:
        points, width = [self._centre(state) for state in trail], max(3, int(self.cell) // 14)
        for age, (here, there) in enumerate(pairwise(points), 2 - len(points)):
            if self.board.headings and math.dist(here, there) > 3.5 * self.cell:
                continue  # a fall from a cliff is no walk
            colour = sprites.TRAIL[min(-age, len(sprites.TRAIL) - 1)]
            pygame.draw.line(surface, colour, here, there, width)

    def _centre(self, state: int) -> tuple[float, float]:
        row, column = divmod(state, self.board.cells.shape[1])
        return (column + 0.5) * self.cell, (row + 0.5) * self.cell

    def _stamp(
        self,
        surface: pygame.Surface,
        sprite: pygame.Surface,
        states: Iterable[int],
        lift: float = 0,
        shift: float = 0,
    ) -> None:
        """Centre the sprite on each state, but keep it inside the picture."""
        width, height = sprite.get_size()
        if isinstance(states, np.ndarray):
            states = states.tolist()  # NumPy's scalars are slow to round
        for x, y in map(self._centre, states):
            left, top = round(x + shift - width / 2), round(y - lift - height / 2)
            surface.blit(
                sprite, (max(0, min(left, self.width - width)), max(0, min(top, self.height - height)))
            )


def _short(value: float) -> str:
    digits = 2 if abs(value) < 10 else 1 if abs(value) < 100 else 0
    return f"{value:z.{digits}f}" if abs(value) < 1e5 else f"{value:.0e}"


def draw(
    env: gym.Env[Any, Any],
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    *,
    size: int | None = None,
) -> np.ndarray:
    """Return a still of a gridworld, as a (height, width, 3) array for `imshow` or `Image.fromarray`.

    `values` is one number a state, or a Q-table. `policy` is one action a state, or a table of probabilities.
    `size` is the board's longer side in pixels.
    """
    view = BoardView(board_of(env), size)
    space: Any = env.unwrapped.observation_space
    shape = int(np.prod(space.nvec) if hasattr(space, "nvec") else space.n), int(env.action_space.n)  # type: ignore[attr-defined]
    heat = None if values is None else _by_state("values", values, shape, np.max).astype(np.float64)
    actions = None if policy is None else _by_state("policy", policy, shape, np.argmax)
    if actions is not None and not np.isin(actions, range(shape[1])).all():
        raise ValueError(f"policy must hold actions from 0 to {shape[1] - 1}")
    picture = view.picture(heat, None if actions is None else actions.astype(int))
    return picture if heat is None else np.concatenate([picture, view.legend(heat, view.width)])


def _by_state(name: str, table: ArrayLike, shape: tuple[int, int], best: Any) -> np.ndarray:
    table = np.asarray(table)
    if table.shape not in (shape, shape[:1]):
        raise ValueError(f"{name} must have the shape {shape[:1]} or {shape}, not {table.shape}")
    return best(table, axis=1) if table.ndim == 2 else table

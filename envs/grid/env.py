"""The gridworld environment."""

from collections.abc import Sequence

import gymnasium as gym
import numpy as np

from gymloom.core.checks import count, number, one_of
from gymloom.envs.finite.env import FiniteMDPEnv
from gymloom.envs.grid.dynamics import DOWN, LEFT, RIGHT, UP, grid_mdp
from gymloom.envs.grid.layout import CLIFF, FLOOR, GOAL, PIT, START, WALL, Layout, as_rows, parse_layout

DEFAULT_LAYOUT = """
    S..#..
    .#...#
    .#.#..
    ...#..
    .##...
    ....#G
"""


class GridWorldEnv(FiniteMDPEnv):
    """A maze drawn in letters: `.` floor, `#` wall, `S` start, `G` goal, `X` pit, `C` cliff.

    - Actions: 0 up, 1 right, 2 down, 3 left. A move into a wall or the edge stays put and costs a step.
    - Observations: `row * width + column`, or the pair with `observation="coordinates"`.
    - Rewards: `step_reward`, or in its place the reward of the goal, pit or cliff stepped onto.
    - Ending: a goal or a pit terminates; a cliff leads back to a start. `max_steps` truncates, by default
      after four steps for each open cell, and at least 100.
    - Arguments: `layout` (rows, one multi-line string, or a Path); `slip`, the chance of veering, half to each
      side; `wind`, how many cells each column pushes up (down if negative) those who leave it.
    """

    def __init__(
        self,
        layout: Layout = DEFAULT_LAYOUT,
        *,
        slip: float = 0.0,
        wind: Sequence[int] | None = None,
        step_reward: float = -1.0,
        goal_reward: float = 10.0,
        pit_reward: float = -100.0,
        cliff_reward: float = -100.0,
        max_steps: int | None = None,
        observation: str = "index",
        render_mode: str | None = None,
    ) -> None:
        one_of("observation", observation, ["index", "coordinates"])
        self.cells = parse_layout(layout)
        self.headings: tuple[int, ...] = (UP, RIGHT, DOWN, LEFT)
        self.first_state = 0  # the state of the first cell
        self.shape = height, width = self.cells.shape
        if wind is not None:
            if np.shape(wind) != (width,):
                raise ValueError(f"wind must have one strength for each of the {width} columns, not {wind!r}")
            wind = tuple(count("a wind strength", strength, -(2**31)) for strength in wind)
        self.wind = wind
        rewards = {
            **dict.fromkeys([FLOOR, START], number("step_reward", step_reward)),
            GOAL: number("goal_reward", goal_reward),
            PIT: number("pit_reward", pit_reward),
            CLIFF: number("cliff_reward", cliff_reward),
        }
        if max_steps is None:
            max_steps = max(100, 4 * int((self.cells != WALL).sum()))
        mdp = grid_mdp(self.cells, number("slip", slip, 0, 1), wind, rewards, max_steps)
        super().__init__(mdp, render_mode=render_mode)
        if observation == "coordinates":
            self.observation_space = gym.spaces.MultiDiscrete([height, width])
            self._columns, self._plain = width, False

    def _text(self) -> str:
        letters = self.cells.copy()
        if self.state is not None:
            letters.flat[self.state - self.first_state] = ord("@")
        return "\n".join(as_rows(letters)) + "\n"

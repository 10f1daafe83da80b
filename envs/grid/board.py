"""What a view needs to know about an environment in order to draw it as cells."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from gymloom.envs.finite.env import FiniteMDPEnv
from gymloom.envs.finite.trust import CLIFF_WALKING, FROZEN_LAKE, class_path
from gymloom.envs.grid.dynamics import DOWN, LEFT, RIGHT, UP
from gymloom.envs.grid.env import GridWorldEnv
from gymloom.envs.grid.layout import FLOOR, GOAL, START, WALL, parse_layout
from gymloom.envs.grid.presets import CLIFF


class Board(NamedTuple):
    cells: np.ndarray  # a letter for each state, row by row
    headings: Sequence[int] | None  # where each action points, if actions are moves
    wind: Sequence[int] | None = None
    first_state: int = 0  # in a stream that shows its task, the state of the first cell


def has_board(env: gym.Env[Any, Any]) -> bool:
    return isinstance(env.unwrapped, FiniteMDPEnv) or class_path(env.unwrapped) in (
        FROZEN_LAKE,
        CLIFF_WALKING,
    )


def board_of(env: gym.Env[Any, Any]) -> Board:
    base: Any = env.unwrapped
    if not has_board(env):
        raise TypeError(f"{type(base).__name__} is not a gridworld, FrozenLake, CliffWalking or finite MDP")
    if isinstance(base, GridWorldEnv):
        return Board(base.cells, base.headings, base.wind, base.first_state)
    if class_path(base) == FROZEN_LAKE:
        return Board(parse_layout(base.desc), (LEFT, DOWN, RIGHT, UP))
    if class_path(base) == CLIFF_WALKING:
        return Board(parse_layout(CLIFF["layout"]), (UP, RIGHT, DOWN, LEFT))

    # A model has no geometry: its states fill one row, or a square.
    n_states = base.mdp.n_states
    width = n_states if n_states <= 12 else math.isqrt(n_states)
    cells = np.full(math.ceil(n_states / width) * width, WALL, np.uint8)
    cells[:n_states] = np.where(base.mdp.start > 0, START, FLOOR)
    cells[base.mdp.terminal_states()] = GOAL
    return Board(cells.reshape(-1, width), None)

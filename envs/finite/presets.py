"""Two hard tasks for exploration, as data for the finite environment."""

import numpy as np

from gymloom.core.checks import count
from gymloom.core.memory import require_memory
from gymloom.envs.finite.env import FiniteMDPEnv
from gymloom.envs.finite.mdp import FiniteMDP


class DeepSeaEnv(FiniteMDPEnv):
    """Osband's deep sea: a diver sinks one row a step, and only `size` moves to the right find the treasure.

    - Actions: 2. Which one means "right" is drawn for each cell from `layout_seed`.
    - Observations: `row * size + column`; the last state, `size²`, is the end.
    - Rewards: -0.01 / size for each move to the right, and 1 more for the one from the last cell.
    - Ending: terminates after `size` steps. The best return is 0.99.
    - Arguments: `size`, `layout_seed`.
    """

    def __init__(self, size: int = 10, layout_seed: int = 0, render_mode: str | None = None) -> None:
        size = count("size", size, 1)
        require_memory(250 * size**2, f"a deep sea of size {size:,}")
        end = size**2
        row, column = np.divmod(np.arange(end + 1)[:, None], size)
        rng = np.random.default_rng(count("layout_seed", layout_seed))
        right = (rng.integers(2, size=(end + 1, 1)) == [0, 1]) & (row < size)
        below = (row + 1) * size + np.clip(column + np.where(right, 1, -1), 0, size - 1)
        next_states = np.minimum(below, end).ravel()
        rewards = np.where(right, ((row == size - 1) & (column == size - 1)) - 0.01 / size, 0).ravel()
        certain = np.ones((end + 1, 2), np.int64)
        mdp = FiniteMDP(certain, certain.ravel(), next_states, rewards, next_states == end, start=0)
        super().__init__(mdp, render_mode=render_mode)


class RiverSwimEnv(FiniteMDPEnv):
    """Strehl and Littman's river: a crumb lies downstream, and a feast upstream, against the current.

    - Actions: 0 drifts left, always; 1 swims right, with chance 0.35 (0.05 of being swept back).
    - Observations: the position, 0 to `size - 1`.
    - Rewards: 0.005 for drifting at the left end, 1 for holding on at the right end.
    - Ending: `max_steps` truncates.
    - Arguments: `size`, `max_steps`.
    """

    def __init__(self, size: int = 6, max_steps: int = 100, render_mode: str | None = None) -> None:
        size = count("size", size, 2)
        require_memory(400 * size, f"a river of size {size:,}")
        # A row a state: the outcome of drifting, and then of swimming, which goes back, stays or gains.
        next_states = np.clip(np.arange(size)[:, None] + [-1, -1, 0, 1], 0, size - 1)
        chances, rewards = np.tile([1, 0.05, 0.6, 0.35], (size, 1)), np.zeros((size, 4))
        chances[0], chances[-1] = [1, 0, 0.4, 0.6], [1, 0.4, 0.6, 0]
        rewards[0, 0], rewards[-1, 2] = 0.005, 1
        outcomes = chances.ravel(), next_states.ravel(), rewards.ravel(), np.zeros(4 * size, np.bool_)
        super().__init__(FiniteMDP(np.tile([1, 3], (size, 1)), *outcomes, start=0), max_steps, render_mode)

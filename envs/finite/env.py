"""The environment that steps through a finite MDP."""

from collections import deque
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from gymloom.envs.finite.mdp import FiniteMDP, Table
from gymloom.envs.viewed import View, ViewedEnv
lazy from gymloom.envs.grid.board import board_of
lazy from gymloom.envs.grid.view import BoardView

TRAIL_LENGTH = 400


def corridor(length: int = 5) -> FiniteMDP:
    """Action 0 steps left and action 1 right; reaching the right end pays 1."""
    last = length - 1
    table = [
        [[(1, max(s - 1, 0), 0, False)], [(1, s + 1, s + 1 == last, s + 1 == last)]] for s in range(last)
    ]
    return FiniteMDP.from_table([*table, [[(1, last, 0, True)]] * 2], max_steps=100)


class FiniteMDPEnv(ViewedEnv):
    """Any `FiniteMDP` as a Gymnasium environment.

    - Actions: `Discrete(mdp.n_actions)`. A model's action mask is in `info["action_mask"]` and `action_masks()`.
    - Observations: the state, `Discrete(mdp.n_states)`.
    - Rewards: the model's.
    - Ending: a terminal outcome terminates; `max_steps` truncates.
    - Arguments: `mdp` (a five-state corridor if left out); `max_steps` (the model's own if left out).
    """

    def __init__(
        self, mdp: FiniteMDP | None = None, max_steps: int | None = None, render_mode: str | None = None
    ) -> None:
        super().__init__(render_mode)
        if mdp is None:
            mdp = corridor()
        if not isinstance(mdp, FiniteMDP):
            raise TypeError(f"mdp must be a FiniteMDP, not {type(mdp).__name__}; see FiniteMDP.from_arrays")
        self._mdp = mdp if max_steps is None else mdp.replace(max_steps=max_steps)
        self.observation_space: gym.Space[Any] = gym.spaces.Discrete(mdp.n_states)
        self.action_space = gym.spaces.Discrete(mdp.n_actions)
        self.state: int | None = None
        self.elapsed = 0
        self.trail: deque[int] = deque(maxlen=TRAIL_LENGTH)
        self._plain = render_mode is None and mdp.action_mask is None
        self._columns = 0  # if set, a state is observed as (row, column)

    @property
    def mdp(self) -> FiniteMDP:
        """The model that `step` draws from."""
        return self._mdp

    @property
    def max_steps(self) -> int | None:
        """The step at which the environment itself truncates an episode; see also `step_limit`."""
        return self._mdp.max_steps

    @cached_property
    def P(self) -> Table:
        """A copy of the model in the form of Gymnasium's toy-text environments."""
        return self._mdp.to_table()

    @property
    def initial_state_distrib(self) -> np.ndarray:
        """The chance of starting in each state, under its name in Gymnasium's toy-text environments."""
        return self._mdp.start

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        """Begin an episode, and return `(observation, info)`."""
        super().reset(seed=seed)
        self.state, self.elapsed = self._mdp.sampler.start(self.np_random), 0
        self.trail.clear()
        return self._arrive(self.state)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        """Take an action, and return `(observation, reward, terminated, truncated, info)`."""
        if self.state is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        mdp = self._mdp
        state, reward, terminated = mdp.sampler.step(self.state, action, self._np_random or self.np_random)
        self.state = state
        self.elapsed += 1
        truncated = mdp.max_steps is not None and self.elapsed >= mdp.max_steps
        if self._plain:
            return state, reward, terminated, truncated, {}
        observation, info = self._arrive(state)
        return observation, reward, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """Which actions are on offer now, as MaskablePPO asks for them."""
        if self._mdp.action_mask is None or self.state is None:
            return np.ones(self._mdp.n_actions, np.bool_)
        return self._mdp.action_mask[self.state].copy()

    def _arrive(self, state: int) -> tuple[Any, dict]:
        self.trail.append(state)
        if self.render_mode == "human":
            self.render()
        info = {} if self._mdp.action_mask is None else {"action_mask": self.action_masks().view(np.int8)}
        return np.array(divmod(state, self._columns)) if self._columns else state, info

    def _make_view(self) -> View:
        return BoardView(board_of(self))

    def _text(self) -> str:
        return f"state {self.state} of {self._mdp.n_states}, step {self.elapsed}\n"

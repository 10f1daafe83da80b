"""Many copies of a finite environment, stepped by one call of the kernel."""

import copy
from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from gymloom.core.checks import LARGEST_COUNT, count
from gymloom.core.memory import require_memory
from gymloom.envs.finite.env import FiniteMDPEnv
from gymloom.envs.finite.mdp import FiniteMDP
from gymloom.envs.finite.trust import reason_to_doubt, step_limit


class FiniteVectorEnv(gym.vector.VectorEnv):
    """`num_envs` copies of one of gymloom's finite environments; `gym.make_vec` builds it.

    As in Gymnasium's own vector environments, the step after an episode ends is a reset: it ignores the
    action, pays 0, and is not a transition to learn from. One seed drives all the copies.
    """

    def __init__(self, env: gym.Env[Any, Any], num_envs: int) -> None:
        if not isinstance(env.unwrapped, FiniteMDPEnv) or reason_to_doubt(env):
            raise ValueError(
                f"{env} has no native vector form; only gymloom's finite environments, unwrapped, have one. "
                "For another, try gym.make('gymloom/FiniteMDP-v0', mdp=FiniteMDP.from_env(env))"
            )
        if env.render_mode == "human":
            raise ValueError("a vector environment has no window; use render_mode='rgb_array'")
        self.single_env = copy.copy(env.unwrapped)  # `render` moves it about
        self.single_env.trail = deque()
        self.num_envs = count("num_envs", num_envs, 1)
        require_memory(100 * self.num_envs, f"a vector of {self.num_envs:,} environments")
        self.metadata = {**env.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.render_mode = env.render_mode
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space
        self.observation_space = batch_space(env.observation_space, self.num_envs)
        self.action_space = batch_space(env.action_space, self.num_envs)
        self._mdp = self.single_env.mdp
        self._limit = step_limit(env) or LARGEST_COUNT
        self._copies: np.ndarray | None = None

    @property
    def mdp(self) -> FiniteMDP:
        """The model that every copy draws from."""
        return self._mdp

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """Reset every copy, or those that `options["reset_mask"]` marks."""
        if np.ndim(seed) == 1:
            seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        super().reset(seed=seed)
        copies = np.zeros((self.num_envs, 2), np.int64) if self._copies is None else self._copies
        everyone = np.ones(len(copies), np.bool_)
        which = np.ascontiguousarray((options or {}).get("reset_mask", everyone), np.bool_)
        if which.shape != everyone.shape:
            raise ValueError(f"reset_mask must have the shape {everyone.shape}, not {which.shape}")
        self._mdp.sampler.start_many(copies, everyone if self._copies is None else which, self.np_random)
        self._copies = copies
        return self._observe(copies[:, 0].copy())

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        """Take one action in each copy."""
        copies, actions = self._started_copies(), np.asarray(actions)
        if actions.shape != (len(copies),) or actions.dtype.kind not in "iub":
            raise ValueError(
                f"expected {len(copies)} whole-number actions, not {actions.dtype} {actions.shape}"
            )
        states, rewards, terminated, truncated = self._mdp.sampler.step_many(
            copies, np.ascontiguousarray(actions, np.int64), self._limit, self.np_random
        )
        observations, info = self._observe(states)
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """Which actions are on offer now, a row for each copy."""
        if self.mdp.action_mask is None:
            return np.ones((self.num_envs, self.mdp.n_actions), np.bool_)
        return self.mdp.action_mask[self._started_copies()[:, 0]]

    def render(self) -> tuple[Any, ...]:
        """A frame, or a text, for each copy."""
        frames = []
        for state in self._started_copies()[:, 0].tolist():
            self.single_env.state = state
            frames.append(self.single_env.render())
        return tuple(frames)

    def _started_copies(self) -> np.ndarray:
        if self._copies is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self._copies

    def _observe(self, states: np.ndarray) -> tuple[np.ndarray, dict]:
        info = {}
        if self._mdp.action_mask is not None:
            everyone = np.ones(self.num_envs, np.bool_)
            info = {"action_mask": self.action_masks().view(np.int8), "_action_mask": everyone}
        columns = self.single_env._columns
        return np.stack(np.divmod(states, columns), axis=1) if columns else states, info

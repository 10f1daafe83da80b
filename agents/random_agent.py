"""The floor of every comparison."""

import copy
from typing import Any, Self

import gymnasium as gym
import numpy as np

from gymloom.agents.spaces import is_batch, unbatch
from gymloom.core.checks import count
from gymloom.core.seeds import Seed, resolve_seed


class RandomAgent:
    """Takes every action equally often, even when asked to be deterministic, and learns nothing."""

    def __init__(self, env: gym.Env[Any, Any], *, masked: bool = False, seed: Seed = None) -> None:
        self.env, self.masked, self.seed = env, masked, resolve_seed(seed)
        self.num_timesteps = 0
        self._actions = copy.deepcopy(env.action_space)
        self._actions.seed(self.seed)

    def learn(self, steps: int) -> Self:
        """Count the steps, and take none."""
        self.num_timesteps += count("steps", steps)
        return self

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """A random action for an observation or for each of a batch, among those that `action_masks` allows."""
        space = self.env.observation_space
        if not is_batch(space, observation):
            return self._sample(action_masks), None
        masks = (
            action_masks if np.ndim(action_masks) == 2 else [action_masks] * len(unbatch(space, observation))
        )
        return np.array([self._sample(mask) for mask in masks]), None

    def _sample(self, mask: Any) -> Any:
        return self._actions.sample(None if mask is None else np.asarray(mask, np.int8))

"""A query strategy as an agent for gymloom/Labeling-v0: the baseline that a learned policy must beat."""

from typing import Any, Self

import gymnasium as gym
import numpy as np

from gymloom.core.checks import one_of
from gymloom.core.seeds import Seed, resolve_seed


class FixedStrategy:
    """Always asks the same strategy. It has nothing to learn, and the environment holds all chance."""

    num_timesteps = 0

    def __init__(self, env: gym.Env, strategy: str, seed: Seed = None) -> None:
        self.seed = resolve_seed(seed)
        strategies = getattr(env.unwrapped, "strategies", None)
        if strategies is None or getattr(env.unwrapped, "picks_rows", False):
            raise ValueError(f"the agent {strategy!r} needs gymloom/Labeling-v0 with actions='strategies'")
        self.strategy = one_of("strategy", strategy, strategies)
        self.action = strategies.index(strategy)
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def learn(self, steps: int = 0, **_: Any) -> Self:
        """Return at once."""
        return self

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, Any]:
        """The strategy's action, once for each observation of a batch."""
        shape = np.shape(observation)
        return np.full(shape[: len(shape) - len(self.observation_space.shape or ())], self.action), state

"""The native vector environment behind Stable-Baselines3's own interface."""

from typing import Any

import gymnasium as gym
import numpy as np

from gymloom.core.extras import require_extra
from gymloom.envs.finite.vector import FiniteVectorEnv

require_extra("deep", "FiniteVecEnv")

from stable_baselines3.common.vec_env import VecEnv  # noqa: E402


class FiniteVecEnv(VecEnv):
    """`n_envs` copies of one of gymloom's finite environments, as `PPO("MlpPolicy", ...)` takes them.

    Unlike Gymnasium's, this interface resets in the same step, and puts the last observation in `info`.
    """

    def __init__(self, env: gym.Env[Any, Any], n_envs: int) -> None:
        self.vector = FiniteVectorEnv(env, n_envs)
        super().__init__(self.vector.num_envs, env.observation_space, env.action_space)

    def reset(self) -> np.ndarray:
        """Start every copy afresh, and return their observations."""
        observations, _ = self.vector.reset(seed=self._seeds[0])
        self._reset_seeds()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        """Take an action for each copy; `step_wait` carries them out."""
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """Step, and return the observations, the rewards, which copies ended, and their `info`."""
        observations, rewards, terminated, truncated, _ = self.vector.step(self._actions)
        done = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if done.any():
            for i in np.flatnonzero(done).tolist():
                infos[i] = {"terminal_observation": observations[i], "TimeLimit.truncated": not terminated[i]}
            observations, _ = self.vector.reset(options={"reset_mask": done})
        return observations, rewards.astype(np.float32), done, infos

    def get_images(self) -> list[Any]:
        """A frame of each copy."""
        return list(self.vector.render())

    def close(self) -> None:
        """Close the vector environment."""
        self.vector.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """An attribute of the environment that was copied, once for each copy."""
        return [getattr(self.vector.single_env, attr_name) for _ in self._indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Always raises AttributeError."""
        raise AttributeError("the copies share one immutable model, so they have no attributes to set")

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        """Each copy's `action_masks`, which is the only method that they have."""
        if method_name != "action_masks":
            raise AttributeError(f"the copies aren't objects; they have action_masks, but no {method_name}")
        return list(self.vector.action_masks()[self._indices(indices)])

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """False for each copy: they have no wrappers."""
        return [False for _ in self._indices(indices)]

    def _indices(self, indices: Any) -> list[int]:
        return list(range(self.vector.num_envs) if indices is None else self._get_indices(indices))

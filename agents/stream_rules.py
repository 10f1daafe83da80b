"""Fixed rules for gymloom/TaskStream-v0: the baselines that a learned policy must beat."""

from typing import Any, Self

import gymnasium as gym
import numpy as np

from gymloom.core.checks import one_of


class StreamRule:
    """Takes the action `at_change` where the observation says that the task has changed, and else `usual`."""

    num_timesteps = 0

    def __init__(self, env: gym.Env, usual: str, at_change: str, /, seed: int | None = None) -> None:
        stream: Any = env.unwrapped
        if "changed" not in getattr(stream, "feature_names", ()):
            raise ValueError("this agent is a rule for gymloom/TaskStream-v0")
        self.actions = np.array(
            [
                stream.action_names.index(one_of("action", name, stream.action_names))
                for name in (usual, at_change)
            ]
        )
        if not stream.action_masks()[self.actions].all():
            lack = "memory above 0" if "replay" in (usual, at_change) else "a learner that has consolidate"
            raise ValueError(f"a rule that takes the action {usual!r} needs {lack}")
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def learn(self, steps: int = 0, **_: Any) -> Self:
        """A rule has nothing to learn."""
        return self

    def predict(self, observation: Any, state: Any = None, *_: Any, **__: Any) -> tuple[np.ndarray, Any]:
        """The rule's action, for one observation or a batch."""
        seen = np.asarray(observation)
        changed = seen[..., 0] if self.observation_space.shape else seen % 2
        return self.actions[changed.astype(int)], state

"""Settings for Stable-Baselines3 on small tasks. Its own suit millions of steps, and would be a false baseline."""

import copy
from typing import Any

from gymnasium import spaces

SETTINGS: dict[str, dict[str, Any]] = {
    "ppo": {"n_steps": 256, "batch_size": 128, "n_epochs": 10, "learning_rate": 1e-3, "ent_coef": 0.01},
    "dqn": {
        "learning_rate": 1e-3,
        "batch_size": 128,
        "buffer_size": 100_000,
        "learning_starts": 500,
        "target_update_interval": 100,
        "exploration_fraction": 0.5,
        "exploration_final_eps": 0.1,
    },
    "a2c": {"n_steps": 16, "learning_rate": 2e-3, "ent_coef": 0.01},
}

# What changes when the observation is one-hot.
FOR_STATES: dict[str, dict[str, Any]] = {"ppo": {}, "dqn": {}, "a2c": {}}


def default_settings(name: str, observation_space: spaces.Space[Any]) -> dict[str, Any]:
    name = name.removeprefix("maskable-")
    one_hot = isinstance(observation_space, spaces.Discrete | spaces.MultiDiscrete)
    return copy.deepcopy({**SETTINGS[name], **(FOR_STATES[name] if one_hot else {})})

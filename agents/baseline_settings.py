"""Settings for Stable-Baselines3 on small tasks. Its own suit millions of steps: a false baseline here."""

from typing import Any

from gymnasium import spaces

SETTINGS: dict[str, dict[str, Any]] = {
    "ppo": {
        "n_steps": 512,
        "batch_size": 512,
        "n_epochs": 20,
        "learning_rate": 2e-3,
        "gamma": 0.98,
        "gae_lambda": 0.8,
    },
    "dqn": {
        "learning_rate": 2e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 500,
        "train_freq": 256,
        "gradient_steps": 128,
        "target_update_interval": 256,
        "exploration_fraction": 0.3,
        "exploration_final_eps": 0.04,
    },
    "a2c": {"n_steps": 32, "learning_rate": 2e-3, "gae_lambda": 0.9},
}

# On one-hot states the critic is as good as a table, so advantages can lean on it, and it is a policy that
# settles too early that fails.
FOR_STATES: dict[str, dict[str, Any]] = {
    "ppo": {"learning_rate": 3e-3, "gae_lambda": 0.3, "ent_coef": 0.1},
    "dqn": {
        "learning_rate": 5e-4,
        "batch_size": 256,
        "train_freq": 4,
        "gradient_steps": 1,
        "target_update_interval": 100,
        "exploration_fraction": 0.5,
        "exploration_final_eps": 0.1,
        "gamma": 0.95,  # any higher, and the greedy policy now and then prefers a wall
    },
    "a2c": {"gae_lambda": 0.5, "ent_coef": 0.01},
}


def default_settings(name: str, observation_space: spaces.Space[Any]) -> dict[str, Any]:
    name = name.removeprefix("maskable-")
    one_hot = isinstance(observation_space, spaces.Discrete | spaces.MultiDiscrete)
    return SETTINGS[name] | (FOR_STATES[name] if one_hot else {})

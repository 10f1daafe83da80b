"""The survey's inputs, which differ on purpose from those that the kernels were tuned on."""

import math
from functools import cache

import gymnasium as gym
import numpy as np

import gymloom  # noqa: F401
from gymloom.envs import FiniteMDP

N_CLASSES, N_COLUMNS = 5, 23


def cave(n_cells: int) -> list[str]:
    """An oblong map with 15% walls and 2% pits. The start and the goal are joined along two edges."""
    height = math.isqrt(n_cells // 2)
    cells = np.random.default_rng(7).choice(list(".#X"), (height, n_cells // height), p=[0.83, 0.15, 0.02])
    cells[0, :] = cells[:, -1] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return ["".join(row) for row in cells.tolist()]


def cave_env(n_cells: int, **arguments: object) -> gym.Env:
    return gym.make("gymloom/GridWorld-v0", layout=cave(n_cells), slip=0.15, **arguments)


def tangle(n_states: int, n_actions: int = 5, fan: int = 3) -> FiniteMDP:
    """A random model with no geometry: each pair has three outcomes, and one outcome in 50 ends the episode."""
    rng, n_pairs = np.random.default_rng(7), n_states * n_actions
    n = n_pairs * fan
    chances = rng.dirichlet(np.ones(fan), n_pairs).ravel()
    outcomes = chances, rng.integers(n_states, size=n), rng.normal(size=n), rng.random(n) < 0.02
    return FiniteMDP(np.full((n_states, n_actions), fan), *outcomes, start=0, max_steps=500)


@cache
def table(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Five unequal classes over 23 scaled columns, of which some are skewed, some counts and some flags."""
    rng = np.random.default_rng(7)
    centres, mixing = rng.normal(0, 0.5, (N_CLASSES, N_COLUMNS)), rng.normal(0, 0.1, (N_COLUMNS, N_COLUMNS))
    y = rng.choice(N_CLASSES, n_rows, p=[0.35, 0.25, 0.2, 0.1, 0.1])
    y[:N_CLASSES] = range(N_CLASSES)
    X = (centres[y] + rng.normal(size=(n_rows, N_COLUMNS))) @ (np.eye(N_COLUMNS) + mixing)
    X[:, :5], X[:, 5:9], X[:, 9:12] = np.exp(X[:, :5] / 2), np.abs(2 * X[:, 5:9]).round(), X[:, 9:12] > 0
    return (X - X.mean(axis=0)) / X.std(axis=0), y

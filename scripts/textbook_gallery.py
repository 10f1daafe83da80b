"""Redraw the textbooks' results into docs/images/textbook.png.

python scripts/textbook_gallery.py
"""

from pathlib import Path
from statistics import NormalDist
from typing import Any

import gymnasium as gym
import numpy as np

import gymloom  # noqa: F401
from gymloom.agents import (
    DoubleQLearning,
    DynaQ,
    PosteriorSampling,
    QLearning,
    Sarsa,
    Solution,
    learn_all,
    solve,
)
from gymloom.envs import FiniteMDP, draw


def curves(
    kind: type, env: gym.Env, seeds: int, episodes: int, **settings: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Each episode's return and length, with a row for each seed."""
    agents = learn_all(
        [kind(env, seed=seed, **settings) for seed in range(seeds)], episodes=episodes, n_jobs=-1
    )
    return np.array([a.curve.returns for a in agents]), np.array([a.curve.lengths for a in agents])


def cliff(seeds: int) -> dict[str, np.ndarray]:
    env = gym.make("gymloom/Cliff-v0")
    return {
        name: curves(kind, env, seeds, 500, learning_rate=0.5, epsilon=0.1, gamma=1)[0].mean(axis=0)
        for name, kind in [("Q-learning", QLearning), ("SARSA", Sarsa)]
    }


def windy(seeds: int) -> np.ndarray:
    env = gym.make("gymloom/Windy-v0", max_steps=100_000)
    return curves(Sarsa, env, seeds, 170, learning_rate=0.5, epsilon=0.1, gamma=1)[1]


def dyna_maze(seeds: int) -> dict[int, np.ndarray]:
    env = gym.make("gymloom/DynaMaze-v0")
    return {
        n: curves(DynaQ, env, seeds, 50, planning_steps=n, learning_rate=0.1, epsilon=0.1, gamma=0.95)[
            1
        ].mean(axis=0)
        for n in (0, 5, 50)
    }


def maximization_bias(seeds: int) -> dict[str, np.ndarray]:
    """Right ends the episode. Left leads to ten actions that each pay N(-0.1, 1), here in 200 equal slices."""
    gamble = [(1 / 200, 2, NormalDist(-0.1, 1).inv_cdf((k + 0.5) / 200), True) for k in range(200)]
    left, end = [(1, 1, 0, False)], [(1, 2, 0, True)]
    offered = [[True] * 2 + [False] * 8, [True] * 10, [True] * 10]
    mdp = FiniteMDP.from_table([[left] + [end] * 9, [gamble] * 10, [end] * 10], action_mask=offered)
    env = gym.make("gymloom/FiniteMDP-v0", mdp=mdp)
    return {
        name: (
            curves(kind, env, seeds, 300, learning_rate=0.1, epsilon=0.1, gamma=1, masked=True)[1] == 2
        ).mean(axis=0)
        for name, kind in [("Q-learning", QLearning), ("Double Q-learning", DoubleQLearning)]
    }


def deep_sea(seeds: int, size: int = 20, episodes: int = 1000) -> dict[str, np.ndarray]:
    env = gym.make("gymloom/DeepSea-v0", size=size)
    return {
        name: curves(kind, env, seeds, episodes)[0].mean(axis=0)
        for name, kind in [("ε-greedy Q-learning", QLearning), ("posterior sampling", PosteriorSampling)]
    }


def four_by_three() -> tuple[gym.Env, Solution]:
    env = gym.make("gymloom/FourByThree-v0")
    return env, solve(env, gamma=1)


def main() -> None:
    import matplotlib.pyplot as plt

    plt.style.use("tableau-colorblind10")
    figure, grid = plt.subplots(2, 3, figsize=(13, 7.2), layout="constrained")
    panels = [
        ("Cliff walking, 1,000 seeds", "return", cliff(1000), {"ylim": (-100, 0)}),
        (
            "Windy gridworld, 1,000 seeds",
            "steps",
            {"SARSA": windy(1000).mean(axis=0), "shortest path": np.full(170, 15)},
            {"ylim": (0, 200)},
        ),
        (
            "Dyna maze, 1,000 seeds",
            "steps",
            {f"{n} planning steps": y for n, y in dyna_maze(1000).items()},
            {"ylim": (0, 800)},
        ),
        ("Maximization bias, 1,000 seeds", "share of “left”", maximization_bias(1000), {"ylim": (0, 1)}),
        ("Deep sea of size 20, 100 seeds", "return", deep_sea(100), {}),
    ]
    for axes, (title, y_label, lines, limits) in zip(grid.flat, panels, strict=False):
        for label, y in lines.items():
            axes.plot(np.arange(1, len(y) + 1), y, label=label)
        axes.set(title=title, xlabel="episode", ylabel=y_label, **limits)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    env, best = four_by_three()
    grid[1, 2].imshow(draw(env, best.values, best.policy))
    grid[1, 2].set_title("The 4×3 world, solved at γ = 1")
    grid[1, 2].axis("off")
    figure.savefig(Path(__file__).parent.parent / "docs" / "images" / "textbook.png", dpi=90)


if __name__ == "__main__":
    main()

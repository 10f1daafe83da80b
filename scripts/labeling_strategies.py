"""Each strategy against `margin` on real tables, paired by split: pool 300, budget 50.

python scripts/labeling_strategies.py [--tuning] [--seeds 40]
"""

import argparse
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from labeling_tables import HELD_OUT, TUNING, load
from scipy import stats

import gymloom  # noqa: F401
from gymloom.agents.labeling import FixedStrategy


def make_env(tables: list[str], **settings: Any) -> gym.Env:
    return gym.make("gymloom/Labeling-v0", dataset=[load(name) for name in tables], pool_size=300, **settings)


def scores(env: gym.Env, agent: Any, seeds: int) -> np.ndarray:
    """Mean test accuracy over the curve, in points, for each table and seed."""
    results = np.empty((len(env.unwrapped.tables), seeds))
    for table, seed in np.ndindex(results.shape):
        observation, info = env.reset(seed=seed, options={"dataset": table})
        while "score" not in info:
            observation, _, _, _, info = env.step(agent.predict(observation, deterministic=True)[0])
        results[table, seed] = 100 * info["score"]
    return results


def paired(differences: np.ndarray) -> str:
    """The mean difference and its 95% t interval, with each table as one observation."""
    by_table = differences.mean(axis=1)
    half = stats.t.ppf(0.975, len(by_table) - 1) * stats.sem(by_table)
    mean, ahead = by_table.mean(), f"ahead on {np.sum(by_table > 0)} of {len(by_table)}"
    return f"{mean:+.2f} [{mean - half:+.2f}, {mean + half:+.2f}], {ahead}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning tables, not the held-out ones")
    parser.add_argument("--seeds", type=int, default=40)
    arguments = parser.parse_args()
    tables = TUNING if arguments.tuning else list(HELD_OUT)
    env = make_env(tables)
    results = {
        name: scores(env, FixedStrategy(env, name), arguments.seeds) for name in env.unwrapped.strategies
    }
    print(
        pd.DataFrame({name: result.mean(axis=1) for name, result in results.items()}, tables)
        .round(1)
        .to_string()
    )
    for name, result in results.items():
        print(f"{name:20}{result.mean():.2f}   against margin {paired(result - results['margin'])}")


if __name__ == "__main__":
    main()

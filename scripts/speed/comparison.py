"""What a comparison costs beyond its training, and how it scales over cores."""

import tempfile
from collections.abc import Iterator
from functools import partial

import gymnasium as gym
from timing import Row, duration, race

from gymloom.agents import QLearning, learn_all
from gymloom.benchmark import compare


def compare_afresh(*arguments: object, **options: object) -> None:
    with tempfile.TemporaryDirectory() as folder:
        assert compare(*arguments, out=folder, **options).scores["score"].notna().all()


def rows() -> Iterator[Row]:
    compare_afresh("FrozenLake-v1", "ppo", steps=64, seeds=2, n_jobs=1)  # or the first side pays the imports
    for name in ("FrozenLake8x8-v1", "Taxi-v4"):
        env = gym.make(name)
        ours, bare = race(
            partial(compare_afresh, name, "q-learning", steps=10**6, seeds=1000, n_jobs=1),
            lambda env=env: learn_all([QLearning(env, seed=seed) for seed in range(1000)], 10**6),
            tries=2,
        )
        yield Row(
            f"1,000 runs of 10⁶ steps and the report, {name}",
            duration(ours),
            f"bare `learn_all` {duration(bare)}",
            bare / ours,
            1 / 1.5,
        )
    two, one = race(
        *(partial(compare_afresh, "FrozenLake-v1", "ppo", seeds=16, n_jobs=n) for n in (2, 1)), tries=1
    )
    yield Row(
        "16 PPO runs of 20,000 steps, two cores against one", duration(two), duration(one), one / two, 1.8
    )

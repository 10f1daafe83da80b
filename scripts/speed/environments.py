"""The gridworld against FrozenLake, as Gymnasium and EnvPool give it."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import MAPS, generate_random_map
from timing import Row, duration, race, rate
lazy import envpool

import gymloom  # noqa: F401

# The same task on both sides.
LAKE = {"slip": 2 / 3, "step_reward": 0, "goal_reward": 1, "pit_reward": 0, "max_steps": 200}
OURS = {"id": "gymloom/GridWorld-v0", "layout": MAPS["8x8"], **LAKE}
THEIRS = {"id": "FrozenLake8x8-v1"}


def walk(env: gym.Env, actions: list[int], render: bool = False) -> None:
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if render:
            assert env.render().shape == (512, 512, 3)
        if terminated or truncated:
            env.reset()


def walk_all(envs: Any, actions: np.ndarray) -> None:
    envs.reset()
    for row in actions:
        envs.step(row)


def build(**arguments: Any) -> None:
    walk(gym.make(**arguments), [1])


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for work, n, mode, target in [
        ("`step` through `gym.make`", 100_000, None, 8),
        ("A 512-pixel frame", 500, "rgb_array", 5),
    ]:
        actions = rng.integers(4, size=n).tolist()
        ours, theirs = race(
            *(
                partial(walk, gym.make(**side, render_mode=mode), actions, bool(mode))
                for side in (OURS, THEIRS)
            ),
            tries=5,
        )
        yield Row(work, rate(n, ours), f"FrozenLake {rate(n, theirs)}", theirs / ours, target)

    actions = rng.integers(4, size=(200, 1024))
    peers = {"Gymnasium": (gym.make_vec(**THEIRS, num_envs=1024), 400)}
    if find_spec("envpool"):
        peers["EnvPool"] = envpool.make_gymnasium("FrozenLake8x8-v1", num_envs=1024, num_threads=1), 20
    else:
        yield Row("1,024 copies through `gym.make_vec`", "not timed", "EnvPool: `pip install envpool`")
    for name, (envs, target) in peers.items():
        ours, theirs = race(
            *(partial(walk_all, side, actions) for side in (gym.make_vec(**OURS, num_envs=1024), envs))
        )
        yield Row(
            "1,024 copies through `gym.make_vec`",
            rate(actions.size, ours),
            f"{name} {rate(actions.size, theirs)}",
            theirs / ours,
            target,
        )

    layout = generate_random_map(316, 0.9, seed=0)
    ours, theirs = race(partial(build, **{**OURS, "layout": layout}), partial(build, **THEIRS, desc=layout))
    yield Row(
        "Building a 316×316 map, to its first step",
        duration(ours),
        f"FrozenLake {duration(theirs)}",
        theirs / ours,
        30,
    )

    commands = [["-c", "import gymloom"], ["-c", "import gymnasium"], ["-m", "gymloom", "--help"]]
    ours, theirs, helping = race(
        *(partial(subprocess.check_output, [sys.executable, *command]) for command in commands), tries=15
    )
    yield Row(
        "`import gymloom` (target: under 20 ms more)",
        duration(ours),
        f"`import gymnasium` {duration(theirs)}",
    )
    yield Row("`gymloom --help`", duration(helping))

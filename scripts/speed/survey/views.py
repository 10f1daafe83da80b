"""Each view: a new environment, and then ten steps with a frame after each."""

from collections.abc import Callable, Iterator
from functools import partial

import gymnasium as gym
from survey.inputs import cave, cave_env, table
from survey.table import Case, Job

from gymloom.agents import solve
from gymloom.envs import draw

FRAMES = 10
DRAWN = {"render_mode": "rgb_array"}


def film(make: Callable[[], gym.Env]) -> None:
    env = make()
    env.reset(seed=0)
    for _ in range(FRAMES):
        if any(env.step(1)[2:4]):
            env.reset()
        env.render()


def filming(env_id: str, **arguments: object) -> Job:
    return partial(film, partial(gym.make, env_id, **arguments))


def lake(n_cells: int, render_mode: str = "rgb_array") -> Job:
    frozen = [row.translate(str.maketrans(".#X", "FHH")) for row in cave(n_cells)]
    return filming("FrozenLake-v1", desc=frozen, render_mode=render_mode)


def values_and_arrows(n_cells: int) -> Job:
    best = solve(env := cave_env(n_cells))
    return lambda: [draw(env, best.values, best.policy) for _ in range(FRAMES)]


def cases() -> Iterator[Case]:
    cells = (200, 5000), "cells"
    for mode in ("rgb_array", "ansi"):
        yield Case(
            f"Gridworld view, `{mode}`",
            *cells,
            lambda n, mode=mode: filming("gymloom/GridWorld-v0", layout=cave(n), render_mode=mode),
            "FrozenLake's, same map",
            partial(lake, render_mode=mode),
        )
    yield Case("`draw`, values and policy", *cells, values_and_arrows, "FrozenLake's, same map", lake)
    for name in ("Labeling", "TaskStream"):
        yield Case(
            f"{name} view",
            (300, 20_000),
            "rows",
            lambda n, name=name: filming(f"gymloom/{name}-v0", dataset=table(n), **DRAWN),
            "FrozenLake's, 200 cells",
            lambda n: lake(200),
        )

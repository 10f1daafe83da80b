"""Each agent, from its construction to the end of `learn`."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numba_agents
import numpy as np
from environments import walk
from survey.inputs import cave_env
from survey.table import Case, Job

from gymloom.agents import AGENTS, TabularAgent, make_agent

STEPS_A_CELL = {"dyna-q": 20, "prioritized-sweeping": 20}
# Each of posterior sampling's draws is a whole plan, so its job grows with the steps alone.
POSTERIOR_CELLS = 200


def tabular_job(name: str, size: int) -> tuple[gym.Env, int]:
    if name == "posterior-sampling":
        return cave_env(POSTERIOR_CELLS), size
    return cave_env(size), size * STEPS_A_CELL.get(name, 200)


def tabular(name: str, size: int) -> Job:
    env, steps = tabular_job(name, size)
    return lambda: make_agent(name, env, 0).learn(steps)


def in_numba(name: str, loop: Any, size: int) -> Job:
    env, steps = tabular_job(name, size)
    return partial(loop, *numba_agents.dense_task(env.unwrapped.mdp), steps, 0)


class OwnRule(TabularAgent):
    def update(self, state, action, reward, next_state, terminated):
        future = 0 if terminated else self.q_table[next_state].max()
        self.q_table[state, action] += 0.1 * (reward + 0.99 * future - self.q_table[state, action])


def textbook_loop(env: gym.Env, steps: int) -> None:
    q, rng = np.zeros((env.observation_space.n, 4)), np.random.default_rng(0)
    state, _ = env.reset(seed=0)
    for _ in range(steps):
        action = rng.integers(4) if rng.random() < 0.2 else q[state].argmax()
        after, reward, terminated, truncated, _ = env.step(action)
        q[state, action] += 0.1 * (reward + 0.99 * (0 if terminated else q[after].max()) - q[state, action])
        state = env.reset()[0] if terminated or truncated else after


def random_agent(steps: int) -> Job:
    agent = make_agent("random", env := cave_env(200), 0)
    return lambda: walk(env, (agent.predict(0)[0] for _ in range(steps)))


def sampled(steps: int) -> Job:
    env = cave_env(200)
    return lambda: walk(env, (env.action_space.sample() for _ in range(steps)))


def deep(name: str, bare: bool, steps: int) -> Job:
    env = gym.make("gymloom/Labeling-v0", dataset="iris", actions="rows") if "mask" in name else cave_env(200)
    if not bare:
        return lambda: make_agent(name, env, 0).learn(steps)
    ours = make_agent(name, env, 0)
    algorithm = partial(type(ours.model), "MlpPolicy", env, seed=0, device="cpu")
    return lambda: algorithm(**copy.deepcopy(ours.settings)).learn(steps)


def cases() -> Iterator[Case]:
    for name, entry in AGENTS.items():
        if entry.family == "tabular":
            sizes = ((500, 5000), "steps") if name == "posterior-sampling" else ((200, 20_000), "cells")
            peer = partial(in_numba, name, numba_agents.loop_of(name))
            yield Case(f"`{name}`", *sizes, partial(tabular, name), "Numba", peer)
        elif entry.family == "deep":
            ours, peer = (partial(deep, name, bare) for bare in (False, True))
            yield Case(f"`{name}`", (512, 1536), "steps", ours, "SB3 itself", peer)
    steps = (1000, 30_000), "steps"
    yield Case(
        "Your own `update`",
        *steps,
        lambda n: partial(lambda env: OwnRule(env, seed=0).learn(n), cave_env(200)),
        "a NumPy loop",
        lambda n: partial(textbook_loop, cave_env(200), n),
    )
    yield Case("`random`", *steps, random_agent, "`action_space.sample`", sampled)

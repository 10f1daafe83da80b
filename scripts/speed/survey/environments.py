"""Each environment through `gym.make`, and the vector forms."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from environments import walk, walk_all
from gymnasium.envs.toy_text import FrozenLakeEnv
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from stable_baselines3.common.vec_env import DummyVecEnv
from survey.inputs import cave, table, tangle
from survey.table import Case, Job

from gymloom.agents import FiniteVecEnv, make_agent
from gymloom.envs import FiniteMDP
from gymloom.envs.stream.env import DEFAULT_RATE
from gymloom.registration import ENVIRONMENTS

STEPS_A_STATE = 5
OF_SIZE = {
    "GridWorld": lambda n: {"layout": cave(n), "slip": 0.15},
    "FiniteMDP": lambda n: {"mdp": tangle(n)},
    "Maze": lambda n: {"size": math.isqrt(n) | 1},
    "DeepSea": lambda n: {"size": math.isqrt(n)},
    "RiverSwim": lambda n: {"size": n},
    "GridStream": lambda n: {"layout": cave(n), "steps_per_task": n},
}


def finite(entry: Any, toy_text: bool, size: int) -> Job:
    """We make the environment and step it. The peer only steps: FrozenLake's code, on the same table."""
    arguments = OF_SIZE[entry.name](size) if entry.name in OF_SIZE else {}
    made = gym.make(entry.id, **arguments).unwrapped
    n_steps = size * STEPS_A_STATE if arguments else size
    actions = np.random.default_rng(0).integers(made.action_space.n, size=n_steps).tolist()
    if not toy_text:
        return lambda: walk(gym.make(entry.id, **arguments), actions)
    lake = FrozenLakeEnv()
    lake.P, lake.initial_state_distrib = made.P, made.mdp.start
    return partial(walk, gym.wrappers.TimeLimit(lake, made.mdp.max_steps or n_steps), actions)


def episode(env: gym.Env, name: str) -> dict[str, Any]:
    agent, (observation, _), ended = make_agent(name, env, 0), env.reset(seed=0), False
    while not ended:
        observation, _, ended, _, info = env.step(agent.predict(observation)[0])
    return info


def labeling(learner: Any, n_rows: int) -> Job:
    make = partial(gym.make, "gymloom/Labeling-v0", dataset=table(n_rows), learner=learner)
    return lambda: float(episode(make(), "auto")["score"])


def stream(rule: str, learner: Any, n_rows: int) -> Job:
    arguments = {"dataset": table(n_rows), "learner": learner, "steps_per_task": max(5, n_rows // 500)}
    return lambda: float(episode(gym.make("gymloom/TaskStream-v0", **arguments), rule)["metrics"]["accuracy"])


def copies(make: Any, n_copies: int) -> Job:
    return partial(walk_all, make(n_copies), np.random.default_rng(0).integers(6, size=(100, n_copies)))


def cases() -> Iterator[Case]:
    for entry in ENVIRONMENTS:
        if entry.finite or entry.name in OF_SIZE:
            sizes = ((200, 10_000), "states") if entry.name in OF_SIZE else ((1000, 50_000), "steps")
            ours, peer = (partial(finite, entry, toy_text) for toy_text in (False, True))
            yield Case(f"`{entry.id}`", *sizes, ours, "toy-text steps", peer)

    ours, peer = partial(labeling, None), partial(labeling, LogisticRegression())
    yield Case(
        "`gymloom/Labeling-v0`, `auto`", (300, 20_000), "rows", ours, "with scikit-learn's model", peer
    )
    network = MLPClassifier((64,), alpha=0, batch_size=16, learning_rate_init=DEFAULT_RATE)
    for rule in ("always-train", "always-replay", "boundary-ewc"):
        # scikit-learn's network has no EWC, so there it does less: it only trains.
        ours, peer = (
            partial(stream, rule, None),
            partial(stream, rule.replace("boundary-ewc", "always-train"), network),
        )
        yield Case(
            f"`gymloom/TaskStream-v0`, `{rule}`", (1000, 20_000), "rows", ours, "with `MLPClassifier`", peer
        )

    taxi = {"id": "gymloom/FiniteMDP-v0", "mdp": FiniteMDP.from_env(gym.make("Taxi-v4"))}
    ours = partial(copies, lambda n: gym.make_vec(**taxi, num_envs=n))
    peer = partial(copies, partial(gym.make_vec, "Taxi-v4"))
    yield Case("`gym.make_vec`, Taxi", (8, 200), "copies", ours, "`SyncVectorEnv`", peer)
    ours = partial(copies, partial(FiniteVecEnv, gym.make(**taxi)))
    peer = partial(copies, lambda n: DummyVecEnv([partial(gym.make, "Taxi-v4")] * n))
    yield Case("`FiniteVecEnv`, Taxi", (8, 200), "copies", ours, "`DummyVecEnv`", peer)

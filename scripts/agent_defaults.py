"""Score each tabular agent's defaults, and settings around them, across tasks.

    python scripts/agent_defaults.py [AGENT...]

A score is the greedy policy's exact value, from 0 (the random policy or worse) to 1 (optimal), averaged over
ten tasks and five seeds, after 20,000 and after 200,000 steps.
"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np

import gymloom  # noqa: F401
from gymloom.agents import Visits, evaluate, learn_all, make_agent, solve

TASKS = [
    *map(gym.make, ["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1"]),
    *(
        gym.make(f"gymloom/{name}-v0")
        for name in ["FourByThree", "Windy", "DynaMaze", "DeepSea", "RiverSwim"]
    ),
    gym.make("gymloom/FourRooms-v0", slip=0.2),
]
STEP_SIZES = {"learning_rate": [0.1, *map(Visits, [0, 2, 5, 20, 40, 100])]}
ALTERNATIVES: dict[str, dict[str, list[Any]]] = {
    "q-learning": STEP_SIZES,
    "sarsa": STEP_SIZES,
    "expected-sarsa": STEP_SIZES,
    "double-q": STEP_SIZES,
    "n-step-sarsa": {**STEP_SIZES, "n_steps": [2, 3, 5, 8]},
    "sarsa-lambda": {**STEP_SIZES, "trace_decay": [0.4, 0.6, 0.8, 0.9]},
    "q-lambda": {**STEP_SIZES, "trace_decay": [0.4, 0.6, 0.8, 0.9]},
    "monte-carlo": {**STEP_SIZES, "epsilon": [0.1, 0.2, 0.4]},
    "dyna-q": {**STEP_SIZES, "planning_steps": [5, 10, 20]},
    "prioritized-sweeping": {"planning_steps": [5, 10, 20], "threshold": [1e-4, 1e-6]},
    "posterior-sampling": {"prior_strength": [0.01, 0.3]},
}


def scores(name: str, **settings: Any) -> np.ndarray:
    """A row for each task, a column for each budget."""
    table = np.zeros((len(TASKS), 2))
    for row, env in zip(table, TASKS, strict=True):
        best = solve(env)
        floor = evaluate(env, np.full(best.q_table.shape, 1 / best.q_table.shape[1])).start_value
        agents = [make_agent(name, env, seed, **settings) for seed in range(5)]
        for budget, steps in enumerate([20_000, 180_000]):
            values = np.array([evaluate(env, a.policy).start_value for a in learn_all(agents, steps)])
            row[budget] = np.clip((values - floor) / (best.start_value - floor), 0, 1).mean()
    return table


for name in sys.argv[1:] or ALTERNATIVES:
    for settings in [{}, *({key: value} for key, values in ALTERNATIVES[name].items() for value in values)]:
        early, late = scores(name, **settings).mean(axis=0)
        print(f"{name:22} {early:.3f} {late:.3f}  {settings or 'defaults'}", flush=True)

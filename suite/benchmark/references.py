"""What a report says about an environment apart from the agents: its floor, its optimum and its map."""

import warnings
from statistics import fmean
from typing import Any

import numpy as np

from gymloom.agents.planning.solve import solve
from gymloom.benchmark.recipes import Env
from gymloom.benchmark.runs import Protocol
from gymloom.benchmark.scoring import MOST_STATES_PICTURED, Scorer
from gymloom.envs.grid.board import board_of, has_board

# The reference policy is the best at any of these discounts. One alone can prefer a near pit to a far goal.
DISCOUNTS = [0.99, 0.9999]


def optimal_policy(scorer: Scorer, task: int = 0) -> np.ndarray:
    assert scorer.tasks is not None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        policies = [solve(scorer.tasks[task], gamma, tolerance=1e-4).policy for gamma in DISCOUNTS]
    return max(policies, key=lambda policy: scorer.score_table(policy, task).value)


def describe(env: Env, label: str, protocol: Protocol) -> dict[str, Any]:
    scorer = Scorer(env, protocol.horizon, protocol.episodes)
    description: dict[str, Any] = {
        "label": label,
        "horizon": scorer.horizon,
        "score_name": getattr(env.unwrapped, "score_name", "return"),
        "optimal": None,
        "optimal_name": "optimal policy",
        "random": None,
    }
    if tasks := scorer.tasks:
        mdp, best = tasks[0], [optimal_policy(scorer, task) for task in range(len(tasks))]
        description["optimal"] = fmean(
            scorer.score_table(table, task).value for task, table in enumerate(best)
        )
        uniform = np.full((mdp.n_states, mdp.n_actions), 1 / mdp.n_actions)
        description["random"] = fmean(scorer.score_table(uniform, task).value for task in range(len(tasks)))
        if scorer.stream is not None:
            description["score_name"] = "mean return over the tasks"
            if not scorer.stream.show_task:  # no one policy can reach it
                description["optimal_name"] = "best of each task"
        elif has_board(env) and mdp.n_states <= MOST_STATES_PICTURED:
            board = board_of(env)
            description["board"] = [board.cells.tolist(), board.headings, board.wind]
            description["policy"] = best[0].tolist()
    elif hasattr(env.unwrapped, "P"):
        description["note"] = (
            f"{label} has a P table. If it is right, compare on FiniteMDP.from_env(env) to see the optimum."
        )
    return description

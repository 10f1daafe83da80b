"""How far an agent is from optimal, exactly, as it learns."""

from typing import Any

import numpy as np

from gymloom.agents.planning.iteration import UnboundedError
from gymloom.agents.planning.solve import evaluate, solve
from gymloom.core.checks import count


def track_gap(agent: Any, steps: int, points: int = 50) -> tuple[np.ndarray, np.ndarray]:
    """Train `agent` for `steps`, and return the steps and the gaps at about `points` moments, for plotting.

    The gap is the optimal start value less that of the agent's greedy policy, at the agent's discount.
    At γ = 1 it is infinite while that policy walks in circles at a cost.
    """
    best = solve(agent.env, agent.gamma, masked=agent.masked).start_value
    gaps = {}

    def measure(agent: Any) -> None:
        try:
            gaps[agent.num_timesteps] = best - evaluate(agent.env, agent.policy, agent.gamma).start_value
        except UnboundedError:
            gaps[agent.num_timesteps] = np.inf

    measure(agent)
    agent.learn(
        steps, callback=measure, callback_every=max(1, count("steps", steps) // count("points", points, 1))
    )
    measure(agent)
    return np.array(list(gaps)), np.array(list(gaps.values()))

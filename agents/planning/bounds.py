"""Iterating until a true bound on the error is within the tolerance.

If no value moves by more than ρ in a backup, and no policy near the best lasts more than N discounted steps
on average, then no value is further than ρ N from the truth. N is at most 1 / (1 − γ).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gymloom.agents.planning.choices import Choices
from gymloom.agents.planning.iteration import Iteration, UnboundedError

LONGEST_STAY = 1e12  # past this, rounding sends policy iteration round in circles


def converge(
    choices: Choices,
    gamma: float,
    tolerance: float,
    method: str,
    record: Callable[[np.ndarray], None] | None = None,
) -> tuple[Iteration, float]:
    """Returns the finished iteration and its error bound, which floating point may keep above `tolerance`."""
    iteration = Iteration(choices, gamma)
    horizon = 1 / (1 - gamma) if gamma < 1 else np.inf
    steps = min(horizon, max(1000, 10 * iteration.depth.max()))
    for _ in range(4):
        _run(iteration, tolerance / steps * 0.9, method, record)
        if iteration.residual * horizon <= tolerance:
            return iteration, iteration.residual * horizon
        if steps == np.inf:  # no bound can be had, and the values are now as good as they get
            return iteration, np.inf
        steps = min(horizon, _longest_stay(iteration, tolerance))
        if iteration.residual * steps <= tolerance:
            return iteration, iteration.residual * steps
        if iteration.residual <= 4 * iteration.rounding:
            break
    # The bound holds only if every choice within it of the best was counted.
    margin = 4 * iteration.residual * steps
    bound = iteration.residual * _longest_stay(iteration, margin) if margin < np.inf else np.inf
    return iteration, min(bound if bound <= margin else np.inf, iteration.residual * horizon)


def _run(
    iteration: Iteration, target: float, method: str, record: Callable[[np.ndarray], None] | None = None
) -> None:
    one_policy = len(iteration.choices.rewards) == iteration.choices.n_states
    if method == "policy" or one_policy:
        iteration.policy_iteration(target, record)
        if iteration.gamma < 1 and not one_policy:
            iteration.value_iteration(target, passes=2)  # for the tiny values far from a goal
    elif not iteration.value_iteration(target):
        iteration.policy_iteration(target)


def _longest_stay(iteration: Iteration, margin: float) -> float:
    """An upper bound on N, over the choices within `margin` of the best: the value of being paid 1 a step."""
    choices, gamma = iteration.choices, iteration.gamma
    iteration.drop_sweeper()
    least = iteration.values - margin - iteration.residual
    good = choices.only(
        np.flatnonzero(choices.action_values(iteration.values, gamma) >= least[choices.owners])
    )
    if gamma == 1 and (good.steps_to(good.ending_states()) < 0).any():
        return np.inf
    counting = Iteration(replace(good, rewards=np.ones(len(good.rewards))), gamma, ceiling=LONGEST_STAY)
    try:
        _run(counting, 0.25, "value")
    except UnboundedError:
        return np.inf
    return counting.values.max() / (1 - counting.residual) if counting.residual < 1 else np.inf

"""`solve` and `evaluate`: the exact answers that every score rests on."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gymloom.agents.planning._bellman import expected_return
from gymloom.agents.planning.bounds import converge
from gymloom.agents.planning.choices import Choices
from gymloom.agents.planning.iteration import EPSILON, OVERFLOW, UnboundedError, typical
from gymloom.agents.planning.solution import Evaluation, Solution
from gymloom.agents.planning.undiscounted import Reduction
from gymloom.core.checks import count, number, one_of, positive
from gymloom.core.memory import require_memory
from gymloom.envs.finite.mdp import SUM_TOLERANCE, FiniteMDP
from gymloom.envs.finite.trust import is_stream, reason_to_doubt, trusted_model

Task = gym.Env[Any, Any] | FiniteMDP
MAX_TRACE_SWEEPS = 100_000


def solve(
    env: Task,
    gamma: float = 0.99,
    *,
    horizon: int | None = None,
    method: str = "value",
    tolerance: float = 1e-6,
    masked: bool = False,
    trace: bool = False,
) -> Solution:
    """The optimal values and an optimal policy of an environment with a trusted model, or of a `FiniteMDP`.

    The environment's time limit is ignored; `horizon` gives one. `method` is "value" or "policy" iteration.
    With `masked=True` the policy keeps to the model's action mask. With `trace=True`, `.trace` holds the
    values after each of the textbook's synchronous sweeps from zero, or after each policy's evaluation.
    """
    mdp, gamma, tolerance = _model_of(env), number("gamma", gamma, 0, 1), positive("tolerance", tolerance)
    one_of("method", method, ["value", "policy"])
    baseline = _baseline(mdp, gamma, tolerance) if horizon is None else 0.0
    offset = baseline / (1 - gamma) if baseline else 0.0
    offered = np.flatnonzero(mdp.action_mask) if masked and mdp.action_mask is not None else None
    everything: Callable[[], Choices] = partial(Choices.of, mdp, baseline, gamma)
    if gamma < 1 or horizon is not None:  # otherwise it is made twice, rather than held beside its reduction
        everything = cache(everything)

    def on_offer() -> Choices:
        return everything() if offered is None else everything().only(offered)

    def actions(chosen: np.ndarray) -> np.ndarray:
        return (chosen if offered is None else offered[chosen]) % mdp.n_actions

    steps: list[np.ndarray] = []
    if horizon is None:
        values, chosen, bound = _optimum(on_offer, gamma, tolerance, method, steps if trace else None)
        policy, following = actions(chosen).astype(np.int64), values
        if trace and method == "value":
            steps = _sweeps_from_zero(on_offer(), gamma, values, -offset, tolerance + bound)
    else:
        horizon = count("horizon", horizon, 1)
        require_memory((4 + 16 * trace) * horizon * mdp.n_states, f"a policy for each of {horizon:,} steps")
        policy, values = np.empty((horizon, mdp.n_states), np.int32), np.zeros(mdp.n_states)
        choices = on_offer()
        for step in reversed(range(horizon)):
            following = values
            values, chosen = choices.backup(following, gamma)
            policy[step] = actions(chosen)
            steps += [values] * trace
        bound = _rounding(mdp, horizon)

    q_table = (everything().action_values(following, gamma) + offset).reshape(mdp.n_states, mdp.n_actions)
    if offered is not None:
        q_table.flat[np.delete(np.arange(q_table.size), offered)] = -np.inf
    values = values + offset
    sweeps = np.array(steps) + offset if trace else None
    return Solution(_start_value(mdp, values), bound, values, q_table, policy, sweeps)


def evaluate(
    env: Task, policy: ArrayLike, gamma: float = 0.99, *, horizon: int | None = None, tolerance: float = 1e-6
) -> Evaluation:
    """The exact values of a policy: `(S,)` actions or `(S, A)` probabilities.

    With `horizon`, episodes are cut off after that many steps, and `policy` may also be `(H, S)` actions.
    """
    mdp, gamma, tolerance = _model_of(env), number("gamma", gamma, 0, 1), positive("tolerance", tolerance)
    table = np.asarray(policy)

    def following() -> Choices:
        return Choices.of(mdp).mixed(_chances(mdp, table).ravel())

    if horizon is None:
        values, _, bound = _optimum(following, gamma, tolerance, "value")
        return Evaluation(_start_value(mdp, values), bound, values)

    horizon, values = count("horizon", horizon, 1), np.zeros(mdp.n_states)
    if table.shape == (horizon, mdp.n_states) and table.dtype.kind in "iu":
        choices = Choices.of(mdp)
        for actions in table[::-1]:
            values = choices.action_values(values, gamma)[choices.first[:-1] + _checked_actions(mdp, actions)]
    else:
        followed = following()
        for _ in range(horizon):
            values, before = followed.backup(values, gamma)[0], values
            if np.array_equal(values, before):
                break
    return Evaluation(_start_value(mdp, values), _rounding(mdp, horizon), values)


def exact_return(mdp: FiniteMDP, policy: ArrayLike, horizon: int, most_work: float = np.inf) -> float | None:
    """`evaluate(mdp, policy, 1, horizon=horizon).start_value`, without the work for the other states.

    It is None if that takes more than `most_work` steps along an outcome.
    """
    return expected_return(mdp, _chances(mdp, np.asarray(policy)), horizon, most_work)


def _model_of(env: Task) -> FiniteMDP:
    if isinstance(env, FiniteMDP):
        return env
    if not isinstance(env, gym.Env):
        raise TypeError(f"expected an environment from gym.make, or a FiniteMDP, not {env!r}")
    if is_stream(env):
        raise ValueError(f"a stream has no one model: {reason_to_doubt(env)}")
    if (mdp := trusted_model(env)) is None:
        raise ValueError(
            f"there is no trusted model of this environment: {reason_to_doubt(env)}. "
            "If its P table is right, pass FiniteMDP.from_env(env)"
        )
    return mdp


def _baseline(mdp: FiniteMDP, gamma: float, tolerance: float) -> float:
    """The reward of an ordinary step, if values can be measured from being paid that for ever.

    Far from a goal they then come out as tiny numbers, which floating point tells apart, rather than as tiny
    differences between large ones, which it doesn't.
    """
    reward = typical(mdp.rewards, mdp.terminated)
    return reward if 100 * EPSILON * abs(reward) < tolerance * (1 - gamma) ** 2 else 0.0


def _optimum(
    model: Callable[[], Choices],
    gamma: float,
    tolerance: float,
    method: str,
    steps: list[np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The optimal values, each state's best choice, and the error bound."""
    reduction = Reduction(model()) if gamma == 1 else None
    if reduction and not reduction.bounded.any():
        raise UnboundedError("episodes may never end")
    lift = reduction.values if reduction else lambda values: values
    record = None if steps is None else lambda values: steps.append(lift(values))
    choices = reduction.reduced if reduction else model()
    iteration, bound = converge(choices, gamma, tolerance, method, record)
    if not np.isfinite(iteration.values).all():
        raise ValueError(OVERFLOW)
    if bound > tolerance:
        message = f"floating point limits these values to an error bound of {bound:.2g}, not {tolerance:g}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    if len(choices.rewards) > choices.n_states and iteration.hides_rewards():
        message = f"gamma={gamma:g} hides the goal: far from it the policy may wander; use a gamma nearer 1"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return (
        lift(iteration.values),
        reduction.policy(iteration.policy) if reduction else iteration.policy,
        float(bound),
    )


def _sweeps_from_zero(
    choices: Choices, gamma: float, optimum: np.ndarray, zero: float, tolerance: float
) -> list[np.ndarray]:
    values, bounded = np.full(choices.n_states, zero), np.isfinite(optimum)
    sweeps: list[np.ndarray] = []
    while len(sweeps) < MAX_TRACE_SWEEPS:
        values, before = choices.backup(values, gamma)[0], values
        sweeps.append(values)
        if np.abs(values - optimum)[bounded].max() <= tolerance or np.array_equal(values, before):
            break
        require_memory(2 * len(sweeps) * values.nbytes, "the trace of every sweep")
    return sweeps


def _start_value(mdp: FiniteMDP, values: np.ndarray) -> float:
    starts = mdp.start > 0
    if np.isneginf(values[starts]).any():
        raise UnboundedError("episodes from the start may never end, and keep paying costs")
    return float(mdp.start[starts] @ values[starts])


def _rounding(mdp: FiniteMDP, horizon: int) -> float:
    return float((mdp.max_outcomes + 3) * EPSILON * horizon**2 * np.abs(mdp.rewards).max())


def _checked_actions(mdp: FiniteMDP, actions: np.ndarray) -> np.ndarray:
    if (
        actions.dtype.kind not in "iubf"
        or not ((actions >= 0) & (actions < mdp.n_actions) & (actions % 1 == 0)).all()
    ):
        raise ValueError(f"a policy's actions must be whole numbers from 0 to {mdp.n_actions - 1}")
    return actions.astype(np.int64)


def _chances(mdp: FiniteMDP, policy: np.ndarray) -> np.ndarray:
    shape = mdp.n_states, mdp.n_actions
    if policy.shape == shape[:1]:
        chances = np.zeros(shape)
        chances[np.arange(mdp.n_states), _checked_actions(mdp, policy)] = 1
        return chances
    if policy.shape != shape:
        raise ValueError(
            f"policy must be {shape[:1]} actions or {shape} probabilities, not of shape {policy.shape}"
        )
    totals = policy.sum(axis=1, keepdims=True, dtype=np.float64)
    if not (policy >= 0).all() or not (np.abs(totals - 1) <= SUM_TOLERANCE).all():
        raise ValueError("each state's probabilities must be 0 or more, and sum to 1")
    return np.ascontiguousarray(policy / totals)

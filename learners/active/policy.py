"""What else serves as a strategy: a name, a user's function, a policy trained in gymloom/Labeling-v0."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gymloom.core.checks import one_of
from gymloom.learners.active.names import STRATEGY_NAMES
from gymloom.learners.active.observation import N_STATES, observation_size, offer, pool_features, pool_state
from gymloom.learners.active.pool import Pool
from gymloom.learners.active.strategies import STRATEGIES, Strategy


def as_strategy(strategy: Any) -> Strategy:
    if isinstance(strategy, str):
        return STRATEGIES.get(strategy) or STRATEGIES[one_of("strategy", strategy, STRATEGY_NAMES)]
    if hasattr(strategy, "predict"):
        return PolicyStrategy(strategy)
    if callable(strategy):
        return partial(_checked, strategy)
    raise TypeError(f"strategy must be a name, a function or a policy with predict(), not {strategy!r}")


def _checked(strategy: Strategy, pool: Pool, n: int) -> np.ndarray:
    rows = np.asarray(strategy(pool, n))
    if rows.shape != (n,) or rows.dtype.kind != "i" or len(np.intersect1d(rows, pool.open.nonzero())) != n:
        raise ValueError(f"a strategy must return {n} different rows of those in pool.open; got {rows}")
    return rows


class PolicyStrategy:
    """Shows a policy what the environment would, and follows its action.

    The kinds of observation and action are read from the policy, or from the environment that it holds.
    Give `strategies` if it was trained on other than the default ones and holds no Gymnasium environment.
    """

    def __init__(self, policy: Any, strategies: Sequence[str] | None = None) -> None:
        env = getattr(getattr(policy, "env", None), "unwrapped", None)
        if strategies is None:
            strategies = getattr(env, "strategies", STRATEGY_NAMES)
        self.policy = policy
        self.strategies = [as_strategy(name) for name in strategies]
        owner = policy if hasattr(policy, "observation_space") else env
        space = getattr(owner, "observation_space", None)
        n_actions = getattr(getattr(owner, "action_space", None), "n", len(strategies))
        n_states, shape = getattr(space, "n", None), getattr(space, "shape", (observation_size(0),))
        if hasattr(policy, "q_table"):
            n_states, n_actions = policy.q_table.shape
        self._is_discrete = n_states == N_STATES
        picks_rows = shape == (observation_size(n_actions),)
        self._n_candidates = int(n_actions) if picks_rows else 0
        if not picks_rows and not self._is_discrete and (n_states or shape != (observation_size(0),)):
            raise ValueError("this policy's observations are not those of gymloom/Labeling-v0")
        if not picks_rows and n_actions != len(strategies):
            raise ValueError(
                f"this policy has {n_actions} actions for {len(strategies)} strategies; name those that "
                "it was trained with: PolicyStrategy(policy, env.unwrapped.strategies)"
            )

    def __call__(self, pool: Pool, n: int) -> np.ndarray:
        if self._n_candidates:
            return pool.in_rounds(self._pick_row, n, 1)
        action = self._act(pool_state(pool) if self._is_discrete else pool_features(pool))
        if not 0 <= action < len(self.strategies):
            raise ValueError(f"the policy chose action {action}, of {len(self.strategies)} strategies")
        return self.strategies[action](pool, n)

    def _act(self, observation: Any) -> int:
        return int(self.policy.predict(observation, deterministic=True)[0])

    def _pick_row(self, pool: Pool, n: int) -> np.ndarray:
        rows, observation = offer(pool, self._n_candidates)
        return rows[self._act(observation) % len(rows), None]

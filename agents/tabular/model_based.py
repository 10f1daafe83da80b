"""Agents that learn a model and plan with it. Their rules are in kernel/model_rules.pxd and posterior.pxd."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gymloom.agents.tabular.agent import TabularAgent
from gymloom.agents.tabular.kernel.tables import Rule
from gymloom.agents.tabular.schedules import Rate
from gymloom.agents.tabular.settings import Setting, share
from gymloom.core.checks import count, number, positive
from gymloom.envs.finite.mdp import FiniteMDP
lazy from gymloom.agents.planning.solve import solve

Env = gym.Env[Any, Any]

MAX_PLANNING_STEPS = 10**6


class _ModelBased(TabularAgent):
    """The model counts each pair's outcomes, so it is right for stochastic tasks.

    It forgets what it knew of a pair when a streak of one outcome shows that the task has changed. For slow
    drift, `model_window` weighs only about that many of a pair's latest visits.
    A window of 1 is the textbook's deterministic model.
    """

    _unused_settings: tuple[str, ...] = ()
    model_window = Setting(partial(number, low=1), optional=True)

    def __init__(self, env: Env, *, model_window: float | None = None, **settings: Any):
        for name in settings.keys() & self._unused_settings:
            raise TypeError(
                f"{type(self).__name__} computes its values from its model, so it takes no {name}"
            )
        self.model_window = model_window
        super().__init__(env, **settings)

    @property
    def model(self) -> FiniteMDP:
        """What the agent believes. A pair that it has never tried ends the episode and pays nothing."""
        tables = self._learner.tables
        seen = tables["seen"][1 : self._learner.progress["n_seen"] + 1]
        untried = np.flatnonzero(tables["pairs"]["first_seen"] == 0)
        pairs = np.concatenate([seen["pair"], untried])
        order = np.argsort(pairs, kind="stable")
        tries = tables["pairs"]["count"][seen["pair"]]
        shares = seen["count"] / tries
        chances = np.concatenate([shares, np.ones(len(untried))])
        coded = np.concatenate([seen["next_state"], ~(untried // self.n_actions)])[order]
        return FiniteMDP(
            np.bincount(pairs).reshape(self.n_states, self.n_actions),
            chances[order],
            np.maximum(coded, ~coded),
            np.concatenate([seen["reward"], np.zeros(len(untried))])[order],
            coded < 0,
            start=int(tables["known"][0]),
            action_mask=tables.get("legal"),
            copy=False,
        )


class DynaQ(_ModelBased):
    """Q-learning on each real step, and then `planning_steps` expected backups of pairs drawn at random.

    A `bonus` κ makes it Dyna-Q+: planning adds κ √τ to the reward of a pair untried for τ steps.
    """

    _rule = Rule.DYNA_Q
    planning_steps = Setting(partial(count, high=MAX_PLANNING_STEPS))
    bonus = Setting(partial(number, low=0))

    def __init__(
        self,
        env: Env,
        *,
        planning_steps: int = 10,
        bonus: float = 0.0,
        **settings: Any,
    ):
        self.planning_steps, self.bonus = planning_steps, bonus
        super().__init__(env, **settings)


class PrioritizedSweeping(_ModelBased):
    """After each step, up to `planning_steps` expected backups, of the pairs furthest out of date.

    A pair waits until it is out of date by more than `threshold`.
    """

    _rule = Rule.PRIORITIZED_SWEEPING
    _unused_settings = ("learning_rate",)
    planning_steps = Setting(partial(count, low=1, high=MAX_PLANNING_STEPS))
    threshold = Setting(partial(number, low=0))

    def __init__(self, env: Env, *, planning_steps: int = 10, threshold: float = 1e-6, **settings: Any):
        self.planning_steps, self.threshold = planning_steps, threshold
        super().__init__(env, **settings)


def _discount(name: str, value: Any) -> float:
    if share(name, value) == 1:
        raise ValueError("PosteriorSampling needs a gamma below 1: a drawn model may never end its episodes")
    return float(value)


class PosteriorSampling(_ModelBased):
    """For each episode, draw a model from the posterior and follow its best policy.

    The prior is one imagined outcome for each pair, worth `prior_strength` visits. Its reward is normal with
    the deviation `reward_scale`, which should be about the size of the rewards that are worth finding.
    """

    _rule = Rule.POSTERIOR_SAMPLING
    _unused_settings = ("learning_rate", "initial_value")
    gamma = Setting(_discount)
    prior_strength = Setting(positive)
    reward_scale = Setting(positive)

    def __init__(
        self,
        env: Env,
        *,
        prior_strength: float = 0.05,
        reward_scale: float = 1.0,
        epsilon: Rate = 0.0,
        **settings: Any,
    ):
        self.prior_strength, self.reward_scale = prior_strength, reward_scale
        self._plan: tuple[object, np.ndarray] | None = None
        super().__init__(env, epsilon=epsilon, **settings)

    @property
    def q_table(self) -> np.ndarray:
        """The optimal values of `model`, to read. Those that it acts on while learning are a random draw."""
        knowledge = self._learner.progress["steps"], self._learner.tables["visits"].sum(), self.gamma
        if self._plan is None or self._plan[0] != knowledge:
            values = solve(self.model, self.gamma, masked=self.masked).q_table
            self._plan = knowledge, np.broadcast_to(np.where(np.isfinite(values), values, 0), values.shape)
        return self._plan[1]

    @q_table.setter
    def q_table(self, values: ArrayLike) -> None:
        raise AttributeError("PosteriorSampling computes its values from its model, so they can't be set")

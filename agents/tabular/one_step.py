"""Agents that learn from each step by itself. Their rules are in kernel/one_step.pxd."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gymloom.agents.tabular.agent import TabularAgent
from gymloom.agents.tabular.kernel.tables import Rule
from gymloom.agents.tabular.schedules import Rate, Visits

HALF_AS_FAST = Visits(40)  # each of two tables learns from half of the visits


class QLearning(TabularAgent):
    """Q(s, a) += α (r + γ max Q(s', ·) − Q(s, a)). It learns the optimal policy, however it explores."""

    _rule = Rule.Q_LEARNING


class Sarsa(TabularAgent):
    """Q(s, a) += α (r + γ Q(s', a') − Q(s, a)). It learns the policy that it follows, exploration included."""

    _rule = Rule.SARSA


class ExpectedSarsa(TabularAgent):
    """Q(s, a) += α (r + γ Σ π(a' | s') Q(s', a') − Q(s, a)): SARSA without the noise of the next action."""

    _rule = Rule.EXPECTED_SARSA


class DoubleQLearning(TabularAgent):
    """Two tables: one names the best next action and the other values it, which removes maximization bias."""

    _rule = Rule.DOUBLE_Q

    def __init__(self, env: gym.Env[Any, Any], *, learning_rate: Rate = HALF_AS_FAST, **settings: Any):
        super().__init__(env, learning_rate=learning_rate, **settings)

    @property
    def q_tables(self) -> np.ndarray:
        """Both tables, `(2, n_states, n_actions)`, to read."""
        return np.broadcast_to(self._learner.tables["twins"], (2, self.n_states, self.n_actions))

    @property
    def q_table(self) -> np.ndarray:
        """The mean of the two tables, to read. Assigning to it sets both."""
        return np.broadcast_to(self._learner.tables["q"], (self.n_states, self.n_actions))

    @q_table.setter
    def q_table(self, values: ArrayLike) -> None:
        self._assign(values)

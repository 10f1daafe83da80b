"""Agents that pass a reward back over many steps. Their rules are in kernel/multi_step.pxd."""

from functools import partial
from typing import Any

import gymnasium as gym

from gymloom.agents.tabular.agent import TabularAgent
from gymloom.agents.tabular.kernel.tables import Rule
from gymloom.agents.tabular.schedules import Rate, Visits
from gymloom.agents.tabular.settings import Setting, share
from gymloom.core.checks import count

Env = gym.Env[Any, Any]

NEARLY_A_MEAN = Visits(2)  # a whole episode's return is noisy, and has no bias to forget


class NStepSarsa(TabularAgent):
    """SARSA whose target is `n_steps` rewards and then the value of the pair reached."""

    _rule = Rule.N_STEP_SARSA
    n_steps = Setting(partial(count, low=1))

    def __init__(self, env: Env, *, n_steps: int = 3, **settings: Any):
        self.n_steps = n_steps
        super().__init__(env, **settings)


class MonteCarlo(TabularAgent):
    """On-policy first-visit Monte Carlo control. It learns only when an episode ends."""

    _rule = Rule.MONTE_CARLO

    def __init__(self, env: Env, *, learning_rate: Rate = NEARLY_A_MEAN, **settings: Any):
        super().__init__(env, learning_rate=learning_rate, **settings)


class _WithTraces(TabularAgent):
    trace_decay = Setting(share)

    def __init__(self, env: Env, *, trace_decay: float = 0.6, **settings: Any):
        self.trace_decay = trace_decay
        super().__init__(env, **settings)


class SarsaLambda(_WithTraces):
    """SARSA with replacing eligibility traces. `trace_decay` is λ; a trace below 0.0001 is dropped."""

    _rule = Rule.SARSA_LAMBDA


class QLambda(_WithTraces):
    """Watkins's Q(λ): Q-learning with traces that an exploratory action cuts. `trace_decay` is λ."""

    _rule = Rule.Q_LAMBDA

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

# The longer a return, the noisier it is, and the sooner the step size should fall.
GENTLE_STEP_SIZE, GENTLEST_STEP_SIZE = Visits(5), Visits(2)


class NStepSarsa(TabularAgent):
    """SARSA whose target is `n_steps` rewards and then the value of the pair reached."""

    _rule = Rule.N_STEP_SARSA
    n_steps = Setting(partial(count, low=1))

    def __init__(
        self, env: Env, *, n_steps: int = 3, learning_rate: Rate = GENTLE_STEP_SIZE, **settings: Any
    ):
        self.n_steps = n_steps
        super().__init__(env, learning_rate=learning_rate, **settings)


class MonteCarlo(TabularAgent):
    """On-policy first-visit Monte Carlo control. It learns only when an episode ends."""

    _rule = Rule.MONTE_CARLO

    def __init__(self, env: Env, *, learning_rate: Rate = GENTLEST_STEP_SIZE, **settings: Any):
        super().__init__(env, learning_rate=learning_rate, **settings)


class SarsaLambda(TabularAgent):
    """SARSA with replacing eligibility traces. `trace_decay` is λ; a trace below 0.0001 is dropped."""

    _rule = Rule.SARSA_LAMBDA
    trace_decay = Setting(share)

    def __init__(
        self, env: Env, *, trace_decay: float = 0.6, learning_rate: Rate = GENTLE_STEP_SIZE, **settings: Any
    ):
        self.trace_decay = trace_decay
        super().__init__(env, learning_rate=learning_rate, **settings)


class QLambda(TabularAgent):
    """Watkins's Q(λ): Q-learning with traces that an exploratory action cuts. `trace_decay` is λ."""

    _rule = Rule.Q_LAMBDA
    trace_decay = Setting(share)

    def __init__(self, env: Env, *, trace_decay: float = 0.6, **settings: Any):
        self.trace_decay = trace_decay
        super().__init__(env, **settings)

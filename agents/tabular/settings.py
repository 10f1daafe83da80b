"""An agent's settings: checked whenever they are set, and passed on to the kernel at once."""

import math
from collections.abc import Callable
from typing import Any

from gymloom.agents.tabular.schedules import as_struct, checked_rate
from gymloom.core.checks import number

Check = Callable[[str, Any], Any]


class Setting:
    """An attribute such as `agent.epsilon`. It may be changed between calls of `learn`, or by a callback."""

    def __init__(self, check: Check, *, rate: bool = False, optional: bool = False) -> None:
        self.check, self.rate, self.optional = check, rate, optional

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, agent: Any, owner: type) -> Any:
        return self if agent is None else agent._settings[self.name]

    def __set__(self, agent: Any, value: Any) -> None:
        if value is not None or not self.optional:
            value = checked_rate(self.name, value, self.check) if self.rate else self.check(self.name, value)
        settings = {**vars(agent).get("_settings", {}), self.name: value}
        if "_learner" in vars(agent):
            agent._learner.configure(kernel_settings(settings))
        agent._settings = settings


def share(name: str, value: Any) -> float:
    return number(name, value, 0, 1)


def kernel_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """The Settings struct of run.pxd. A rule ignores the fields that aren't its own."""
    softmax = settings["temperature"] is not None
    own = ["n_steps", "trace_decay", "planning_steps", "bonus", "threshold", "prior_strength", "reward_scale"]
    return {
        **{name: settings.get(name, 0) for name in own},
        "gamma": settings["gamma"],
        "learning_rate": as_struct(settings["learning_rate"]),
        "exploration": as_struct(settings["temperature" if softmax else "epsilon"]),
        "softmax": softmax,
        "model_window": settings.get("model_window") or math.inf,
    }

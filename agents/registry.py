"""Agents by name. The command line, the comparison and the contract tests all read this table."""

import inspect
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol

import gymnasium as gym

from gymloom.core.archive import read_archive
from gymloom.core.checks import one_of
from gymloom.core.files import StrPath


class Agent(Protocol):
    """All that gymloom asks of an agent."""

    def learn(self, steps: int, /) -> Any: ...

    def predict(self, observation: Any, /, *, deterministic: bool) -> Any: ...


class Entry(NamedTuple):
    summary: str
    entry_point: str
    family: str = "tabular"
    arguments: tuple[Any, ...] = ()  # they follow the environment

    def load(self) -> Any:
        return resolve_name(f"gymloom.agents.{self.entry_point}")


AGENTS = {
    "q-learning": Entry("off-policy, one step", "tabular.one_step:QLearning"),
    "sarsa": Entry("on-policy, one step", "tabular.one_step:Sarsa"),
    "expected-sarsa": Entry("SARSA, averaged over the next action", "tabular.one_step:ExpectedSarsa"),
    "double-q": Entry("two tables against maximization bias", "tabular.one_step:DoubleQLearning"),
    "n-step-sarsa": Entry("SARSA on n-step returns", "tabular.multi_step:NStepSarsa"),
    "sarsa-lambda": Entry("SARSA with eligibility traces", "tabular.multi_step:SarsaLambda"),
    "q-lambda": Entry("Watkins's Q-learning with traces", "tabular.multi_step:QLambda"),
    "monte-carlo": Entry("first-visit returns of whole episodes", "tabular.multi_step:MonteCarlo"),
    "dyna-q": Entry("Q-learning that replays a learned model", "tabular.model_based:DynaQ"),
    "prioritized-sweeping": Entry("plans where values changed", "tabular.model_based:PrioritizedSweeping"),
    "posterior-sampling": Entry("acts on a model drawn each episode", "tabular.model_based:PosteriorSampling"),
    "ppo": Entry("Stable-Baselines3's PPO", "baselines:Baseline", "deep", ("ppo",)),
    "dqn": Entry("Stable-Baselines3's DQN", "baselines:Baseline", "deep", ("dqn",)),
    "a2c": Entry("Stable-Baselines3's A2C", "baselines:Baseline", "deep", ("a2c",)),
    "random": Entry("every action equally often", "random_agent:RandomAgent", "fixed"),
}


def make_agent(name: str, env: gym.Env[Any, Any], seed: int | None = None, **settings: Any) -> Any:
    """Build an agent by name."""
    entry = AGENTS[one_of("agent", name.lower(), AGENTS)]
    kind = entry.load()
    check_settings(name, kind, settings)
    return kind(env, *entry.arguments, seed=seed, **settings)


def check_settings(name: str, kind: type, settings: dict[str, Any]) -> None:
    """Refuse a misspelt setting, following `**settings` up through the base classes."""
    known: list[str] = []
    for base in kind.__mro__[:-1]:
        parameters = inspect.signature(base.__init__).parameters.values()  # type: ignore[misc]
        known += [p.name for p in list(parameters)[2:] if p.kind is not p.VAR_KEYWORD]
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            for setting in settings:
                one_of(f"{name} setting", setting, sorted(set(known) - {"seed"}))
            return


def load_agent(path: StrPath, env: gym.Env[Any, Any] | None = None) -> Any:
    """Load whichever of gymloom's own agents a file holds."""
    saved = read_archive(path)[0].get("agent")
    for entry in AGENTS.values():
        if entry.entry_point.endswith(f":{saved}") and entry.family != "fixed":
            return entry.load().load(path, env)
    if saved is None:
        raise ValueError(f"{path} doesn't hold an agent")
    # A user's own rule: its table is all that acting needs.
    return resolve_name("gymloom.agents:TabularAgent").load(path, env)

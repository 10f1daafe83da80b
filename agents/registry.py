"""Agents by name. The command line, the comparison and the contract tests all read this table."""

import inspect
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

import gymnasium as gym

from gymloom.core.archive import read_archive
from gymloom.core.checks import one_of
from gymloom.core.files import StrPath
from gymloom.core.seeds import Seed
from gymloom.learners.active.names import STRATEGY_NAMES


class Entry(NamedTuple):
    summary: str
    entry_point: str
    family: str = "tabular"
    arguments: tuple[Any, ...] = ()  # they follow the environment

    def load(self) -> Any:
        return resolve_name(f"gymloom.agents.{self.entry_point}")

    @cache  # noqa: B019  (the entries live as long as the process)
    def setting_names(self) -> list[str]:
        kind = self.load()
        return kind.setting_names(*self.arguments) if self.family == "deep" else setting_names(kind)


# The random *agent* picks a strategy at random, so the strategy that picks rows at random needs another name.
LABELING_AGENTS = {
    "random-rows" if name == "random" else name.replace("_", "-"): name for name in STRATEGY_NAMES
}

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
    "posterior-sampling": Entry(
        "acts on a model drawn each episode", "tabular.model_based:PosteriorSampling"
    ),
    "ppo": Entry("Stable-Baselines3's PPO", "baselines:Baseline", "deep", ("ppo",)),
    "dqn": Entry("Stable-Baselines3's DQN", "baselines:Baseline", "deep", ("dqn",)),
    "a2c": Entry("Stable-Baselines3's A2C", "baselines:Baseline", "deep", ("a2c",)),
    "maskable-ppo": Entry("PPO that keeps to action masks", "baselines:Baseline", "deep", ("maskable-ppo",)),
    "random": Entry("every action equally often", "random_agent:RandomAgent", "fixed"),
    "always-train": Entry("trains on every batch", "stream_rules:StreamRule", "stream", ("train", "train")),
    "always-replay": Entry(
        "replays with every batch", "stream_rules:StreamRule", "stream", ("replay", "replay")
    ),
    "boundary-ewc": Entry(
        "consolidates when the task changes",
        "stream_rules:StreamRule",
        "stream",
        ("train_ewc", "consolidate"),
    ),
    **{
        name: Entry("always asks this strategy", "labeling:FixedStrategy", "labeling", (strategy,))
        for name, strategy in LABELING_AGENTS.items()
    },
}


def agent_name(name: str) -> str:
    return one_of("agent", str(name).lower().replace("_", "-"), AGENTS)


def make_agent(name: str, env: gym.Env[Any, Any], seed: Seed = None, **settings: Any) -> Any:
    """Build the agent that `AGENTS` has under `name`. A setting that it doesn't take is refused."""
    entry = AGENTS[agent_name(name)]
    for setting in settings:
        one_of(f"{name} setting", setting, entry.setting_names())
    return entry.load()(env, *entry.arguments, seed=seed, **settings)


def setting_names(factory: Any) -> list[str]:
    """What a class or function takes beside the environment and the seed, following `**settings` up the bases."""
    names = []
    for step in factory.__mro__[:-1] if inspect.isclass(factory) else [factory]:
        parameters = list(inspect.signature(step).parameters.values())[1:]
        names += [p.name for p in parameters if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)]
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            break
    return sorted(set(names) - {"seed", *getattr(factory, "_unused_settings", ())})


def load_agent(path: StrPath, env: gym.Env[Any, Any] | None = None) -> Any:
    """Load whichever of gymloom's own agents a file holds. Without `env` it can only predict."""
    saved = read_archive(path)[0].get("agent")
    for entry in AGENTS.values():
        if entry.entry_point.endswith(f":{saved}") and entry.family in ("tabular", "deep"):
            return entry.load().load(path, env)
    if saved is None:
        raise ValueError(f"{path} doesn't hold an agent")
    # A user's own rule: its table is all that acting needs.
    return resolve_name("gymloom.agents:TabularAgent").load(path, env)

"""The ways to name an environment or an agent, each brought to one form that can be sent to a worker."""

import copy
import importlib
import inspect
import os
import sys
import types
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from gymloom.agents.registry import AGENTS, agent_name, make_agent, setting_names
from gymloom.agents.tabular.agent import TabularAgent
from gymloom.core.extras import has_extra
from gymloom.envs.finite.mdp import FiniteMDP
from gymloom.envs.grid.layout import read_layout
from gymloom.registration import entry_for

Env = gym.Env[Any, Any]


@dataclass(frozen=True)
class EnvRecipe:
    label: str
    source: EnvSpec | Callable[..., Env]  # no id: a worker doesn't know one that a script registered
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str | None:
        return self.source.id if isinstance(self.source, EnvSpec) else None

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of gymloom's or Gymnasium's classes."""
        point = self.source.entry_point if isinstance(self.source, EnvSpec) else None
        return isinstance(point, str) and point.startswith(("gymloom.", "gymnasium."))

    def make(self, for_tables: bool = False, **more: Any) -> Env:
        suited = entry_for(self.id).for_tables if for_tables else None
        arguments = {**(suited or {}), **self.arguments, **more}
        try:
            env = (
                gym.make(self.source, **arguments)
                if isinstance(self.source, EnvSpec)
                else self.source(**arguments)
            )
        except TypeError as error:  # Gymnasium appends every argument, which may be a whole map
            raise TypeError(f"{self.label}: {str(error).partition(' was raised from')[0]}") from error
        if not isinstance(env, gym.Env):
            raise TypeError(f"{self.label} must return a Gymnasium environment, not {env!r}")
        return env


@dataclass(frozen=True)
class AgentRecipe:
    label: str
    source: str | Callable[..., Any]
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def family(self) -> str:
        if isinstance(self.source, str):
            return AGENTS[self.source].family
        return "tabular" if inspect.isclass(self.source) and issubclass(self.source, TabularAgent) else "own"

    def setting_names(self) -> list[str]:
        return (
            AGENTS[self.source].setting_names()
            if isinstance(self.source, str)
            else setting_names(self.source)
        )

    def make(self, env: Env, seed: int) -> Any:
        settings = copy.deepcopy(self.settings)
        if isinstance(self.source, str):
            return make_agent(self.source, env, seed, **settings)
        signature = inspect.signature(self.source)
        try:
            if _takes_seed_by_position(signature):
                call = signature.bind(env, seed, **settings)
            else:
                call = signature.bind(env, seed=seed, **settings)
        except TypeError as error:
            raise TypeError(f"{self.label} must be callable as factory(env, seed): {error}") from None
        agent = self.source(*call.args, **call.kwargs)
        try:
            inspect.signature(agent.learn).bind(1)
            inspect.signature(agent.predict).bind(None, deterministic=True)
        except (AttributeError, TypeError) as error:
            raise TypeError(
                f"{self.label} must have learn(steps) and predict(observation, deterministic=True): {error}"
            ) from None
        return agent


def _takes_seed_by_position(signature: inspect.Signature) -> bool:
    """Never into a parameter with a default, such as the `alpha` of `Agent(env, alpha=0.1)`."""
    parameters = list(signature.parameters.values())
    if any(p.name == "seed" and p.kind is not p.POSITIONAL_ONLY for p in parameters):
        return False
    return any(p.default is p.empty and p.kind < p.KEYWORD_ONLY for p in parameters[1:2])


def env_recipe(given: Any, label: str | None = None) -> EnvRecipe:
    """From any of the ways that `compare` lists, a spec or an environment; alone or with arguments."""
    source, arguments = _split(given)
    label = label or _name(source) + label_suffix(arguments)
    if _is_a_path(source):
        source, arguments = "gymloom/GridWorld-v0", {"layout": Path(source), **arguments}
    if isinstance(source, str):
        source = _find_env(source)
    if isinstance(source, FiniteMDP):
        source, arguments = gym.spec("gymloom/FiniteMDP-v0"), {"mdp": source, **arguments}
    elif isinstance(source, gym.Env):
        source = partial(copy.deepcopy, source)
    elif inspect.isclass(source) and issubclass(source, gym.Env):
        # As a spec, it takes max_episode_steps.
        source = EnvSpec(source.__name__, source)  # type: ignore[arg-type]
    if not isinstance(source, EnvSpec) and not callable(source):
        raise TypeError(f"an environment is an id, a class, a factory or a FiniteMDP, not {source!r}")
    recipe = EnvRecipe(label, source, arguments)
    # A path's meaning mustn't depend on a worker's folder, nor its key on anything but its contents.
    if recipe.is_built_in and _is_a_path(arguments.get("layout")):
        arguments["layout"] = read_layout(arguments["layout"])
    return recipe


def agent_recipe(given: Any, label: str | None = None) -> AgentRecipe:
    """From a name, `file.py:Name`, `module:Name` or a factory, alone or with settings."""
    source, settings = _split(given)
    if isinstance(source, str) and not _is_code(source):
        source = agent_name(source)
        return AgentRecipe(label or source + label_suffix(settings), source, settings)
    label = label or _name(source).rpartition(":")[2] + label_suffix(settings)
    if isinstance(source, str):
        module, name = _module_and_name(source)
        source = _defined(module, name, source)
    if not callable(source):
        raise TypeError(f"an agent is a name, (name, settings) or a factory(env, seed), not {source!r}")
    return AgentRecipe(label, source, settings)


def usual_agents(env: EnvRecipe) -> list[str]:
    return [name for name in entry_for(env.id).agents if AGENTS[name].family != "deep" or has_extra("deep")]


def recipes(given: Any, make: Callable[..., Any], what: str) -> list[Any]:
    """From one, a list, or a dict by label. Labels that collide are numbered."""
    if isinstance(given, Mapping):
        made = [make(item, str(label)) for label, item in given.items()]
    else:
        several = isinstance(given, list) or (isinstance(given, tuple) and not _is_pair(given))
        made = [make(item) for item in (given if several else [given])]
    if not made:
        raise ValueError(f"give at least one {what}")
    totals, so_far = Counter(recipe.label for recipe in made), Counter[str]()
    for place, recipe in enumerate(made):
        if totals[recipe.label] > 1:
            so_far[recipe.label] += 1
            made[place] = replace(recipe, label=f"{recipe.label} #{so_far[recipe.label]}")
    return made


def _is_code(reference: str) -> bool:
    return ":" in reference or reference.endswith(".py")


def _module_and_name(reference: str) -> tuple[types.ModuleType, str]:
    """Of `file.py:Name` or `module:Name`."""
    if reference.endswith(".py"):
        raise ValueError(f"say what to take from the file, as in {reference}:Name")
    where, _, name = reference.rpartition(":")
    if where.endswith(".py"):
        return _run_file(Path(where).resolve(), Path(where).read_bytes()), name
    return importlib.import_module(where), name


def _defined(module: types.ModuleType, name: str, reference: str) -> Any:
    own = [
        key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__
    ]
    if not hasattr(module, name):
        raise ValueError(f"{reference.rpartition(':')[0]} defines no {name}; it has: {', '.join(own)}")
    return getattr(module, name)


@cache
def _run_file(path: Path, source: bytes) -> types.ModuleType:
    """The module stays out of sys.modules, so that its classes travel to workers by value."""
    module = types.ModuleType(f"{path.stem} (file)")
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    sys.modules[module.__name__] = module  # dataclasses look for it while the file runs
    try:
        exec(compile(source, path, "exec"), vars(module))
    except SyntaxError as error:
        raise ValueError(f"{path.name}, line {error.lineno}: {error.msg}") from error
    finally:
        del sys.modules[module.__name__]
    return module


def _is_pair(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping)


def _split(given: Any) -> tuple[Any, dict[str, Any]]:
    return (given[0], dict(given[1])) if _is_pair(given) else (given, {})


def _is_a_path(name: object) -> bool:
    if not isinstance(name, str):
        return isinstance(name, Path)
    if name in gym.registry or name.endswith(".py"):
        return False
    return os.path.isfile(name) or name.endswith((".txt", ".map", ".csv"))  # noqa: PTH113  (long text is no error)


def _find_env(reference: str) -> Any:
    """The spec of an id, or what a module defines under that name."""
    name = reference
    if reference not in gym.registry and _is_code(reference):
        module, name = _module_and_name(reference)
        if name.isidentifier() and name not in gym.registry:
            found = _defined(module, name, reference)
            return EnvSpec(name, found) if callable(found) else found
    if name not in gym.registry and f"gymloom/{name}" in gym.registry:
        name = f"gymloom/{name}"
    try:
        return gym.spec(name)
    except gym.error.Error as error:
        raise ValueError(f"no environment or layout file is called {reference!r}. {error}") from error


def _name(source: Any) -> str:
    if isinstance(source, gym.Env):
        return source.spec.id if source.spec else type(source.unwrapped).__name__
    if isinstance(source, partial):
        return _name(source.func)
    if isinstance(source, str | Path):
        return str(source).rpartition(".py:")[2]
    return getattr(source, "id", getattr(source, "__name__", type(source).__name__)).strip("<>")


def label_suffix(arguments: dict[str, Any]) -> str:
    return f"({', '.join(f'{key}={_shown(value)}' for key, value in arguments.items())})" if arguments else ""


def _shown(value: Any) -> str:
    text = str(float(f"{value:.10g}") if isinstance(value, float) else value)  # 0.1 + 0.2 is 0.3
    return text if len(text) <= 40 and text.isprintable() else "…"

"""The ways to name an environment or an agent, each brought to one form that can be sent to a worker."""

import copy
import importlib
import inspect
import sys
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from gymloom.agents.registry import AGENTS, agent_name, make_agent, setting_names
from gymloom.agents.tabular.agent import TabularAgent
from gymloom.core.extras import has_extra
from gymloom.envs.grid.layout import read_layout
from gymloom.registration import entry_for

Env = gym.Env[Any, Any]


@dataclass(frozen=True)
class EnvRecipe:
    label: str
    source: (
        EnvSpec | Callable[..., Env]
    )  # a spec, because a worker doesn't know an id that a script registered
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str | None:
        return self.source.id if isinstance(self.source, EnvSpec) else None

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
            call = signature.bind(env, seed=seed, **settings)
        except TypeError:
            try:
                call = signature.bind(env, seed, **settings)
            except TypeError as error:
                raise TypeError(f"{self.label} must be callable as factory(env, seed): {error}") from None
        agent = self.source(*call.args, **call.kwargs)
        if not (hasattr(agent, "learn") and hasattr(agent, "predict")):
            raise TypeError(f"{self.label} must return an agent with learn(steps) and predict(observation)")
        return agent


def env_recipe(given: Any, label: str | None = None) -> EnvRecipe:
    """From an id, `module:id`, a layout file, a spec, a factory or an environment, alone or with arguments."""
    source, arguments = _split(given)
    name = _name(source) + _suffix(arguments)
    if isinstance(source, Path) or (isinstance(source, str) and _is_a_path(source)):
        source, arguments = "gymloom/GridWorld-v0", {"layout": read_layout(source), **arguments}
    if isinstance(source, str):
        source = _find_spec(source)
    elif isinstance(source, gym.Env):
        source = partial(copy.deepcopy, source)
    if not isinstance(source, EnvSpec) and not callable(source):
        raise TypeError(f"an environment is an id, (id, arguments) or a factory, not {source!r}")
    # A path's meaning mustn't depend on a worker's folder, nor its key on anything but its contents.
    if isinstance(arguments.get("layout"), Path):
        arguments["layout"] = read_layout(arguments["layout"])
    return EnvRecipe(label or name, source, arguments)


def agent_recipe(given: Any, label: str | None = None) -> AgentRecipe:
    """From a name, `file.py:Name` or a factory, alone or with settings."""
    source, settings = _split(given)
    if isinstance(source, str):
        source = from_file(source) if ".py:" in source else agent_name(source)
    elif not callable(source):
        raise TypeError(f"an agent is a name, (name, settings) or a factory(env, seed), not {source!r}")
    return AgentRecipe(label or _name(source) + _suffix(settings), source, settings)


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
    labels = [recipe.label for recipe in made]
    return [
        type(recipe)(
            f"{recipe.label} #{labels[: i + 1].count(recipe.label)}", *list(vars(recipe).values())[1:]
        )
        if labels.count(recipe.label) > 1
        else recipe
        for i, recipe in enumerate(made)
    ]


def from_file(reference: str) -> Any:
    """The object that `file.py:Name` names."""
    path, _, name = reference.rpartition(":")
    module = _run_file(Path(path).resolve(), Path(path).read_bytes())
    if not hasattr(module, name):
        raise ValueError(f"{path} defines no {name}")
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


def _is_a_path(name: str) -> bool:
    return name not in gym.registry and (
        Path(name).is_file() or Path(name).suffix in (".txt", ".map", ".csv")
    )


def _find_spec(name: str) -> EnvSpec:
    module, _, env_id = name.rpartition(":")
    if module.endswith(".py"):
        path = Path(module)
        namespace = _run_file(path.resolve(), path.read_bytes())
        if hasattr(namespace, env_id):
            return EnvSpec(env_id, getattr(namespace, env_id))
    elif module:
        importlib.import_module(module)
    if env_id not in gym.registry and f"gymloom/{env_id}" in gym.registry:
        env_id = f"gymloom/{env_id}"
    try:
        return gym.spec(env_id)
    except gym.error.Error as error:
        raise ValueError(f"no environment or layout file is called {name!r}. {error}") from error


def _name(source: Any) -> str:
    if isinstance(source, gym.Env):
        return source.spec.id if source.spec else type(source.unwrapped).__name__
    if isinstance(source, partial):
        return _name(source.func)
    return (
        str(source)
        if isinstance(source, str | Path)
        else getattr(source, "id", getattr(source, "__name__", type(source).__name__)).strip("<>")
    )


def _suffix(arguments: dict[str, Any]) -> str:
    shown = [
        f"{key}={text if len(text := str(value)) <= 40 and text.isprintable() else '…'}"
        for key, value in arguments.items()
    ]
    return f"({', '.join(shown)})" if shown else ""

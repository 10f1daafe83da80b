"""What every saved agent's header says about its environment, and checking another against it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from gymloom.agents.spaces import describe_space, space_from
from gymloom.core.files import StrPath
from gymloom.envs.finite.trust import is_stream

Env = gym.Env[Any, Any]


class NoEnvironment(gym.Env[Any, Any]):
    """Stands in for the environment of an agent that was loaded only to predict."""

    def __init__(self, description: dict[str, Any]) -> None:
        self.description = description
        self.observation_space, self.action_space = map(space_from, description["spaces"])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        raise ValueError("this agent was loaded without an environment; to go on learning, load it with env=")


def describe_env(env: Env) -> dict[str, Any]:
    base: Any = env.unwrapped
    if isinstance(base, NoEnvironment):
        return base.description
    arguments = {k: v for k, v in (base.spec.kwargs if base.spec else {}).items() if k != "render_mode"}
    # Ours, or Gymnasium's toy text. A stream's map depends on the moment.
    letters = None if is_stream(env) else getattr(base, "cells", getattr(base, "desc", None))
    return {
        "id": base.spec.id if base.spec else type(base).__name__,
        "arguments": json.loads(json.dumps(arguments, default=_brief, skipkeys=True)),
        "map": hashlib.sha256(letters.tobytes()).hexdigest() if isinstance(letters, np.ndarray) else None,
        "spaces": [describe_space(env.observation_space), describe_space(env.action_space)],
    }


def _brief(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)[:200]


def fitting_env(path: StrPath, header: dict[str, Any], env: Env | None) -> Env:
    """`env` if its spaces are the saved ones, or a stand-in if it is None."""
    saved = header["env"]
    if env is None:
        try:
            return NoEnvironment(saved)
        except ValueError as error:
            raise ValueError(f"{path} can only be loaded with env=: {error}") from error
    if describe_env(env)["spaces"] != saved["spaces"]:
        raise ValueError(
            f"{path} was trained on {saved['id']}, whose spaces {saved['spaces']} don't match this "
            f"environment's {env.observation_space} and {env.action_space}"
        )
    return env


@contextmanager
def reading(path: StrPath, *also: type[Exception]) -> Iterator[None]:
    """Name the file when its header or arrays turn out not to be an agent's."""
    signs: tuple[type[Exception], ...] = (
        LookupError,
        AttributeError,
        AssertionError,
        OverflowError,
        TypeError,
    )
    signs += also
    try:
        yield
    except signs as error:
        raise ValueError(f"{path} is damaged, or doesn't hold this kind of agent ({error!r})") from error

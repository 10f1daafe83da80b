"""Finite Gymnasium spaces: numbering their observations, and writing them down as JSON."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from gymloom.agents.tabular.kernel._stepping import Indexer

Space = spaces.Space[Any]

MAX_BITS = 60
BOX_RECIPE = """\
Bound it, then cut it into bins:
    env = gym.wrappers.TransformObservation(env, lambda o: o.clip(low, high), gym.spaces.Box(low, high));
    env = gym.wrappers.DiscretizeObservation(env, bins=8)
where low and high are float32 arrays of finite bounds"""


def indexer_for(space: Space) -> Indexer:
    if isinstance(space, spaces.Discrete):
        return Indexer(int(space.n), int(space.start))
    keys = None
    if isinstance(space, spaces.MultiDiscrete):
        parts = [Indexer(n, start) for n, start in zip(space.nvec.flat, space.start.flat, strict=True)]
    elif isinstance(space, spaces.MultiBinary):
        parts = [Indexer(2)] * min(math.prod(space.shape), MAX_BITS + 1)
    elif isinstance(space, spaces.Tuple):
        parts = [indexer_for(part) for part in space.spaces]
    elif isinstance(space, spaces.Dict):
        parts, keys = [indexer_for(part) for part in space.values()], tuple(space.keys())
    else:
        recipe = f". {BOX_RECIPE}" if isinstance(space, spaces.Box) else ""
        raise ValueError(f"a table needs finitely many observations, not a {type(space).__name__}{recipe}")
    if sum(math.log2(part.size) for part in parts) > MAX_BITS:
        raise MemoryError(f"no table has room for this {type(space).__name__}'s more than 10^18 observations")
    return Indexer(math.prod(part.size for part in parts), 0, tuple(parts), keys)


def discrete_actions(space: Space) -> spaces.Discrete:
    if not isinstance(space, spaces.Discrete):
        raise ValueError(f"this agent needs Discrete actions, not {space}")
    return space


def is_batch(space: Space, observation: Any) -> bool:
    """Whether this is a batch of observations, as vector environments give them."""
    try:
        if isinstance(space, spaces.Tuple | spaces.Dict):
            key: Any = 0 if isinstance(space, spaces.Tuple) else next(iter(space.keys()))
            return is_batch(space[key], observation[key])
    except TypeError, LookupError:
        return False
    return type(observation) is not int and np.ndim(observation) > len(space.shape or ())


def unbatch(space: Space, batch: Any) -> list[Any]:
    if isinstance(space, spaces.Tuple):
        return list(zip(*map(unbatch, space.spaces, batch, strict=True), strict=True))
    if isinstance(space, spaces.Dict):
        columns = [unbatch(part, batch[key]) for key, part in space.items()]
        return [dict(zip(space.keys(), row, strict=True)) for row in zip(*columns, strict=True)]
    return np.asarray(batch).tolist() if space.shape == () else list(np.asarray(batch))


def describe_space(space: Space) -> list[Any]:
    """Enough to tell whether a saved agent fits, and to rebuild a finite space."""
    if isinstance(space, spaces.Discrete):
        return ["Discrete", int(space.n), int(space.start)]
    if isinstance(space, spaces.MultiDiscrete):
        return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist()]
    if isinstance(space, spaces.Tuple):
        return ["Tuple", [describe_space(part) for part in space.spaces]]
    if isinstance(space, spaces.Dict):
        return ["Dict", [[key, describe_space(part)] for key, part in space.items()]]
    return [type(space).__name__, list(space.shape or ())]


def space_from(description: list[Any]) -> Space:
    match description:
        case ["Discrete", n, start]:
            return spaces.Discrete(n, start=start)
        case ["MultiDiscrete", nvec, start]:
            return spaces.MultiDiscrete(nvec, start=start)
        case ["MultiBinary", shape]:
            return spaces.MultiBinary(shape)
        case ["Tuple", parts]:
            return spaces.Tuple(map(space_from, parts))
        case ["Dict", items]:
            return spaces.Dict([(key, space_from(part)) for key, part in items])
    raise ValueError(f"a {description[0]} space can't be rebuilt from the file")

"""When an environment is known to be exactly a finite model.

A `P` table can lie: a wrapper or a subclass may change rewards, observations, actions or starts.
So a model is taken unasked only from exact, known classes under exact, known wrappers.
"""

from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from numpy.typing import ArrayLike

from gymloom.envs.finite.env import FiniteMDPEnv
from gymloom.envs.finite.mdp import FiniteMDP
from gymloom.envs.finite.toy_text import outcomes_from_table

Env = gym.Env[Any, Any]


class StepCounter(gym.Wrapper[Any, Any, Any, Any]):
    """Counts steps and calls `on_step` with the count. It changes nothing, and a compiled loop may skip it."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.steps = 0
        self.on_step: Any = None

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.steps += 1
        if self.on_step is not None:
            self.on_step(self.steps)
        return result


SKIPPABLE = {wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, StepCounter}
# These leave the dynamics alone, but want to see every step.
WATCHERS = {
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
}
# By name, so that a gridworld user doesn't import them.
FROZEN_LAKE = "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv"
CLIFF_WALKING = "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv"
TAXI = "gymnasium.envs.toy_text.taxi.TaxiEnv"

STREAM = "its task changes, so take one of env.unwrapped.tasks"

# Many agents often share an environment. An entry holds what its model was read from, to notice edits.
_read_before: WeakKeyDictionary[Env, tuple[object, FiniteMDP]] = WeakKeyDictionary()


def class_path(env: Env) -> str:
    return f"{type(env).__module__}.{type(env).__qualname__}"


def _wrappers(env: Env) -> list[Env]:
    return [env, *_wrappers(env.env)] if isinstance(env, gym.Wrapper) else []


def step_limit(env: Env) -> int | None:
    """The step at which an episode is really truncated: the least of `max_steps` and any `TimeLimit`."""
    limits = [layer._max_episode_steps for layer in _wrappers(env) if isinstance(layer, wrappers.TimeLimit)]
    if isinstance(env.unwrapped, FiniteMDPEnv) and env.unwrapped.max_steps is not None:
        limits.append(env.unwrapped.max_steps)
    return min(limits, default=None)


def is_watched(env: Env) -> bool:
    """Whether a window or a recorder would miss steps that a compiled loop took."""
    return env.unwrapped.render_mode == "human" or any(type(layer) in WATCHERS for layer in _wrappers(env))


def _known_flaw(env: Env) -> str | None:
    for layer in _wrappers(env):
        if type(layer) not in SKIPPABLE and type(layer) not in WATCHERS:
            return f"the wrapper {type(layer).__name__} may change what step() does"
    if getattr(env.unwrapped, "fickle_passenger", False):
        return "a fickle passenger does things that Taxi's P table doesn't list"
    return None


def is_stream(env: Env) -> bool:
    """Whether the environment goes through several finite models, its `tasks`."""
    return isinstance(env.unwrapped, FiniteMDPEnv) and hasattr(env.unwrapped, "task_at")


def stream_options(env: Env, steps: int) -> dict[str, int] | None:
    """The options with which a seeded reset puts a stream where it is after `steps`."""
    return {"steps": steps} if is_stream(env) else None


def reason_to_doubt(env: Env) -> str | None:
    """Why the environment can't be taken on trust to be one model, or None if it can."""
    return STREAM if is_stream(env) else _reason_to_doubt_tasks(env)


def _reason_to_doubt_tasks(env: Env) -> str | None:
    path = class_path(env.unwrapped)
    ours = isinstance(env.unwrapped, FiniteMDPEnv) and path.startswith("gymloom.envs.")
    if not ours and path not in (FROZEN_LAKE, CLIFF_WALKING, TAXI):
        return f"{type(env.unwrapped).__name__} is not a class whose model gymloom knows"
    if any("step" in vars(layer) or "reset" in vars(layer) for layer in [*_wrappers(env), env.unwrapped]):
        return "its step() or reset() has been replaced"
    return _known_flaw(env)


def trusted_tasks(env: Env) -> list[FiniteMDP] | None:
    """A stream's models, or another environment's one, if they are known."""
    if is_stream(env):
        return None if _reason_to_doubt_tasks(env) else env.get_wrapper_attr("tasks")
    return None if (mdp := trusted_model(env)) is None else [mdp]


def trusted_model(env: Env) -> FiniteMDP | None:
    """The model of what `step()` does, if that is known. Its time limit is `step_limit(env)`."""
    if reason_to_doubt(env) is not None:
        return None
    base: Any = env.unwrapped
    if isinstance(base, FiniteMDPEnv):
        return base.mdp
    starts = np.asarray(base.initial_state_distrib).tobytes()
    if base not in _read_before or _read_before[base][0] != (base.P, starts):
        table = {s: {a: list(outcomes) for a, outcomes in row.items()} for s, row in base.P.items()}
        _read_before[base] = (table, starts), _read_table(base, None)
    return _read_before[base][1]


def declared_model(env: Env, start: ArrayLike | None) -> FiniteMDP:
    """The model that the user vouches for, with the environment's time limit."""
    if flaw := STREAM if is_stream(env) else _known_flaw(env):
        raise ValueError(f"cannot read a model from this environment: {flaw}")
    base = env.unwrapped
    mdp = base.mdp.replace(start=start) if isinstance(base, FiniteMDPEnv) else _read_table(base, start)
    return mdp.replace(max_steps=step_limit(env))


def _read_table(base: Any, start: ArrayLike | None) -> FiniteMDP:
    name, states, actions = type(base).__name__, base.observation_space, base.action_space
    if not hasattr(base, "P"):
        raise ValueError(f"{name} has no table P[state][action] of its outcomes")
    if not isinstance(states, gym.spaces.Discrete) or not isinstance(actions, gym.spaces.Discrete):
        raise ValueError(f"{name} must have Discrete observations and actions, not {states} and {actions}")
    if start is None:
        start = getattr(base, "initial_state_distrib", None)
        if start is None:
            raise ValueError(f"{name} has no initial_state_distrib; say where episodes begin with start=")
    elif np.ndim(start) == 0:
        start = np.subtract(start, states.start)
    outcomes = outcomes_from_table(base.P, int(states.start), int(actions.start))
    if outcomes[0].shape != (states.n, actions.n):
        raise ValueError(
            f"{name}'s P has the shape {outcomes[0].shape}, but its spaces are {states}, {actions}"
        )
    mask = [base.action_mask(state) for state in range(states.n)] if class_path(base) == TAXI else None
    return FiniteMDP(*outcomes, start=start, action_mask=mask)

"""Stable-Baselines3's algorithms behind the same small interface as the tabular agents."""

import copy
import inspect
import json
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from gymloom.agents.baseline_settings import default_settings
from gymloom.agents.policies import greedy_table
from gymloom.agents.saved import describe_env, fitting_env, reading
from gymloom.agents.spaces import discrete_actions, is_batch, unbatch
from gymloom.core.archive import read_archive, write_archive
from gymloom.core.checks import count, number, one_of
from gymloom.core.extras import require_extra
from gymloom.core.files import StrPath
from gymloom.core.progress import progress
from gymloom.core.seeds import Seed, resolve_seed
from gymloom.envs.finite.trust import stream_options

require_extra("deep", "Stable-Baselines3 (ppo, dqn, a2c)")

import stable_baselines3 as sb3  # noqa: E402
import torch  # noqa: E402
from sb3_contrib import MaskablePPO  # noqa: E402
from stable_baselines3.common.callbacks import ConvertCallback  # noqa: E402
from stable_baselines3.common.logger import Logger  # noqa: E402

ALGORITHMS: dict[str, Any] = {"ppo": sb3.PPO, "dqn": sb3.DQN, "a2c": sb3.A2C, "maskable-ppo": MaskablePPO}

_using_generators = threading.RLock()


class Baseline:
    """PPO, DQN, A2C or MaskablePPO, with settings that suit small tasks.

    `settings` override those, and `model` is SB3's own object. SB3 draws from the global generators; a
    baseline keeps its own state of them, and leaves yours alone. So baselines in several threads take turns.
    """

    def __init__(self, env: gym.Env[Any, Any], name: str = "ppo", *, seed: Seed = None, **settings: Any):
        algorithm = ALGORITHMS[one_of("baseline", name, ALGORITHMS)]
        for setting in settings:
            one_of(f"{name} setting", setting, self.setting_names(name))
        self.masked = name == "maskable-ppo"
        if name == "dqn" or self.masked:
            discrete_actions(env.action_space)
        self.env, self.name = env, name
        self.seed = resolve_seed(seed)
        self.settings = {**default_settings(name, env.observation_space), **settings}
        self.gamma = number("gamma", self.settings.get("gamma", 0.99), 0, 1)
        self._generators: dict[str, Any] = {}
        self._flatten = not _suits_sb3(env.observation_space)
        self._first_action = (
            int(env.action_space.start) if isinstance(env.action_space, spaces.Discrete) else 0
        )
        arguments = {"device": "cpu", **copy.deepcopy(self.settings)}  # A2C edits what it is given
        self._device = sb3.common.utils.get_device(arguments["device"])
        with self._own_generators("learn"):  # SB3's `seed=` would reseed every GPU of the process too
            self.model = algorithm("MlpPolicy", self._adapted(env), **arguments)
        if not (self.model.verbose or self.model.tensorboard_log):
            self.model.set_logger(Logger(None, []))  # or each `learn` would leave an empty temporary folder
        # DQN explores with its action space's generator, which it would otherwise share with `env`.
        self.model.action_space = copy.deepcopy(self.model.action_space)
        self.model.action_space.seed(self.seed % 2**32)
        self._predicting_space = copy.deepcopy(self.model.action_space)

    @staticmethod
    def setting_names(name: str) -> list[str]:
        """The settings that the algorithm called `name` takes."""
        parameters = inspect.signature(ALGORITHMS[name]).parameters
        return [p for p in parameters if p not in ("policy", "env", "seed") and not p.startswith("_")]

    @property
    def num_timesteps(self) -> int:
        """The steps really taken: PPO and A2C finish the rollout that they have begun."""
        return self.model.num_timesteps

    def learn(
        self,
        steps: int,
        *,
        callback: Callable[[Any], object] | None = None,
        callback_every: int = 1000,
        progress_bar: bool = False,
    ) -> Self:
        """Learn for so many more steps. `callback(agent)` stops the run by returning False.

        SB3's schedules run over one call, so give the whole budget at once and take checkpoints in `callback`.
        """
        steps, every = count("steps", steps), count("callback_every", callback_every, 1)
        first = self.num_timesteps
        with progress(self.name, steps, show=progress_bar) as report, self._own_generators("learn"):

            def on_step(*_: object) -> bool:
                taken = self.num_timesteps - first
                report(taken)
                return callback is None or taken % every != 0 or callback(self) is not False

            # Someone else may have used the environment since the last call.
            self.model.env.seed((self.seed + first) % 2**32)
            self.model.env.set_options(stream_options(self.env, first))
            self.model._last_obs = None
            hook = ConvertCallback(on_step)
            self.model.learn(steps, callback=hook, reset_num_timesteps=False)
            hook.locals = {}  # a cycle, which would keep the replay buffer long after the agent has gone
        return self

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """The action for an observation or a batch: greedy if `deterministic`, otherwise exploring."""
        if action_masks is not None and not self.masked:
            raise ValueError(f"{self.name} can't follow action masks; maskable-ppo can")
        masks = {"action_masks": action_masks} if self.masked else {}
        space = self.env.observation_space
        if self._flatten and is_batch(space, observation):
            observation = np.array([spaces.flatten(space, one) for one in unbatch(space, observation)])
        elif self._flatten:
            observation = spaces.flatten(space, observation)
        if deterministic:
            actions, _ = self.model.predict(np.asarray(observation), deterministic=True, **masks)
        else:
            exploring = copy.copy(self.model)
            exploring.action_space = self._predicting_space
            with self._own_generators("predict"):
                actions, _ = exploring.predict(np.asarray(observation), deterministic=False, **masks)
        return actions + self._first_action, None  # adding also turns a 0-d array into a scalar

    @property
    def policy(self) -> np.ndarray:
        """The greedy action in each state of an environment with a trusted model."""
        return greedy_table(self, self.env, self.masked)

    def save(self, path: StrPath) -> None:
        """Save the name, the settings and the policy's weights: SB3's own format would unpickle on loading."""
        try:
            json.dumps(self.settings)
        except TypeError as error:
            raise ValueError(f"only settings that are plain data can be saved ({error})") from None
        header = {
            "agent": "Baseline",
            "name": self.name,
            "settings": self.settings,
            "seed": self.seed,
            "steps": self.num_timesteps,
            "env": describe_env(self.env),
        }
        write_archive(path, header, {k: v.cpu().numpy() for k, v in self.model.policy.state_dict().items()})

    @classmethod
    def load(cls, path: StrPath, env: gym.Env[Any, Any] | None = None) -> Self:
        """Read a saved baseline. Without `env` it can only predict."""
        header, weights = read_archive(path)
        with reading(path):
            if header["agent"] != "Baseline":
                raise ValueError(f"{path} holds a {header['agent']}, not a Stable-Baselines3 agent")
            agent = cls(
                fitting_env(path, header, env), header["name"], seed=header["seed"], **header["settings"]
            )
            agent.model.num_timesteps = count("steps", header["steps"])
            try:
                agent.model.policy.load_state_dict({k: torch.from_numpy(v) for k, v in weights.items()})
            except RuntimeError as error:
                raise ValueError(f"{path} is damaged: its weights don't fit its settings") from error
        return agent

    def _adapted(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        if self.masked:
            env = _MasksFromInfo(env)
        if self._flatten:
            env = gym.wrappers.FlattenObservation(env)
        if first := self._first_action:
            n_actions = discrete_actions(env.action_space).n
            env = gym.wrappers.TransformAction(env, lambda action: action + first, spaces.Discrete(n_actions))
        return env

    @contextmanager
    def _own_generators(self, purpose: str) -> Iterator[None]:
        """One thread too: it is faster on networks this small, and the result doesn't depend on the cores."""
        with _using_generators:
            device = self._device
            outer, threads = _generator_states(device), torch.get_num_threads()
            try:
                own = self._generators.get(purpose) or _seeded_states(device, self.seed % 2**32)
                _set_generator_states(device, *own)
                torch.set_num_threads(1)
                yield
            finally:
                self._generators[purpose] = _generator_states(device)
                _set_generator_states(device, *outer)
                torch.set_num_threads(threads)


class _MasksFromInfo(gym.Wrapper[Any, Any, Any, Any]):
    """Gymnasium puts the mask in `info`, and MaskablePPO asks a method for it."""

    def reset(self, **arguments: Any) -> Any:
        result = self.env.reset(**arguments)
        self._mask = result[-1].get("action_mask")
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._mask = result[-1].get("action_mask")
        return result

    def action_masks(self) -> np.ndarray:
        if self._mask is None and self.env.has_wrapper_attr("action_masks"):
            return self.env.get_wrapper_attr("action_masks")()
        return (
            np.broadcast_to(
                True if self._mask is None else self._mask, int(discrete_actions(self.action_space).n)
            )
            != 0
        )


def _suits_sb3(space: gym.Space[Any]) -> bool:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return not np.any(space.start) and len(space.shape or ()) <= 1
    return isinstance(space, spaces.Box | spaces.MultiBinary)


def _seeded_states(device: torch.device, seed: int) -> tuple[Any, ...]:
    pytorch = (torch.Generator(place).manual_seed(seed).get_state() for place in ("cpu", device))
    return random.Random(seed).getstate(), np.random.RandomState(seed).get_state(), *pytorch


def _generator_states(device: torch.device) -> tuple[Any, ...]:
    on_device = None if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)
    return random.getstate(), np.random.get_state(), torch.get_rng_state(), on_device  # noqa: NPY002


def _set_generator_states(
    device: torch.device, python: Any, numpy: Any, pytorch: Any, on_device: Any
) -> None:
    random.setstate(python)
    np.random.set_state(numpy)  # noqa: NPY002
    torch.set_rng_state(pytorch)
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(on_device, device)

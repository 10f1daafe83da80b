"""The base of every tabular agent, and of a student's own."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gymloom.agents.spaces import discrete_actions, indexer_for, is_batch, unbatch
from gymloom.agents.tabular import saving, training
from gymloom.agents.tabular.curve import Curve
from gymloom.agents.tabular.kernel._learner import Learner
from gymloom.agents.tabular.kernel.tables import Rule, allocate, first_progress
from gymloom.agents.tabular.schedules import Rate, Visits
from gymloom.agents.tabular.settings import Setting, kernel_settings, share
from gymloom.core.checks import number, positive
from gymloom.core.files import StrPath
from gymloom.core.seeds import Seed, resolve_seed

DEFAULT_STEP_SIZE = Visits(20)


class TabularAgent:
    """A table of action values, learned from an environment with finitely many observations and actions.

    To try a rule of your own, subclass this and write `update`, and `act` if you like. In both, as in
    `q_table` and `policy`, states and actions are numbered from 0.

    `learning_rate`, `epsilon` and `temperature` take a constant or a schedule. Actions are ε-greedy, or
    softmax if a `temperature` is given. An `initial_value` above the true values explores by optimism.
    `masked=True` keeps to `info["action_mask"]`. `seed` fixes the whole run, the environment included.

    An agent learns in one thread at a time. Meanwhile other threads may read its tables and ask it for greedy
    actions; anything else raises RuntimeError.
    """

    _rule: ClassVar[Rule] = Rule.PYTHON_RULE
    _settings: dict[str, Any]

    learning_rate = Setting(partial(positive, high=1), rate=True)
    gamma = Setting(share)
    epsilon = Setting(share, rate=True)
    temperature = Setting(positive, rate=True, optional=True)

    def __init__(
        self,
        env: gym.Env[Any, Any],
        *,
        learning_rate: Rate = DEFAULT_STEP_SIZE,
        gamma: float = 0.99,
        epsilon: Rate = 0.2,
        temperature: Rate | None = None,
        initial_value: float = 0.0,
        masked: bool = False,
        seed: Seed = None,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(f"env must be one Gymnasium environment, from gym.make; it is {env!r}")
        self.env = env
        self.learning_rate, self.gamma = learning_rate, gamma
        self.epsilon, self.temperature = epsilon, temperature
        self._observations, self._actions = env.observation_space, discrete_actions(env.action_space)
        self._indexer = indexer_for(env.observation_space)
        self.n_states, self.n_actions = self._indexer.size, int(self._actions.n)
        self._start_afresh(masked, seed)
        if number("initial_value", initial_value):
            self.q_table = initial_value

    def _start_afresh(self, masked: bool, seed: Seed) -> None:
        self.seed = resolve_seed(seed)
        self._predictions = 0
        tables = allocate(self._rule, self.n_states, self.n_actions, bool(masked))
        self._learner = Learner(
            self._rule, tables, first_progress(self.seed), kernel_settings(self._settings)
        )

    @property
    def q_table(self) -> np.ndarray:
        """The `(n_states, n_actions)` values. Edit them in place, or assign new ones."""
        return self._learner.tables["q"].view()  # so that a change of shape or dtype doesn't reach the kernel

    @q_table.setter
    def q_table(self, values: ArrayLike) -> None:
        self._assign(values)

    def _assign(self, values: ArrayLike) -> None:
        table = np.asarray(values, np.float64)
        if table.shape not in ((), (self.n_states, self.n_actions)):
            raise ValueError(
                f"q_table must have the shape {self.n_states, self.n_actions}, not {table.shape}"
            )
        if not np.isfinite(table).all():
            raise ValueError("q_table must hold finite numbers")
        self._learner.check_thread()
        for name in {"q", "twins"} & self._learner.tables.keys():
            self._learner.tables[name][...] = table

    @property
    def visits(self) -> np.ndarray:
        """How often each state-action pair has been taken."""
        return self._learner.tables["visits"].astype(np.int64)

    @property
    def values(self) -> np.ndarray:
        """Each state's greatest action value."""
        return self._on_offer(slice(None)).max(axis=1)

    @property
    def policy(self) -> np.ndarray:
        """Each state's greedy action; the first, if several tie."""
        return self._on_offer(slice(None)).argmax(axis=1)

    @property
    def masked(self) -> bool:
        """Whether the agent keeps to `info["action_mask"]`."""
        return "legal" in self._learner.tables

    @property
    def num_timesteps(self) -> int:
        """The steps taken in all calls of `learn`."""
        return self._learner.steps

    @property
    def num_episodes(self) -> int:
        """The episodes finished in all calls of `learn`."""
        return self._learner.episodes

    @property
    def curve(self) -> Curve:
        """The return and the length of each episode so far."""
        sums, shift = self._learner.tables["curve"], self._learner.progress["curve_shift"]
        return Curve.from_sums(sums, self.num_episodes, shift)

    @property
    def compiled(self) -> bool:
        """Whether `learn` runs on the environment's model, in the compiled loop, rather than by `step()`."""
        return not self._is_overridden() and training.fused_tasks(self.env) is not None

    def learn(
        self,
        steps: int | None = None,
        *,
        episodes: int | None = None,
        callback: Callable[[Any], object] | None = None,
        callback_every: int = 1000,
        progress_bar: bool = False,
    ) -> Self:
        """Learn for so many more `steps` or `episodes`, whichever comes first.

        `callback(agent)` is called every `callback_every` steps, and stops the run by returning False.
        """
        training.learn_all(
            [self],
            steps,
            episodes=episodes,
            callback=callback,
            callback_every=callback_every,
            progress_bar=progress_bar,
        )
        return self

    def act(self, state: int) -> int:
        """Choose an action while learning."""
        return self._learner.act(state)

    def update(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool,
        next_action: int | None = None,
    ) -> None:
        """Learn from one step. An on-policy rule chooses `next_action` itself if it isn't given."""
        if self._rule == Rule.PYTHON_RULE:
            raise NotImplementedError(
                f"{type(self).__name__} must write update(self, state, action, reward, next_state, terminated)"
            )
        self._learner.update(state, action, reward, next_state, terminated, next_action)

    def step_size(self, state: int, action: int) -> float:
        """What `learning_rate` comes to for this pair now."""
        return self._learner.step_size(state, action)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[Any, None]:
        """The action for an observation or a batch: greedy if `deterministic`, otherwise exploring."""
        batch = is_batch(self._observations, observation)
        observations = unbatch(self._observations, observation) if batch else [observation]
        states = [self._indexer(one) for one in observations]
        if -1 in states:
            raise ValueError(f"{observations[states.index(-1)]!r} is not in {self._observations}")
        rows = self._on_offer(states, action_masks)
        if deterministic:
            actions = rows.argmax(axis=1)
        else:
            self._predictions += 1
            rows = np.ascontiguousarray(rows, np.float64)
            actions = self._learner.sample(np.array(states, np.int64), rows, self._predictions)
        return (actions if batch else actions[0]) + self._actions.start, None

    def save(self, path: StrPath) -> None:
        """Write the agent to one .npz file, whole or not at all."""
        saving.save(self, path)

    @classmethod
    def load(cls, path: StrPath, env: gym.Env[Any, Any] | None = None, **arguments: Any) -> Self:
        """Read a saved agent. Without `env` it can only predict. `arguments` go to a subclass's `__init__`."""
        return saving.load(cls, path, env, arguments)

    def _on_offer(self, states: Any, masks: ArrayLike | None = None) -> np.ndarray:
        """These states' rows of values, with -inf for the actions that a mask rules out."""
        rows = self.q_table.take(states, axis=0) if isinstance(states, list) else self.q_table[states]
        if masks is None:
            return np.where(self._learner.tables["legal"][states], rows, -np.inf) if self.masked else rows
        legal = np.asarray(masks, np.bool_)
        if legal.shape not in (rows.shape, rows.shape[1:]) or not legal.any(axis=-1).all():
            raise ValueError(f"action_masks must allow one or more of {self.n_actions} actions in each state")
        return np.where(legal, rows, -np.inf)

    def _override(self, name: str) -> Callable[..., Any] | None:
        """The user's own `act` or `update`, if there is one."""
        method = getattr(self, name)
        built_in = getattr(method, "__func__", None) is getattr(TabularAgent, name)
        return None if built_in and (name == "act" or self._rule != Rule.PYTHON_RULE) else method

    def _is_overridden(self) -> bool:
        return bool(self._override("act") or self._override("update"))

    def __copy__(self) -> Self:
        """A copy shares the environment, but has tables of its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _learner=copy.copy(self._learner))
        return twin

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self._settings.items() if value is not None)
        return f"{type(self).__name__}({settings}, seed={self.seed})"

"""The finite MDP: an immutable, sparse list of outcomes."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from gymloom.core.checks import count
from gymloom.core.memory import require_memory
from gymloom.envs.finite._sampler import Sampler
lazy from gymloom.envs.finite.arrays import Arrays, arrays_from_mdp, outcomes_from_arrays
lazy from gymloom.envs.finite.toy_text import outcomes_from_table
lazy from gymloom.envs.finite.trust import declared_model

Table = dict[int, dict[int, list[tuple[float, int, float, bool]]]]
MAX_STATES = 2**31 - 1
SUM_TOLERANCE = 1e-6  # wide enough for probabilities that were stored as float32


class FiniteMDP:
    """States, actions, and for each pair the outcomes `(probability, next state, reward, terminated)`.

    Make one with `from_arrays`, `from_table` or `from_env`. The outcomes of state `s` and action `a` are
    entries `offsets[i]:offsets[i + 1]` of the four outcome arrays, where `i = s * n_actions + a`.
    One next state may appear several times, with different rewards.

    The constructor takes those flat arrays, after `n_outcomes`, the `(S, A)` number of outcomes of each pair.
    With `copy=False` the model takes them over, and nothing may write to them afterwards.
    """

    n_states: int
    n_actions: int
    offsets: np.ndarray
    probabilities: np.ndarray
    next_states: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    start: np.ndarray  # the chance of starting in each state
    max_steps: int | None
    action_mask: np.ndarray | None  # (S, A), true where an action is on offer
    max_outcomes: int

    def __init__(
        self,
        n_outcomes: ArrayLike,
        probabilities: ArrayLike,
        next_states: ArrayLike,
        rewards: ArrayLike,
        terminated: ArrayLike,
        *,
        start: ArrayLike,
        max_steps: int | None = None,
        action_mask: ArrayLike | None = None,
        copy: bool = True,
    ) -> None:
        n_outcomes = np.asarray(n_outcomes)
        if n_outcomes.ndim != 2 or not n_outcomes.size or n_outcomes.dtype.kind not in "iu":
            raise ValueError("a model needs at least one state and one action, and (S, A) counts of outcomes")
        n_states, n_actions = n_outcomes.shape
        offsets = np.zeros(n_outcomes.size + 1, np.int64)
        np.cumsum(n_outcomes, out=offsets[1:])
        columns = [
            np.array(column, copy=copy or None)
            for column in (probabilities, next_states, rewards, terminated)
        ]
        totals = _check_outcomes(n_outcomes, offsets, *columns)
        if np.abs(totals - 1).max() > 1e-15:
            columns[0] = columns[0] / np.repeat(totals, n_outcomes.ravel())
        if not (possible := columns[0] > 0).all():
            offsets = np.concatenate([[0], np.cumsum(possible)])[offsets]
            columns = [column[possible] for column in columns]
        self.__setstate__(
            {
                "n_states": count("the number of states", n_states, 1, MAX_STATES),
                "n_actions": n_actions,
                "offsets": offsets,
                "probabilities": np.ascontiguousarray(columns[0], np.float64),
                "next_states": np.ascontiguousarray(columns[1], np.int32),
                "rewards": np.ascontiguousarray(columns[2], np.float64),
                "terminated": np.ascontiguousarray(columns[3], np.bool_),
                "start": _start_distribution(start, n_states),
                "max_steps": None if max_steps is None else count("max_steps", max_steps, 1),
                "action_mask": None if action_mask is None else _checked_mask(action_mask, n_outcomes.shape),
                "max_outcomes": int(np.diff(offsets).max()),
            }
        )

    @staticmethod
    def from_arrays(
        transitions: Any,
        rewards: Any,
        start: ArrayLike = 0,
        terminal: ArrayLike = (),
        *,
        max_steps: int | None = None,
        action_mask: ArrayLike | None = None,
    ) -> FiniteMDP:
        """Build a model from the textbook's arrays.

        `transitions` is `(S, A, S)`, or a list of one sparse `(S, S)` matrix an action. `rewards` is
        `(S, A)`, or has the form of `transitions`. `start` is a state, or a probability for each state.
        Entering a state in `terminal` ends the episode, and those states' own rows are ignored.
        """
        outcomes = outcomes_from_arrays(transitions, rewards, terminal)
        return FiniteMDP(*outcomes, start=start, max_steps=max_steps, action_mask=action_mask, copy=False)

    def to_arrays(self, *, sparse: bool = False) -> Arrays:
        """Return `(transitions, rewards, start, terminal)` as `from_arrays` takes them.

        Rewards for one next state are averaged. If a state is entered both with and without
        termination, one more state is appended to stand for the end.
        """
        return arrays_from_mdp(self, sparse)

    @staticmethod
    def from_table(
        table: Mapping[int, Any] | Sequence[Any],
        start: ArrayLike = 0,
        *,
        max_steps: int | None = None,
        action_mask: ArrayLike | None = None,
    ) -> FiniteMDP:
        """Build a model from `table[state][action] = [(probability, next state, reward, terminated), ...]`."""
        outcomes = outcomes_from_table(table)
        return FiniteMDP(*outcomes, start=start, max_steps=max_steps, action_mask=action_mask)

    def to_table(self) -> Table:
        """Return the `P` table of Gymnasium's toy-text environments."""
        require_memory(180 * (len(self.rewards) + len(self.offsets)), f"the P table of {self}")
        columns = self.probabilities, self.next_states, self.rewards, self.terminated
        outcomes = list(zip(*(column.tolist() for column in columns), strict=True))
        offsets, width = self.offsets.tolist(), self.n_actions
        return {
            s: {a: outcomes[offsets[s * width + a] : offsets[s * width + a + 1]] for a in range(width)}
            for s in range(self.n_states)
        }

    @staticmethod
    def from_env(env: gym.Env[Any, Any], start: ArrayLike | None = None) -> FiniteMDP:
        """Read an environment's `P` table and time limit. Calling this is your word that `P` is right.

        The start comes from `start`, or else from the environment's `initial_state_distrib`.
        States and actions are numbered from 0, whatever the spaces' own `start`.
        """
        return declared_model(env, start)

    def replace(self, *, start: ArrayLike | None = None, max_steps: int | None = None) -> FiniteMDP:
        """The same dynamics with another start or time limit. The outcome arrays are shared."""
        fields = dict(self.__dict__)
        if max_steps is not None:
            fields["max_steps"] = count("max_steps", max_steps, 1)
        if start is not None:
            fields["start"] = _start_distribution(start, self.n_states)
            fields.pop("sampler", None)
        other = object.__new__(FiniteMDP)
        other.__setstate__(fields)
        return other

    @cached_property
    def sampler(self) -> Sampler:
        """The outcomes as the kernels draw from them, packed at first use."""
        return Sampler(self)

    def terminal_states(self) -> np.ndarray:
        """The states that some outcome enters with termination."""
        return np.flatnonzero(np.bincount(self.next_states[self.terminated]))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a FiniteMDP is immutable; build a new one, or use replace()")

    def __deepcopy__(self, memo: object) -> FiniteMDP:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "sampler"}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(fields)

    def __repr__(self) -> str:
        return f"FiniteMDP({self.n_states} states, {self.n_actions} actions, {len(self.rewards)} outcomes)"


def _check_outcomes(
    n_outcomes: np.ndarray,
    offsets: np.ndarray,
    probabilities: np.ndarray,
    next_states: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
) -> np.ndarray:
    """Raise for the first pair that is wrong; return each pair's total probability."""
    n_states, n_actions = n_outcomes.shape
    if any(column.shape != (offsets[-1],) for column in (probabilities, next_states, rewards, terminated)):
        raise ValueError(f"each outcome array must have {offsets[-1]} entries, the sum of n_outcomes")

    def where(pair: Any) -> str:
        return "state {}, action {}".format(*divmod(int(pair), n_actions))

    if n_outcomes.min() < 1:
        raise ValueError(f"the probabilities of {where(n_outcomes.argmin())} sum to 0, not 1")
    is_state = (next_states >= 0) & (next_states < n_states)
    if next_states.dtype.kind == "f":
        is_state &= next_states == np.floor(next_states)
    for name, column, sound, rule in [
        ("probability", probabilities, probabilities >= 0, "between 0 and 1"),
        ("reward", rewards, np.isfinite(rewards), "finite"),
        ("next state", next_states, is_state, f"a whole number from 0 to {n_states - 1}"),
    ]:
        if not sound.all():
            entry = sound.argmin()
            pair = np.searchsorted(offsets, entry, side="right") - 1
            raise ValueError(f"{where(pair)} has the {name} {column[entry]:.10g}; it must be {rule}")
    totals = np.add.reduceat(probabilities, offsets[:-1], dtype=np.float64)
    if not (sound := np.abs(totals - 1) <= SUM_TOLERANCE).all():
        raise ValueError(
            f"the probabilities of {where(sound.argmin())} sum to {totals[sound.argmin()]:g}, not 1"
        )
    return totals


def _start_distribution(start: ArrayLike, n_states: int) -> np.ndarray:
    given = np.asarray(start)
    if given.ndim == 0:
        distribution = np.zeros(n_states)
        distribution[count("start", given.item(), 0, n_states - 1)] = 1
        return distribution
    if given.shape != (n_states,) or not (given >= 0).all() or not abs(given.sum() - 1) <= SUM_TOLERANCE:
        raise ValueError(f"start must be one state, or {n_states} probabilities that sum to 1")
    return given.astype(np.float64) / given.sum(dtype=np.float64)


def _checked_mask(action_mask: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.array(action_mask, np.bool_, order="C")
    if mask.shape != shape:
        raise ValueError(f"action_mask must have the shape {shape}, not {mask.shape}")
    if not (offered := mask.any(axis=1)).all():
        raise ValueError(f"action_mask leaves state {offered.argmin()} with no action")
    return mask

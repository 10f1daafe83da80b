"""Between the textbook's transition and reward arrays and a list of outcomes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gymloom.core.memory import require_memory
lazy from gymloom.envs.finite.mdp import FiniteMDP


class Arrays(NamedTuple):
    transitions: Any
    rewards: Any
    start: np.ndarray
    terminal: np.ndarray


def outcomes_from_arrays(transitions: Any, rewards: Any, terminal: ArrayLike) -> tuple[np.ndarray, ...]:
    matrix = _by_pair(transitions, "transitions").tocoo()
    n_states = matrix.shape[1]
    n_actions = matrix.shape[0] // n_states
    ends = _terminal_flags(terminal, n_states)

    kept = ~ends[matrix.row // n_actions]
    pairs, next_states = matrix.row[kept], matrix.col[kept]
    paid = _rewards_at(rewards, pairs, next_states, n_states, n_actions)

    # A terminal state leads to itself, and pays nothing.
    absorbing = np.flatnonzero(np.repeat(ends, n_actions))
    pairs = np.concatenate([pairs, absorbing])
    order = np.argsort(pairs, kind="stable")
    next_states = np.concatenate([next_states, absorbing // n_actions])[order]
    return (
        np.bincount(pairs, minlength=matrix.shape[0]).reshape(n_states, n_actions),
        np.concatenate([matrix.data[kept], np.ones(len(absorbing))])[order],
        next_states,
        np.concatenate([paid, np.zeros(len(absorbing))])[order],
        ends[next_states],
    )


def _is_sparse_list(arrays: Any) -> bool:
    return isinstance(arrays, list | tuple) and any(sparse.issparse(item) for item in arrays)


def _by_pair(arrays: Any, name: str) -> sparse.csr_array:
    """One row a state-action pair, one column a next state."""
    if _is_sparse_list(arrays):
        n_states, n_actions = arrays[0].shape[0], len(arrays)
        if any(item.shape != (n_states, n_states) for item in arrays):
            raise ValueError(f"{name} must hold one (S, S) matrix an action, not {[m.shape for m in arrays]}")
        by_action = sparse.vstack([sparse.csr_array(item, dtype=np.float64) for item in arrays], format="csr")
        return by_action[np.arange(n_states * n_actions).reshape(n_actions, n_states).T.ravel()]
    dense: np.ndarray = np.empty(0) if sparse.issparse(arrays) else np.asarray(arrays, np.float64)
    if dense.ndim != 3 or dense.shape[0] != dense.shape[2] or dense.size == 0:
        raise ValueError(
            f"{name} must have the shape (S, A, S), or be a list of one sparse (S, S) matrix an action; "
            f"its shape is {np.shape(arrays)}"
        )
    return sparse.csr_array(dense.reshape(-1, dense.shape[2]))


def _rewards_at(
    rewards: Any, pairs: np.ndarray, next_states: np.ndarray, n_states: int, n_actions: int
) -> np.ndarray:
    if _is_sparse_list(rewards):
        matrix = _by_pair(rewards, "rewards")
        if matrix.shape == (n_states * n_actions, n_states):
            return matrix[pairs, next_states] if len(pairs) else np.empty(0)
    elif np.shape(rewards) == (n_states, n_actions):
        return np.asarray(rewards, np.float64).ravel()[pairs]
    elif np.shape(rewards) == (n_states, n_actions, n_states):
        return np.asarray(rewards, np.float64).reshape(-1, n_states)[pairs, next_states]
    raise ValueError(
        f"rewards must have the shape {n_states, n_actions} or {n_states, n_actions, n_states}, "
        f"or be {n_actions} sparse matrices of the shape {n_states, n_states}"
    )


def _terminal_flags(terminal: ArrayLike, n_states: int) -> np.ndarray:
    given = np.atleast_1d(sorted(terminal) if isinstance(terminal, set) else terminal)
    if given.dtype == np.bool_ and given.shape == (n_states,):
        return given
    if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= n_states):
        raise ValueError(f"terminal must list states from 0 to {n_states - 1}, not {terminal!r}")
    return np.isin(np.arange(n_states), given)


def arrays_from_mdp(mdp: FiniteMDP, as_sparse: bool) -> Arrays:
    n_states, n_actions, start = mdp.n_states, mdp.n_actions, mdp.start.copy()
    next_states, terminal = mdp.next_states, mdp.terminal_states()
    pairs = np.repeat(np.arange(n_states * n_actions), np.diff(mdp.offsets))
    weights, rewards = mdp.probabilities, mdp.rewards
    if np.isin(next_states[~mdp.terminated], terminal).any() or start[terminal].any():
        end, n_states = n_states, n_states + 1
        next_states = np.append(np.where(mdp.terminated, end, next_states), [end] * n_actions)
        pairs = np.append(pairs, end * n_actions + np.arange(n_actions))
        weights, rewards = np.append(weights, [1.0] * n_actions), np.append(rewards, [0.0] * n_actions)
        start, terminal = np.append(start, 0), np.array([end])

    matrices = [
        sparse.csr_array((data, (pairs, next_states)), shape=(n_states * n_actions, n_states))
        for data in (weights, weights * rewards)
    ]
    matrices[1].data /= matrices[0].data
    if as_sparse:
        forms = [[matrix[action::n_actions] for action in range(n_actions)] for matrix in matrices]
    else:
        require_memory(16 * n_states**2 * n_actions, "the dense form of this model (try sparse=True)")
        forms = [matrix.toarray().reshape(n_states, n_actions, n_states) for matrix in matrices]
    return Arrays(forms[0], forms[1], start, terminal)

"""The form in which a model is solved: each state has a list of choices, of any length."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gymloom.agents.planning._bellman import backup, continuing, search_back
from gymloom.core.memory import require_memory
from gymloom.envs.finite.mdp import FiniteMDP

MAX_OUTCOMES = 2**31 - 1


@dataclass(frozen=True)
class Choices:
    """State `s` has the choices `first[s]:first[s + 1]`.

    A choice pays `rewards` on average and ends the episode with the chance `ends`. Otherwise it leads on by its
    row of the sparse matrix `(data, indices, indptr)`. Masks, fixed policies and merged states all fit this form.
    """

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    ends: np.ndarray
    rewards: np.ndarray
    first: np.ndarray

    @staticmethod
    def of(mdp: FiniteMDP, baseline: float = 0.0, gamma: float = 0.0) -> Choices:
        """One choice a state-action pair. See `continuing` for the baseline."""
        if len(mdp.rewards) > MAX_OUTCOMES:
            raise MemoryError(f"{mdp} is past the limit of {MAX_OUTCOMES:,} outcomes for planning")
        require_memory(28 * len(mdp.rewards) + 48 * len(mdp.offsets), f"planning on {mdp}")
        first = np.arange(0, len(mdp.offsets), mdp.n_actions, dtype=np.int32)
        return Choices(*continuing(mdp, baseline, gamma), first)

    @staticmethod
    def from_matrix(
        matrix: sparse.csr_array, ends: np.ndarray, rewards: np.ndarray, owners: np.ndarray
    ) -> Choices:
        """`owners` gives each row's state, in order."""
        first = np.searchsorted(owners, np.arange(matrix.shape[1] + 1)).astype(np.int32)
        indices, indptr = (
            matrix.indices.astype(np.int32, copy=False),
            matrix.indptr.astype(np.int32, copy=False),
        )
        return Choices(matrix.data, indices, indptr, ends, rewards, first)

    @property
    def n_states(self) -> int:
        return len(self.first) - 1

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array(
            (self.data, self.indices, self.indptr), shape=(len(self.rewards), self.n_states)
        )

    @cached_property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.first))

    def only(self, rows: np.ndarray) -> Choices:
        """The same states with just these choices, which come in order."""
        return Choices.from_matrix(self.matrix[rows], self.ends[rows], self.rewards[rows], self.owners[rows])

    def mixed(self, chances: np.ndarray) -> Choices:
        """One choice a state: its present ones, taken with these chances."""
        rows = np.flatnonzero(chances)
        mixer = sparse.csr_array(
            (chances[rows], (self.owners[rows], rows)), shape=(self.n_states, len(chances))
        )
        states = np.arange(self.n_states)
        return Choices.from_matrix(mixer @ self.matrix, mixer @ self.ends, mixer @ self.rewards, states)

    def action_values(self, values: np.ndarray, gamma: float) -> np.ndarray:
        q = self.matrix @ values
        q *= gamma
        q += self.rewards
        return q

    def backup(self, values: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
        return backup(self, values, gamma)

    def states_with(self, rows: np.ndarray) -> np.ndarray:
        """The states that own these choices, which come in order."""
        owners = np.searchsorted(self.first, rows, side="right") - 1
        return owners[np.diff(owners, prepend=-1) > 0]

    def ending_states(self) -> np.ndarray:
        return self.states_with(np.flatnonzero(self.ends > 0))

    def steps_to(self, targets: np.ndarray) -> np.ndarray:
        """The fewest steps in which each state might reach a target, or -1."""
        return search_back(self, targets)[1]

    def heading_for(self, targets: np.ndarray) -> np.ndarray:
        """For each state, the choice likeliest to end the episode or to come nearer a target."""
        steps = self.steps_to(targets).astype(np.uint32)  # "never" becomes the furthest
        rows = np.repeat(np.arange(len(self.rewards)), np.diff(self.indptr))
        nearer = self.data * (steps[self.indices] < steps[self.owners[rows]])
        progress = self.ends + np.bincount(rows, nearer, len(self.rewards))
        scored = Choices(self.data, self.indices, self.indptr, self.ends, progress, self.first)
        return scored.backup(np.zeros(self.n_states), 0.0)[1]

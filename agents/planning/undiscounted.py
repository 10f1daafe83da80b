"""Making a model safe to solve at γ = 1.

Two things stand in the way. Where an agent can wander for ever for free, the Bellman equation has many
solutions and a greedy policy may never leave; each such region becomes one state, with a choice to stay for
good. And from some states no policy is sure to end its episode; their value is −∞, and they are left out.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gymloom.agents.planning._bellman import prune
from gymloom.agents.planning.choices import Choices
from gymloom.agents.planning.iteration import UnboundedError


class Reduction:
    """`reduced` is the model to solve; `values` and `policy` carry its solution back.

    It keeps nothing of the model that it was given but the free choices, so that the rest can be freed.
    """

    def __init__(self, choices: Choices) -> None:
        self.origin: np.ndarray  # the choice that each of the reduced model's came from
        self.free, self.region = _free_regions(choices)
        self.first, self.moves = choices.first, choices.only(self.free)
        if len(self.free):
            choices, self.origin = self._merge(choices)
        else:
            self.origin = np.arange(len(choices.rewards), dtype=np.int32)

        safe = _safe_choices(choices)
        self.bounded = np.zeros(choices.n_states, np.bool_)
        self.bounded[choices.owners[safe]] = True
        if ((choices.rewards > 0) & (choices.ends == 0) & ~self.bounded[choices.owners]).any():
            raise UnboundedError("some episodes never end, and keep being paid")
        self.reduced = choices
        if not safe.all():
            kept, number = choices.only(np.flatnonzero(safe)), np.cumsum(self.bounded, dtype=np.int32) - 1
            first = kept.first[np.append(self.bounded, True)]
            self.reduced = replace(kept, indices=number[kept.indices], first=first)
            self.origin = self.origin[safe]

    def _merge(self, choices: Choices) -> tuple[Choices, np.ndarray]:
        """The merged model, and the choice that each of its own came from, or -1 for staying."""
        region, kept = self.region, np.delete(np.arange(len(choices.rewards), dtype=np.int32), self.free)
        stays = np.flatnonzero(np.bincount(region[self.moves.owners]))
        movers: np.ndarray = region[choices.owners[kept]]
        owners = np.concatenate([movers, stays])
        order = np.argsort(owners, kind="stable")
        rows = choices.matrix[kept]
        indptr = np.pad(rows.indptr, (0, len(stays)), "edge")
        matrix = sparse.csr_array(
            (rows.data, region[rows.indices], indptr), shape=(len(owners), region.max() + 1)
        )

        def extended(column: np.ndarray, for_staying: float) -> np.ndarray:
            return np.pad(column, (0, len(stays)), constant_values=for_staying)[order]

        ends, rewards = extended(choices.ends[kept], 1), extended(choices.rewards[kept], 0)
        return Choices.from_matrix(matrix[order], ends, rewards, owners[order]), extended(kept, -1)

    def values(self, reduced_values: np.ndarray) -> np.ndarray:
        values = np.full(len(self.bounded), -np.inf)
        values[self.bounded] = reduced_values
        return values[self.region]

    def policy(self, reduced_policy: np.ndarray) -> np.ndarray:
        """A region's way out belongs to one of its states, and the others head for that one."""
        taken = self.origin[reduced_policy]
        taken = taken[taken >= 0]
        policy, takers = self.first[:-1].copy(), np.searchsorted(self.first, taken, side="right") - 1
        if len(self.free):
            inside = np.flatnonzero(np.diff(self.moves.first))
            headings = self.moves.heading_for(takers)[inside]
            policy[inside] = self.free[headings]
        policy[takers] = taken
        return policy


def _free_regions(choices: Choices) -> tuple[np.ndarray, np.ndarray]:
    """The choices that can be repeated for ever at no cost, and a label for each state's region."""
    free = np.flatnonzero((choices.rewards == 0) & (choices.ends == 0))
    while len(free):
        moves = choices.only(free)
        graph = sparse.csr_array(
            (moves.data, moves.indices, moves.indptr[moves.first]), (choices.n_states,) * 2, copy=True
        )
        graph.sum_duplicates()
        _, region = connected_components(graph, connection="strong")
        rows = np.repeat(np.arange(len(free), dtype=np.int32), np.diff(moves.indptr))
        leaving = rows[region[moves.indices] != region[moves.owners[rows]]]
        if not len(leaving):
            return free, region
        staying = np.ones(len(free), np.bool_)
        staying[leaving] = False
        prune(moves, staying)
        free = free[staying]
    return free, np.arange(choices.n_states, dtype=np.int32)


def _safe_choices(choices: Choices) -> np.ndarray:
    """Which choices leave a sure way to end the episode."""
    safe, remaining = np.ones(len(choices.rewards), np.bool_), choices
    while True:
        doomed = remaining.steps_to(remaining.ending_states()) < 0
        del remaining
        if not (unsafe := safe & doomed[choices.owners]).any():
            return safe
        safe &= ~unsafe
        prune(choices, safe)
        remaining = choices.only(np.flatnonzero(safe))

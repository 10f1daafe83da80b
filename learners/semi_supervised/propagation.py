"""Spreading labels along the neighbour graph."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches

from gymloom.core.checks import count
from gymloom.core.memory import require_memory
from gymloom.learners.base import Predictor, all_or_nothing
from gymloom.learners.inputs import Matrix, features
from gymloom.learners.semi_supervised._flood import flood
from gymloom.learners.unlabelled import decode, partial_labels

BYTES_AN_EDGE = 80
WORK_A_SEARCH = 2**30


class NeighborPropagation(Predictor):
    """In each round, every unlabelled row next to labelled ones takes their majority class, for good.

    Two rows are neighbours if either is among the other's `n_neighbors` nearest. A tie goes to the
    smallest class. It helps where each class lies on a manifold of its own. Unlabelled rows have y = -1.

    Attributes:
        transduction_: each training row's label, or -1 where no path leads to a labelled row.
        labeled_iter_: the round that labelled each row: 0 for a given label, -1 for none.
    """

    _learned = "transduction_"

    def __init__(self, n_neighbors: int = 4, *, n_jobs: int | None = None) -> None:
        self.n_neighbors, self.n_jobs = n_neighbors, n_jobs

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Learn from all the rows, of which the unlabelled have y = -1, and return the model."""
        X = features(self, X, fitting=True)
        classes, codes = partial_labels(self, y, len(X))
        k = count("n_neighbors", self.n_neighbors, 1)
        if k >= len(X):
            raise ValueError(f"n_neighbors={k} must be below the number of rows (n_samples={len(X)})")
        require_memory(BYTES_AN_EDGE * k * len(X), "the neighbour graph")
        search = NearestNeighbors(n_neighbors=k, n_jobs=self.n_jobs).fit(X)
        graph = _graph(_nearest(search, X, k + 1))
        rounds = flood(graph.indptr.astype(np.intp), graph.indices.astype(np.intp), codes, len(classes))
        reached = rounds >= 0
        if not reached.all():
            search.set_params(n_neighbors=min(k, int(reached.sum()))).fit(X[reached])
        self.classes_, self._search, self._codes = classes, search, codes[reached]
        self.transduction_ = decode(classes, codes)
        self.labeled_iter_, self.n_iter_ = rounds, int(rounds.max())
        return self

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Each class's share of the nearest labelled rows."""
        votes = self._codes[_nearest(self._search, X, self._search.n_neighbors)]
        shares = np.zeros((len(X), len(self.classes_)))
        for neighbour in votes.T:
            shares[np.arange(len(X)), neighbour] += 1
        return shares / votes.shape[1]


def _nearest(search: NearestNeighbors, X: np.ndarray, k: int) -> np.ndarray:
    """Each row's k nearest. Ctrl-C cannot stop a search, so the rows go in batches."""
    size = max(1024, WORK_A_SEARCH // (search.n_samples_fit_ * X.shape[1]))
    batches = gen_batches(len(X), size)
    return np.vstack([search.kneighbors(X[batch], k, return_distance=False) for batch in batches])


def _graph(nearest: np.ndarray) -> Any:
    """Link each row, both ways, with its nearest other than itself."""
    n, k = len(nearest), nearest.shape[1] - 1
    others = nearest != np.arange(n)[:, None]
    others[others.all(axis=1), 0] = False  # among many copies, a row may not have found itself
    links = sparse.csr_array((np.ones(n * k, bool), nearest[others], k * np.arange(n + 1)), (n, n))
    return links + links.T

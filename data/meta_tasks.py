"""Families of small tasks, for learning to learn. A sampler is anything with `sample(n_tasks, seed)`."""

from typing import Any, NamedTuple

import numpy as np

from gymloom.core.checks import count
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed, resolve_seed


class TaskBatch(NamedTuple):
    """Examples to adapt on, and examples to be scored on. Each array starts with (tasks, examples)."""

    X_support: Any
    y_support: Any
    X_query: Any
    y_query: Any


class SineTasks:
    """Regression on `y = a sin(x + φ)`, with a from 0.1 to 5, φ from 0 to π and x from -5 to 5.

    A task has `shots` support examples and `queries` others.
    """

    def __init__(self, shots: int = 5, queries: int = 10) -> None:
        self.shots, self.queries = count("shots", shots, 1), count("queries", queries, 1)

    def sample(self, n_tasks: int, seed: Seed = None) -> TaskBatch:
        """New waves. Each array has the shape (tasks, examples, 1)."""
        rng, n, k = np.random.default_rng(resolve_seed(seed)), count("n_tasks", n_tasks, 1), self.shots
        require_memory(32 * n * (k + self.queries), f"a batch of {n:,} tasks")
        amplitude, phase = rng.uniform(0.1, 5, (n, 1, 1)), rng.uniform(0, np.pi, (n, 1, 1))
        X = rng.uniform(-5, 5, (n, k + self.queries, 1))
        y = amplitude * np.sin(X + phase)
        return TaskBatch(X[:, :k], y[:, :k], X[:, k:], y[:, k:])


class FewShotTasks:
    """Classification among `ways` classes drawn from (X, y), renumbered from 0 in a random order.

    A task has `shots` support rows and `queries` other rows of each class. A class with fewer rows than
    that is never drawn. To test on new classes, split the data by class and make a sampler of each part.
    """

    def __init__(self, X: Any, y: Any, ways: int = 5, shots: int = 1, queries: int = 5) -> None:
        self.X, y = np.asarray(X), np.asarray(y)
        self.ways = count("ways", ways, 2)
        self.shots, self.queries = count("shots", shots, 1), count("queries", queries, 1)
        if self.X.ndim < 2 or y.shape != self.X.shape[:1]:
            raise ValueError(f"X has shape {self.X.shape} and y {y.shape}; expected one label a row")
        classes, sizes = np.unique(y, return_counts=True)
        needed = self.shots + self.queries
        enough = sizes >= needed
        if enough.sum() < self.ways:
            raise ValueError(
                f"{self.ways} ways need that many classes with {needed} rows (shots + queries), "
                f"and y has {enough.sum()}"
            )
        self.classes = classes[enough]
        self._by_class = np.argsort(y, kind="stable")
        self._starts, self._sizes = (np.cumsum(sizes) - sizes)[enough], sizes[enough]

    def sample(self, n_tasks: int, seed: Seed = None) -> TaskBatch:
        """New tasks, whose examples come class by class."""
        rng, n, k = np.random.default_rng(resolve_seed(seed)), count("n_tasks", n_tasks, 1), self.shots
        n_rows = n * self.ways * (k + self.queries)
        require_memory(n_rows * (self.X[:1].nbytes + 32), f"a batch of {n:,} tasks")
        drawn = _distinct(np.full(n, len(self.classes)), self.ways, rng)
        within = _distinct(self._sizes[drawn], k + self.queries, rng)
        rows = self._by_class[self._starts[drawn][..., None] + within]
        labels = np.broadcast_to(np.arange(self.ways)[:, None], rows.shape)
        support, query = np.s_[..., :k], np.s_[..., k:]
        return TaskBatch(
            self.X[rows[support].reshape(n, -1)],
            labels[support].copy().reshape(n, -1),
            self.X[rows[query].reshape(n, -1)],
            labels[query].copy().reshape(n, -1),
        )


def _distinct(sizes: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """For each size, k different numbers below it in a random order: Floyd's algorithm, on all at once."""
    picks = np.empty((*sizes.shape, k), np.intp)
    for i in range(k):
        top = sizes - k + i
        draw = rng.integers(top + 1)
        picks[..., i] = np.where((picks[..., :i] == draw[..., None]).any(axis=-1), top, draw)
    return rng.permuted(picks, axis=-1)

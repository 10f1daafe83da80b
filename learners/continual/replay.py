"""The replay memory."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gymloom.core.checks import count
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed, resolve_seed
from gymloom.learners.continual._reservoir import admit

MOST_ROWS = 10**9


class ReplayMemory:
    """Old rows to train on again. The classes share it evenly, and each keeps a uniform sample of its past.

    Args:
        capacity: the most rows that it holds.
        shape: of one row, such as `(3, 32, 32)`.
        n_classes: the labels are whole numbers below it, from 0.
        dtype: of the rows as they are kept and returned.
    """

    def __init__(
        self,
        capacity: int,
        shape: int | tuple[int, ...],
        n_classes: int,
        *,
        dtype: DTypeLike = np.float32,
        seed: Seed = None,
    ) -> None:
        capacity, n_classes = count("memory", capacity, 1, MOST_ROWS), count("n_classes", n_classes, 1)
        shape = tuple(count("each size in shape", size, 1) for size in np.ravel(shape).tolist())
        if (dtype := np.dtype(dtype)).kind not in "fiub":
            raise TypeError(f"dtype must be a type of number, not {dtype}")
        self._row_bytes, seed = math.prod(shape) * dtype.itemsize, resolve_seed(seed)
        require_memory(capacity * (self._row_bytes + 8) + 16 * n_classes, f"a memory of {capacity:,} rows")
        self._X, self._y = np.zeros((capacity, *shape), dtype), np.zeros(capacity, np.intp)
        self._held, self._seen = np.zeros(n_classes, np.intp), np.zeros(n_classes, np.intp)
        self._state, self._rng = np.array([0, seed], np.uint64), np.random.default_rng(seed)

    def __len__(self) -> int:
        return self._state.item(0)

    def add(self, X: ArrayLike, y: ArrayLike) -> None:
        """Offer rows and their labels, as arrays or CPU tensors. Offer each row once, not once an epoch."""
        X, y = self._checked(X, y)
        offered, kept = (
            rows.reshape(-1).view(np.uint8).reshape(-1, self._row_bytes) for rows in (X, self._X)
        )
        admit(y, self._y, self._held, self._seen, self._state, offered, kept)

    def rows(self, most: int = MOST_ROWS) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the rows held and their labels; evenly spaced ones if there are more than `most`."""
        held = slice(0, len(self), max(1, -(-len(self) // most)))
        return self._X[held].copy(), self._y[held].copy()

    def mixed_with(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """A batch twice as long, in which random old rows take turns with these; while empty, these alone."""
        X, y = self._checked(X, y)
        if not (filled := len(self)):
            return X, y
        picks = (self._rng.random(len(y)) * filled).astype(np.intp)
        both = np.concatenate([X[:, None], self._X.take(picks, axis=0)[:, None]], axis=1)
        return both.reshape(-1, *X.shape[1:]), np.concatenate([y[:, None], self._y[picks, None]], 1).ravel()

    def _checked(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        X, y = np.asarray(X), np.asarray(y)
        if y.ndim != 1 or X.shape != y.shape + self._X.shape[1:]:
            raise ValueError(
                f"X has shape {X.shape} and y {y.shape}; expected rows of {self._X.shape[1:]}, and a label each"
            )
        # "same_kind" refuses to round fractions, be they labels or pixels.
        return (
            X.astype(self._X.dtype, "C", "same_kind", copy=False),
            y.astype(np.intp, "C", "same_kind", copy=False),
        )

"""The replay memory."""

import numpy as np
from numpy.typing import DTypeLike

from gymloom.core.checks import count
from gymloom.core.memory import require_memory
from gymloom.learners.continual._reservoir import admit

MOST_ROWS = 10**9


class ReplayMemory:
    """At most `capacity` rows, shared evenly among the classes. A class's rows are a uniform sample of its past."""

    def __init__(self, capacity: int, width: int, n_classes: int, seed: int, dtype: DTypeLike = np.float32):
        capacity = count("memory", capacity, 1, MOST_ROWS)
        require_memory(capacity * (width * np.dtype(dtype).itemsize + 8), f"a memory of {capacity:,} rows")
        self._X, self._codes = np.zeros((capacity, width), dtype), np.zeros(capacity, np.intp)
        self._held, self._seen = np.zeros(n_classes, np.intp), np.zeros(n_classes, np.intp)
        self._filled, self._key, self._rng = 0, seed, np.random.default_rng(seed)

    def __len__(self) -> int:
        return self._filled

    def rows(self, most: int = MOST_ROWS) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the rows held and their class codes; evenly spaced ones if there are more than `most`."""
        held = slice(0, self._filled, max(1, -(-self._filled // most)))
        return self._X[held].copy(), self._codes[held].copy()

    def add(self, X: np.ndarray, codes: np.ndarray) -> None:
        offered, kept = np.ascontiguousarray(X, self._X.dtype).view(np.uint8), self._X.view(np.uint8)
        self._filled, self._key = admit(
            codes, self._codes, self._held, self._seen, self._filled, self._key, offered, kept
        )

    def mixed_with(self, X: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The given rows, taking turns with as many random ones from the memory."""
        if not self._filled:
            return X, codes
        picks = (self._rng.random(len(codes)) * self._filled).astype(np.intp)
        both = np.concatenate([X, self._X.take(picks, axis=0)], axis=1).reshape(-1, X.shape[1])
        return both, np.concatenate([codes[:, None], self._codes[picks, None]], axis=1).ravel()

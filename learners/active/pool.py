"""What a strategy may see: the rows, the labels bought so far and the model's opinion of the rest."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gymloom.core.memory import require_memory
from gymloom.learners.active import _scores
from gymloom.learners.active.encoding import Matrix, Table
from gymloom.learners.active.geometry import Geometry
from gymloom.learners.active.model import Model


class Pool:
    """`codes[row]` is the class of a row that the model trains on, or -1. `open` marks rows on offer."""

    def __init__(self, table: Table, matrix: Matrix, model: Model, rng: np.random.Generator) -> None:
        self.table, self.matrix, self.model, self.rng = table, matrix, model, rng
        self.geometry = Geometry(matrix, int(rng.integers(2**31)))
        self.codes = np.full(matrix.shape[0], -1, dtype=np.intp)
        self.open = np.ones(matrix.shape[0], dtype=bool)
        self.n_classes = 0
        self.trained = self.pending = np.empty(0, dtype=np.intp)
        self._is_fitted = False

    def relabelled(self, n_classes: int) -> None:
        """Note that `codes` changed. The refit waits until the model is next asked."""
        self.n_classes, self._is_fitted = n_classes, False
        self.trained = (self.codes >= 0).nonzero()[0]
        self.__dict__.pop("proba", None)
        self.__dict__.pop("doubt", None)

    @property
    def taken(self) -> np.ndarray:
        """The rows trained on, and those already chosen for the batch under way."""
        return np.concatenate([self.trained, self.pending]) if len(self.pending) else self.trained

    def in_rounds(self, choose: Callable[[Pool, int], np.ndarray], n: int, size: int) -> np.ndarray:
        """Choose n rows, `size` at a time. Each round sees the earlier ones as pending."""
        start = len(self.pending)
        try:
            for done in range(0, n, size):
                rows = choose(self, min(size, n - done))
                self.pending, self.open[rows] = np.concatenate([self.pending, rows]), False
            return self.pending[start:]
        finally:
            self.open[self.pending[start:]] = True
            self.pending = self.pending[:start]

    def proba_of(self, table: Table, matrix: Matrix) -> np.ndarray:
        if self.n_classes < 2:
            return np.ones((matrix.shape[0], 1))
        require_memory(8 * matrix.shape[0] * self.n_classes, "a probability for each row and class")
        if not self._is_fitted:
            codes = self.codes[self.trained]
            if set(codes.tolist()) != set(range(self.n_classes)):  # the kernels trust them
                raise ValueError("pool.codes was changed from outside; give labels through teach and forget")
            self.model.fit(self.table, self.matrix, self.trained, codes, self.n_classes)
            self._is_fitted = True
        return self.model.proba(table, matrix)

    @cached_property
    def proba(self) -> np.ndarray:
        return self.proba_of(self.table, self.matrix)

    @cached_property
    def doubt(self) -> np.ndarray:
        """One less each row's margin. Until two classes are known, every row is in doubt."""
        return _scores.doubt(self.proba) if self.n_classes > 1 else np.ones(len(self.codes))

"""What ContinualMLP and StreamNetwork share: learning batch by batch, with heads and EWC."""

from typing import Any, Self

import numpy as np

from gymloom.learners.base import Learner
from gymloom.learners.inputs import Matrix, column, encode


class IncrementalLearner(Learner):
    """The public methods validate. A subclass writes the four private ones, which trust their caller."""

    classes_: np.ndarray
    heads_: np.ndarray
    n_consolidations_: int

    def _rows(self, X: Matrix, *, fitting: bool) -> Any:
        raise NotImplementedError

    def _start(self, shape: tuple[int, ...], classes: np.ndarray, heads: np.ndarray) -> None:
        raise NotImplementedError

    def _train(self, X: Any, codes: np.ndarray, ewc: bool) -> None:
        raise NotImplementedError

    def _consolidate(self, X: Any, codes: np.ndarray | None) -> None:
        raise NotImplementedError

    def partial_fit(
        self, X: Matrix, y: Any, classes: Any = None, *, heads: Any = None, ewc: bool = True
    ) -> Self:
        """Carry on training with these rows, in random order and `batch_size` at a time.

        Args:
            classes: every label that will ever come. The first call needs it, and later ones ignore it.
            heads: on the first call, a head's name for each of `classes`. A row then trains only against
                the classes of its own head; `predict` still ranks them all.
            ewc: False suspends the penalty that `consolidate` has built.
        """
        is_first = not self.__sklearn_is_fitted__()
        X = self._rows(X, fitting=is_first)
        y = column(self, y, len(X))
        if is_first:
            classes, heads = _sorted_with_heads(classes, heads)
            codes = codes_in(classes, y)
            self._start(tuple(X.shape[1:]), classes, heads)
        else:
            codes = codes_in(self.classes_, y)
        self._train(X, codes, ewc)
        return self

    def consolidate(self, X: Matrix, y: Any = None) -> Self:
        """Protect what the network now does on these rows. `y` is needed only to pick among several heads."""
        X = self._rows(X, fitting=False)
        if y is None and self.heads_.any():
            raise ValueError("this network has several heads, so consolidate needs y to tell each row's")
        self._consolidate(X, None if y is None else codes_in(self.classes_, column(self, y, len(X))))
        return self


def _sorted_with_heads(classes: Any, heads: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and the number of each one's head."""
    if classes is None:
        raise ValueError("the first partial_fit needs classes=, every label that will ever come")
    known, places = encode(np.asarray(classes).ravel())
    numbers = np.zeros(len(known), dtype=np.intp)
    if heads is not None:
        if np.shape(heads) != places.shape:
            raise ValueError(f"heads must name a head for each of the {len(places)} classes")
        numbers[places] = encode(np.asarray(heads))[1]
    return known, numbers


def codes_in(classes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each label's position among the sorted `classes`."""
    codes = classes.searchsorted(y)
    if np.count_nonzero(unknown := classes.take(codes, mode="clip") != y):
        raise ValueError(
            f"the label {y[unknown].tolist()[0]!r} is not among the learner's classes, {classes}"
        )
    return codes

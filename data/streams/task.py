"""One task of a stream. It holds row numbers and a transform, and makes its arrays on access."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np


class Split(NamedTuple):
    X: np.ndarray
    y: np.ndarray


class Part(NamedTuple):
    """Some rows of an array that all tasks share, and their labels."""

    X: np.ndarray
    rows: np.ndarray
    y: np.ndarray

    def where(self, keep: np.ndarray | slice) -> Part:
        return Part(self.X, self.rows[keep], self.y[keep])


class Parts(NamedTuple):
    train: Part
    validation: Part
    test: Part


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """One task, as `task_stream` makes it. `train`, `validation` and `test` are new (X, y) pairs each time.

    Attributes:
        name: such as "permutation 2" or "classes 4, 5".
        classes: the labels that this task uses, in order.
    """

    name: str
    parts: Parts
    classes: np.ndarray
    largest_value: float
    transform: Callable[[np.ndarray], np.ndarray] | None = None
    has_own_head: bool = False  # the task is given at test time, so only its classes compete
    previous: Task | None = None  # fades out over the first `fade` of this task's training
    fade: float = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row."""
        return self.parts.train.X.shape[1:]

    @property
    def dtype(self) -> np.dtype:
        """The rows' type: float32, unless the data needs float64."""
        return self.parts.train.X.dtype

    @property
    def n_train(self) -> int:
        """The number of training rows."""
        return len(self.parts.train.rows)

    @property
    def train(self) -> Split:
        """The training rows as they arrive: in a gradual stream, early ones are mostly the previous task's."""
        return self._fade_in(
            self._made(self.parts.train), np.random.default_rng(self.parts.train.rows[:8]), 0, 1
        )

    @property
    def validation(self) -> Split:
        """Held-out rows, to tune on."""
        return self._made(self.parts.validation)

    @property
    def test(self) -> Split:
        """Held-out rows, to report on."""
        return self._made(self.parts.test)

    def first_validation_rows(self, n: int) -> Split:
        """The start of `validation`, without making the rest."""
        return self._made(self.parts.validation.where(slice(n)))

    def draw(self, n: int, rng: np.random.Generator, start: float = 0.0, stop: float = 1.0) -> Split:
        """n random training rows, as they arrive between the shares `start` and `stop` of the task."""
        return self._fade_in(self._sample(n, rng), rng, start, stop)

    def _sample(self, n: int, rng: np.random.Generator) -> Split:
        picks = rng.permutation(self.n_train) if n == self.n_train else rng.random(n) * self.n_train
        return self._made(self.parts.train.where(picks.astype(np.intp)))

    def _made(self, part: Part) -> Split:
        X = part.X.take(part.rows, axis=0)
        return Split(X if self.transform is None else self.transform(X), part.y.copy())

    def _fade_in(self, own: Split, rng: np.random.Generator, start: float, stop: float) -> Split:
        if self.previous is not None and start < self.fade:
            old = rng.random(len(own.y)) * self.fade > np.linspace(start, stop, len(own.y), endpoint=False)
            if old.any():
                own.X[old], own.y[old] = self.previous._sample(int(old.sum()), rng)
        return own

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(part.rows):,} {name}" for name, part in self.parts._asdict().items())
        return f"<Task {self.name}: {sizes} rows>"

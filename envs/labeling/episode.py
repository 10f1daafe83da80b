"""One run of labeling: a table split three ways, a simulated oracle, and the curve so far."""

from typing import Any, NamedTuple

import numpy as np

from gymloom.envs.labeling.tables import Dataset
from gymloom.learners.active.encoding import take
from gymloom.learners.active.learner import ActiveLearner

POOL_SHARE = 0.6


class Rules(NamedTuple):
    learner: Any
    budget: int
    pool_size: int | None
    holdout_size: int
    labels_per_class: int
    noise: float

    def sizes(self, table: Dataset) -> tuple[int, int]:
        """The rows in the pool, and in each of the reward and test sets."""
        n = len(table.codes)
        n_pool = int(POOL_SHARE * n) if self.pool_size is None else self.pool_size
        if n_pool > n - 2:
            raise ValueError(
                f"{table.name} has {n} rows: too few for a pool of {n_pool} and sets to score on"
            )
        n_free = self.labels_per_class * len(table.classes)
        if self.budget + n_free > n_pool:
            raise ValueError(
                f"a budget of {self.budget} and {n_free} starting labels exceed the {n_pool} rows in the "
                f"pool of {table.name}; lower budget or raise pool_size"
            )
        return n_pool, min((n - n_pool) // 2, self.holdout_size)


class Episode:
    """`answers[row]` is what the oracle says of a row of the pool. The labeler sees only those it buys."""

    def __init__(self, table: Dataset, rules: Rules, rng: np.random.Generator) -> None:
        n_pool, n_held = rules.sizes(table)
        # Not stratified: the split would then depend on the test rows' labels.
        order = rng.permutation(len(table.codes))
        self.table, self.pool_rows = table, order[:n_pool]
        held = order[n_pool : n_pool + 2 * n_held]
        self.reward_rows, self.test_rows = held[:n_held], held[n_held:]
        self.answers = _with_mistakes(table.codes[self.pool_rows], rules.noise, rng)
        seed = int(rng.integers(2**63))
        self.labeler = ActiveLearner(take(table.X, self.pool_rows), rules.learner, random_state=seed)
        self._held, self._truth = self.labeler.encode(take(table.X, held)), table.codes[held]
        self.last_rows = np.empty(0, dtype=np.intp)
        self.spent: list[int] = []
        self.reward_accuracy: list[float] = []
        self.test_accuracy: list[float] = []
        by_class = [np.flatnonzero(self.answers == code) for code in np.unique(self.answers)]
        self._teach(np.concatenate([rows[: rules.labels_per_class] for rows in by_class]), spent=0)

    def buy(self, rows: np.ndarray) -> None:
        self.last_rows = rows
        self._teach(rows, self.spent[-1] + len(rows))

    def _teach(self, rows: np.ndarray, spent: int) -> None:
        self.labeler.teach(rows, self.answers[rows])
        classes, n_held = self.labeler.classes_, len(self.test_rows)
        predicted = classes[self.labeler.pool.proba_of(*self._held).argmax(axis=1)] if len(classes) else -1
        correct = np.equal(predicted, self._truth)
        self.spent.append(spent)
        self.reward_accuracy.append(int(np.count_nonzero(correct[:n_held])) / n_held)
        self.test_accuracy.append(int(np.count_nonzero(correct[n_held:])) / n_held)

    @property
    def score(self) -> float:
        """Mean test accuracy over the labels spent."""
        return float(np.average(self.test_accuracy[1:], weights=np.diff(self.spent)))


def _with_mistakes(codes: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Each label becomes, with chance `noise`, one of the pool's other classes."""
    if not noise:
        return codes
    classes, own = np.unique(codes, return_inverse=True)
    other = (own + rng.integers(1, max(len(classes), 2), len(codes))) % len(classes)
    return np.where(rng.random(len(codes)) < noise, classes[other], codes)

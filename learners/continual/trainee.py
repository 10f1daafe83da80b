"""A learner as a stream sees it: rows in, class codes out, whoever wrote it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from gymloom.data.streams.task import Task
from gymloom.learners.continual.incremental import IncrementalLearner, codes_in
from gymloom.learners.continual.mlp import ContinualMLP, single_precision

Rows = tuple[np.ndarray, np.ndarray]  # features as the learner takes them, and class codes

# Arithmetic operations on each parameter, counted in adam_step.
ADAM_OPERATIONS, PENALTY_OPERATIONS = 15, 6
LEAST_PROBABILITY = 1e-12


class Work(NamedTuple):
    """The arithmetic of each thing that a learner can do with a batch, where plain training is 1."""

    penalised: float
    fisher: float


class Trainee:
    """Any learner with `partial_fit` and `predict`, through its public methods."""

    def __init__(self, learner: Any, tasks: Sequence[Task]) -> None:
        self.learner, self.can_consolidate = learner, hasattr(learner, "consolidate")
        self.shape, self.dtype = tasks[0].shape, np.result_type(*{task.dtype for task in tasks})
        if isinstance(learner, BaseEstimator) and not get_tags(learner).input_tags.three_d_array:
            self.shape, self.dtype = (math.prod(self.shape),), np.dtype(np.float64)
        labels = np.unique(np.concatenate([task.classes for task in tasks]))
        # A pretrained learner may know more classes than the stream has.
        self.classes = np.asarray(getattr(learner, "classes_", labels))
        codes_in(self.classes, labels)
        self.heads = np.zeros(len(self.classes), dtype=np.intp)
        for head, task in enumerate(tasks, 1):
            if task.has_own_head:
                self.heads[codes_in(self.classes, task.classes)] = head
        self._trained = False
        self._knows_heads = isinstance(learner, IncrementalLearner)
        if self._knows_heads:
            # Started now, it is scored from the first on the weights that it came with.
            if not learner.__sklearn_is_fitted__():
                learner._start(self.shape, self.classes, self.heads.copy())
            learner.heads_[:] = self.heads

    def encode(self, split: tuple[np.ndarray, np.ndarray]) -> Rows:
        X, y = split
        return np.ascontiguousarray(X.reshape(-1, *self.shape), self.dtype), self.classes.searchsorted(y)

    def train(self, X: np.ndarray, codes: np.ndarray, ewc: bool) -> None:
        options = {"ewc": ewc} if self.can_consolidate else {}
        self.learner.partial_fit(X, self.classes[codes], classes=self.classes, **options)
        self._trained = True

    def consolidate(self, X: np.ndarray, codes: np.ndarray) -> None:
        if self._knows_heads:
            self.learner.consolidate(X, self.classes[codes])
        else:
            self.learner.consolidate(X)

    def assess(self, X: np.ndarray, codes: np.ndarray, with_loss: bool = False) -> tuple[float, float]:
        """Accuracy and cross-entropy within each row's head. A learner that can't predict yet guesses."""
        allowed = self.heads == self.heads[codes, None]
        try:
            if hasattr(self.learner, "predict_proba"):
                weights = np.nan_to_num(np.asarray(self.learner.predict_proba(X)))
            else:
                weights = self.classes == np.asarray(self.learner.predict(X)).reshape(-1, 1)
        except NotFittedError:
            if self._trained:
                raise
            options = allowed.sum(axis=1)
            return float(np.mean(1 / options)), float(np.log(options).mean())
        if weights.shape != allowed.shape:
            raise ValueError(
                f"the learner's predictions have shape {weights.shape}; expected one a row, for each of "
                f"the stream's {len(self.classes)} classes in sorted order"
            )
        accuracy = float(np.mean(np.where(allowed, weights, -1).argmax(axis=1) == codes))
        if not with_loss:
            return accuracy, 0.0
        weights = np.maximum(weights, LEAST_PROBABILITY) * allowed
        return accuracy, float(-np.log(weights[np.arange(len(codes)), codes] / weights.sum(axis=1)).mean())

    def work(self, n_rows: int) -> Work:
        """Without its layers: a pass forward is 2 operations a parameter and one backward 4, for each class."""
        training = 6 * n_rows + ADAM_OPERATIONS
        return Work(1 + PENALTY_OPERATIONS / training, (2 + 4 * len(self.classes)) * n_rows / training)


class OwnTrainee(Trainee):
    """A ContinualMLP, through the kernels behind its public methods: the stream's rows are already checked."""

    def __init__(self, learner: ContinualMLP, tasks: Sequence[Task]) -> None:
        super().__init__(learner, tasks)
        single_precision(np.array([max(task.largest_value for task in tasks)]))
        self.dtype = np.dtype(np.float32)
        if learner.n_features_in_ != self.shape[0]:
            raise ValueError(
                f"the learner takes {learner.n_features_in_} features; the tasks have {self.shape[0]}"
            )

    def train(self, X: np.ndarray, codes: np.ndarray, ewc: bool) -> None:
        self.learner._train(X, codes, ewc)

    def consolidate(self, X: np.ndarray, codes: np.ndarray) -> None:
        self.learner._consolidate(X, codes)

    def assess(self, X: np.ndarray, codes: np.ndarray, with_loss: bool = False) -> tuple[float, float]:
        return self.learner._network.assess(X, codes, with_loss)

    def work(self, n_rows: int) -> Work:
        """Each product with a weight is 2 operations. Errors go back through every layer but the first."""
        first, *later = [(a + 1) * b for a, b in pairwise(self.learner._network.sizes)]
        back, every = sum(later), first + sum(later)
        updated = every * math.ceil(n_rows / self.learner._settings(False)[0])
        training = 2 * n_rows * (2 * every + back) + ADAM_OPERATIONS * updated
        # Forward once, back for each class, then one product of the squares.
        fisher = 2 * n_rows * (every + len(self.classes) * back + every)
        return Work(1 + PENALTY_OPERATIONS * updated / training, fisher / training)


def check_learner(learner: Any) -> Any:
    if isinstance(learner, type):
        raise TypeError(f"learner must be an instance, as in {learner.__name__}(), not the class")
    for method in ("partial_fit", "predict"):
        if not hasattr(learner, method):
            raise TypeError(
                f"a stream's learner needs {method}, which {type(learner).__name__} lacks; "
                "use ContinualMLP or scikit-learn's SGDClassifier, or wrap a PyTorch module in "
                "gymloom.learners.neural.StreamNetwork"
            )
    return learner


def enrol(learner: Any, tasks: Sequence[Task], rng: np.random.Generator) -> Trainee:
    """Wrap a learner, which will be trained in place. An unset `random_state` is drawn from `rng`."""
    seed = int(rng.integers(2**32))
    if getattr(learner, "random_state", 0) is None:
        learner.random_state = seed
    return OwnTrainee(learner, tasks) if type(learner) is ContinualMLP else Trainee(learner, tasks)

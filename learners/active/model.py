"""One way to refit and ask any classifier, taking the unvalidated path where the classifier is ours."""

import math
import warnings
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gymloom.core.memory import require_memory
from gymloom.learners import LogisticRegression
from gymloom.learners.active.encoding import Matrix, Table, take
from gymloom.learners.base import Classifier

# Below this many labels in some class, a learner may refuse to work (five neighbours, five folds).
FEW_LABELS = 5


def default_learner() -> Any:
    return LogisticRegression(warm_start=True)


def check_learner(learner: Any) -> Any:
    predicts = isinstance(learner, BaseEstimator) and hasattr(learner, "predict")
    if not predicts or get_tags(learner).estimator_type not in ("classifier", None):
        raise TypeError(f"learner must be a classifier such as LogisticRegression(), not {learner!r}")
    return learner


class Model:
    """A private copy of the learner. A pipeline reads the user's rows; others read the encoded matrix."""

    def __init__(self, learner: Any, rng: np.random.Generator) -> None:
        self.reads_raw = self.uses_pool = False
        self.estimator = default_learner() if learner is None else self._adopt(learner, rng)
        # Class weights are applied by the public `fit`.
        is_plain = not self.uses_pool and getattr(self.estimator, "class_weight", None) is None
        self._is_ours = is_plain and isinstance(self.estimator, Classifier)
        self._takes_sparse = self.reads_raw or get_tags(self.estimator).input_tags.sparse
        self._stand_in: Model | None = None
        self._has_warned = False

    def _adopt(self, learner: Any, rng: np.random.Generator) -> Any:
        estimator = clone(check_learner(learner))
        settings = estimator.get_params()
        parts = [estimator, *settings.values()]
        self.reads_raw = any(isinstance(part, Pipeline) for part in parts)
        self.uses_pool = any("semi_supervised" in type(part).__module__ for part in parts)
        unseeded = [key for key, value in settings.items() if key.endswith("random_state") and value is None]
        return estimator.set_params(**{key: int(rng.integers(2**31)) for key in unseeded})

    def fit(self, table: Table, matrix: Matrix, rows: np.ndarray, codes: np.ndarray, n_classes: int) -> None:
        """Learn that `rows` have the classes `codes`, among which each of range(n_classes) occurs."""
        if self._is_ours:
            self.estimator._fit_encoded(self._readable(matrix[rows]), codes, n_classes)
            return
        # A fresh copy, since a foreign warm start may keep old trees or an old number of classes.
        self.estimator, self._stand_in = clone(self.estimator), None
        inputs = table if self.reads_raw else self._readable(matrix)
        few = np.bincount(codes).min() < FEW_LABELS
        try:
            if self.uses_pool:
                marked = np.full(matrix.shape[0], -1)
                marked[rows] = codes
                self.estimator.fit(inputs, marked)
            else:
                self.estimator.fit(take(inputs, rows), codes)
            if few:
                self.estimator.predict(take(inputs, rows[:1]))
        except ValueError as error:
            if not few:
                raise
            if not self._has_warned:
                warnings.warn(
                    f"logistic regression stands in for {type(self.estimator).__name__} until it can be "
                    f"fitted or each class has {FEW_LABELS} labels: {error}",
                    stacklevel=2,
                )
            self._has_warned = True
            self._stand_in = Model(None, np.random.default_rng(0))
            self._stand_in.fit(table, matrix, rows, codes, n_classes)

    def proba(self, table: Table, matrix: Matrix) -> np.ndarray:
        if self._is_ours:
            return np.ascontiguousarray(
                self.estimator._predict_proba(self._readable(matrix)), dtype=np.float64
            )
        if self._stand_in is not None:
            return self._stand_in.proba(table, matrix)
        proba = np.array(
            self._ask(table if self.reads_raw else self._readable(matrix)), dtype=np.float64, order="C"
        )
        # A graph method has no answer for a row that no label reaches.
        proba[~np.isfinite(proba).all(axis=1)] = 1 / proba.shape[1]
        return proba

    def _readable(self, matrix: Matrix) -> Matrix:
        if self._takes_sparse or isinstance(matrix, np.ndarray):
            return matrix
        name = type(self.estimator).__name__
        require_memory(8 * math.prod(matrix.shape), f"{name} takes no sparse input, and a dense copy")
        return matrix.toarray()

    def _ask(self, inputs: Any) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(inputs)
        if hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(inputs)
            return softmax(np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores, axis=1)
        return self.estimator.predict(inputs)[:, None] == self.estimator.classes_

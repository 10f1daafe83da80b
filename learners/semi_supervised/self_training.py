"""Training a classifier on its own confident predictions."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from gymloom.core.checks import count, number, one_of
from gymloom.learners.base import all_or_nothing
from gymloom.learners.inputs import Matrix
from gymloom.learners.unlabelled import decode, partial_labels
from gymloom.learners.wrapper import Wrapper, pick, require_probabilities, table


class SelfTrainingClassifier(ClassifierMixin, Wrapper):
    """Fit, label the unlabelled rows (y = -1) that the model is sure of, and fit again.

    It helps where the classes form clusters. A mistake, once it is a label, reinforces itself.

    Args:
        estimator: any classifier with `predict_proba`; a LogisticRegression unless given.
        criterion: "threshold" takes the rows whose top probability is above `threshold`, and "k_best"
            the `k_best` surest.
        max_iter: the most rounds; None goes on until no row is taken.

    Attributes:
        transduction_: the labels of the last fit, with -1 for rows that were never taken.
        labeled_iter_: the round that labelled each row: 0 for a given label, -1 for none.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        threshold: float = 0.75,
        criterion: str = "threshold",
        k_best: int = 10,
        max_iter: int | None = 10,
    ) -> None:
        self.estimator, self.threshold, self.criterion = estimator, threshold, criterion
        self.k_best, self.max_iter = k_best, max_iter

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Learn from all the rows, of which the unlabelled have y = -1, and return the model."""
        X, n_rows = table(X)
        classes, codes = partial_labels(self, y, n_rows)
        model = require_probabilities(self._template(), "self-training")
        max_iter = n_rows if self.max_iter is None else count("max_iter", self.max_iter)
        rounds, self.n_iter_ = np.where(codes >= 0, 0, -1), 0
        while True:
            labelled = codes >= 0
            model.fit(pick(X, labelled), classes[codes[labelled]])
            if labelled.all() or self.n_iter_ == max_iter:
                break
            self.n_iter_ += 1
            shares = model.predict_proba(pick(X, ~labelled))
            sure = self._surest(shares.max(axis=1))
            if not len(sure):
                break
            rows = np.flatnonzero(~labelled)[sure]
            codes[rows], rounds[rows] = shares[sure].argmax(axis=1), self.n_iter_
        self.classes_, self.transduction_, self.labeled_iter_ = classes, decode(classes, codes), rounds
        self._keep(model)
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        """The fitted estimator's prediction for each row."""
        return self._fitted().predict(X)

    def predict_proba(self, X: Matrix) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._fitted().predict_proba(X)

    def _surest(self, confidence: np.ndarray) -> np.ndarray:
        if one_of("criterion", self.criterion, ("threshold", "k_best")) == "threshold":
            return np.flatnonzero(confidence > number("threshold", self.threshold, 0, 1))
        return np.argsort(-confidence, kind="stable")[: count("k_best", self.k_best, 1)]

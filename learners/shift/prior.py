"""The remedy for prior shift: p(y) changes, and p(x | y) stays."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from gymloom.core.checks import count, number
from gymloom.learners.base import all_or_nothing, from_one_fit
from gymloom.learners.inputs import MAX_ITERATIONS, Matrix
from gymloom.learners.unlabelled import partial_labels
from gymloom.learners.wrapper import Wrapper, pick, require_probabilities, table

LEAST_SHARE = 1e-12  # keeps every ratio finite and above 0


def rescale(posteriors: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Bayes' rule under new priors: p'(y | x) is proportional to p(y | x) p'(y) / p(y)."""
    scaled = posteriors * ratios
    return scaled / scaled.sum(axis=1, keepdims=True)


class PriorShift(ClassifierMixin, Wrapper):
    """Estimate the class shares of the target's rows (y = -1) by EM, and rescale the posteriors to them.

    Args:
        estimator: any classifier with calibrated `predict_proba`; a LogisticRegression unless given.
        tol: stop once no share changes by more.

    Attributes:
        source_prior_: the shares that the fitted estimator assumes: its mean posterior on the source.
        target_prior_: the estimated shares in the target.
    """

    def __init__(self, estimator: Any = None, *, max_iter: int = 10_000, tol: float = 1e-6) -> None:
        self.estimator, self.max_iter, self.tol = estimator, max_iter, tol

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Learn from the source's rows, for the target's (y = -1), and return the model."""
        X, n_rows = table(X)
        classes, codes = partial_labels(self, y, n_rows)
        max_iter, tol = count("max_iter", self.max_iter, 1, MAX_ITERATIONS), number("tol", self.tol, 0)
        in_source = codes >= 0
        model = require_probabilities(self._template(), "PriorShift")
        posteriors = model.fit(pick(X, in_source), classes[codes[in_source]]).predict_proba(X)
        shares = source = np.maximum(posteriors[in_source].mean(axis=0), LEAST_SHARE)
        in_target = posteriors if in_source.all() else posteriors[~in_source]
        for step in range(max_iter):
            previous = shares
            shares = np.maximum(rescale(in_target, shares / source).mean(axis=0), LEAST_SHARE)
            self.n_iter_ = step + 1
            if np.abs(shares - previous).max() <= tol:
                break
        else:
            message = f"the class shares did not settle in max_iter={max_iter} steps; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.classes_, self.source_prior_, self.target_prior_ = classes, source, shares
        self._keep(model)
        return self

    @from_one_fit
    def predict_proba(self, X: Matrix) -> np.ndarray:
        """Each row's probability of each class, under the target's class shares."""
        return rescale(self._fitted().predict_proba(X), self.target_prior_ / self.source_prior_)

    @from_one_fit
    def predict(self, X: Matrix) -> np.ndarray:
        """Each row's most probable class in the target."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

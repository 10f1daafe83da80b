"""The remedy for covariate shift: p(x) changes, and p(y | x) stays."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.metaestimators import available_if

from gymloom.core.checks import number
from gymloom.learners.base import all_or_nothing
from gymloom.learners.inputs import Matrix, column, targets
from gymloom.learners.linear.logistic import LogisticRegression
from gymloom.learners.members import fit_weighted, fresh
from gymloom.learners.unlabelled import UNLABELLED, partial_labels
from gymloom.learners.wrapper import Wrapper, pick, require_probabilities, table

LEAST_PROBABILITY = 1e-6  # keeps the odds finite when the domain classifier is certain
LEAST_OVERLAP = 0.01


class ImportanceWeighted(Wrapper):
    """Fit with each source row weighted by p_target(x) / p_source(x), scaled to mean 1.

    The target's rows come in X with y = -1. A regressor's can have y = NaN in its place, and a -1 is then a
    value like any other. The ratio is the odds that a classifier gives a row of being from the target.

    Args:
        estimator: any classifier or regressor whose `fit` takes `sample_weight`, or a pipeline that ends in
            one; a LogisticRegression unless given.
        domain_classifier: tells the target from the source. The default is a logistic regression on the
            columns and their squares, which can express a change in each one's mean and spread.
        power: the ratios are raised to it. Below 1 it trades bias for variance, and 0 is no weighting.

    Attributes:
        weights_: the weight of each source row.
        effective_size_: how many equally weighted rows those are worth.
    """

    def __init__(self, estimator: Any = None, *, domain_classifier: Any = None, power: float = 1.0) -> None:
        self.estimator, self.domain_classifier, self.power = estimator, domain_classifier, power

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Learn from the source's rows, for the target's (y = -1), and return the model."""
        X, n_rows = table(X)
        model, power = self._template(), number("power", self.power, 0, 1)
        if is_classifier(model):
            self.classes_, codes = partial_labels(self, y, n_rows)
            in_source = codes >= 0
            y_source = self.classes_[codes[in_source]]
        else:
            y = check_array(
                column(self, y, n_rows), ensure_2d=False, dtype=np.float64, ensure_all_finite=False
            )
            in_source = ~np.isnan(y) if np.isnan(y).any() else y != UNLABELLED
            if not in_source.any():
                raise ValueError("ImportanceWeighted needs at least one source row, whose y is not -1 or NaN")
            y_source = targets(self, y[in_source], int(in_source.sum()))
        source = pick(X, in_source)
        ratios = np.ones(len(y_source)) if in_source.all() else self._odds(X, in_source, source) ** power
        self.weights_ = ratios / ratios.mean()
        self.effective_size_ = float(len(ratios) / np.square(self.weights_).mean())
        self._keep(fit_weighted(model, source, y_source, self.weights_))
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        """The fitted estimator's prediction for each row."""
        return self._fitted().predict(X)

    @available_if(lambda self: self.estimator is None or hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Matrix) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._fitted().predict_proba(X)

    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """The fitted estimator's score: accuracy for a classifier, and R² for a regressor."""
        return self._fitted().score(X, y, sample_weight=sample_weight)

    def _odds(self, X: Matrix, in_source: np.ndarray, source: Matrix) -> np.ndarray:
        if self.domain_classifier is not None:
            judge = require_probabilities(fresh(self.domain_classifier), "domain_classifier")
        elif sparse.issparse(X):
            judge = LogisticRegression()
        else:
            judge = make_pipeline(StandardScaler(), FunctionTransformer(_with_squares), LogisticRegression())
        shares = np.maximum(judge.fit(X, (~in_source).astype(int)).predict_proba(source), LEAST_PROBABILITY)
        if shares[:, 1].mean() < LEAST_OVERLAP * (~in_source).mean():
            message = "the source and the target barely overlap, so weights cannot make up for the shift"
            warnings.warn(message, UserWarning, stacklevel=4)
        return shares[:, 1] / shares[:, 0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(LogisticRegression() if self.estimator is None else self.estimator)
        tags.estimator_type, tags.target_tags.required = inner.estimator_type, True
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags


def _with_squares(X: Matrix) -> np.ndarray:
    return np.hstack([X, np.square(X)])

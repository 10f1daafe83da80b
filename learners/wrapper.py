"""The base of models that wrap other estimators and hand them the rows as they came.

So a member can be a pipeline that takes raw text or picks a DataFrame's columns by name.
"""

from typing import Any

import numpy as np
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from gymloom.learners.base import Learner
from gymloom.learners.inputs import Matrix
from gymloom.learners.linear.logistic import LogisticRegression
from gymloom.learners.members import fresh


def table(X: Matrix) -> tuple[Matrix, int]:
    """X in a form whose rows can be picked, and how many it has."""
    (X,) = indexable(X)
    shape = X.shape if hasattr(X, "shape") else (len(X),)
    return X, shape[0]


def pick(X: Matrix, mask: np.ndarray) -> Matrix:
    """The rows of a `table` where `mask` is true."""
    if mask.all():
        return X
    rows = np.flatnonzero(mask)
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def copy_input_record(member: Any, model: Any) -> None:
    """Give `model` the number and names of the columns that `member` was fitted on."""
    for name in ("n_features_in_", "feature_names_in_"):
        vars(model).pop(name, None)
        if hasattr(member, name):
            setattr(model, name, getattr(member, name))


def require_probabilities(estimator: Any, user: str) -> Any:
    """Return the estimator, if it has `predict_proba`."""
    if not hasattr(estimator, "predict_proba"):
        raise TypeError(f"{user} needs probabilities, and {type(estimator).__name__} has no predict_proba")
    return estimator


class Wrapper(Learner):
    """A model around one estimator, a LogisticRegression unless given."""

    _learned = "estimator_"
    estimator: Any

    def _template(self) -> Any:
        return LogisticRegression() if self.estimator is None else fresh(self.estimator)

    def _keep(self, fitted: Any) -> None:
        self.estimator_ = fitted
        copy_input_record(fitted, self)

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.estimator is None or get_tags(self.estimator).input_tags.sparse
        return tags

"""What every learner shares: public methods that validate, around inner ones that trust their caller.

Code that refits in a loop validates once, then calls `_fit_encoded` and `_predict_proba`. Their X is
finite, C-contiguous float64 (or CSR, for a model that takes sparse input), and their labels are intp
codes in range(n_classes), some of which may have no row.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight

from gymloom.learners.inputs import Matrix, column, encode, features, row_weights, targets


def _snapshot(model: Any) -> Any:
    """A shallow copy, in a tenth of the time that `copy.copy` takes."""
    twin = object.__new__(type(model))
    twin.__dict__ = vars(model).copy()
    return twin


def all_or_nothing[Method: Callable[..., Any]](fit: Method) -> Method:
    """Fit a copy, then take all its attributes at once: an error or Ctrl-C leaves the model as it was.

    The copy is shallow, so `fit` must replace fitted attributes, and never change them in place.
    """

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        draft = _snapshot(self)
        fit(draft, *args, **kwargs)
        self.__dict__ = vars(draft).copy()
        return self

    return cast(Method, guarded)


def from_one_fit[Method: Callable[..., Any]](method: Method) -> Method:
    """Answer from the attributes as they are now, even if another thread refits the model meanwhile."""

    @wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        return method(_snapshot(self), *args, **kwargs)

    return cast(Method, guarded)


class Learner(BaseEstimator):
    """An estimator that knows cheaply whether it is fitted."""

    _learned: ClassVar[str]  # an attribute that only a finished fit sets

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._learned)


class Predictor(ClassifierMixin, Learner):
    """The predicting half of a classifier."""

    classes_: np.ndarray

    def _predict_proba(self, X: Matrix) -> np.ndarray:
        raise NotImplementedError

    def _predict_codes(self, X: Matrix) -> np.ndarray:
        return self._predict_proba(X).argmax(axis=1)

    @from_one_fit
    def predict_proba(self, X: Matrix) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._predict_proba(features(self, X, fitting=False))

    @from_one_fit
    def predict(self, X: Matrix) -> np.ndarray:
        """Each row's most probable class."""
        codes = self._predict_codes(features(self, X, fitting=False))
        return self.classes_[codes]


class Classifier(Predictor):
    """A classifier that learns from labelled, optionally weighted rows."""

    def _fit_encoded(
        self, X: Matrix, codes: np.ndarray, n_classes: int, sample_weight: np.ndarray | None = None
    ) -> Self:
        raise NotImplementedError

    def _training_set(
        self, X: Matrix, y: Any, sample_weight: Any
    ) -> tuple[Matrix, np.ndarray, int, np.ndarray | None]:
        """Validate, set `classes_`, and return the arguments of `_fit_encoded`."""
        X = features(self, X, fitting=True)
        classes, codes = encode(column(self, y, X.shape[0]))
        weights = row_weights(sample_weight, len(codes))
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            with np.errstate(divide="ignore"):
                factors = compute_class_weight(
                    class_weight, classes=classes, y=classes[codes], sample_weight=weights
                )
            factors[np.bincount(codes, weights) == 0] = 0
            weights = row_weights(factors[codes] * (1 if weights is None else weights), len(codes))
        self.classes_ = classes
        return X, codes, len(classes), weights

    @all_or_nothing
    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Learn the label `y` of each row of `X`, and return the model."""
        return self._fit_encoded(*self._training_set(X, y, sample_weight))


class Regressor(RegressorMixin, Learner):
    """A model of one number a row, that learns from optionally weighted rows."""

    def _fit(self, X: Matrix, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        raise NotImplementedError

    def _predict(self, X: Matrix) -> np.ndarray:
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Learn the number `y` of each row of `X`, and return the model."""
        X = features(self, X, fitting=True)
        return self._fit(X, targets(self, y, X.shape[0]), row_weights(sample_weight, X.shape[0]))

    @from_one_fit
    def predict(self, X: Matrix) -> np.ndarray:
        """Each row's predicted number."""
        return self._predict(features(self, X, fitting=False))

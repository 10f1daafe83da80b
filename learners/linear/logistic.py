"""Logistic regression: a sigmoid for two classes, a softmax for more."""

import math
import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array

from gymloom.core.checks import count, number, one_of, positive
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed
from gymloom.learners.base import Classifier, all_or_nothing, from_one_fit
from gymloom.learners.inputs import MAX_ITERATIONS, Matrix, features
from gymloom.learners.linear._logistic import Objective, gradient_descent, predict, quasi_newton

# The intercept of a class with no row: its best value is minus infinity, and this gives the same predictions.
ABSENT = -1000.0
SOLVER_BYTES_A_WEIGHT = 8 * 22

Weights = tuple[np.ndarray, np.ndarray]


class LogisticRegression(Classifier):
    """Minimise the mean cross-entropy of `softmax(X @ coef_.T + intercept_)`. X may be sparse.

    Args:
        C: the inverse strength of the penalty on the squared weights; `np.inf` for none.
        alpha: 1 / C, which is how scikit-learn names the penalty from version 1.10. Give one of the two.
        solver: "lbfgs" (quasi-Newton), or "gd": plain full-batch gradient descent, with no penalty.
        learning_rate: the step of "gd".
        max_iter: the most steps or epochs.
        tol: stop once no entry of the gradient is larger.
        fit_intercept: False keeps `intercept_` at 0.
        warm_start: start from the last fit's weights.
        class_weight: "balanced", or a weight for each class.
        random_state: has no effect, as with scikit-learn's "lbfgs": neither solver draws anything.

    Attributes:
        coef_: a row of weights for each class; with two classes, one row, for the second.
        intercept_: a number for each row of `coef_`.
        loss_curve_: the objective at the start and after each of the `n_iter_` steps.
    """

    _learned = "coef_"
    _has_one_class = False

    def __init__(
        self,
        *,
        C: float = 1.0,
        alpha: float | None = None,
        solver: str = "lbfgs",
        learning_rate: float = 0.1,
        max_iter: int = 1000,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        warm_start: bool = False,
        class_weight: str | dict | None = None,
        random_state: Seed = None,
    ) -> None:
        self.C = C
        self.alpha = alpha
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self, X: Matrix, y: Any, sample_weight: Any = None, coef_init: Any = None, intercept_init: Any = None
    ) -> Self:
        """Fit, from the starting weights `coef_init` and `intercept_init` if they are given."""
        X, codes, n_classes, weights = self._training_set(X, y, sample_weight)
        coef, intercept = self._start(n_classes, X.shape[1])
        coef, intercept = (
            _given("coef_init", coef_init, coef),
            _given("intercept_init", intercept_init, intercept),
        )
        self._fit_from((coef, intercept), X, codes, n_classes, weights)
        if self.solver == "lbfgs" and self.n_iter_ == self.max_iter:
            message = f"no convergence in max_iter={self.max_iter} steps; raise max_iter or lower C"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    @from_one_fit
    def decision_function(self, X: Matrix) -> np.ndarray:
        """Each class's score; with two classes, the log-odds of the second."""
        scores = features(self, X, fitting=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _fit_encoded(
        self, X: Matrix, codes: np.ndarray, n_classes: int, sample_weight: np.ndarray | None = None
    ) -> Self:
        self._fit_from(self._start(n_classes, X.shape[1]), X, codes, n_classes, sample_weight)
        return self

    def _predict_proba(self, X: Matrix) -> np.ndarray:
        shares = predict(X, *self._weights(), True)
        return shares[:, :1] if self._has_one_class else shares

    def _predict_codes(self, X: Matrix) -> np.ndarray:
        return predict(X, *self._weights(), False)

    def _weights(self) -> Weights:
        return np.ascontiguousarray(self.coef_, np.float64), np.ascontiguousarray(self.intercept_, np.float64)

    def _start(self, n_classes: int, n_features: int) -> Weights:
        shape = (1 if n_classes == 2 else n_classes, n_features)
        if self.warm_start and hasattr(self, "coef_"):
            coef, intercept = self._weights()
            if (coef.shape, intercept.shape) == (shape, shape[:1]):
                return coef, intercept * (abs(intercept) != -ABSENT) * bool(self.fit_intercept)
        require_memory(8 * shape[0] * n_features, "coef_")
        return np.zeros(shape), np.zeros(shape[0])

    def _fit_from(
        self, start: Weights, X: Matrix, codes: np.ndarray, n_classes: int, weights: np.ndarray | None
    ) -> None:
        """Solve for the classes that have rows, and give the others no chance."""
        descends = one_of("solver", self.solver, ("lbfgs", "gd")) == "gd"
        sizes = np.bincount(codes, weights, n_classes)
        n_present = int(np.count_nonzero(sizes))
        if n_classes > 1 and (descends or n_present == n_classes):
            coef, intercept = self._solve(start, X, codes, n_classes, weights)
        else:
            present = sizes > 0
            coef, intercept = np.zeros(start[0].shape), np.where(present, 0, ABSENT)
            self.loss_curve_ = np.zeros(1)
            if n_classes <= 2:
                intercept = np.array([ABSENT if present[0] else -ABSENT])
            elif n_present > 1:
                codes = np.maximum(present.cumsum() - 1, 0)[codes]
                # Of two classes that remain, the first keeps the score 0.
                free = np.flatnonzero(present)[int(n_present == 2) :]
                coef[free], intercept[free] = self._solve(
                    (start[0][free], start[1][free]), X, codes, n_present, weights
                )
        self.coef_, self.intercept_ = coef, intercept
        self.n_iter_ = len(self.loss_curve_) - 1
        self.n_features_in_, self._has_one_class = X.shape[1], n_classes == 1

    def _solve(
        self, start: Weights, X: Matrix, codes: np.ndarray, n_classes: int, weights: np.ndarray | None
    ) -> Weights:
        descends = self.solver == "gd"
        C = math.inf if descends else self._inverse_penalty()
        max_iter, tol = count("max_iter", self.max_iter, 0, MAX_ITERATIONS), number("tol", self.tol, 0)
        coef, used = start[0], None
        if not isinstance(X, np.ndarray):
            X, used = _without_empty_columns(X)
            coef = coef[:, used]
        require_memory(SOLVER_BYTES_A_WEIGHT * coef.size, "the solver")
        point = np.concatenate((coef.ravel(), start[1]), dtype=np.float64)
        objective = Objective(X, codes, n_classes, weights, C, self.fit_intercept)
        if descends:
            losses = gradient_descent(
                objective, point, max_iter, tol, positive("learning_rate", self.learning_rate)
            )
        else:
            losses = quasi_newton(objective, point, max_iter, tol)
        if not math.isfinite(losses[-1]):
            raise ValueError("the loss overflowed; rescale X, or use smaller starting weights or steps")
        self.loss_curve_ = losses
        solved, intercept = point[: coef.size].reshape(coef.shape), point[coef.size :]
        if used is None:
            return solved, intercept
        # An empty column's weight feels only the penalty, which takes it to 0.
        coef = start[0].copy() if math.inf == C else np.zeros(start[0].shape)
        coef[:, used] = solved
        return coef, intercept

    def _inverse_penalty(self) -> float:
        if self.alpha is None:
            return math.inf if math.inf == self.C else positive("C", self.C)
        if self.C != 1:
            raise ValueError(f"C={self.C} and alpha={self.alpha} both set the penalty; give only one")
        return 1 / alpha if (alpha := number("alpha", self.alpha, 0)) else math.inf

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _given(name: str, value: Any, default: np.ndarray) -> np.ndarray:
    if value is None:
        return default
    value = check_array(np.atleast_2d(value), dtype=np.float64, input_name=name)
    if value.shape != np.atleast_2d(default).shape:
        raise ValueError(f"{name} has shape {value.shape}; this data needs {default.shape}")
    return value.reshape(default.shape)


def _without_empty_columns(X: Matrix) -> tuple[Matrix, np.ndarray]:
    """A few rows of text use few of the vocabulary's columns, and the solver pays for every column."""
    is_used = np.zeros(X.shape[1], dtype=bool)
    is_used[X.indices] = True
    used = np.flatnonzero(is_used)
    position = np.empty(X.shape[1], dtype=np.intc)
    position[used] = np.arange(len(used))
    return sparse.csr_array((X.data, position[X.indices], X.indptr), shape=(X.shape[0], len(used))), used

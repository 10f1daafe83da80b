"""Linear regression by least squares."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, lsqr
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from gymloom.learners.base import Regressor
from gymloom.learners.inputs import Matrix, or_ones

LSQR_RAN_OUT = 7


class LinearRegression(Regressor):
    """Minimise `Σ w (y − x·coef_ − intercept_)²`. Of equally good answers it takes the shortest `coef_`.

    With one input the slope is cov(x, y) / var(x), and the line passes through both means. X may be sparse.

    Args:
        fit_intercept: False keeps `intercept_` at 0.
    """

    _learned = "coef_"

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def _fit(self, X: Matrix, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights = or_ones(sample_weight, len(y))
        shares = weights / weights.sum()
        x_mean, y_mean = (shares @ X, shares @ y) if self.fit_intercept else (np.zeros(X.shape[1]), 0.0)
        roots = np.sqrt(weights / weights.max())
        solve = _solve_dense if isinstance(X, np.ndarray) else _solve_sparse
        self.coef_ = solve(X, x_mean, roots, roots * (y - y_mean))
        self.intercept_, self.n_features_in_ = float(y_mean - x_mean @ self.coef_), X.shape[1]
        return self

    def _predict(self, X: Matrix) -> np.ndarray:
        return X @ self.coef_ + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _solve_dense(X: np.ndarray, mean: np.ndarray, roots: np.ndarray, y: np.ndarray) -> np.ndarray:
    system = np.empty((len(X), X.shape[1] + 1), order="F")
    centred, system[:, -1] = system[:, :-1], y
    np.subtract(X.T, mean[:, None], out=centred.T)
    if roots.min() < 1:
        centred *= roots[:, None]
    # Centring leaves a constant column as rounding errors, to which least squares would give a huge slope.
    sizes = np.maximum(centred.max(axis=0), -centred.min(axis=0))
    constant = sizes <= 1e-13 * np.abs(mean)
    centred[:, constant], sizes[constant] = 0, 1
    if len(X) > 2 * (width := system.shape[1]):
        # The triangle of a QR has the same solutions, and LAPACK's blocked QR beats the one inside lstsq.
        factors = linalg.lapack.dgeqrt(min(width // 4 + 1, 64), system, overwrite_a=True)[0]
        triangle = np.triu(factors[:width])
        centred, y = triangle[:, :-1], triangle[:, -1]
    cutoff = max(X.shape) * np.finfo(np.float64).eps
    coef, _, rank, _ = linalg.lstsq(centred, y, cond=cutoff, check_finite=False)
    if rank < min(len(X) - 1, np.count_nonzero(~constant)):
        # A column in tiny units, beside one in huge units, looks like rounding too.
        rescaled, _, true_rank, _ = linalg.lstsq(centred / sizes, y, cond=cutoff, check_finite=False)
        if true_rank > rank:
            return rescaled / sizes
    return coef


def _solve_sparse(X: Any, mean: np.ndarray, roots: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Centring would fill the matrix, so the products subtract the means as they go."""
    # LSQR's test of convergence has an absolute floor, which data in tiny units would pass at once.
    unit, y_unit, transposed = np.abs(X.data).max(initial=0) or 1, np.abs(y).max() or 1, X.T
    centred = LinearOperator(
        X.shape,
        matvec=lambda coef: roots * (X @ coef - mean @ coef) / unit,
        rmatvec=lambda residual: (transposed @ (roots * residual) - mean * (roots @ residual)) / unit,
        dtype=np.float64,
    )
    coef, reason, *_ = lsqr(
        centred, y / y_unit, atol=1e-10, btol=1e-10, conlim=0, iter_lim=100 + 10 * min(X.shape)
    )
    if reason == LSQR_RAN_OUT:
        warnings.warn(
            "least squares did not converge; scale the columns of X", ConvergenceWarning, stacklevel=5
        )
    return coef * y_unit / unit

"""A mixture of Gaussians, fitted by expectation-maximisation."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from gymloom.core.checks import count, number, one_of
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed
from gymloom.learners.base import Learner, all_or_nothing, from_one_fit
from gymloom.learners.gaussian._gaussians import covariances, posterior, whiten
from gymloom.learners.gaussian.sampling import draw
from gymloom.learners.inputs import MAX_ITERATIONS, Matrix, features, seeds_of
from gymloom.learners.unsupervised.kmeans import MAX_STARTS, KMeans


class Components(NamedTuple):
    """A mixture's parameters, each with an entry a component."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    whiteners: np.ndarray


class GaussianMixture(DensityMixin, Learner):
    """Model `p(x) = Σ_k weights_[k] N(x; means_[k], covariances_[k])`, starting from k-means.

    Args:
        n_components: how many Gaussians.
        covariance_type: "full" matrices, or "diag" for their diagonals alone.
        tol: stop once a step changes the mean log-likelihood by less.
        reg_covar: added to every variance, so that no component can collapse onto a point.
        max_iter: the most steps from each start.
        n_init: how many starts to try; the likeliest result is kept.
        means_init: starting means; each row starts in the component of the nearest.
        warm_start: start from the last fit.
        random_state: seeds the starts, and `sample`.

    Attributes:
        lower_bounds_: the mean log-likelihood before each of the `n_iter_` steps.
    """

    _learned = "means_"
    weights_: np.ndarray
    means_: np.ndarray
    covariances_: np.ndarray
    precisions_cholesky_: np.ndarray

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        means_init: Any = None,
        warm_start: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.n_components, self.covariance_type, self.reg_covar = n_components, covariance_type, reg_covar
        self.tol, self.max_iter, self.n_init = tol, max_iter, n_init
        self.means_init, self.warm_start, self.random_state = means_init, warm_start, random_state

    @all_or_nothing
    def fit(self, X: Matrix, y: Any = None) -> Self:
        """Fit the density to the rows, and return the model. `y` is ignored."""
        self._fit(features(self, X, fitting=True))
        if not self.converged_:
            message = f"no convergence in max_iter={self.max_iter} steps; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def fit_predict(self, X: Matrix, y: Any = None) -> np.ndarray:
        """Fit, and return each row's most probable component."""
        return self.fit(X).predict(X)

    def predict(self, X: Matrix) -> np.ndarray:
        """Each row's most probable component."""
        return self.predict_proba(X).argmax(axis=1)

    @from_one_fit
    def predict_proba(self, X: Matrix) -> np.ndarray:
        """Each component's responsibility for each row."""
        return self._posterior(features(self, X, fitting=False))[0]

    @from_one_fit
    def score_samples(self, X: Matrix) -> np.ndarray:
        """log p(x) for each row."""
        return self._posterior(features(self, X, fitting=False))[1]

    def score(self, X: Matrix, y: Any = None) -> float:
        """The mean log-likelihood."""
        return float(self.score_samples(X).mean())

    @from_one_fit
    def bic(self, X: Matrix) -> float:
        """The Bayesian information criterion, for choosing `n_components`: lower is better."""
        log_density = self.score_samples(X)
        return float(self._n_parameters() * np.log(len(log_density)) - 2 * log_density.sum())

    @from_one_fit
    def aic(self, X: Matrix) -> float:
        """Akaike's information criterion, which charges less for a parameter than `bic` does."""
        return float(-2 * self.score_samples(X).sum() + 2 * self._n_parameters())

    @from_one_fit
    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw new rows, and say which component each came from."""
        check_is_fitted(self)
        return draw(n_samples, self.weights_, self.means_, self.covariances_, self.random_state)

    def _n_parameters(self) -> int:
        k, d = self.means_.shape
        return k - 1 + k * d + k * (d * (d + 1) // 2 if self.covariances_.ndim == 3 else d)

    def _posterior(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return posterior(X, self.weights_, self.means_, self.precisions_cholesky_)

    def _fit(self, X: np.ndarray) -> Self:
        (n, d), k = X.shape, count("n_components", self.n_components, 1)
        if k > n:
            raise ValueError(f"n_components={k} is more than the rows of X (n_samples={n})")
        full = one_of("covariance_type", self.covariance_type, ("full", "diag")) == "full"
        require_memory(
            16 * k * (n + 2 * d * (d if full else 1)), f"a mixture with {self.covariance_type} covariances"
        )
        if self.warm_start and hasattr(self, "means_") and self.covariances_.shape == (k, d, d)[: 2 + full]:
            starts: Any = [
                Components(self.weights_, self.means_, self.covariances_, self.precisions_cholesky_)
            ]
        else:
            seeds = seeds_of(self.random_state, count("n_init", self.n_init, 1, MAX_STARTS))
            starts = (self._start(X, k, seed) for seed in seeds)
        best, bounds, self.converged_ = max(
            (self._climb(X, start) for start in starts), key=lambda run: run[1][-1]
        )
        self.weights_, self.means_, self.covariances_, self.precisions_cholesky_ = best
        self.lower_bounds_, self.lower_bound_, self.n_iter_ = bounds, bounds[-1], len(bounds)
        self.n_features_in_ = d
        return self

    def _start(self, X: np.ndarray, k: int, seed: int) -> Components:
        if self.means_init is None:
            clusters = KMeans(k, tol=1e-4, random_state=seed)._fit(X)
        else:
            clusters = KMeans(k, init=self.means_init, max_iter=0)._fit(X)
        responsibilities = np.zeros((len(X), k))
        responsibilities[np.arange(len(X)), clusters.labels_] = 1
        return self._maximise(X, responsibilities)

    def _climb(self, X: np.ndarray, parts: Components) -> tuple[Components, list[float], bool]:
        """EM. Return the components, the log-likelihood before each step, and whether it settled."""
        tol, bounds = number("tol", self.tol, 0), []
        for _ in range(count("max_iter", self.max_iter, 1, MAX_ITERATIONS)):
            responsibilities, log_density = posterior(X, parts.weights, parts.means, parts.whiteners)
            parts = self._maximise(X, responsibilities)
            bounds.append(float(log_density.sum()) / len(X))
            if len(bounds) > 1 and abs(bounds[-1] - bounds[-2]) < tol:
                return parts, bounds, True
        return parts, bounds, False

    def _maximise(self, X: np.ndarray, responsibilities: np.ndarray) -> Components:
        """Each component takes the share, mean and covariance of the rows it is responsible for."""
        floor, full = number("reg_covar", self.reg_covar, 0), self.covariance_type == "full"
        totals = np.ones(len(X)) @ responsibilities + 1e-100  # a component may have no rows
        means = responsibilities.T @ X / totals[:, None]
        spreads = covariances(X, responsibilities, totals, means, full)
        if full:
            spreads.reshape(len(means), -1)[:, :: X.shape[1] + 1] += floor
            whiteners = whiten(spreads)
        else:
            spreads += floor
            whiteners = 1 / np.sqrt(spreads) if spreads.all() else None
        if whiteners is None:
            raise ValueError(
                "a component collapsed onto too few distinct rows; raise reg_covar, lower n_components "
                "or standardise X"
            )
        return Components(totals / len(X), means, spreads, whiteners)

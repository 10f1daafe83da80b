"""Gaussian naive Bayes, the generative classifier."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gymloom.core.checks import number
from gymloom.core.seeds import Seed
from gymloom.learners.base import Classifier, from_one_fit
from gymloom.learners.gaussian._gaussians import class_moments, posterior
from gymloom.learners.gaussian.sampling import draw
from gymloom.learners.inputs import or_ones


class GaussianNB(Classifier):
    """Model `p(x, y) = p(y) Π_j N(x_j; theta_[y, j], var_[y, j])`, and predict by Bayes' rule.

    Args:
        priors: p(y), in the order of `classes_`; the classes' shares of the data unless given.
        var_smoothing: the share of the largest column variance that is added to every variance.
    """

    _learned = "theta_"

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors, self.var_smoothing = priors, var_smoothing

    @from_one_fit
    def sample(self, n_samples: int = 1, random_state: Seed = None) -> tuple[np.ndarray, np.ndarray]:
        """Draw new rows and their labels from p(x, y)."""
        check_is_fitted(self)
        X, codes = draw(n_samples, self.class_prior_, self.theta_, self.var_, random_state)
        return X, self.classes_[codes]

    def _fit_encoded(
        self, X: np.ndarray, codes: np.ndarray, n_classes: int, sample_weight: np.ndarray | None = None
    ) -> Self:
        totals, means, variances = class_moments(X, codes, or_ones(sample_weight, len(X)), n_classes)
        shares = totals / totals.sum()
        centre = shares @ means
        overall = shares @ (variances + (means - centre) ** 2)
        # Where every column is constant, the variances are only rounding, and the priors should decide.
        varies = overall.max() > 0 and (overall > 1e-26 * centre**2).any()
        epsilon = number("var_smoothing", self.var_smoothing, 0) * (
            overall.max() if varies else 1 + centre @ centre
        )
        variances += epsilon
        variances[totals == 0] = 1
        if not variances.all():
            raise ValueError("a column is constant within a class, so its variance is 0; raise var_smoothing")
        self.class_prior_ = shares if self.priors is None else self._given_priors(totals)
        self.class_count_, self.theta_, self.var_, self.epsilon_ = totals, means, variances, epsilon
        self.n_features_in_ = X.shape[1]
        return self

    def _given_priors(self, totals: np.ndarray) -> np.ndarray:
        priors = np.asarray(self.priors, dtype=np.float64)
        if priors.shape != totals.shape or not (priors.min() >= 0 and np.isclose(priors.sum(), 1)):
            raise ValueError(
                f"priors must be {len(totals)} shares, one a class, that sum to 1; got {self.priors}"
            )
        if not priors @ totals:
            raise ValueError("priors gives a share only to classes that have no rows")
        return priors * (totals > 0) / (priors @ (totals > 0))

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return posterior(X, self.class_prior_, self.theta_, 1 / np.sqrt(self.var_))[0]

"""Principal component analysis."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted

from gymloom.core.checks import count, one_of, positive
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed
from gymloom.learners.base import Learner, all_or_nothing, from_one_fit
from gymloom.learners.gaussian._gaussians import covariances
from gymloom.learners.inputs import Matrix, features, like_input, seed_of


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Learner):
    """Project onto the directions of greatest variance: the covariance matrix's leading eigenvectors.

    Args:
        n_components: how many to keep; a float below 1 is the share of the variance to keep; None is all.
        whiten: scale each component to variance 1.
        svd_solver: "full" is an exact SVD. "covariance_eigh" is exact too, and quicker on tall data.
            "randomized" approximates a few components of a large matrix. "auto" picks by the shape.
        random_state: for "randomized".

    Attributes:
        components_: a row for each direction, of length 1, by falling variance.
        explained_variance_ratio_: each direction's share of the variance.
    """

    _learned = "components_"

    def __init__(
        self,
        n_components: float | None = None,
        *,
        whiten: bool = False,
        svd_solver: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.n_components, self.whiten = n_components, whiten
        self.svd_solver, self.random_state = svd_solver, random_state

    @all_or_nothing
    def fit(self, X: Matrix, y: Any = None) -> Self:
        """Find the components, and return the model. `y` is ignored."""
        return self._fit(features(self, X, fitting=True))

    @from_one_fit
    def transform(self, X: Matrix) -> np.ndarray:
        """Each row's position along each component."""
        return like_input(self._transform(features(self, X, fitting=False)), X)

    @from_one_fit
    def inverse_transform(self, X: Matrix) -> np.ndarray:
        """The points in the original space that have these components."""
        check_is_fitted(self)
        scores = check_array(X, dtype=np.float64)
        if scores.shape[1] != self.n_components_:
            raise ValueError(f"X has {scores.shape[1]} columns, but PCA kept {self.n_components_} components")
        return like_input((scores * self._scales()) @ self.components_ + self.mean_, X)

    def _fit(self, X: np.ndarray) -> Self:
        n, d = X.shape
        share, keep = None, min(n, d)
        if isinstance(self.n_components, Integral):
            keep = count(f"n_components, for n_samples={n} and n_features={d},", self.n_components, 1, keep)
        elif self.n_components is not None:
            share = positive("n_components, as a share,", self.n_components, 1)
        mean = np.ones(n) @ X / n
        squares, directions, total = self._decompose(X, mean, keep)
        ratios = squares / (total or 1)
        if share is not None:
            keep = min(keep, int(np.searchsorted(ratios.cumsum(), share, side="right")) + 1)
        directions = directions[:keep]
        # A direction's sign is arbitrary: make its largest entry positive.
        signs = np.sign(directions[np.arange(keep), np.abs(directions).argmax(axis=1)])
        self.mean_, self.components_ = mean, directions * signs[:, None]
        self.singular_values_, self.explained_variance_ratio_ = np.sqrt(squares[:keep]), ratios[:keep]
        self.explained_variance_ = squares[:keep] / max(n - 1, 1)
        self.n_features_in_, self.n_components_, self._n_features_out = d, keep, keep
        return self

    def _decompose(self, X: np.ndarray, mean: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray, float]:
        """The sums of squares along the leading directions, those directions, and the total over all."""
        n, d = X.shape
        solver = one_of("svd_solver", self.svd_solver, ("auto", "full", "covariance_eigh", "randomized"))
        if solver == "covariance_eigh" or (solver == "auto" and d <= 1000 and n >= 10 * d):
            require_memory(32 * d * d, "the covariance matrix")
            scatter = covariances(X, np.ones((n, 1)), np.ones(1), mean[None], True)[0]
            squares, directions = np.linalg.eigh(scatter)
            return np.maximum(squares[::-1], 0), directions.T[::-1], scatter.trace()
        require_memory(X.nbytes, "a centred copy of X")
        centred = X - mean
        total = float(np.vdot(centred, centred))
        if solver == "randomized" or (solver == "auto" and max(n, d) > 500 and keep < 0.8 * min(n, d)):
            _, values, directions = randomized_svd(
                centred, keep, random_state=seed_of(self.random_state) % 2**32
            )
        else:
            require_memory(2 * X.nbytes + 32 * min(n, d) ** 2, "the singular value decomposition")
            try:
                _, values, directions = linalg.svd(centred, full_matrices=False, check_finite=False)
            except linalg.LinAlgError:  # LAPACK's fast driver can fail to converge on dependent columns
                _, values, directions = linalg.svd(centred, full_matrices=False, lapack_driver="gesvd")
        return values**2, directions, total

    def _transform(self, X: np.ndarray) -> np.ndarray:
        axes = self.components_.T / self._scales()
        scores = X @ axes
        scores -= self.mean_ @ axes
        return scores

    def _scales(self) -> np.ndarray | float:
        if not self.whiten:
            return 1.0
        # A direction whose variance is only rounding is left as it is, not blown up.
        variances = self.explained_variance_
        return np.where(variances > 1e-24 * variances[0], np.sqrt(variances), 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

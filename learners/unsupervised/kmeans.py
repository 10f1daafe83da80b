"""k-means clustering."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import Tags, check_array

from gymloom.core.checks import count, number, one_of
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed
from gymloom.learners.base import Learner, all_or_nothing, from_one_fit
from gymloom.learners.inputs import (
    MAX_ITERATIONS,
    Matrix,
    features,
    like_input,
    or_ones,
    row_weights,
    seeds_of,
)
from gymloom.learners.unsupervised._lloyd import Clustering, nearest_centres

MAX_STARTS = 10**6


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Learner):
    """Lloyd's steps: give each row its nearest centre, and move each centre to its rows' mean.

    A centre that loses all its rows stays where it is.

    Args:
        n_clusters: how many centres.
        init: "k-means++", "random" (rows of X), or an array of starting centres.
        n_init: how many starts to try; the one with the lowest inertia is kept. "auto" is 10 for
            random rows, and otherwise 1.
        max_iter: the most steps; 0 only assigns the rows to the starting centres.
        tol: stop once the squared moves sum to this share of the columns' mean variance. With 0, the
            steps go on until no centre moves.
        random_state: seeds the starts.

    Attributes:
        cluster_centers_: a row for each centre.
        labels_: each training row's cluster.
        inertia_curve_: the within-cluster sum of squares at the start and after each of the `n_iter_` steps.
    """

    _learned = "cluster_centers_"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.0,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init = n_clusters, init, n_init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state

    @all_or_nothing
    def fit(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows, and return the model. `y` is ignored."""
        X = features(self, X, fitting=True)
        return self._fit(X, row_weights(sample_weight, len(X)))

    @from_one_fit
    def predict(self, X: Matrix) -> np.ndarray:
        """The index of each row's nearest centre."""
        return self._predict(features(self, X, fitting=False))

    @from_one_fit
    def transform(self, X: Matrix) -> np.ndarray:
        """Each row's distance to each centre."""
        rows = features(self, X, fitting=False)
        require_memory(8 * len(rows) * len(self.cluster_centers_), "a distance for each row and centre")
        origin = self.cluster_centers_.mean(axis=0)
        return like_input(euclidean_distances(rows - origin, self.cluster_centers_ - origin), X)

    @from_one_fit
    def score(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres."""
        X = features(self, X, fitting=False)
        squares = np.square(X - self.cluster_centers_[self._predict(X)]).sum(axis=1)
        return -float(or_ones(row_weights(sample_weight, len(X)), len(X)) @ squares)

    def _fit(self, X: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        k, weights = count("n_clusters", self.n_clusters, 1), or_ones(sample_weight, len(X))
        if k > len(X):
            raise ValueError(f"n_clusters={k} is more than the rows of X (n_samples={len(X)})")
        max_iter, tol = count("max_iter", self.max_iter, 0, MAX_ITERATIONS), number("tol", self.tol, 0)
        scale = weights.max()  # weights near 1 keep the weighted squares in range
        clustering, best = Clustering(X, weights / scale, k), None
        for seed in seeds_of(self.random_state, self._n_starts()):
            centres = self._start(clustering, X, weights, k, seed)
            labels, curve = clustering.lloyd(centres, max_iter, tol * clustering.variance)
            if best is None or curve[-1] < best:
                best = curve[-1]
                self.cluster_centers_, self.labels_, self.inertia_curve_ = centres, labels, curve * scale
        self.inertia_, self.n_iter_ = float(self.inertia_curve_[-1]), len(self.inertia_curve_) - 1
        self.n_features_in_, self._n_features_out = X.shape[1], k
        return self

    def _n_starts(self) -> int:
        if not isinstance(self.init, str):
            return 1
        if self.n_init == "auto":
            return 10 if self.init == "random" else 1
        return count("n_init", self.n_init, 1, MAX_STARTS)

    def _start(
        self, clustering: Clustering, X: np.ndarray, weights: np.ndarray, k: int, seed: int
    ) -> np.ndarray:
        if not isinstance(self.init, str):
            centres = check_array(self.init, dtype=np.float64, order="C", copy=True, input_name="init")
            if centres.shape != (k, X.shape[1]):
                raise ValueError(
                    f"init has shape {centres.shape}; expected a row a cluster, {(k, X.shape[1])}"
                )
            return centres
        if one_of("init", self.init, ("k-means++", "random")) == "k-means++":
            return clustering.plus_plus(seed)
        too_few = np.count_nonzero(weights) < k
        return X[
            np.random.default_rng(seed).choice(len(X), k, replace=bool(too_few), p=weights / weights.sum())
        ]

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return nearest_centres(X, np.ascontiguousarray(self.cluster_centers_, dtype=np.float64))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

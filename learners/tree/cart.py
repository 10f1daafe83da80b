"""Decision trees: split on the feature and threshold that lower the weighted impurity most."""

import math
from typing import ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gymloom.core.checks import LARGEST_COUNT, count, number, one_of
from gymloom.core.seeds import Seed
from gymloom.learners.base import Classifier, Learner, Regressor, from_one_fit
from gymloom.learners.inputs import Matrix, features, or_ones, seed_of, size_or_share
from gymloom.learners.tree._cart import Grower, RankedData, Tree, find_leaves, sum_trees


class DecisionTree(Learner):
    """What the two kinds of tree share."""

    _learned = "tree_"
    _criteria: ClassVar[tuple[str, ...]]
    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    random_state: Seed

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the decrease in impurity."""
        check_is_fitted(self)
        tree = self.tree_
        gains = np.bincount(tree.splits["feature"], tree.gains, tree.n_features)
        return gains / float(gains.sum() or 1)

    @from_one_fit
    def apply(self, X: Matrix) -> np.ndarray:
        """The leaf that each row reaches, as a row of `tree_.values`."""
        X = features(self, X, fitting=False)
        return find_leaves(self.tree_, X, False)

    def get_depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        check_is_fitted(self)
        return self.tree_.depth

    def get_n_leaves(self) -> int:
        """How many leaves the tree has."""
        check_is_fitted(self)
        return self.tree_.n_leaves

    def _rules(self, n_rows: int, n_features: int) -> tuple[str, int, int, int, float, int]:
        """The settings in the form that a Grower takes."""
        if self.max_features is None:
            max_features = n_features
        elif isinstance(self.max_features, str):
            is_root = one_of("max_features", self.max_features, ("sqrt", "log2")) == "sqrt"
            max_features = max(1, int(math.sqrt(n_features) if is_root else math.log2(n_features)))
        else:
            max_features = size_or_share("max_features", self.max_features, n_features)
        return (
            one_of("criterion", self.criterion, self._criteria),
            LARGEST_COUNT if self.max_depth is None else count("max_depth", self.max_depth, 1),
            size_or_share("min_samples_split", self.min_samples_split, n_rows, 2, rounding=math.ceil),
            min(n_rows, size_or_share("min_samples_leaf", self.min_samples_leaf, n_rows, rounding=math.ceil)),
            number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5),
            max_features,
        )

    def _grow(self, X: np.ndarray, targets: np.ndarray, n_outputs: int, weights: np.ndarray | None) -> Self:
        rules, seed = self._rules(*X.shape), seed_of(self.random_state)
        grower = Grower(RankedData(X, targets, n_outputs), *rules)
        return self._adopt(grower.grow(or_ones(weights, len(X)), seed))

    def _adopt(self, tree: Tree) -> Self:
        self.tree_, self.n_features_in_ = tree, tree.n_features
        return self


class DecisionTreeClassifier(Classifier, DecisionTree):
    """A CART tree whose leaves hold class shares. The splits are exact: every threshold is tried.

    Args:
        criterion: "gini" or "entropy".
        max_depth: the most splits on a path; None for no limit.
        min_samples_split: the fewest rows in a node that splits, as a count or a share.
        min_samples_leaf: the fewest rows in a leaf, as a count or a share.
        min_weight_fraction_leaf: the least share of the total weight in a leaf.
        max_features: how many random features a node tries: a count, a share, "sqrt", "log2" or None (all).
        class_weight: "balanced", or a weight for each class.
        random_state: picks those features, and settles ties between features.
    """

    _criteria = ("gini", "entropy")

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        class_weight: str | dict | None = None,
        random_state: Seed = None,
    ) -> None:
        self.criterion, self.max_depth, self.max_features = criterion, max_depth, max_features
        self.min_samples_split, self.min_samples_leaf = min_samples_split, min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.class_weight, self.random_state = class_weight, random_state

    def _fit_encoded(
        self, X: np.ndarray, codes: np.ndarray, n_classes: int, sample_weight: np.ndarray | None = None
    ) -> Self:
        return self._grow(X, codes, n_classes, sample_weight)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return sum_trees([self.tree_], X)

    def _predict_codes(self, X: np.ndarray) -> np.ndarray:
        return find_leaves(self.tree_, X, True)


class DecisionTreeRegressor(Regressor, DecisionTree):
    """A CART tree whose leaves hold means. It takes DecisionTreeClassifier's settings."""

    _criteria = ("squared_error",)

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Seed = None,
    ) -> None:
        self.criterion, self.max_depth, self.max_features = criterion, max_depth, max_features
        self.min_samples_split, self.min_samples_leaf = min_samples_split, min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return self._grow(X, y, 1, sample_weight)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return sum_trees([self.tree_], X)[:, 0]

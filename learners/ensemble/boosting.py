"""AdaBoost: each member is fitted to weights that stress the mistakes of those before it."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from gymloom.core.checks import positive
from gymloom.core.seeds import Seed
from gymloom.learners.base import Classifier, from_one_fit
from gymloom.learners.ensemble.resampled import Ensemble, is_plain_tree
from gymloom.learners.inputs import Matrix, features, or_ones
from gymloom.learners.members import class_shares, fit_weighted, fresh, member_for
from gymloom.learners.tree._cart import Grower, RankedData, boost, sum_trees
from gymloom.learners.tree.cart import DecisionTreeClassifier


class AdaBoostClassifier(Classifier, Ensemble):
    """A weighted vote. A member with weighted error e among K classes gets α = ½ ln((1 − e)/e) + ½ ln(K − 1).

    Boosting stops early at a member that makes no mistake, or that is no better than chance.

    Args:
        estimator: any classifier whose `fit` takes `sample_weight`; a stump unless given.
        n_estimators: the most members.
        learning_rate: multiplies each α.
        random_state: replaces each member's own `random_state`.

    Attributes:
        estimator_weights_: each member's α.
        estimator_errors_: each member's e.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Seed = None,
    ) -> None:
        self.estimator, self.n_estimators = estimator, n_estimators
        self.learning_rate, self.random_state = learning_rate, random_state

    @from_one_fit
    def decision_function(self, X: Matrix) -> np.ndarray:
        """Each class's sum of α; with two classes, Σ α f(x) for f(x) = ±1."""
        votes = self._votes(features(self, X, fitting=False))
        return votes[:, 1] - votes[:, 0] if self._n_classes == 2 else votes

    @from_one_fit
    def staged_predict(self, X: Matrix) -> Iterator[np.ndarray]:
        """Yield the predictions of the first member, the first two, and so on."""
        X, votes = features(self, X, fitting=False), np.zeros(1)
        for index in range(len(self._members)):
            votes = votes + self._votes(X, slice(index, index + 1))
            yield self.classes_[self._winners(votes)]

    def _fit_encoded(
        self, X: np.ndarray, codes: np.ndarray, n_classes: int, sample_weight: np.ndarray | None = None
    ) -> Self:
        template = (
            DecisionTreeClassifier(max_depth=1)
            if self.estimator is None
            else member_for(self, self.estimator)
        )
        rate, seeds = positive("learning_rate", self.learning_rate, 1e6), self._draw_seeds()
        weights = or_ones(sample_weight, len(X))
        total = weights.sum()

        def fit_member(shares: np.ndarray, seed: int) -> tuple[Any, np.ndarray]:
            # Weights that summed to 1 would let a penalty such as LogisticRegression's swamp the data.
            member = fit_weighted(fresh(template, seed), X, codes, shares * total)
            return member, member.predict(X) != codes

        source: Any = fit_member
        if is_plain_tree(template):
            source = Grower(RankedData(X, codes, n_classes), *template._rules(*X.shape))
        present = np.bincount(codes, weights, n_classes) > 0
        members, self.estimator_weights_, self.estimator_errors_ = boost(
            source, weights, int(present.sum()), seeds, rate
        )
        self._keep(template, members, seeds, X.shape[1])
        self._n_classes, self._present = n_classes, present
        return self

    def _votes(self, X: np.ndarray, which: slice = slice(None)) -> np.ndarray:
        members, alphas = self._members[which], np.array(self.estimator_weights_[which], dtype=np.float64)
        if self._has_bare_trees:
            return sum_trees(members, X, alphas)
        codes = np.arange(self._n_classes)
        votes = np.zeros((len(X), self._n_classes))
        for member, alpha in zip(members, alphas, strict=True):
            votes += alpha * class_shares(member, X, codes, soft=False)
        return votes

    def _predict_codes(self, X: np.ndarray) -> np.ndarray:
        return self._winners(self._votes(X))

    def _winners(self, votes: np.ndarray) -> np.ndarray:
        return np.where(self._present, votes, -1).argmax(axis=1)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        """The probabilities for which these votes would minimise the exponential loss."""
        return softmax(np.where(self._present, 2 * self._votes(X), -np.inf), axis=1)

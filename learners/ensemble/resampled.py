"""What bagging, forests and boosting share: many copies of one estimator, each fitted differently."""

from itertools import repeat
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gymloom.core.checks import count
from gymloom.core.seeds import Seed
from gymloom.learners.base import Learner, from_one_fit
from gymloom.learners.inputs import seeds_of
from gymloom.learners.members import fresh
from gymloom.learners.tree._cart import Tree
from gymloom.learners.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor

MAX_MEMBERS = 10**6


def is_plain_tree(estimator: Any) -> bool:
    """Whether the compiled loops do all that this estimator's `fit` would. A subclass may do more."""
    return type(estimator) is DecisionTreeRegressor or (
        type(estimator) is DecisionTreeClassifier and estimator.class_weight is None
    )


class Ensemble(Learner):
    """Members that are plain trees are kept bare, and become estimators only when someone looks."""

    _learned = "_members"
    _members: list[Any]
    _estimators: list[Any]
    estimator_: Any
    n_estimators: int
    random_state: Seed

    @property
    @from_one_fit
    def estimators_(self) -> tuple[Any, ...]:
        """The fitted members, read-only. A classifier's predict positions in `classes_`."""
        check_is_fitted(self)
        if not self._estimators:
            # Boosting may stop early, and leave seeds over.
            self._estimators[:] = map(self._as_estimator, self._members, self._seeds, strict=False)
        return tuple(self._estimators)

    @property
    @from_one_fit
    def feature_importances_(self) -> np.ndarray:
        """The mean of the members' `feature_importances_`, each counting as it does in a prediction."""
        shares = (member.feature_importances_ for member in self.estimators_)
        weights = getattr(self, "estimator_weights_", repeat(1))
        total = np.asarray(sum(weight * share for weight, share in zip(weights, shares, strict=False)))
        return total / (total.sum() or 1)

    @property
    def _has_bare_trees(self) -> bool:
        return isinstance(self._members[0], Tree)

    def _draw_seeds(self) -> list[int]:
        return seeds_of(self.random_state, count("n_estimators", self.n_estimators, 1, MAX_MEMBERS))

    def _keep(self, template: Any, members: list[Any], seeds: list[int], n_features: int) -> None:
        self.estimator_, self.n_features_in_ = template, n_features
        self._members, self._seeds, self._estimators = members, seeds, []

    def _as_estimator(self, member: Any, seed: int) -> Any:
        if not isinstance(member, Tree):
            return member
        estimator = fresh(self.estimator_, seed)._adopt(member)
        if isinstance(estimator, DecisionTreeClassifier):
            estimator.classes_ = np.arange(member.n_outputs)
        return estimator

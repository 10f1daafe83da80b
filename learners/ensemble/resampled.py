"""What bagging, forests and boosting share: many copies of one estimator, each fitted differently."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gymloom.core.checks import count
from gymloom.learners.base import Learner
from gymloom.learners.inputs import Seed, seeds_of
from gymloom.learners.members import MAX_MEMBERS, fresh
from gymloom.learners.tree._cart import Tree
from gymloom.learners.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor, importances


def is_plain_tree(estimator: Any) -> bool:
    """Whether the compiled loops do all that this estimator's `fit` would. A subclass may do more."""
    return type(estimator) is DecisionTreeRegressor or (
        type(estimator) is DecisionTreeClassifier and estimator.class_weight is None
    )


class Ensemble(Learner):
    """Members that are plain trees are kept bare, and become estimators only when someone looks."""

    _learned = "_members"
    _members: list[Any]
    estimator_: Any
    n_estimators: int
    random_state: Seed

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members. A classifier's predict positions in `classes_`."""
        check_is_fitted(self)
        return [
            self._as_estimator(member, seed) for member, seed in zip(self._members, self._seeds, strict=False)
        ]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's mean share of the decrease in impurity, for members that are our trees."""
        check_is_fitted(self)
        if not self._has_bare_trees:
            raise AttributeError("feature_importances_ needs members that are gymloom's decision trees")
        return importances(self._members)

    @property
    def _has_bare_trees(self) -> bool:
        return isinstance(self._members[0], Tree)

    def _draw_seeds(self) -> list[int]:
        return seeds_of(self.random_state, count("n_estimators", self.n_estimators, 1, MAX_MEMBERS))

    def _keep(self, template: Any, members: list[Any], seeds: list[int], n_features: int) -> None:
        self.estimator_, self._members, self._seeds, self.n_features_in_ = (
            template,
            members,
            seeds,
            n_features,
        )

    def _as_estimator(self, member: Any, seed: int) -> Any:
        if not isinstance(member, Tree):
            return member
        estimator = fresh(self.estimator_, seed)._adopt(member)
        if isinstance(estimator, DecisionTreeClassifier):
            estimator.classes_ = np.arange(member.n_outputs)
        return estimator

"""A vote or an average over any members, and what averaging gains."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from gymloom.core.checks import one_of
from gymloom.learners.base import Learner, all_or_nothing, from_one_fit
from gymloom.learners.ensemble.resampled import Ensemble
from gymloom.learners.inputs import Matrix, column, encode, features, targets
from gymloom.learners.members import class_shares, fit_weighted, member_for, n_threads, on_threads
from gymloom.learners.wrapper import copy_input_record, require_probabilities, table


class Committee(Learner):
    """Named members, whose settings a grid search reaches as NAME__SETTING. One set to "drop" is left out."""

    _learned = "estimators_"
    estimators: list[tuple[str, Any]]
    weights: Any
    n_jobs: int | None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings; if `deep`, also each member by name, and its settings."""
        params = super().get_params(deep=False)
        for name, member in self._named().items() if deep else ():
            params[name] = member
            if hasattr(member, "get_params"):
                params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings, members by name, or their settings as NAME__SETTING."""
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & self._named().keys():
            self.estimators = [(name, params.pop(name, member)) for name, member in self.estimators]
        return super().set_params(**params)

    def _named(self) -> dict[str, Any]:
        """The members by name; none if they are malformed, which `fit` reports."""
        try:
            return {name: member for name, member in self.estimators if isinstance(name, str)}
        except TypeError, ValueError:
            return {}

    def _fit_members(self, X: Matrix, y: np.ndarray, sample_weight: Any) -> Self:
        named, reserved = self._named(), self.get_params(deep=False)
        if (
            not named
            or len(named) != len(self.estimators)
            or any("__" in name or name in reserved for name in named)
        ):
            raise ValueError(
                "estimators must be a list of (name, estimator) pairs whose names differ, have no '__' "
                f"and are none of {', '.join(reserved)}"
            )
        weights = np.ones(len(named)) if self.weights is None else np.asarray(self.weights, dtype=np.float64)
        if weights.shape != (len(named),) or not (np.isfinite(weights).all() and weights.min() >= 0):
            raise ValueError(
                f"weights must be {len(named)} numbers of 0 or more, one a member; got {self.weights}"
            )
        kept = {name: member_for(self, member) for name, member in named.items() if member != "drop"}
        weights = weights[[name in kept for name in named]]
        if not weights.any():
            raise ValueError("every member is dropped or has the weight 0")
        for member in kept.values():
            self._check_member(member)
        members = on_threads(
            lambda member: fit_weighted(member, X, y, sample_weight),
            list(kept.values()),
            n_threads(self.n_jobs),
        )
        self.estimators_, self.named_estimators_ = members, Bunch(**dict(zip(kept, members, strict=True)))
        self.member_weights_ = weights
        copy_input_record(members[0], self)
        return self

    def _check_member(self, member: Any) -> None:
        """Refuse a member that this kind of vote cannot use."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        members = [member for member in self._named().values() if hasattr(member, "__sklearn_tags__")]
        tags.input_tags.sparse = all(get_tags(member).input_tags.sparse for member in members)
        return tags


class VotingClassifier(ClassifierMixin, Committee):
    """The class with the most votes; a tie goes to the first.

    Args:
        estimators: (name, classifier) pairs.
        voting: "hard" counts each member's prediction, "soft" averages their probabilities.
        weights: how much each member counts.
        n_jobs: threads to fit the members on.
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        voting: str = "hard",
        weights: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators, self.voting, self.weights, self.n_jobs = estimators, voting, weights, n_jobs

    @all_or_nothing
    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of each member on these rows, and return the model."""
        X, n_rows = table(X)
        self.classes_, codes = encode(column(self, y, n_rows))
        return self._fit_members(X, self.classes_[codes], sample_weight)

    @from_one_fit
    def predict_proba(self, X: Matrix) -> np.ndarray:
        """The mean of the members' probabilities, or with hard voting each class's share of the votes."""
        check_is_fitted(self)
        members = zip(self.estimators_, self.member_weights_, strict=True)
        total: Any = sum(
            w * class_shares(member, X, self.classes_, soft=self.voting == "soft") for member, w in members
        )
        return total / self.member_weights_.sum()

    @from_one_fit
    def predict(self, X: Matrix) -> np.ndarray:
        """Each row's class with the most votes."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def _check_member(self, member: Any) -> None:
        if one_of("voting", self.voting, ("hard", "soft")) == "soft":
            require_probabilities(member, "soft voting")


class VotingRegressor(RegressorMixin, Committee):
    """The weighted mean of the members' predictions. It takes VotingClassifier's settings, less `voting`."""

    def __init__(
        self, estimators: list[tuple[str, Any]], *, weights: Any = None, n_jobs: int | None = None
    ) -> None:
        self.estimators, self.weights, self.n_jobs = estimators, weights, n_jobs

    @all_or_nothing
    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of each member on these rows, and return the model."""
        X, n_rows = table(X)
        return self._fit_members(X, targets(self, y, n_rows), sample_weight)

    @from_one_fit
    def predict(self, X: Matrix) -> np.ndarray:
        """The weighted mean of the members' predictions."""
        check_is_fitted(self)
        return np.average(
            [member.predict(X) for member in self.estimators_], axis=0, weights=self.member_weights_
        )


class ErrorDecomposition(NamedTuple):
    """Mean squared errors, with ensemble_error = member_error − diversity."""

    member_error: float
    ensemble_error: float
    diversity: float


def error_decomposition(ensemble: Any, X: Matrix, y: Any) -> ErrorDecomposition:
    """Split an averaging ensemble's squared error into its members' mean error, less their diversity.

    `ensemble` is a fitted voting, bagging or forest regressor, or a list of fitted regressors. Diversity is
    the members' variance about their mean, so the ensemble is never worse than its average member.
    """
    if isinstance(ensemble, list | tuple):
        members = list(ensemble)
    elif isinstance(ensemble, Ensemble | Committee):
        X = features(ensemble, X, fitting=False) if isinstance(ensemble, Ensemble) else X
        check_is_fitted(ensemble)
        members = list(ensemble.estimators_)
    else:
        members = []
    if not members or not all(map(is_regressor, members)):
        raise TypeError(
            "error_decomposition takes one of gymloom's regression ensembles, or a list of regressors"
        )
    weights = getattr(ensemble, "member_weights_", None)
    predictions = np.array([member.predict(X) for member in members])
    y, mean = targets(ensemble, y, predictions.shape[1]), np.average(predictions, axis=0, weights=weights)

    def spread_about(centre: np.ndarray) -> float:
        return float(np.average(np.square(predictions - centre).mean(axis=1), weights=weights))

    return ErrorDecomposition(spread_about(y), float(np.square(mean - y).mean()), spread_about(mean))

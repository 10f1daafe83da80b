"""Bagging: the mean of members that were each fitted on a bootstrap sample."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from gymloom.core.seeds import Seed
from gymloom.learners.base import Classifier, Regressor
from gymloom.learners.ensemble.resampled import Ensemble, is_plain_tree
from gymloom.learners.inputs import or_ones, size_or_share
from gymloom.learners.members import class_shares, fit_weighted, fresh, member_for, n_threads, on_threads
from gymloom.learners.tree._cart import Grower, RankedData, Resampler, Tree, bag, sum_trees
from gymloom.learners.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor

MAX_DRAWS = 10**8
ROWS_A_TASK = 8192

Metric = Callable[[np.ndarray, np.ndarray], float]


class Bag(Ensemble):
    """The fitting and averaging that bagging and forests share."""

    max_samples: float | None
    bootstrap: bool
    oob_score: bool | Metric
    n_jobs: int | None

    def _template(self) -> Any:
        raise NotImplementedError

    def _output(self, member: Any, X: np.ndarray) -> np.ndarray:
        """A foreign member's prediction, with a column an output."""
        raise NotImplementedError

    def _fit_members(
        self, X: np.ndarray, y: np.ndarray, n_outputs: int, weights: np.ndarray | None
    ) -> Resampler:
        template, seeds, threads = self._template(), self._draw_seeds(), n_threads(self.n_jobs)
        resampler = self._resampler(or_ones(weights, len(X)))

        def fit_member(seed: int) -> Any:
            drawn, member = resampler.draw(seed), fresh(template, seed)
            rows = np.repeat(np.arange(len(X)), drawn.astype(np.intp) if self.bootstrap else drawn > 0)
            return fit_weighted(
                member, X[rows], y[rows], None if self.bootstrap or weights is None else drawn[rows]
            )

        if is_plain_tree(template):
            rules = template._rules(*X.shape)
            members = _grow_trees(RankedData(X, y, n_outputs), rules, resampler, seeds, threads)
        else:
            members = on_threads(fit_member, seeds, threads)
        self._keep(template, members, seeds, X.shape[1])
        self._n_outputs = n_outputs
        return resampler

    def _resampler(self, weights: np.ndarray) -> Resampler:
        n_draws = n_rows = int(np.count_nonzero(weights))
        if self.max_samples is not None:
            n_draws = size_or_share(
                "max_samples", self.max_samples, n_rows, 1, MAX_DRAWS if self.bootstrap else n_rows
            )
        if self.oob_score and not self.bootstrap and n_draws == n_rows:
            raise ValueError("oob_score needs rows left out: set bootstrap=True, or lower max_samples")
        return Resampler(weights, n_draws, self.bootstrap)

    def _mean_output(self, X: np.ndarray) -> np.ndarray:
        if not self._has_bare_trees:
            total = np.zeros((len(X), self._n_outputs))
            for member in self._members:
                total += self._output(member, X)
        elif len(X) > ROWS_A_TASK and (threads := n_threads(self.n_jobs)) > 1:
            parts = np.array_split(X, max(threads, len(X) // ROWS_A_TASK))
            total = np.vstack(on_threads(lambda part: sum_trees(self._members, part), parts, threads))
        else:
            total = sum_trees(self._members, X)
        total /= len(self._members)
        return total

    def _out_of_bag(self, X: np.ndarray, resampler: Resampler) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean output from the members that never saw it, and whether there were any."""
        total, n_judges = np.zeros((len(X), self._n_outputs)), np.zeros(len(X))
        for member, seed in zip(self._members, self._seeds, strict=True):
            unseen = resampler.draw(seed) == 0
            if unseen.any():
                rows = X[unseen]
                total[unseen] += (
                    sum_trees([member], rows) if isinstance(member, Tree) else self._output(member, rows)
                )
                n_judges += unseen
        if np.count_nonzero(n_judges) < 2:
            raise ValueError("too few rows were left out of any sample for oob_score; raise n_estimators")
        if missed := np.count_nonzero(n_judges == 0):
            message = (
                f"{missed} rows were in every member's sample, and oob_score_ skips them; raise n_estimators"
            )
            warnings.warn(message, UserWarning, stacklevel=5)
        return total / np.where(n_judges > 0, n_judges, np.nan)[:, None], n_judges > 0


def _grow_trees(
    data: RankedData, rules: tuple, resampler: Resampler, seeds: list[int], threads: int
) -> list[Tree]:
    size = -(-len(seeds) // threads)
    batches = [seeds[first : first + size] for first in range(0, len(seeds), size)]
    try:
        grown = on_threads(lambda batch: bag(Grower(data, *rules), resampler, batch), batches, threads)
    finally:
        data.abandoned = True  # Ctrl-C reaches only this thread
    return [tree for batch in grown for tree in batch]


class ClassifierBag(Classifier, Bag):
    """A bag whose outputs are class shares."""

    def _fit_encoded(
        self, X: np.ndarray, codes: np.ndarray, n_classes: int, sample_weight: np.ndarray | None = None
    ) -> Self:
        resampler = self._fit_members(X, codes, n_classes, sample_weight)
        if self.oob_score:
            self.oob_decision_function_, judged = self._out_of_bag(X, resampler)
            metric = self.oob_score if callable(self.oob_score) else accuracy_score
            self.oob_score_ = metric(codes[judged], self.oob_decision_function_[judged].argmax(axis=1))
        return self

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._mean_output(X)

    def _output(self, member: Any, X: np.ndarray) -> np.ndarray:
        return class_shares(member, X, np.arange(self._n_outputs))


class RegressorBag(Regressor, Bag):
    """A bag with one output, the predicted number."""

    def _fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        resampler = self._fit_members(X, y, 1, sample_weight)
        if self.oob_score:
            outputs, judged = self._out_of_bag(X, resampler)
            metric = self.oob_score if callable(self.oob_score) else r2_score
            self.oob_prediction_, self.oob_score_ = outputs[:, 0], metric(y[judged], outputs[judged, 0])
        return self

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self._mean_output(X)[:, 0]

    def _output(self, member: Any, X: np.ndarray) -> np.ndarray:
        return member.predict(X)[:, None]


class Bagging(Bag):
    """The settings of both kinds of bagging."""

    _default_member: type

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        bootstrap: bool = True,
        oob_score: bool | Metric = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator, self.n_estimators = estimator, n_estimators
        self.max_samples, self.bootstrap, self.oob_score = max_samples, bootstrap, oob_score
        self.n_jobs, self.random_state = n_jobs, random_state

    def _template(self) -> Any:
        return self._default_member() if self.estimator is None else member_for(self, self.estimator)


class BaggingClassifier(ClassifierBag, Bagging):
    """The mean of the members' probabilities, or of their votes if they have none.

    Args:
        estimator: any classifier; a DecisionTreeClassifier unless given.
        n_estimators: how many members.
        max_samples: the rows drawn for each member, as a count or a share; None for as many as there are.
        bootstrap: draw with replacement, in proportion to the sample weights. Otherwise all rows have the
            same chance, and a member gets their weights.
        oob_score: set `oob_score_`, the accuracy on each row of the members that never saw it. A function
            of (true, predicted) replaces accuracy; it gets the classes as positions in `classes_`.
        n_jobs: threads; the result is the same for any number.
        random_state: seeds the draws, and replaces each member's own `random_state`.
    """

    _default_member = DecisionTreeClassifier


class BaggingRegressor(RegressorBag, Bagging):
    """The mean of the members' predictions. It takes BaggingClassifier's settings; `oob_score_` is R²."""

    _default_member = DecisionTreeRegressor

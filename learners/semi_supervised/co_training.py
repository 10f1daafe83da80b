"""Two classifiers, each on its own view of the rows, that label rows for each other."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils import Tags, get_tags

from gymloom.core.checks import count
from gymloom.core.seeds import Seed
from gymloom.learners.base import Predictor, all_or_nothing
from gymloom.learners.inputs import Matrix, features, seed_of
from gymloom.learners.linear.logistic import LogisticRegression
from gymloom.learners.members import fresh
from gymloom.learners.unlabelled import decode, partial_labels
from gymloom.learners.wrapper import require_probabilities

LEAST_PROBABILITY = 1e-12  # so that two models that are certain and disagree don't rule out every class


class CoTrainingClassifier(Predictor):
    """Each round, both models add their surest picks among the unlabelled rows (y = -1) to one training set.

    It helps where each view is enough to tell the class, and the views are independent given the class:
    a row that is easy for one model is then a random, informative row for the other.

    Args:
        estimator: any classifier with `predict_proba`; a LogisticRegression unless given.
        second_estimator: the second view's, if it differs.
        views: two lists of column positions or names, or two slices; the halves of X unless given.
        pool_size: the random candidates in a round.
        n_per_round: each model's picks in a round. Their classes are drawn at the training set's frequencies.
        max_iter: the most rounds.

    Attributes:
        transduction_: the labels of the last fit, with -1 for rows that were never picked.
        labeled_iter_: the round that labelled each row: 0 for a given label, -1 for none.
    """

    _learned = "estimators_"

    def __init__(
        self,
        estimator: Any = None,
        second_estimator: Any = None,
        *,
        views: Any = None,
        pool_size: int = 75,
        n_per_round: int = 4,
        max_iter: int = 30,
        random_state: Seed = None,
    ) -> None:
        self.estimator, self.second_estimator, self.views = estimator, second_estimator, views
        self.pool_size, self.n_per_round = pool_size, n_per_round
        self.max_iter, self.random_state = max_iter, random_state

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Learn from all the rows, of which the unlabelled have y = -1, and return the model."""
        X = features(self, X, fitting=True)
        classes, codes = partial_labels(self, y, X.shape[0])
        columns = self._columns(X.shape[1])
        views = [X[:, view] for view in columns]
        models = [require_probabilities(fresh(template), "co-training") for template in self._templates()]
        pool_size, max_iter = count("pool_size", self.pool_size, 1), count("max_iter", self.max_iter)
        n_picks = count("n_per_round", self.n_per_round, 1)
        rng = np.random.default_rng(seed_of(self.random_state))
        rounds, self.n_iter_ = np.where(codes >= 0, 0, -1), 0
        while True:
            labelled, unlabelled = np.flatnonzero(codes >= 0), np.flatnonzero(codes < 0)
            for model, view in zip(models, views, strict=True):
                model.fit(view[labelled], classes[codes[labelled]])
            frequencies = np.bincount(codes[labelled]) / len(labelled)
            if not len(unlabelled) or self.n_iter_ == max_iter:
                break
            self.n_iter_ += 1
            pool = rng.choice(unlabelled, min(pool_size, len(unlabelled)), replace=False)
            for model, view in zip(models, views, strict=True):
                if len(pool):
                    rows, labels = _surest(
                        model.predict_proba(view[pool]), rng.multinomial(n_picks, frequencies)
                    )
                    codes[pool[rows]], rounds[pool[rows]] = labels, self.n_iter_
                    pool = np.delete(pool, rows)
        self.classes_, self.transduction_, self.labeled_iter_ = classes, decode(classes, codes), rounds
        self.estimators_, self.views_, self.class_prior_ = models, columns, frequencies
        return self

    def _predict_proba(self, X: Matrix) -> np.ndarray:
        """With independent views a and b, p(y | a, b) is proportional to p(y | a) p(y | b) / p(y)."""
        first, second = (
            np.log(model.predict_proba(X[:, view]) + LEAST_PROBABILITY)
            for model, view in zip(self.estimators_, self.views_, strict=True)
        )
        return softmax(first + second - np.log(self.class_prior_), axis=1)

    def _templates(self) -> tuple[Any, Any]:
        first = LogisticRegression() if self.estimator is None else self.estimator
        return first, first if self.second_estimator is None else self.second_estimator

    def _columns(self, n_features: int) -> list[np.ndarray]:
        positions = np.arange(n_features)
        if self.views is None:
            if n_features < 2:
                raise ValueError(f"two views need at least two columns, and X has n_features={n_features}")
            return np.array_split(positions, 2)
        names = {name: position for position, name in enumerate(getattr(self, "feature_names_in_", ()))}
        problem = f"views must be two non-empty lists or slices of X's {n_features} columns, not {self.views}"
        try:
            columns = [
                positions[view if isinstance(view, slice) else [names.get(entry, entry) for entry in view]]
                for view in self.views
            ]
        except (IndexError, TypeError) as error:
            raise ValueError(problem) from error
        if len(columns) != 2 or not all(map(len, columns)):
            raise ValueError(problem)
        return columns

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = all(get_tags(template).input_tags.sparse for template in self._templates())
        return tags


def _surest(shares: np.ndarray, quotas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Up to each class's quota of the rows most confidently predicted to be in it; and their classes."""
    predicted, ranking = shares.argmax(axis=1), np.argsort(-shares.max(axis=1), kind="stable")
    rows = np.concatenate([ranking[predicted[ranking] == code][:quota] for code, quota in enumerate(quotas)])
    return rows, predicted[rows]

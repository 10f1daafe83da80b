"""What each semi-supervised and shift method gains over its baseline, where its assumption holds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats
from sklearn.neighbors import KNeighborsClassifier

from gymloom import learners
from gymloom.data import load_dataset, load_shift

N_SEEDS = 30
Accuracies = tuple[float, float]


def with_few_labels(method: Any, baseline: Any, dataset: str, n_a_class: int, seed: int) -> Accuracies:
    """Train on 600 rows, of which the baseline sees only the labelled; test on 600 others."""
    X, y = load_dataset(dataset, seed, n_rows=1200)
    known = np.concatenate([np.flatnonzero(y == label)[:n_a_class] for label in np.unique(y)])
    hidden = np.full(600, -1)
    hidden[known] = y[known]
    baseline.fit(X[known], y[known])
    method.fit(X[:600], hidden)
    return baseline.score(X[600:], y[600:]), method.score(X[600:], y[600:])


def under_shift(method: Any, kind: str, seed: int) -> Accuracies:
    shift = load_shift(kind, seed)
    baseline = learners.LogisticRegression().fit(shift.X_source, shift.y_source)
    method.fit(*shift.unlabelled_target())
    return baseline.score(shift.X_target, shift.y_target), method.score(shift.X_target, shift.y_target)


TRIALS: dict[str, Callable[[int], Accuracies]] = {
    "NeighborPropagation": lambda seed: with_few_labels(
        learners.NeighborPropagation(), KNeighborsClassifier(1), "moons", 3, seed
    ),
    "SelfTrainingClassifier": lambda seed: with_few_labels(
        learners.SelfTrainingClassifier(), learners.LogisticRegression(), "blobs", 1, seed
    ),
    "CoTrainingClassifier": lambda seed: with_few_labels(
        learners.CoTrainingClassifier(random_state=seed), learners.LogisticRegression(), "two_views", 2, seed
    ),
    "ImportanceWeighted": lambda seed: under_shift(learners.ImportanceWeighted(), "covariate", seed),
    "PriorShift": lambda seed: under_shift(learners.PriorShift(), "prior", seed),
}


def summarise(name: str) -> tuple[float, float, float, float]:
    """The baseline's and the method's mean accuracy, and the 95% t interval of the paired gain."""
    plain, method = np.transpose([TRIALS[name](seed) for seed in range(N_SEEDS)])
    return plain.mean(), method.mean(), *stats.ttest_rel(method, plain).confidence_interval()


if __name__ == "__main__":
    for name in TRIALS:
        print("{:24} plain {:.1%}, method {:.1%}, gain {:+.1%} to {:+.1%}".format(name, *summarise(name)))

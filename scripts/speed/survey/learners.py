"""Each estimator: `fit`, and then `predict` or `transform` on as many new rows."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from survey.inputs import N_CLASSES, table
from survey.table import Case, Job

from gymloom import learners
from gymloom.data import task_stream
from learners import PEERS

SIZES = (200, 5000), "rows"
SEEDED = {"random_state": 0}
PARTLY_LABELLED = ("SelfTraining", "CoTraining", "Neighbor", "Label", "Importance", "Prior")

# Each builds the same model from either library.
TWINS: dict[str, Callable[[Any], Any]] = {
    "LogisticRegression": lambda lib: lib.LogisticRegression(max_iter=1000),
    "LinearRegression": lambda lib: lib.LinearRegression(),
    "GaussianNB": lambda lib: lib.GaussianNB(),
    "DecisionTreeClassifier": lambda lib: lib.DecisionTreeClassifier(**SEEDED),
    "DecisionTreeRegressor": lambda lib: lib.DecisionTreeRegressor(min_samples_leaf=5, **SEEDED),
    "KMeans": lambda lib: lib.KMeans(N_CLASSES, n_init=5, tol=1e-4, **SEEDED),
    "PCA": lambda lib: lib.PCA(N_CLASSES),
    "GaussianMixture": lambda lib: lib.GaussianMixture(N_CLASSES, n_init=3, reg_covar=0.1, **SEEDED),
    "VotingClassifier": lambda lib: lib.VotingClassifier(
        [("a", lib.LogisticRegression()), ("b", lib.GaussianNB())]
    ),
    "VotingRegressor": lambda lib: lib.VotingRegressor(
        [("a", lib.LinearRegression()), ("b", lib.DecisionTreeRegressor(max_depth=6))]
    ),
    "BaggingClassifier": lambda lib: lib.BaggingClassifier(n_estimators=10, **SEEDED),
    "BaggingRegressor": lambda lib: lib.BaggingRegressor(n_estimators=10, **SEEDED),
    "RandomForestClassifier": lambda lib: lib.RandomForestClassifier(30, **SEEDED),
    "RandomForestRegressor": lambda lib: lib.RandomForestRegressor(10, **SEEDED),
    "AdaBoostClassifier": lambda lib: lib.AdaBoostClassifier(n_estimators=50, **SEEDED),
    "SelfTrainingClassifier": lambda lib: lib.SelfTrainingClassifier(lib.LogisticRegression()),
}
# scikit-learn has no such model, so the baseline is ours around its logistic regression.
WRAPPERS = ("CoTrainingClassifier", "ImportanceWeighted", "PriorShift")


def fitting(build: Callable[[], Any], n_rows: int) -> Job:
    model, (X, y) = build(), table(2 * n_rows)
    if is_regressor(model):
        y = np.sin(X[:, 0]) + X[:, 12] * X[:, 13] / 2 + X[:, 14]
    known = y[:n_rows]
    if type(model).__name__.startswith(PARTLY_LABELLED):
        known = np.where(np.arange(n_rows) < n_rows // 5, known, -1)

    def job() -> object:
        fitted = build().fit(X[:n_rows], known)
        if not hasattr(fitted, "predict"):
            return fitted.transform(X[n_rows:])
        if is_classifier(fitted):
            return float(np.mean(fitted.predict(X[n_rows:]) == y[n_rows:]))
        if is_regressor(fitted):
            return float(1 - np.mean((fitted.predict(X[n_rows:]) - y[n_rows:]) ** 2) / y.var())
        return float(fitted.score(X[n_rows:]))

    return job


def streaming(build: Callable[[], Any], n_rows: int) -> Job:
    data = table(n_rows)
    return lambda: float(learners.run_stream(build(), task_stream(data), ewc=False, memory=100)[-1].mean())


def cases() -> Iterator[Case]:
    warnings.simplefilter("ignore", ConvergenceWarning)

    def case(
        name: str, ours: Callable[[], Any], peer_name: str, peer: Callable[[], Any], job: Any = fitting
    ) -> Case:
        return Case(f"`{name}`", *SIZES, partial(job, ours), peer_name, partial(job, peer))

    for name, build in TWINS.items():
        yield case(name, partial(build, learners), "scikit-learn", partial(build, PEERS))
    for name in WRAPPERS:
        ours, peer = (partial(getattr(learners, name), lib.LogisticRegression()) for lib in (learners, PEERS))
        yield case(name, ours, "with scikit-learn's model", peer)
    spreading = partial(PEERS.LabelSpreading, kernel="knn", n_neighbors=4)
    yield case("NeighborPropagation", learners.NeighborPropagation, "`LabelSpreading`", spreading)
    ours = partial(learners.ContinualMLP, max_iter=5, **SEEDED)
    peer = partial(
        MLPClassifier, (64,), alpha=0, batch_size=16, learning_rate_init=0.003, max_iter=5, **SEEDED
    )
    yield case("ContinualMLP", ours, "`MLPClassifier`", peer)
    yield case("run_stream", ours, "with `MLPClassifier`", peer, streaming)

"""Each query strategy through `ActiveLearner`: 20 questions, after two labels a class."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from skactiveml import pool
from skactiveml.classifier import SklearnClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from survey.inputs import N_CLASSES, table
from survey.table import Case, Job

from gymloom.learners import ActiveLearner
from gymloom.learners.active.names import STRATEGY_NAMES

QUESTIONS = 20
MARGIN = partial(pool.UncertaintySampling, method="margin_sampling"), "clf", LogisticRegression()
# scikit-activeml's nearest strategy, with the name and the kind of the model that it takes. The rest meet margin.
PEERS = {
    "entropy": (partial(pool.UncertaintySampling, method="entropy"), *MARGIN[1:]),
    "margin": MARGIN,
    "least_confident": (partial(pool.UncertaintySampling, method="least_confident"), *MARGIN[1:]),
    "committee": (
        pool.QueryByCommittee,
        "ensemble",
        BaggingClassifier(LogisticRegression(), 5, random_state=0),
    ),
    "cluster": (pool.TypiClust, None, None),
    "farthest": (pool.CoreSet, None, None),
    "random": (pool.RandomSampling, None, None),
}


def first_rows(y: np.ndarray) -> np.ndarray:
    return np.concatenate([np.flatnonzero(y == label)[:2] for label in range(N_CLASSES)])


def ours(strategy: str, n_rows: int) -> Job:
    X, y = table(n_rows)
    start = first_rows(y)

    def job() -> None:
        labeler = ActiveLearner(X, strategy=strategy, random_state=0)
        labeler.teach(start, y[start])
        for _ in range(QUESTIONS):
            rows = labeler.query()
            labeler.teach(rows, y[rows])

    return job


def peer(strategy: str, n_rows: int) -> Job:
    (X, y), (make, keyword, model) = table(n_rows), PEERS.get(strategy, MARGIN)
    models = {keyword: SklearnClassifier(model, classes=range(N_CLASSES), random_state=0)} if keyword else {}
    start = first_rows(y)

    def job() -> None:
        asker, known = make(random_state=0), np.full(n_rows, np.nan)
        known[start] = y[start]
        for _ in range(QUESTIONS):
            rows = asker.query(X, known, **models)
            known[rows] = y[rows]

    return job


def cases() -> Iterator[Case]:
    warnings.filterwarnings("ignore", module="skactiveml")
    for name in STRATEGY_NAMES:
        peer_name = "scikit-activeml" + ("" if name in PEERS else "'s margin")
        yield Case(
            f"Strategy `{name}`", (300, 20_000), "rows", partial(ours, name), peer_name, partial(peer, name)
        )

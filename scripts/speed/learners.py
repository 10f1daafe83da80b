"""The learners against scikit-learn: `fit` and `predict`, on one thread, at equal quality."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import (
    cluster,
    decomposition,
    ensemble,
    linear_model,
    mixture,
    naive_bayes,
    semi_supervised,
    tree,
)
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, log_loss
from threadpoolctl import threadpool_limits
from timing import Row, duration, geometric_mean, race

from gymloom import learners
from gymloom.data import load_dataset

PEER_MODULES = (cluster, decomposition, ensemble, linear_model, mixture, naive_bayes, semi_supervised, tree)
PEERS = SimpleNamespace(
    **{
        name: getattr(module, name)
        for module in PEER_MODULES
        for name in module.__all__
        if name in vars(module)
    }
)
SMALL_REPEATS = 20


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


# Each builds the same model from either library, for k classes. Both k-means stop by scikit-learn's rule.
MODELS: dict[str, Callable[[Any, int, int], Any]] = {
    "logistic": lambda lib, k, seed: lib.LogisticRegression(max_iter=1000),
    "k-means": lambda lib, k, seed: lib.KMeans(k, n_init=1, tol=1e-4, random_state=seed),
    "mixture": lambda lib, k, seed: lib.GaussianMixture(k, random_state=seed),
    "tree": lambda lib, k, seed: lib.DecisionTreeClassifier(random_state=seed),
    "20 trees": lambda lib, k, seed: lib.RandomForestClassifier(20, random_state=seed),
    "50 stumps": lambda lib, k, seed: lib.AdaBoostClassifier(n_estimators=50, random_state=seed),
    "naive Bayes": lambda lib, k, seed: lib.GaussianNB(),
    "regression tree": lambda lib, k, seed: lib.DecisionTreeRegressor(min_samples_leaf=5, random_state=seed),
    "PCA": lambda lib, k, seed: lib.PCA(k, random_state=seed),
    "least squares": lambda lib, k, seed: lib.LinearRegression(),
    "voting": lambda lib, k, seed: lib.VotingClassifier(
        [("a", lib.LogisticRegression()), ("b", lib.GaussianNB())]
    ),
    "self-training": lambda lib, k, seed: lib.SelfTrainingClassifier(lib.LogisticRegression()),
}
CORE = ("logistic", "k-means", "mixture", "tree", "20 trees")
# Where a start is random, the number of steps is too: these are timed over several seeds.
RANDOM_STARTS = ("k-means", "mixture")
LARGE_TARGETS = dict.fromkeys(CORE, 2) | {"50 stumps": 10}


def classes(n: int, d: int, k: int, levels: int | None = None) -> Data:
    """Overlapping Gaussian classes; with `levels`, each column is cut into that many values."""
    X, y = make_classification(
        n + 5000, d, n_informative=min(d, 16), n_redundant=0, n_classes=k, class_sep=1.5, random_state=0
    )
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    if levels:
        X = np.digitize(X, np.linspace(-1, 1, levels - 1)).astype(np.float64)
    return Data(np.ascontiguousarray(X[:n]), y[:n], np.ascontiguousarray(X[n:]), y[n:])


def text(n: int, vocabulary: int, k: int) -> Data:
    """Documents of 60 words with Zipf frequencies, a tenth of them shifted by the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(k, size=n + 1000)
    words = (rng.zipf(1.1, (len(y), 60)) + 1000 * y[:, None] * (rng.random((len(y), 60)) < 0.1)) % vocabulary
    rows = np.repeat(np.arange(len(y), dtype=np.int32), 60)
    X = sparse.csr_array(
        (np.full(words.size, 60**-0.5), (rows, words.ravel().astype(np.int32))), (len(y), vocabulary)
    )
    return Data(X[:n], y[:n], X[n:], y[n:])


def quality(name: str, model: Any, data: Data) -> float:
    """Higher is better: the objective where a model has one, and otherwise the held-out score."""
    if name == "logistic":
        penalty = np.square(model.coef_).sum() / (2 * len(data.y))
        return -(log_loss(data.y, model.predict_proba(data.X)) + penalty)
    if name in RANDOM_STARTS:
        return model.score(data.X)
    if name == "PCA":
        return model.explained_variance_ratio_.sum()
    if is_classifier(model):
        return accuracy_score(data.y_test, model.predict(data.X_test))
    return model.score(data.X_test, data.y_test)


def race_fits(name: str, data: Data, repeats: int = 1) -> tuple[float, float, Any, Any]:
    """The seconds that one fit takes us and the peer, and a fitted model of each."""
    k = len(np.unique(data.y))
    repeats = max(repeats, 5) if name in RANDOM_STARTS else repeats
    y = np.where(np.arange(len(data.y)) % 10, -1, data.y) if name == "self-training" else data.y
    ours, peers = ([MODELS[name](lib, k, seed) for seed in range(repeats)] for lib in (learners, PEERS))

    def fit_all(models: list[Any]) -> None:
        for model in models:
            model.fit(data.X, y)

    times = race(partial(fit_all, ours), partial(fit_all, peers), tries=1)
    if sum(times) < 3:
        times = np.minimum(times, race(partial(fit_all, ours), partial(fit_all, peers))).tolist()
    mine, theirs = (np.array([quality(name, model, data) for model in models]) for models in (ours, peers))
    # Two standard errors allow for the luck of the seeds, where there are several.
    allowed = 2 * np.sqrt((mine.var() + theirs.var()) / repeats)
    allowed += 1e-4 + 0.002 * abs(theirs.mean()) if name in ("logistic", "PCA", *RANDOM_STARTS) else 0.02
    if mine.mean() < theirs.mean() - allowed:
        raise AssertionError(
            f"{name} on {data.X.shape}: quality {mine.mean():.5g}, the peer's {theirs.mean():.5g}"
        )
    return times[0] / repeats, times[1] / repeats, ours[0], peers[0]


def row(work: str, ours: float, peer: float, target: float | None = None) -> Row:
    return Row(work, duration(ours), f"scikit-learn {duration(peer)}", peer / ours, target)


def with_mean(title: str, group: list[Row], target: float) -> Iterator[Row]:
    yield from group
    yield Row(
        f"{title}: geometric mean",
        "",
        "scikit-learn",
        geometric_mean(line.ratio or 0 for line in group),
        target,
    )


def small_fits() -> Iterator[Row]:
    X, y = load_dataset("breast_cancer")
    order = np.random.default_rng(0).permutation(len(y))
    X, y = ((X - X.mean(axis=0)) / X.std(axis=0))[order], y[order]
    data, title = Data(X[:100], y[:100], X[100:], y[100:]), "fit, 100 × 30"
    yield from with_mean(
        title, [row(f"{title}: {name}", *race_fits(name, data, SMALL_REPEATS)[:2]) for name in CORE], 5
    )


def predictions(fitted: dict[str, list[Any]], X: np.ndarray, repeats: int, target: float) -> Iterator[Row]:
    def predict(model: Any) -> None:
        for _ in range(repeats):
            model.predict(X)

    title, group = f"predict, {len(X):,} × {X.shape[1]}", []
    for name, models in fitted.items():
        ours, peer = race(*(partial(predict, model) for model in models))
        group.append(row(f"{title}: {name}", ours / repeats, peer / repeats))
    yield from with_mean(title, group, target)


def large_fits_and_predictions() -> Iterator[Row]:
    data, fitted = classes(50_000, 32, 4), {}
    for name in MODELS:
        ours, peer, *models = race_fits(name, data)
        yield row(f"fit, 50,000 × 32, 4 classes: {name}", ours, peer, LARGE_TARGETS.get(name, 1))
        if name in LARGE_TARGETS:
            fitted[name] = models
    yield from predictions(fitted, data.X, 1, 2)
    yield from predictions(fitted, data.X[:1], 50, 1)


def other_shapes() -> Iterator[Row]:
    """A full covariance needs more rows than columns, so the mixture sits out the wide data."""
    shapes = {
        "wide, 300 × 5,000": (classes(300, 5000, 2), set(LARGE_TARGETS) - {"mixture"}),
        "tall, 200,000 × 4": (classes(200_000, 4, 3), set(LARGE_TARGETS)),
        "10,000 × 32, 50 classes": (classes(10_000, 32, 50), set(LARGE_TARGETS)),
        "50,000 × 32, 3 values a column": (classes(50_000, 32, 4, levels=3), set(LARGE_TARGETS)),
        "sparse text, 500 × 100,000": (text(500, 100_000, 4), {"logistic"}),
    }
    for title, (data, names) in shapes.items():
        for name in filter(names.__contains__, MODELS):
            repeats = 5 if len(data.y) < 1000 else 1  # few rows make one seed's score noisy
            yield row(f"fit, {title}: {name}", *race_fits(name, data, repeats)[:2])


def rows() -> Iterator[Row]:
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield from small_fits()
        yield from large_fits_and_predictions()
        yield from other_shapes()

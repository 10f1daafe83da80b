"""Query-and-refit cycles against scikit-activeml, and a large pool of text."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import UncertaintySampling
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from timing import Row, duration, race, rate

from gymloom.data import load_dataset
from gymloom.learners import ActiveLearner

CYCLES = 100


def our_cycles(X: np.ndarray, y: np.ndarray, start: np.ndarray, accuracy: dict[str, float]) -> None:
    labeler = ActiveLearner(X, strategy="margin", random_state=0)
    labeler.teach(start, y[start])
    for _ in range(CYCLES):
        rows = labeler.query()
        labeler.teach(rows, y[rows])
    accuracy["ours"] = np.mean(labeler.predict() == y)


def peer_cycles(X: np.ndarray, y: np.ndarray, start: np.ndarray, accuracy: dict[str, float]) -> None:
    model = SklearnClassifier(LogisticRegression(), classes=np.unique(y), random_state=0)
    strategy = UncertaintySampling(method="margin_sampling", random_state=0)
    known = np.full(len(y), np.nan)
    known[start] = y[start]
    for _ in range(CYCLES):
        rows = strategy.query(X, known, model)
        known[rows] = y[rows]
    accuracy["peer"] = np.mean(model.fit(X, known).predict(X) == y)


def cycle_rows() -> Iterator[Row]:
    large = make_classification(100_000, 64, n_informative=16, n_classes=4, random_state=0)
    for name, (X, y), target in [
        ("breast cancer", load_dataset("breast_cancer"), 20),
        ("wine", load_dataset("wine"), 20),
        ("digits", load_dataset("digits"), 10),
        ("100,000 × 64", large, 3),
    ]:
        accuracy: dict[str, float] = {}
        work = (scale(X), y, np.unique(y, return_index=True)[1], accuracy)
        ours, peer = race(partial(our_cycles, *work), partial(peer_cycles, *work))
        # One differing query, from the solvers' tolerance, sends the two down different paths.
        assert accuracy["ours"] > accuracy["peer"] - 0.05, (name, accuracy)
        yield Row(
            f"Query-and-refit cycles, margin, {name}",
            f"{rate(CYCLES, ours)}, accuracy {accuracy['ours']:.3f}",
            f"scikit-activeml {rate(CYCLES, peer)}, accuracy {accuracy['peer']:.3f}",
            peer / ours,
            target,
        )


def messages(n: int, n_classes: int = 5) -> tuple[pd.DataFrame, np.ndarray]:
    """Made-up messages of 30 words with Zipf's frequencies; a fifth of the words depend on the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n)
    words = (rng.zipf(1.2, (n, 30)) + 1000 * (1 + y[:, None]) * (rng.random((n, 30)) < 0.2)) % 50_000
    texts = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    return pd.DataFrame({"message": texts, "amount": rng.normal(size=n)}), y


def text_rows() -> Iterator[Row]:
    table, y = messages(100_000)
    start = time.perf_counter()
    labeler = ActiveLearner(table, audit=0.2, random_state=0)
    yield Row("Encoding 100,000 rows of text, once", duration(time.perf_counter() - start))
    waits = []
    for _ in range(200):
        start = time.perf_counter()
        rows = labeler.query()
        waits.append(time.perf_counter() - start)
        labeler.teach(rows, y[rows])
    yield Row(
        "Next question, 100,000 rows of text, slowest of the first 200",
        f"{duration(max(waits))} (first {duration(waits[0])}, median {duration(float(np.median(waits)))})",
        "the limit, 0.5 s",
        0.5 / max(waits),
        1,
    )


def rows() -> Iterator[Row]:
    yield from cycle_rows()
    yield from text_rows()

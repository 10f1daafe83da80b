"""How often the audit's 95% interval covers the accuracy on rows outside the pool.

python scripts/labeling_audit.py
"""

import numpy as np
from labeling_tables import load

from gymloom.learners import ActiveLearner

TABLES = ["magic", "marketing", "optdigits", "penbased", "spambase"]
POOL, RUNS, STOPS = 500, 200, (25, 100, 250)


def run(X: np.ndarray, y: np.ndarray, seed: int) -> list[tuple[bool, float, float]]:
    """At each stop: whether the interval covers the truth, the estimate's error, and the interval's width."""
    pool, outside = np.split(np.random.default_rng(seed).permutation(len(y)), [POOL])
    labeler = ActiveLearner(X[pool], audit=0.2, random_state=seed)
    results = []
    for stop in STOPS:
        while len(labeler.labels) < stop:
            rows = labeler.query(5)
            labeler.teach(rows, y[pool[rows]])
        truth = np.mean(labeler.predict(X[outside]) == y[outside])
        accuracy, low, high, _ = labeler.estimate()
        results.append((low <= truth <= high, accuracy - truth, high - low))
    return results


def main() -> None:
    tables = [load(name) for name in TABLES]
    results = np.array([[run(*table, seed) for seed in range(RUNS)] for table in tables])
    for i, stop in enumerate(STOPS):
        covered, error, width = results[:, :, i].mean(axis=(0, 1))
        worst = results[:, :, i, 0].mean(axis=1).min()
        print(
            f"{stop} labels: covers {covered:.1%} (worst table {worst:.1%}),",
            f"bias {error:+.3f}, width {width:.2f}",
        )


if __name__ == "__main__":
    main()

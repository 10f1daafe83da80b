"""From scores to a batch of open rows that don't repeat one another."""

import numpy as np

from gymloom.learners.active._scores import coverage_gains
from gymloom.learners.active.geometry import squared_distances
from gymloom.learners.active.pool import Pool

SHORTLIST = 4  # rows considered for each place in a batch
SAMPLE = 256  # rows that stand for a large pool in `cover`


def draw(pool: Pool, n: int) -> np.ndarray:
    """Up to n open rows at random."""
    rows = pool.open.nonzero()[0]
    if n == 1:
        return rows[int(pool.rng.random() * len(rows)), None]
    return pool.rng.choice(rows, min(n, len(rows)), replace=False)


def top(pool: Pool, scores: np.ndarray, n: int) -> np.ndarray:
    """Up to n open rows with the highest scores, best first. Ties are broken at random."""
    if n == 1:
        scores = np.where(pool.open, scores, -np.inf)
        tied = (scores == scores[scores.argmax()]).nonzero()[0]
        return tied if len(tied) == 1 else tied[pool.rng.integers(len(tied)), None]
    rows = pool.open.nonzero()[0]
    if n < len(rows):
        rows = rows[scores[rows] >= np.partition(scores[rows], -n)[-n]]
    rows = pool.rng.permutation(rows)
    return rows[np.argsort(-scores[rows], kind="stable")[:n]]


def spread(pool: Pool, scores: np.ndarray, n: int) -> np.ndarray:
    """The best row, then of the next best, each time the one farthest from those chosen."""
    if n == 1:
        return top(pool, scores, 1)
    rows = top(pool, scores, SHORTLIST * n)
    points = pool.matrix[rows]
    distances = squared_distances(points, points)
    np.fill_diagonal(distances, -1)
    chosen, nearest = [0], distances[0]
    while len(chosen) < n:
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return rows[chosen]


def cover(pool: Pool, n: int, weights: np.ndarray, merit: np.ndarray | None = None) -> np.ndarray:
    """Greedily, the rows that most raise the weighted similarity of rows to their nearest labelled one.

    A row's gain is multiplied by its `merit`.
    """
    geometry = pool.geometry
    if geometry.is_small:
        rows, similarity = geometry.references, geometry.similarity_of_references
        # Only open rows count: choosing labels near the audit rows would flatter the estimate.
        covered, weights = geometry.covered(pool.taken), weights * pool.open
    else:
        rows, weights = _weighted_sample(pool, weights)
        similarity, covered = geometry.among(rows, pool.taken)
    available, factor = pool.open[rows], 1.0 if merit is None else merit[rows]
    chosen = []
    while True:
        best = np.where(available, factor * coverage_gains(similarity, covered, weights), -1).argmax()
        chosen.append(best)
        if len(chosen) == n:
            return rows[chosen]
        available[best] = False
        covered = np.maximum(covered, similarity[:, best])


def _weighted_sample(pool: Pool, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Open rows drawn in proportion to their weights, and the weight that each then stands for."""
    rows = top(pool, (weights + 1e-12) / pool.rng.exponential(size=len(weights)), SAMPLE)
    return rows, np.maximum(weights[rows], weights.sum(where=pool.open) / SAMPLE)

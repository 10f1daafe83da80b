"""From scores to a batch of open rows that don't repeat one another."""

import numpy as np

from gymloom.learners.active._scores import coverage_gains
from gymloom.learners.active.geometry import N_REFERENCES, squared_distances
from gymloom.learners.active.pool import Pool

SHORTLIST = 4  # rows considered for each place in a batch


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


def candidates(pool: Pool, weights: np.ndarray | None) -> np.ndarray:
    """All of a small pool. Of a large one, open rows at random and those with the highest weights."""
    if pool.geometry.is_small:
        return pool.geometry.references
    rows = draw(pool, N_REFERENCES // 2)
    return rows if weights is None else np.union1d(rows, top(pool, weights, N_REFERENCES // 2))


def cover(pool: Pool, n: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Greedily, the rows that most raise the weighted similarity of rows to their nearest labelled one."""
    geometry = pool.geometry
    rows = candidates(pool, weights)
    similarity = geometry.similarity_of_references if geometry.is_small else geometry.similarity(rows)
    covered = geometry.covered(pool.taken)
    of_references = np.ones(len(covered)) if weights is None else weights[geometry.references]
    available = pool.open[rows]
    chosen = []
    for _ in range(n):
        gains = coverage_gains(similarity, covered, of_references)
        best = np.where(available, gains, -1).argmax()
        chosen.append(best)
        available[best] = False
        covered = np.maximum(covered, similarity[:, best])
    return rows[chosen]

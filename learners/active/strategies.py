"""The query strategies. Each is a function `(pool, n)` that returns n of the pool's open rows."""

from collections.abc import Callable

import numpy as np

from gymloom.learners import KMeans
from gymloom.learners.active import _scores
from gymloom.learners.active.geometry import squared_distances, squared_norms
from gymloom.learners.active.model import default_learner
from gymloom.learners.active.names import STRATEGY_NAMES
from gymloom.learners.active.pool import Pool
from gymloom.learners.active.selection import cover, draw, spread

Strategy = Callable[[Pool, int], np.ndarray]

COMMITTEE_SIZE = 5
MOST_CLUSTERS = 128
LABELS_TO_TRUST = 50


def entropy(pool: Pool, n: int) -> np.ndarray:
    """The rows whose predicted classes have the most entropy."""
    return spread(pool, _scores.entropy(pool.proba), n)


def margin(pool: Pool, n: int) -> np.ndarray:
    """The rows whose two likeliest classes are closest."""
    return spread(pool, pool.doubt, n)


def least_confident(pool: Pool, n: int) -> np.ndarray:
    """The rows whose likeliest class is least likely."""
    return spread(pool, -_scores.confidence(pool.proba), n)


def committee(pool: Pool, n: int) -> np.ndarray:
    """The rows on which reweighted copies of a logistic model disagree most, by their votes' entropy."""
    if pool.n_classes < 2:
        return draw(pool, n)
    X, codes = pool.matrix[pool.trained], pool.codes[pool.trained]
    votes, everyone = np.zeros((len(pool.codes), pool.n_classes)), np.arange(len(pool.codes))
    member = default_learner()
    # Exponential weights are a bootstrap that never leaves a class out.
    for weights in pool.rng.exponential(size=(COMMITTEE_SIZE, len(codes))):
        member._fit_encoded(X, codes, pool.n_classes, weights)
        votes[everyone, member._predict_proba(pool.matrix).argmax(axis=1)] += 1 / COMMITTEE_SIZE
    return spread(pool, _scores.entropy(votes) + 1e-6 * pool.doubt, n)


def cluster(pool: Pool, n: int) -> np.ndarray:
    """The central rows of the largest k-means clusters without a label, for k = labels so far + n."""
    geometry, taken = pool.geometry, pool.taken
    embedding = geometry.embedding
    k = min(len(taken) + n, MOST_CLUSTERS, len(geometry.references))
    means = KMeans(k, random_state=int(pool.rng.integers(2**31)))
    centres = means._fit(embedding[geometry.references]).cluster_centers_
    sizes = np.bincount(means.labels_, minlength=k)
    labels = np.bincount(squared_distances(embedding[taken], centres).argmin(axis=1), minlength=k)
    neediest = np.lexsort((-sizes, labels, sizes == 0))
    chosen, available = np.empty(n, dtype=np.intp), pool.open.copy()
    for i in range(n):
        distances = squared_norms(embedding - centres[neediest[i % k]])
        chosen[i] = np.where(available, distances, np.inf).argmin()
        available[chosen[i]] = False
    return chosen


def density(pool: Pool, n: int) -> np.ndarray:
    """Uncertainty times a mixture's density, which passes over outliers."""
    return spread(pool, pool.doubt * pool.geometry.density, n)


def farthest(pool: Pool, n: int) -> np.ndarray:
    """Greedy k-centre: each time, the row farthest from every labelled one."""
    taken, available = pool.taken, pool.open.copy()
    for _ in range(n):
        distances = np.where(available, pool.geometry.nearest_of_all.to(taken), -1)
        row = distances.argmax() if len(taken) else draw(pool, 1)[0]
        taken, available[row] = np.append(taken, row), False
    return taken[-n:]


def coverage(pool: Pool, n: int) -> np.ndarray:
    """The rows that most raise the pool's mean similarity to its nearest labelled row."""
    return cover(pool, n, np.ones(len(pool.codes)))


def uncertain_coverage(pool: Pool, n: int) -> np.ndarray:
    """Coverage in which each row of the pool counts by its uncertainty."""
    return cover(pool, n, pool.doubt)


def random(pool: Pool, n: int) -> np.ndarray:
    """Any rows: the baseline."""
    return draw(pool, n)


def auto(pool: Pool, n: int) -> np.ndarray:
    """Coverage at first; as the model earns trust, rows in doubt that resemble many others in doubt."""
    doubt = pool.doubt ** min(1, len(pool.trained) / LABELS_TO_TRUST)
    return cover(pool, n, doubt**2, merit=doubt)


STRATEGIES: dict[str, Strategy] = {name: globals()[name] for name in STRATEGY_NAMES}

"""Drawing from a mixture of Gaussians."""

import numpy as np

from gymloom.core.checks import count
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed
from gymloom.learners.inputs import seed_of


def draw(
    n_samples: int, shares: np.ndarray, means: np.ndarray, covariances: np.ndarray, random_state: Seed
) -> tuple[np.ndarray, np.ndarray]:
    """Return rows, and the Gaussian that each came from. `covariances` holds matrices or their diagonals."""
    n = count("n_samples", n_samples, 1)
    require_memory(24 * n * means.shape[1], f"a sample of {n:,} rows")
    rng = np.random.default_rng(seed_of(random_state))
    sources = rng.choice(len(shares), n, p=shares / shares.sum())
    X = rng.standard_normal((n, means.shape[1]))
    for k, covariance in enumerate(covariances):
        rows = sources == k
        spread = (
            X[rows] * np.sqrt(covariance)
            if covariance.ndim == 1
            else X[rows] @ np.linalg.cholesky(covariance).T
        )
        X[rows] = means[k] + spread
    return X, sources

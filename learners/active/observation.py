"""What a policy sees: the same few numbers for any table, computed from bought labels alone."""

import math

import numpy as np

from gymloom.learners.active import _scores
from gymloom.learners.active.pool import Pool
from gymloom.learners.active.selection import draw

POOL_FEATURES = (
    "labels",
    "classes",
    "labels_per_class",
    "balance",
    "doubt",
    "close_calls",
    "fit",
    "coverage",
)
ROW_FEATURES = ("doubt", "entropy", "covered", "coverage_gain", "class_share")
N_STATES = 24


def observation_size(n_candidates: int) -> int:
    return len(POOL_FEATURES) + n_candidates * len(ROW_FEATURES)


def pool_features(pool: Pool) -> np.ndarray:
    """POOL_FEATURES, each from 0 to 1."""
    n_labels, n_classes = len(pool.trained), pool.n_classes
    if not n_labels:
        return np.array([0, 0, 0, 0, 1, 1, 0, 0], dtype=np.float32)
    codes, doubt, covered = pool.codes[pool.trained], pool.doubt, pool.geometry.covered(pool.trained)
    features = [
        n_labels / (n_labels + 25),
        1 - 1 / math.sqrt(n_classes),
        n_labels / (n_labels + 5 * n_classes),
        min(np.bincount(codes).tolist()) * n_classes / n_labels,
        doubt.sum() / len(doubt),
        np.count_nonzero(doubt > 0.8) / len(doubt),
        pool.proba[pool.trained, codes].sum() / n_labels,
        covered.sum() / len(covered),
    ]
    return np.array(features, dtype=np.float32)


def pool_state(pool: Pool) -> int:
    """One of N_STATES: four levels of labels for each class, three of doubt, and two classes or more."""
    per_class = len(pool.trained) / max(pool.n_classes, 1)
    doubt = float(pool.doubt.sum()) / len(pool.doubt)
    stage = (per_class >= 2) + (per_class >= 4) + (per_class >= 10)
    return 6 * stage + 2 * ((doubt > 0.3) + (doubt > 0.55)) + (pool.n_classes > 2)


def offer(pool: Pool, n_candidates: int) -> tuple[np.ndarray, np.ndarray]:
    """Random open rows, and POOL_FEATURES followed by each one's ROW_FEATURES (0 past the last row)."""
    rows = draw(pool, n_candidates)
    features = np.zeros((n_candidates, len(ROW_FEATURES)), dtype=np.float32)
    if len(rows):
        geometry, proba = pool.geometry, pool.proba[rows]
        covered = geometry.covered(pool.taken)
        gains = _scores.coverage_gains(geometry.similarity(rows), covered, pool.doubt[geometry.references])
        shares = np.bincount(pool.codes[pool.trained], minlength=1) / max(len(pool.trained), 1)
        features[: len(rows)] = np.column_stack(
            [
                pool.doubt[rows],
                _scores.entropy(proba) / math.log2(max(pool.n_classes, 2)),
                geometry.among(rows, pool.taken)[1],
                gains / (gains.max() or 1),
                shares[proba.argmax(axis=1)],
            ]
        )
    return rows, np.concatenate([pool_features(pool), features.ravel()]).clip(0, 1)

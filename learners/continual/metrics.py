"""The four usual summaries of a task-by-task matrix."""

import numpy as np
from numpy.typing import ArrayLike


def continual_metrics(R: ArrayLike, baseline: ArrayLike | None = None) -> dict[str, float | None]:
    """Final accuracy, backward transfer, forward transfer and forgetting.

    `R[i][j]` is the score on task j after training on task i, and `baseline[j]` the score before any training.
    A missing entry is NaN or None, or is left off the end of its row. A metric that needs one is None.
    """
    scores = _square(R)
    final, learned = scores[-1], np.diag(scores)
    peaks = np.array([scores[task:-1, task].max() for task in range(len(scores) - 1)])
    untrained = np.full(len(scores), np.nan) if baseline is None else np.asarray(baseline, dtype=float)
    if untrained.shape != final.shape:
        raise ValueError(
            f"baseline needs one score for each of {len(scores)} tasks, got shape {untrained.shape}"
        )
    return {
        "accuracy": _mean(final),
        "backward_transfer": _mean((final - learned)[:-1]),
        "forward_transfer": _mean(np.diag(scores, 1) - untrained[1:]),
        "forgetting": _mean(peaks - final[:-1]),
    }


def _square(R: ArrayLike) -> np.ndarray:
    rows = [np.asarray(row, dtype=float) for row in (R if isinstance(R, list | tuple) else np.atleast_1d(R))]
    if not rows or any(row.ndim != 1 or not i < len(row) <= len(rows) for i, row in enumerate(rows)):
        raise ValueError("R must be a square matrix, or its lower triangle: a row and a column for each task")
    scores = np.array([np.pad(row, (0, len(rows) - len(row)), constant_values=np.nan) for row in rows])
    if np.isinf(scores).any():
        raise ValueError("R holds an infinite score; mark a missing one with NaN")
    return scores


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) and not np.isnan(values).any() else None

"""Statistics of scores. Each takes a `(runs, tasks)` array, so it serves results from anywhere."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gymloom.core.checks import number
from gymloom.core.seeds import Seed, resolve_seed

RESAMPLES = 2000
_BLOCK = 2**22  # scores resampled at a time


def _table(scores: ArrayLike) -> np.ndarray:
    table = np.asarray(scores, np.float64)
    if table.ndim not in (1, 2) or table.size == 0:
        raise ValueError(f"scores must have the shape (runs, tasks) or (runs,), not {table.shape}")
    if not np.isfinite(table).all():
        raise ValueError("scores must be finite; leave out the runs that failed")
    return table.reshape(len(table), -1)


def _iqm(tables: np.ndarray) -> np.ndarray:
    ordered = np.sort(tables.reshape(*tables.shape[:-2], -1))
    cut = ordered.shape[-1] // 4
    return ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1)


def iqm(scores: ArrayLike) -> float:
    """The interquartile mean: the mean of the middle half of all the scores."""
    return float(_iqm(_table(scores)))


def mean(scores: ArrayLike) -> float:
    """The mean of all the scores."""
    return float(_table(scores).mean())


def median(scores: ArrayLike) -> float:
    """The median over tasks of each task's mean."""
    return float(_OF_MANY[median](_table(scores)))


def optimality_gap(scores: ArrayLike) -> float:
    """How far normalised scores fall short of 1, on average."""
    return float(_OF_MANY[optimality_gap](_table(scores)))


# The same, over the last two axes of a stack of tables.
_OF_MANY: dict[Any, Callable[[np.ndarray], np.ndarray]] = {
    iqm: _iqm,
    mean: lambda tables: tables.mean(axis=(-2, -1)),
    median: lambda tables: np.median(tables.mean(axis=-2), axis=-1),
    optimality_gap: lambda tables: np.maximum(1 - tables, 0).mean(axis=(-2, -1)),
}


def interval(
    scores: ArrayLike,
    statistic: Callable[[np.ndarray], Any] = iqm,
    *,
    confidence: float = 0.95,
    seed: Seed = 0,
) -> tuple[float, float]:
    """A confidence interval `(low, high)` for `statistic`, from resampling whole runs.

    A percentile bootstrap is too narrow on few runs. Each side here is the widest of three: a t interval on
    the bootstrap's standard error, a studentised bootstrap, and the percentiles stretched as t stretches the
    normal. The last two follow the skew of the scores and of the statistic. One run gives `(-inf, inf)`.
    """
    table, tail = _table(scores), (1 - number("confidence", confidence, 0.5, 0.9999)) / 2
    n, centre = len(table), float(statistic(table))
    if n < 2:
        return -np.inf, np.inf
    if (table == table[0]).all():
        return centre, centre
    of_many = _OF_MANY.get(statistic, lambda tables: np.array([statistic(one) for one in tables]))
    rng, estimates, spreads = np.random.default_rng(resolve_seed(seed)), [], []
    size = max(1, _BLOCK // table.size)
    for done in range(0, RESAMPLES, size):
        resampled = table[rng.integers(n, size=(min(size, RESAMPLES - done), n))]
        estimates.append(of_many(resampled))
        spreads.append(_spread(resampled))
    errors, shrinkage = np.concatenate(estimates) - centre, np.concatenate(spreads) / _spread(table)

    error = np.sqrt(np.mean(errors**2))
    reach = special.stdtrit(n - 1, 1 - tail) * error * np.sqrt(n / (n - 1))
    # A resample of nearly tied runs has next to no spread, and would stretch the interval without limit.
    below, above = np.quantile(errors / np.maximum(shrinkage, 0.25), [tail, 1 - tail])
    lowest, highest = np.quantile(errors, [tail, 1 - tail]) * reach / (special.ndtri(1 - tail) * error or 1)
    return centre - float(max(reach, above, -lowest)), centre + float(max(reach, -below, highest))


def _spread(tables: np.ndarray) -> np.ndarray:
    return np.sqrt(tables.var(axis=-2).mean(axis=-1))


def mean_reach(samples: np.ndarray) -> np.ndarray:
    """Half the width of the 95% t interval of the mean over the first axis; NaN for one sample."""
    n = len(samples)
    if n < 2:
        return np.full(samples.shape[1:], np.nan)
    return special.stdtrit(n - 1, 0.975) * (samples - samples[0]).std(axis=0, ddof=1) / np.sqrt(n)


def performance_profile(scores: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """The share of all scores above each threshold."""
    ordered = np.sort(_table(scores), axis=None)
    return 1 - np.searchsorted(ordered, thresholds, side="right") / len(ordered)


def probability_of_improvement(a: ArrayLike, b: ArrayLike) -> float:
    """The chance that a run of `a` beats a run of `b` on a task drawn at random. A tie counts half."""
    a, b = _table(a), _table(b)
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"both must have the same tasks, not {a.shape[1]} and {b.shape[1]}")
    wins = [
        np.searchsorted(theirs, ours, "left") + np.searchsorted(theirs, ours, "right")
        for ours, theirs in zip(a.T, np.sort(b.T), strict=True)
    ]
    return float(np.mean(wins) / (2 * len(b)))


def paired_p_value(differences: np.ndarray) -> float:
    """Two-sided, by a t test on each seed's difference.

    Exact scores are often solved-or-not, far from normal, and may differ by the same amount in every seed.
    So the p-value is also at least the chance of such a t between two agents whose scores are coin flips.
    """
    n, size = len(differences), np.abs(differences).max(initial=0)
    if n < 2 or size < 1e-12:
        return 1.0
    t = abs(differences.mean()) / max(differences.std(ddof=1), 1e-15 * size) * np.sqrt(n)
    coin_t, chances = _coin_flip_t(n)
    return float(min(1, max(2 * special.stdtr(n - 1, -t), chances[coin_t >= t * (1 - 1e-9)].sum())))


@cache
def _coin_flip_t(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Each |t| that n differences of coin flips can give, and its chance. Past 100, t's own law is as good."""
    wins, losses = np.nonzero(np.add.outer(*[np.arange(n + 1 if n <= 100 else 0)] * 2) <= n)
    ties = n - wins - losses
    ways = special.gammaln(n + 1) - special.gammaln([wins + 1, losses + 1, ties + 1]).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.abs(wins - losses) * np.sqrt((n - 1) / (n * (wins + losses) - (wins - losses) ** 2))
    return np.nan_to_num(t), np.exp(ways + (ties - 2 * n) * np.log(2))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's adjustment: the chance of any false claim among them stays at the level that they are held to."""
    p = np.asarray(p_values, np.float64)
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted

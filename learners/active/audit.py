"""Accuracy measured on rows that were drawn at random and never trained on."""

import math
from typing import NamedTuple

from scipy.special import betaincinv


class Estimate(NamedTuple):
    """The share of `n` audit rows predicted correctly, and its 95% interval. NaN while `n` is 0."""

    accuracy: float
    low: float
    high: float
    n: int


def estimate_accuracy(correct: int, n: int) -> Estimate:
    """Clopper and Pearson's interval, which covers at least 95% at every accuracy and sample size."""
    low = float(betaincinv(correct, n - correct + 1, 0.025)) if correct else 0.0
    high = float(betaincinv(correct + 1, n - correct, 0.975)) if correct < n else 1.0
    return Estimate(correct / n if n else math.nan, low, high, n)


def audits_due(share: float, n_labelled: int, n_questions: int) -> list[bool]:
    """Which of the next questions are audits. The count of labels decides, so a skip or a restart can't."""
    owed = [math.floor(share * n + 1e-9) for n in range(n_labelled, n_labelled + n_questions + 1)]
    return [owed[i + 1] > owed[i] for i in range(n_questions)]

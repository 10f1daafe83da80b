"""Using any estimator inside another."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from gymloom.core.checks import count
from gymloom.learners.inputs import Matrix


def fresh(estimator: Any, seed: int | None = None) -> Any:
    """An unfitted copy. A seed replaces every `random_state` in it."""
    member = clone(estimator)
    if seed is not None:
        member.set_params(
            **{key: seed for key in member.get_params() if key.split("__")[-1] == "random_state"}
        )
    return member


def member_for(owner: Any, estimator: Any) -> Any:
    """An unfitted copy, once it is known to be of its owner's kind: a classifier, or a regressor."""
    kind = get_tags(owner).estimator_type
    member = fresh(estimator)
    if get_tags(member).estimator_type != kind:
        raise TypeError(f"{type(member).__name__} is not a {kind}, so {type(owner).__name__} cannot use it")
    return member


def weight_argument(estimator: Any) -> str | None:
    """The name under which `fit` takes sample weights, if it does. A pipeline hands them to its last step."""
    if isinstance(estimator, Pipeline):
        if get_config()["enable_metadata_routing"]:  # each step has then said whether it wants them
            return "sample_weight"
        name, last = estimator.steps[-1]
        inner = weight_argument(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def fit_weighted(estimator: Any, X: Matrix, y: np.ndarray, weights: np.ndarray | None) -> Any:
    """Fit, with the sample weights if there are any."""
    if weights is None:
        return estimator.fit(X, y)
    if (argument := weight_argument(estimator)) is None:
        raise TypeError(f"{type(estimator).__name__}.fit takes no sample_weight, which is needed here")
    return estimator.fit(X, y, **{argument: weights})


def class_shares(member: Any, X: Matrix, classes: np.ndarray, *, soft: bool = True) -> np.ndarray:
    """A member's probabilities over all of `classes`, some of which it may not have seen; or its vote."""
    if soft and hasattr(member, "predict_proba"):
        known = member.predict_proba(X)
        if known.shape[1] == len(classes):
            return known
        shares = np.zeros((len(known), len(classes)))
        shares[:, np.searchsorted(classes, member.classes_)] = known
        return shares
    votes = np.searchsorted(classes, member.predict(X))
    shares = np.zeros((len(votes), len(classes)))
    shares[np.arange(len(votes)), votes] = 1
    return shares


def n_threads(n_jobs: int | None) -> int:
    """None is one thread, and -1 is one for each core."""
    if n_jobs is None:
        return 1
    if count("n_jobs", n_jobs, -1024, 1024) == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one thread, or -1 for all cores")
    return effective_n_jobs(int(n_jobs))


def on_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """`work` on each item, in order. An error or Ctrl-C drops the items that have not started."""
    if min(threads, len(items)) == 1:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)

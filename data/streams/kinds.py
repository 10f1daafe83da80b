"""The ways to make several tasks out of one dataset. Each yields a name, the rows and a transform a task."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from gymloom.data.streams.images import multiplied, permuted, rotation
from gymloom.data.streams.task import Parts

Variants = Iterator[tuple[str, Parts, Any]]
Rng = np.random.Generator

RAREST_SHARE = 0.1  # of the commonest class's, under prior shift
MOST_ROWS_FOR_AXIS = 1000


def permuted_tasks(parts: Parts, classes: np.ndarray, n: int, rng: Rng) -> Variants:
    """Each task after the first shuffles the features in its own way."""
    yield "original", parts, None
    for task in range(1, n):
        yield f"permutation {task}", parts, partial(permuted, rng.permutation(parts.train.X[0].size))


def rotated_tasks(parts: Parts, classes: np.ndarray, n: int, rng: Rng) -> Variants:
    """Angles evenly spaced from 0 up to half a turn, which is left out: it would make a 6 a 9."""
    for degrees in np.linspace(0, 180, n, endpoint=False):
        yield f"turned {degrees:.3g}°", parts, partial(multiplied, rotation(parts.train.X.shape[1:], degrees))


def split_tasks(parts: Parts, classes: np.ndarray, n: int, rng: Rng) -> Variants:
    """The classes in order, shared out among the tasks."""
    if n > len(classes):
        raise ValueError(
            f"a split stream can't have more tasks than classes: {n} tasks, {len(classes)} classes"
        )
    for own in np.array_split(classes, n):
        name = "classes " + (", ".join(map(str, own)) if len(own) <= 3 else f"{own[0]} to {own[-1]}")
        yield name, Parts(*(part.where((part.y >= own[0]) & (part.y <= own[-1])) for part in parts)), None


def covariate_tasks(parts: Parts, classes: np.ndarray, n: int, rng: Rng) -> Variants:
    """Slices along the first principal axis. Rows are picked by x alone, so p(y | x) stays."""
    flat = [part.X[part.rows].reshape(len(part.rows), -1) for part in parts]
    sample = flat[0][:MOST_ROWS_FOR_AXIS]
    axis = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][0]
    along = [X @ axis for X in flat]
    edges = np.quantile(along[0], np.arange(1, n) / n)
    slices = [edges.searchsorted(places) for places in along]
    for task in range(n):
        chosen = (part.where(own == task) for part, own in zip(parts, slices, strict=True))
        yield f"region {task}", Parts(*chosen), None


def prior_tasks(parts: Parts, classes: np.ndarray, n: int, rng: Rng) -> Variants:
    """Each task thins the classes by a ramp of shares, which moves round. p(x | y) stays."""
    ramp, codes = (
        np.geomspace(1, RAREST_SHARE, len(classes)),
        [classes.searchsorted(part.y) for part in parts],
    )
    for task in range(n):
        shares = np.roll(ramp, task * max(1, len(classes) // n))
        chosen = (
            part.where(rng.random(len(own)) < shares[own]) for part, own in zip(parts, codes, strict=True)
        )
        yield f"mostly {classes[shares.argmax()]}", Parts(*chosen), None


def concept_tasks(parts: Parts, classes: np.ndarray, n: int, rng: Rng) -> Variants:
    """The same inputs. At each change, half the classes (at least two) pass their labels round."""
    labels, codes = classes.copy(), [classes.searchsorted(part.y) for part in parts]
    for task in range(n):
        relabelled = (part._replace(y=labels[own]) for part, own in zip(parts, codes, strict=True))
        yield f"concept {task}", Parts(*relabelled), None
        moved = rng.permutation(len(classes))[: max(2, len(classes) // 2)]
        labels[moved] = np.roll(labels[moved], 1)


STREAMS: dict[str, Callable[[Parts, np.ndarray, int, Rng], Variants]] = {
    "permuted": permuted_tasks,
    "rotated": rotated_tasks,
    "split": split_tasks,
    "covariate": covariate_tasks,
    "prior": prior_tasks,
    "concept": concept_tasks,
}

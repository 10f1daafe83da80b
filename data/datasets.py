"""Small datasets by name, with no download: those that ship inside scikit-learn, and seeded generators."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn import datasets

from gymloom.core.checks import count, one_of
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed, resolve_seed

Dataset = tuple[np.ndarray, np.ndarray]


class Shift(NamedTuple):
    """Rows from where a model is trained, and rows from where it is used."""

    X_source: np.ndarray
    y_source: np.ndarray
    X_target: np.ndarray
    y_target: np.ndarray

    def unlabelled_target(self) -> Dataset:
        """All rows in one X, with the label -1 on the target's: what a shift model's `fit` takes."""
        hidden = np.full(len(self.X_target), -1)
        return np.vstack([self.X_source, self.X_target]), np.concatenate([self.y_source, hidden])


def _moons(n: int, seed: int) -> Dataset:
    """Two interleaved half circles: each class lies on a manifold of its own."""
    return datasets.make_moons(n, noise=0.08, random_state=seed)


def _blobs(n: int, seed: int) -> Dataset:
    """Three round clusters in the plane, one a class."""
    return datasets.make_blobs(n, centers=[(-2.5, -1.5), (2.5, -1.5), (0, 2.8)], random_state=seed)


def _two_views(n: int, seed: int) -> Dataset:
    """Columns 0-19 and 20-39 each tell the class, with independent noise."""
    require_memory(8 * 44 * n, f"two_views with {n:,} rows")
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % 2
    return rng.normal(size=(n, 40)) + 0.4 * (2 * y[:, None] - 1), y


def _covariate_shift(n: int, rng: np.random.Generator, in_target: bool) -> Dataset:
    """One curved boundary. The target's rows lie along a part of it that few source rows reach."""
    along = rng.normal(1.2, 0.4, n) if in_target else rng.normal(-0.3, 1.0, n)
    height = along**2 / 2 + rng.normal(0, 1.0, n)
    y = height + rng.normal(0, 0.15, n) > along**2 / 2
    return np.column_stack([along, height]), y.astype(np.int64)


def _prior_shift(n: int, rng: np.random.Generator, in_target: bool) -> Dataset:
    """Two overlapping classes. The second is 20% of the source and 85% of the target."""
    y = (rng.random(n) < (0.85 if in_target else 0.2)).astype(np.int64)
    return rng.normal(size=(n, 2)) + 1.2 * y[:, None], y


def _concept_shift(n: int, rng: np.random.Generator, in_target: bool) -> Dataset:
    """The same inputs, with a straight boundary that turns by 60 degrees."""
    X, angle = rng.normal(size=(n, 2)), np.radians(60 if in_target else 0)
    return X, (X @ [np.cos(angle), np.sin(angle)] + rng.normal(0, 0.15, n) > 0).astype(np.int64)


_BUNDLED = ("breast_cancer", "digits", "iris", "wine")
_GENERATORS: dict[str, Callable[[int, int], Dataset]] = {
    "blobs": _blobs,
    "moons": _moons,
    "two_views": _two_views,
}
_SHIFTS = {"covariate": _covariate_shift, "prior": _prior_shift, "concept": _concept_shift}

DATASETS = (*_BUNDLED, *_GENERATORS)
REGRESSION_DATASETS = ("diabetes",)
SHIFTS = tuple(_SHIFTS)
DEFAULT_ROWS = 600
MAX_ROWS = 10**7


@cache
def _bundled(name: str) -> Dataset:
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def load_dataset(name: str, seed: Seed = 0, *, n_rows: int | None = None) -> Dataset:
    """Return fresh arrays (X, y) for a name in DATASETS (classes) or REGRESSION_DATASETS (numbers).

    `seed` and `n_rows` (600 unless given) shape the generated datasets; the real ones are fixed.
    """
    one_of("dataset", name, DATASETS + REGRESSION_DATASETS)
    if name in _GENERATORS:
        n = count("n_rows", DEFAULT_ROWS if n_rows is None else n_rows, 2, MAX_ROWS)
        return _GENERATORS[name](n, resolve_seed(seed) % 2**32)
    if n_rows is not None:
        raise ValueError(f"{name} has a fixed size; n_rows is for {', '.join(_GENERATORS)}")
    X, y = _bundled(name)
    return X.copy(), y.copy()


def load_shift(kind: str, seed: Seed = 0, *, n_rows: int = DEFAULT_ROWS) -> Shift:
    """Generate `n_rows` source rows and as many target rows, which differ by a kind in SHIFTS."""
    draw = _SHIFTS[one_of("shift", kind, SHIFTS)]
    n, rng = count("n_rows", n_rows, 2, MAX_ROWS), np.random.default_rng(resolve_seed(seed))
    return Shift(*draw(n, rng, False), *draw(n, rng, True))

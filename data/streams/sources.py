"""The labelled rows that a stream is made from: checked once, and divided anew for each seed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from gymloom.core.memory import require_memory
from gymloom.data.streams.images import image_layout
from gymloom.data.streams.task import Part, Parts, Split

# Every five rows of a class are dealt as: train, test, validation, train, train.
DEAL = np.array([0, 2, 1, 0, 0])


class Source(NamedTuple):
    rows: Split
    test: Split | None
    classes: np.ndarray
    codes: np.ndarray

    def divided(self, rng: np.random.Generator) -> Parts:
        """Random parts of 60%, 20% and 20% with the same class shares; with an official test set, 80% and 20%."""
        X, y = self.rows
        order = rng.permutation(len(y))
        roles = np.empty(len(y), dtype=int)
        roles[self.codes[order].argsort(kind="stable")] = DEAL[np.arange(len(y)) % len(DEAL)]
        if self.test is not None:
            roles[roles == 2] = 0
        train, validation, test = (Part(X, rows, y[rows]) for rows in (order[roles == i] for i in range(3)))
        if self.test is not None:
            test = Part(self.test.X, np.arange(len(self.test.y)), self.test.y)
        return Parts(train, validation, test)


def read_sources(pairs: list[Any], tests: list[Any], names: list[str], scale: bool) -> list[Source]:
    rows = [_checked(pair, name) for pair, name in zip(pairs, names, strict=True)]
    test_names = [f"the test set of {name}" for name in names]
    held = [None if t is None else _checked(t, name) for t, name in zip(tests, test_names, strict=True)]
    first = rows[0]
    for split, name in zip([*rows, *held], names + test_names, strict=True):
        if split is not None and split.X.shape[1:] != first.X.shape[1:]:
            raise ValueError(
                f"every task needs the same width: {name} has rows of shape {split.X.shape[1:]}, "
                f"and {names[0]} of {first.X.shape[1:]}"
            )
        if split is not None and (split.y.dtype.kind == "U") != (first.y.dtype.kind == "U"):
            raise ValueError(f"{name} and {names[0]} mix text labels with numbers")
    every = [split for split in (*rows, *held) if split is not None]
    labels = np.result_type(*{split.y.dtype for split in every})
    features = np.result_type(np.float32, *{split.X.dtype for split in every})
    # Scaling passes through double precision.
    size = sum(split.X.size for split in every) * (16 if scale else features.itemsize)
    require_memory(size, "a stream's copy of the data")
    centre, spread = _scaling(first.X) if scale else (0, 1)

    def prepared(split: Split) -> Split:
        X = ((split.X - centre) / spread).astype(np.float32) if scale else split.X.astype(features, "C")
        return Split(np.ascontiguousarray(X), split.y.astype(labels))

    sources = []
    for own, test, name in zip(map(prepared, rows), held, names, strict=True):
        classes, codes = np.unique(own.y, return_inverse=True)
        if test is not None and len(unknown := np.setdiff1d(test.y, classes)):
            raise ValueError(
                f"the test set of {name} has a label that training lacks: {unknown.tolist()[0]!r}"
            )
        small_codes = codes.astype(np.min_scalar_type(len(classes)))  # these sort by radix
        sources.append(Source(own, None if test is None else prepared(test), classes, small_codes))
    return sources


def is_dataset(data: Any) -> bool:
    """Whether this hands out examples by number, as PyTorch's Dataset does, and is no array or container."""
    is_other = hasattr(data, "__array__") or isinstance(data, list | tuple | range | str | Mapping)
    return hasattr(data, "__getitem__") and hasattr(data, "__len__") and not is_other


def _examples(dataset: Any, name: str) -> tuple[np.ndarray, list[Any]]:
    """Read a Dataset into one array. What follows the label in an example, such as a task's number, is dropped."""
    X, y = np.empty(0), []
    for i in range(n_rows := len(dataset)):
        example = dataset[i]
        if not isinstance(example, tuple | list) or len(example) < 2:
            raise TypeError(f"{name} must give (input, label) examples, not {type(example).__name__}")
        row = np.asarray(example[0])
        if i == 0:
            require_memory(n_rows * row.nbytes, f"reading the {n_rows:,} examples of {name}")
            X = np.empty((n_rows, *row.shape), row.dtype)
        if row.shape != X.shape[1:] or not np.can_cast(row.dtype, X.dtype):
            raise ValueError(
                f"the inputs of {name} must be alike: example {i} is {row.dtype} of shape {row.shape}, "
                f"and the first is {X.dtype} of shape {X.shape[1:]}"
            )
        X[i] = row
        y.append(np.asarray(example[1]).tolist())
    return X, y


def _checked(pair: Any, name: str) -> Split:
    pair = _examples(pair, name) if is_dataset(pair) else pair
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        hint = "; pass its `.dataset`" if hasattr(pair, "dataset") else ""
        raise TypeError(
            f"{name} must be an (X, y) pair or a Dataset with a length, not {type(pair).__name__}{hint}"
        )
    if 0 in np.shape(pair[1]):
        raise ValueError(f"{name} is empty: it has no rows")
    try:
        X, y = check_array(pair[0], allow_nd=True, input_name="X"), column_or_1d(pair[1])
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if len(X) != len(y):
        raise ValueError(f"{name} has {len(X)} rows and {len(y)} labels")
    if y.dtype == object:
        if len({isinstance(label, str) for label in y}) > 1:
            raise ValueError(f"{name} has missing labels, or mixes text with other values")
        y = np.array(y.tolist())
    if y.dtype.kind not in "iubU" and (
        y.dtype.kind != "f" or not np.isfinite(y).all() or type_of_target(y) == "continuous"
    ):
        raise ValueError(f"{name} needs class labels, whole numbers or text, with none missing")
    return Split(X, y)


def _scaling(X: np.ndarray) -> tuple[Any, Any]:
    """Images are divided by their largest value, so that a blank stays 0; a table's columns are standardised."""
    if X.ndim > 2 or (image_layout(X.shape[1:]) is not None and X.min() >= 0 and X.max() <= 255):
        return np.float32(0), np.float32(largest_value(X) or 1)
    spread = X.std(axis=0, dtype=float)
    return X.mean(axis=0, dtype=float), np.where(np.ptp(X.astype(float), axis=0) > 0, spread, 1)


def largest_value(X: np.ndarray) -> float:
    return max(float(X.max()), -float(X.min()))

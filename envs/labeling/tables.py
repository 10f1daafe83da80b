"""The labelled tables that episodes are drawn from."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gymloom.core.checks import one_of
from gymloom.data import DATASETS, load_dataset
from gymloom.learners.active.encoding import as_table
from gymloom.learners.active.labels import check_labels, in_order
lazy from gymloom.data.table.reader import load_table


class Dataset(NamedTuple):
    name: str
    X: Any
    codes: np.ndarray  # each row's position in `classes`
    classes: list[Any]
    positions: np.ndarray  # each row's position in the user's data


def load_datasets(dataset: Any, target: str | None) -> list[Dataset]:
    """`dataset` is a bundled name, a path, an (X, y) pair, or a list of these."""
    several = isinstance(dataset, list) or (isinstance(dataset, tuple) and all(map(_is_source, dataset)))
    if several and not dataset:
        raise ValueError("dataset is an empty list; give at least one table")
    return [_load(source, target, i) for i, source in enumerate(dataset if several else [dataset])]


def _is_source(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | tuple)


def _load(source: Any, target: str | None, index: int) -> Dataset:
    if isinstance(source, tuple) and len(source) == 2:
        return _table(f"table {index}", *source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"dataset must be a name, a path or an (X, y) tuple, not {type(source).__name__}")
    path = Path(source)
    if source in DATASETS or not (path.suffix or path.is_file()):
        name = one_of("dataset", str(source), DATASETS)
        return _table(name, *load_dataset(name))
    if target is None:
        raise ValueError(f"give target=, the name of the column of {source} that holds the labels")
    X, y = load_table(path, target)
    return _table(path.name, X, y)._replace(positions=X.index.to_numpy())


def _table(name: str, X: Any, y: Any) -> Dataset:
    X = as_table(X)
    labels = check_labels(y)
    if len(labels) != X.shape[0]:
        raise ValueError(f"{name} has {X.shape[0]} rows and {len(labels)} labels")
    classes = in_order(set(labels))
    if len(classes) < 2:
        raise ValueError(f"{name} has a single class, {classes[0]!r}, so there is nothing to learn")
    if len(classes) > len(labels) / 2:
        raise ValueError(f"{name} has {len(classes)} classes in {len(labels)} rows; is its target a number?")
    code_of = {label: code for code, label in enumerate(classes)}
    return Dataset(name, X, np.array([code_of[label] for label in labels]), classes, np.arange(len(labels)))

"""The convention that a row labelled -1 has no label."""

from numbers import Real
from typing import Any

import numpy as np

from gymloom.learners.inputs import column, encode

UNLABELLED = -1


def partial_labels(model: Any, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, and each row's position among them or -1."""
    if isinstance(y, list | tuple):
        y = np.array(y, dtype=object)  # NumPy would turn a -1 among strings into "-1"
    y = column(model, y, n_rows)
    if y.dtype.kind in "UO" and any(isinstance(label, str) and label == "-1" for label in y):
        raise ValueError(
            'y has the text "-1"; mark an unlabelled row with the number -1, in an array of dtype object'
        )
    labelled = (
        np.array([not _is_marker(label) for label in y], bool) if y.dtype.kind == "O" else y != UNLABELLED
    )
    if not labelled.any():
        raise ValueError(f"{type(model).__name__} needs at least one labelled row, whose y is not -1")
    codes = np.full(n_rows, UNLABELLED, dtype=np.intp)
    classes, codes[labelled] = encode(y[labelled])
    return classes, codes


def _is_marker(label: object) -> bool:
    return isinstance(label, Real) and label == UNLABELLED


def decode(classes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The inverse of `partial_labels`."""
    holds_minus_one = classes.dtype.kind in "if"
    return np.append(classes if holds_minus_one else classes.astype(object), UNLABELLED)[codes]

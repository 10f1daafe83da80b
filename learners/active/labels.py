"""Labels as users give them: any names or numbers, -1 included, but none missing."""

from collections.abc import Hashable
from typing import Any

import numpy as np


def check_labels(labels: Any) -> list[Hashable]:
    """One label or a sequence of them, as a list of plain Python values."""
    values = labels.tolist() if hasattr(labels, "tolist") else labels
    if isinstance(values, str | bytes | dict | set) or not hasattr(values, "__iter__"):
        values = [values]
    values = [label.item() if isinstance(label, np.generic) else label for label in values]
    for label in values:
        if label.__hash__ is None or isinstance(label, tuple):
            raise TypeError(f"a label must be one name or number, not {label!r}")
        # Missing values are unequal to themselves, and pandas' NA is not even that.
        if label is None or (label == label) is not True:
            raise ValueError(f"{label!r} is not a label; leave out, or skip, a row that has none")
    return values


def in_order(labels: set[Any]) -> list[Any]:
    """Sorted, with numbers before names."""
    numbers = {label for label in labels if isinstance(label, int | float)}
    return sorted(numbers) + sorted(labels - numbers, key=str)

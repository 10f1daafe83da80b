"""Checking what a user passes to an estimator.

scikit-learn's validation takes longer than a small fit, so input that is plainly clean skips it.
Everything else goes through it, and gets its conversions and its messages.
"""

import random
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gymloom.core.checks import LARGEST_COUNT, count, positive
from gymloom.core.seeds import Seed, resolve_seed

# An array, a list of rows, a DataFrame or, where a model takes one, a sparse matrix.
type Matrix = Any

LARGEST_NORM = 1e140
MAX_ITERATIONS = 10**8


def _is_moderate(values: np.ndarray) -> bool:
    """False for NaN, infinity, and numbers whose squares would overflow."""
    return bool(np.vdot(values, values) < LARGEST_NORM**2)


def _require_moderate(name: str, values: np.ndarray) -> None:
    if not _is_moderate(values):
        raise ValueError(f"{name} has values too large to square (norm above {LARGEST_NORM:g}); rescale it")


def is_plain(model: Any, X: Matrix) -> bool:
    """Whether X is rows of numbers in an ordinary array, for a model that expects no column names."""
    is_rows = type(X) is np.ndarray and X.ndim >= 2 and X.size > 0 and X.dtype.kind in "fiub"
    return is_rows and not hasattr(model, "feature_names_in_")


def features(model: Any, X: Matrix, *, fitting: bool) -> Matrix:
    """Return X as finite C-contiguous float64, or as CSR if it is sparse and the model takes that."""
    if not fitting and not model.__sklearn_is_fitted__():
        check_is_fitted(model)
    if (
        is_plain(model, X)
        and X.ndim == 2
        and (fitting or X.shape[1] == getattr(model, "n_features_in_", None))
    ):
        clean = np.ascontiguousarray(X, dtype=np.float64)
        if _is_moderate(clean):
            model.n_features_in_ = X.shape[1]
            return clean
    formats = "csr" if sparse.issparse(X) and get_tags(model).input_tags.sparse else False
    X = validate_data(model, X, reset=fitting, accept_sparse=formats, dtype=np.float64, order="C")
    if formats:
        X = sparse.csr_array(X)
        X.check_format()
    _require_moderate("X", X.data if formats else X)
    return X


def column(model: Any, y: Any, n_rows: int) -> np.ndarray:
    """Return y as a one-dimensional array with an entry a row."""
    if type(y) is np.ndarray and y.shape == (n_rows,):
        return y
    if y is None:
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None")
    y = column_or_1d(y, warn=True)
    check_consistent_length(range(n_rows), y)
    return y


def targets(model: Any, y: Any, n_rows: int) -> np.ndarray:
    """Return a regressor's y as finite float64."""
    y = column(model, y, n_rows)
    if y.dtype != np.float64 or not _is_moderate(y):
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        _require_moderate("y", y)
    return np.ascontiguousarray(y)


def encode(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each row's position among them."""
    if y.dtype.kind == "O" and not any(isinstance(label, str) for label in y):
        y = np.array(y.tolist())
    if y.dtype.kind not in "iubUT":
        if y.dtype.kind == "O" and not all(isinstance(label, str) for label in y):
            raise ValueError("Unknown label type: y has missing labels, or mixes text with other values")
        check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def row_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Return None, or finite float64 weights that are not negative and not all zero."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected one weight a row, ({n_rows},)")
    if weights.min() < 0:
        raise ValueError("Negative values in data passed to sample_weight; a weight must be 0 or more")
    if weights.max() < 1 / LARGEST_NORM:
        raise ValueError("every sample weight is zero; at least one must be a non-zero number")
    _require_moderate("sample_weight", weights)
    return weights


def seed_of(random_state: Seed) -> int:
    """The seed of a kernel's generator. As in scikit-learn, None draws it from NumPy's global generator."""
    if random_state is None:
        return int(check_random_state(None).randint(2**32, dtype=np.int64))
    return resolve_seed(random_state, "random_state")


def seeds_of(random_state: Seed, n: int) -> list[int]:
    """A seed for each of n members or starts, small enough for any estimator's `random_state`."""
    source = random.Random(seed_of(random_state))
    return [source.getrandbits(32) for _ in range(n)]


def or_ones(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    """The weights, or 1 for each row if there are none."""
    return np.ones(n_rows) if weights is None else weights


def size_or_share(
    name: str,
    value: object,
    total: int,
    low: int = 1,
    high: int = LARGEST_COUNT,
    rounding: Callable[[float], int] = int,
) -> int:
    """An int is a count; a float is a share of `total`, rounded but never below `low`."""
    if isinstance(value, Integral):
        return count(name, value, low, high)
    return max(low, rounding(positive(f"{name}, as a share,", value, 1) * total))


def like_input(result: np.ndarray, X: Matrix) -> np.ndarray:
    """A transformer computes in float64, and returns float32 for float32."""
    return (
        result.astype(np.float32)
        if np.asarray(X[:1] if hasattr(X, "shape") else X).dtype == np.float32
        else result
    )

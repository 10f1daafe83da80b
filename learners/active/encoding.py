"""Turning a user's rows into the matrix that distances and models are computed on."""

from typing import Any

import numpy as np
from scipy import sparse

from gymloom.core.memory import require_memory

Matrix = Any  # a C-ordered float64 array, or a CSR matrix


def as_table(X: Any) -> Any:
    """Return X as a float array, a CSR matrix or a DataFrame. A sequence of texts becomes one column."""
    if sparse.issparse(X):
        table = sparse.csr_array(X, dtype=np.float64)
    elif hasattr(X, "iloc"):
        table = X if X.ndim == 2 else X.to_frame()
    elif is_texts(X):
        import pandas as pd

        table = pd.DataFrame({"text": X})
    elif (array := np.asarray(X)).dtype.kind in "biuf" or array.ndim != 2:
        table = array.astype(np.float64, copy=False) if array.ndim == 2 else array
    else:
        import pandas as pd

        table = pd.DataFrame(X).rename(columns=str).infer_objects()
    if table.ndim != 2 or 0 in table.shape:
        raise ValueError(
            f"X must have one or more rows and columns, or be a list of texts; got {table.shape}"
        )
    return table


def is_texts(X: Any) -> bool:
    if hasattr(X, "iloc"):
        return X.ndim == 1
    return isinstance(X, list | tuple | np.ndarray) and len(X) > 0 and isinstance(X[0], str)


def take(table: Any, rows: np.ndarray) -> Any:
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


class Encoder:
    """Fitted on the pool. Numbers are standardised, with the mean for NaN; sparse input is left as it is."""

    def __init__(self, table: Any) -> None:
        self._n_columns = table.shape[1]
        self._columns = None
        self._mean = self._scale = None
        if hasattr(table, "iloc"):
            from gymloom.data.table.features import table_encoder

            self._columns = table_encoder(table)
            self.pool = _as_matrix(self._columns.fit_transform(table))
            return
        if isinstance(table, np.ndarray):
            require_memory(3 * table.nbytes, f"a pool of {len(table):,} rows")
            self._mean, self._scale = _mean_and_scale(table)
        self.pool = self.encode(table)

    def encode(self, table: Any) -> Matrix:
        if self._columns is not None:
            if not hasattr(table, "iloc"):
                raise TypeError("the pool was a DataFrame, so X must be one with the same columns")
            return _as_matrix(self._columns.transform(table))
        if table.shape[1] != self._n_columns:
            raise ValueError(f"X has {table.shape[1]} columns, and the pool has {self._n_columns}")
        if hasattr(table, "iloc"):
            table = table.to_numpy(dtype=np.float64)
        if self._mean is None:
            matrix = sparse.csr_array(table)
            if not np.isfinite(matrix.data).all():
                raise ValueError("sparse X contains NaN or infinity")
            return matrix
        matrix = np.subtract(dense(table), self._mean, order="C")
        matrix /= self._scale
        if not np.isfinite(matrix).all():
            _refuse_infinity(matrix)
            np.nan_to_num(matrix, copy=False)
        return matrix


def _as_matrix(values: Any) -> Matrix:
    if sparse.issparse(values):
        return sparse.csr_array(values, dtype=np.float64)
    return np.ascontiguousarray(values, dtype=np.float64)


def _refuse_infinity(array: np.ndarray) -> None:
    if np.isinf(array).any():
        row, column = np.argwhere(np.isinf(array))[0]
        raise ValueError(f"X contains infinity in row {row}, column {column}; use NaN for a missing value")


def _mean_and_scale(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if np.isfinite(array).all():
        mean, deviation = array.mean(axis=0), array.std(axis=0)
    else:
        _refuse_infinity(array)
        known = np.ma.masked_invalid(array)
        mean, deviation = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    # A constant column's deviation is rounding error, which must not be scaled up.
    return mean, np.where(deviation > 1e-10 * np.abs(mean), deviation, 1.0)

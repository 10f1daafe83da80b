"""Turning a user's rows into the matrix that distances and models are computed on."""

from typing import Any

import numpy as np
from scipy import sparse
lazy import pandas as pd

from gymloom.core.memory import require_memory
lazy from gymloom.data.table.features import TableEncoder, table_encoder
lazy from gymloom.data.table.kinds import TEXT

Table = Any  # a float array, a CSR matrix, a DataFrame or a one-dimensional array of texts
Matrix = Any  # a C-ordered float64 array, or a CSR matrix

LARGEST = 1e100


def as_table(X: Any) -> Table:
    if sparse.issparse(X):
        table = sparse.csr_array(X, dtype=np.float64)
        table.check_format()
    elif hasattr(X, "columns") and hasattr(X, "iloc"):
        table = X
    else:
        # As objects, so that one long text doesn't set the width of all.
        table = np.asarray(X, dtype=None if hasattr(X, "dtype") else object)
        if table.ndim == 1 and any(isinstance(cell, str) for cell in table):
            return np.array([cell if isinstance(cell, str) else "" for cell in table], dtype=object)
        if table.ndim == 2:
            n_copies = 2 if table.dtype == np.float64 else 3
            require_memory(8 * table.size * n_copies, f"a table of {len(table):,} rows")
            table = table.astype(np.float64, copy=False) if table.dtype.kind in "biuf" else _from_cells(table)
    if table.ndim != 2 or 0 in table.shape:
        raise ValueError(f"X must have rows and columns, or be a list of texts; its shape is {table.shape}")
    return table


def _from_cells(cells: np.ndarray) -> Table:
    if cells.dtype.kind == "c":
        raise ValueError("X has complex numbers; split them into real columns")
    try:
        return cells.astype(np.float64)
    except TypeError, ValueError:
        return pd.DataFrame(cells).rename(columns=str).infer_objects()


def take(table: Table, rows: np.ndarray) -> Table:
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def fit_encoder(table: Table) -> tuple[Numbers | Columns, Matrix]:
    """An encoder fitted on the pool, and the pool's matrix."""
    encoder = Columns() if _has_columns(table) else Numbers()
    return encoder, encoder.fit_encode(table)


def _has_columns(table: Table) -> bool:
    return hasattr(table, "iloc") or table.ndim == 1


class Numbers:
    """Standardises a dense pool, with the mean for NaN. A sparse one is left as it is."""

    def fit_encode(self, table: Table) -> Matrix:
        self._n_columns, self._is_sparse = table.shape[1], sparse.issparse(table)
        if not self._is_sparse:
            known = np.ma.masked_invalid(table) if _has_gaps(table) else table
            self._mean, deviation = np.ma.filled(known.mean(axis=0), 0), np.ma.filled(known.std(axis=0), 0)
            # A constant column's deviation is rounding error, which must not be scaled up.
            self._scale = np.where(deviation > 1e-10 * np.abs(self._mean), deviation, 1.0)
        return self.encode(table)

    def encode(self, table: Table) -> Matrix:
        if table.shape[1:] != (self._n_columns,):
            raise ValueError(f"X has the shape {table.shape}, and the pool has {self._n_columns} columns")
        if hasattr(table, "iloc"):
            table = table.to_numpy(dtype=np.float64, na_value=np.nan)
        if self._is_sparse:
            matrix = sparse.csr_array(table)
            if _has_gaps(matrix.data):
                raise ValueError("sparse X contains NaN")
            return matrix
        has_gaps = _has_gaps(table := dense(table))
        matrix = np.subtract(table, self._mean, order="C")
        matrix /= self._scale
        return np.nan_to_num(matrix, copy=False) if has_gaps else matrix


class Columns:
    """Encodes a DataFrame's numbers, dates, categories and text, or a sequence of texts."""

    def fit_encode(self, table: Table) -> Matrix:
        self._encoder = TableEncoder({"text": TEXT}) if table.ndim == 1 else table_encoder(table)
        return _as_matrix(self._encoder.fit_transform(_as_frame(table)))

    def encode(self, table: Table) -> Matrix:
        return _as_matrix(self._encoder.transform(_as_frame(table)))


def _as_frame(table: Table) -> Any:
    return pd.DataFrame({"text": table}) if table.ndim == 1 else table


def _as_matrix(values: Any) -> Matrix:
    if sparse.issparse(values):
        return sparse.csr_array(values, dtype=np.float64)
    return np.ascontiguousarray(values, dtype=np.float64)


def _has_gaps(values: np.ndarray) -> bool:
    """Whether some value is NaN. Infinity, and numbers whose squares would overflow, are refused."""
    if np.vdot(values, values) < LARGEST**2:
        return False
    if (np.abs(values) > LARGEST).any():
        raise ValueError(f"X contains infinity or a number beyond {LARGEST:g}; use NaN for a missing value")
    return bool(np.isnan(values).any())

"""Reading a table as people save it."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gymloom.core.checks import count, one_of
from gymloom.core.files import StrPath
from gymloom.core.memory import require_memory
from gymloom.data.table.cells import read_grid
from gymloom.data.table.columns import AmbiguousCell, Column, Typed, usual_spellings
from gymloom.data.table.kinds import FEATURE_KINDS, column_kind
from gymloom.data.table.layout import find_data, find_header, fold, looks_like_data

DECIMAL_MARKS = {"point": ".", "comma": ","}
DATE_ORDERS = ("day-first", "month-first")
# Spreadsheets keep a cell as text when it starts with an apostrophe.
GUARDED = re.compile(r"^\s*'(?=[-+=@])")
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f]")


def name_key(name: str) -> str:
    """The form in which two spellings of a column's name are equal."""
    return fold(name.replace("_", " "))


def output_columns(target: str) -> tuple[str, str]:
    """The columns that `gymloom label` adds for a label column."""
    return f"{target}_predicted", f"{target}_confidence"


class Table:
    """A file's cells exactly as typed, with its header and its data rows found.

    `rows[i]` is a data row, and `row_numbers[i]` is what a spreadsheet calls it.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        sheet: str | None = None,
        header: int | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        dates: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.path = Path(path)
        self._decimal = decimal and DECIMAL_MARKS[one_of("decimal mark", decimal, DECIMAL_MARKS)]
        self._dates = dates and one_of("date order", dates, DATE_ORDERS)
        self.grid = read_grid(self.path, sheet, encoding, "\t" if separator == "tab" else separator)
        grid = self.grid.rows
        if not any("".join(row).strip() for row in grid):
            raise ValueError(f"{path} is empty")
        self.header_index = (
            find_header(grid, self.grid.sheet is None)
            if header is None
            else count("header", header, 1, len(grid)) - 1
        )
        names = grid[self.header_index]
        if header is None and looks_like_data(names):
            raise ValueError(
                f"{path}, row {self.header_index + 1} looks like data, not column names; add a row of "
                "names above it, or name the header's row with --header"
            )
        indices, self.other_rows = find_data(grid, self.header_index)
        if not indices:
            raise ValueError(f"{path} has column names but no rows")
        if self.grid.sheet is None:
            self._refuse_overflow(indices, len(names))
        width = max(len(names), max(len(grid[index]) for index in indices))
        require_memory(16 * width * len(indices), f"{path}, with {width:,} columns,")
        self.row_numbers = [index + 1 for index in indices]
        self.rows = [
            row if len(row := grid[i]) == width else row + [""] * (width - len(row)) for i in indices
        ]
        self.positions = self._name_columns(names + [""] * (width - len(names)))
        self._name_of = {name_key(name): name for name in self.positions}

    def _refuse_overflow(self, indices: list[int], width: int) -> None:
        """An unquoted separator shifts the cells after it into the wrong columns."""
        for index in indices:
            row = self.grid.rows[index]
            if len(row) > width and "".join(row[width:]).strip():
                raise ValueError(
                    f"{self.path}, row {index + 1} has {len(row)} cells, and the header in row "
                    f"{self.header_index + 1} has {width}; put quotes around a cell that contains "
                    f"{self.grid.separator!r}, or correct the reading with --header or --separator "
                    "(--separator tab reads a line of plain text as one cell)"
                )

    def _name_columns(self, header: list[str]) -> dict[str, int]:
        """Each column's position by a name of its own. Columns with no name and no cells are left out."""
        positions: dict[str, int] = {}
        taken: set[str] = set()
        for position, cell in enumerate(header):
            if cell.strip() or any(row[position].strip() for row in self.rows):
                name = GUARDED.sub("", " ".join(CONTROLS.sub(" ", cell).split())) or f"column {position + 1}"
                while name_key(name) in taken:
                    name = f"{name} ({position + 1})"
                taken.add(name_key(name))
                positions[name] = position
        return positions

    def find(self, name: str) -> str | None:
        """The column with this name, whatever its case and spacing."""
        return self._name_of.get(name_key(name))

    def require(self, name: str) -> str:
        return self.find(name) or one_of("column", name, self.positions)

    def cells(self, name: str) -> list[str]:
        position = self.positions[name]
        return [row[position] for row in self.rows]

    def labels(self, name: str) -> list[str | None]:
        """A column as class names, each in its commonest spelling. Only a blank cell is None."""
        cells = self.cells(name)
        tally = Counter(cells)
        names = [GUARDED.sub("", cell) for cell in tally]
        usual = usual_spellings(names, list(tally.values()))
        label_of = {cell: usual.get(fold(name)) for cell, name in zip(tally, names, strict=True)}
        return [label_of[cell] for cell in cells]

    def outputs(self, target: str) -> list[str]:
        """The columns of predictions and confidence that an earlier run added, for any label column."""
        ours = {name_key(own) for name in [target, *self.positions] for own in output_columns(name)}
        return [name for name in self.positions if name_key(name) in ours]

    def _place(self, row: int, name: str) -> str:
        return f"{self.path}, row {self.row_numbers[row]}, column {name!r}"

    def typed(self, names: Iterable[str]) -> dict[str, Typed]:
        columns = {name: Column(name, self.cells(name)) for name in names}

        @cache
        def proven_marks() -> set[str]:
            return {column.decimal_mark for column in columns.values() if column.decimal_mark}

        def decimal(digits: str) -> str | None:
            if self._decimal or len(proven_marks()) == 1:
                return self._decimal or min(proven_marks())
            return "." if "." in digits and self.grid.separator != ";" else None

        typed = {}
        for name, column in columns.items():
            try:
                typed[name] = column.typed(decimal, self._dates)
            except AmbiguousCell as doubt:
                position, advice = doubt.args
                raise ValueError(f"{self._place(position, name)}: {advice}") from None
        return typed

    def frame(self, names: Iterable[str]) -> pd.DataFrame:
        columns = self.typed(names)
        for name, typed in columns.items():
            if typed.misfits:
                row = typed.misfits[0]
                warnings.warn(
                    f"{self._place(row, name)}: {self.cells(name)[row][:40]!r} is not a number or date like the "
                    f"others; such cells are read as empty ({len(typed.misfits):,} in all)",
                    stacklevel=3,
                )
        return pd.DataFrame({name: typed.values for name, typed in columns.items()})


def read_table(path: StrPath, **options: Any) -> pd.DataFrame:
    """Read a CSV, TSV or Excel file into typed columns: float, datetime, category or string.

    Titles above the header, blank rows and a row of totals are passed over. Codes such as 00123 stay text.
    In a column of numbers or dates, a few cells of other text are read as empty, with a warning.

    The options are `sheet`, `header` (a row number, from 1), `separator`, `decimal` ("point" or "comma"),
    `dates` ("day-first" or "month-first") and `encoding` (by default, UTF-8). All but the last are found from
    the file; one that the file leaves open raises a ValueError that names the cell.
    """
    table = Table(path, **options)
    return table.frame(table.positions)


def load_table(path: StrPath, target: str, **options: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """The feature columns and the class names of the rows whose `target` cell is filled."""
    table = Table(path, **options)
    target = table.require(target)
    left_out = {target, *table.outputs(target)}
    frame = table.frame(name for name in table.positions if name not in left_out)
    frame = frame[[name for name in frame if column_kind(name, frame[name]) in FEATURE_KINDS]]
    labels = np.array(table.labels(target), dtype=object)
    known = pd.notna(labels)
    if frame.columns.empty:
        raise ValueError(f"{path} has no column to learn from besides {target!r}")
    if not known.any():
        raise ValueError(f"{path} has no labels in column {target!r}")
    return frame[known], labels[known]

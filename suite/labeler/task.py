"""What is to be labelled: a table's label column, its features and its distinct rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gymloom.data.table.kinds import FEATURE_KINDS, IDENTIFIER, column_kind
from gymloom.data.table.reader import Table, name_key


class Task:
    """Rows with the same cells and the same label are one item, which is asked once.

    Items are ordered by their features' values, so sorting the sheet changes no question and no audit row.
    """

    def __init__(
        self,
        table: Table,
        column: str,
        id: str | None = None,
        features: Sequence[str] = (),
        ignore: Sequence[str] = (),
    ) -> None:
        if not column.strip():
            raise ValueError("--column needs the name of the label column")
        self.table = table
        self.column = table.find(column) or column.strip()
        self.is_new_column = self.column not in table.positions
        self.id = id and table.require(id)
        self.outputs = table.outputs(self.column)
        self.shown = [name for name in table.positions if name != self.column and name not in self.outputs]
        self._choose_features([*map(table.require, features)], [*map(table.require, ignore)])
        self._group_rows()

    def _choose_features(self, features: list[str], ignore: list[str]) -> None:
        for name in [*features, self.id]:
            if name and name not in self.shown:
                raise ValueError(f"{name!r} holds labels or predictions, so it can't be a feature or the id")
        self.left_out = dict.fromkeys(self.outputs, "an earlier run's output")
        for name in self.shown:
            if name in ignore or (features and name not in features):
                self.left_out[name] = "as you asked"
            elif name == self.id and not features:
                self.left_out[name] = "the id"
        self.typed = self.table.typed(name for name in self.shown if name not in self.left_out)
        self.kinds = {}
        for name in sorted(self.typed, key=name_key):
            values = self.typed[name].values
            kind = column_kind(name, values, identifiers=not features)
            if kind not in FEATURE_KINDS:
                self.left_out[name] = kind
            elif len(values) > 1 and (values == values[0]).fillna(False).all():
                self.left_out[name] = "the same in every row"
            else:
                self.kinds[name] = kind
        if not self.kinds:
            reasons = "".join(f"; {name!r} is left out ({why})" for name, why in self.left_out.items())
            hint = "; --features uses one anyway" if IDENTIFIER in self.left_out.values() else ""
            raise ValueError(f"{self.table.path} has no column to learn from{reasons}{hint}")

    def _group_rows(self) -> None:
        table = self.table
        labels = [None] * len(table.rows) if self.is_new_column else table.labels(self.column)
        contents = list(zip(*(map(str.strip, table.cells(name)) for name in self.shown), strict=True))
        if self.id:
            self._check_ids(self.id, contents)
        frame = pd.DataFrame({name: self.typed[name].values for name in self.kinds})
        groups: dict[tuple[tuple[str, ...], str | None], list[int]] = {}
        for row, key in enumerate(zip(contents, labels, strict=True)):
            groups.setdefault(key, []).append(row)
        firsts = np.array([rows[0] for rows in groups.values()])
        order = np.argsort(pd.util.hash_pandas_object(frame, index=False).to_numpy()[firsts], kind="stable")
        rows = list(groups.values())
        self.rows = [rows[group] for group in order.tolist()]
        self.contents = [contents[row] for row in firsts[order].tolist()]
        self.labels = [labels[row] for row in firsts[order].tolist()]
        self.frame = frame.iloc[firsts[order]]

    def _check_ids(self, id: str, contents: list[tuple[str, ...]]) -> None:
        place, numbers = self.shown.index(id), self.table.row_numbers
        first: dict[str, int] = {}
        for row, cells in enumerate(contents):
            earlier = first.setdefault(cells[place], row)
            if not cells[place] or contents[earlier] != cells:
                fault = (
                    f"repeats {cells[place]!r} from row {numbers[earlier]}" if cells[place] else "is blank"
                )
                raise ValueError(
                    f"{self.table.path}, row {numbers[row]}: {id!r} {fault}; correct it, or leave out --id "
                    "to recognise rows by their contents"
                )

    def cells(self, item: int) -> dict[str, str]:
        return dict(zip(self.shown, self.contents[item], strict=True))

    def row_number(self, item: int) -> int:
        return self.table.row_numbers[self.rows[item][0]]

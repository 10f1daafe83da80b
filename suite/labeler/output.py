"""The labelled copy: the input cell for cell, with labels, predictions and confidence added."""

import codecs
import csv
import hashlib
import io
import re
import warnings
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from gymloom.core.files import atomic_write
from gymloom.core.text import FORMULA, inert
from gymloom.data.table.cells import OTHER_SPREADSHEETS, WORKBOOK_SUFFIXES, Grid, open_workbook
from gymloom.data.table.layout import find_decimal_mark
from gymloom.data.table.reader import Table, output_columns
from gymloom.data.table.values import split_number
from gymloom.labeler.journal import Journal

Edits = dict[tuple[int, int], str | float | None]  # by row and column of the grid

WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767


class Result(NamedTuple):
    """One row's new cells. `label` is None where the sheet has its own, or there is none."""

    label: str | None = None
    predicted: str | None = None
    confidence: float | None = None


def output_path(out: Path | None, table: Table, column: str, journal: Journal) -> Path:
    """Where the copy goes. A bad choice is refused now, not after an hour of labelling."""
    source = table.path
    slug = re.sub(r"\W+", "-", column.lower()).strip("-")[:40] or "labels"
    path = out or source.with_name(f"{source.stem}.{slug}.labelled{source.suffix}")
    for kept, what in [(source, "the input"), (journal.path, "the answers file")]:
        if path.resolve() == kept.resolve() or (path.exists() and kept.exists() and path.samefile(kept)):
            raise ValueError(f"--out {path} is {what}, which is never overwritten; give another name")
    if path.is_dir():
        raise IsADirectoryError(f"--out {path} is a folder; give the name of a file")
    suffix = path.suffix.lower()
    if suffix in OTHER_SPREADSHEETS or suffix == ".xlsm" != source.suffix.lower():
        raise ValueError(f"--out can't be a {path.suffix} file; use .csv, .tsv or .xlsx")
    return path


def write_output(path: Path, table: Table, column: str, results: list[Result], journal: Journal) -> Path:
    """Write to `path`, or to a numbered name beside it if someone else wrote or edited that file."""
    edits = _edits(table, column, results)
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    data = _as_workbook(table.grid, edits, path) if is_workbook else _as_text(table, edits, path)
    target, others = path, (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    while target.exists() and not (target.is_file() and journal.wrote(_digest(target.read_bytes()))):
        target = next(others)
    journal.add_output(_digest(data))  # first, so that a crash can't leave a copy that we don't recognise
    try:
        with atomic_write(target) as file:
            file.write(data)
    except OSError as error:
        raise OSError(
            f"can't write {target} ({error.strerror}); close it if it is open, or name another with --out. "
            f"Your answers are safe in {journal.path}"
        ) from error
    return target


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _edits(table: Table, column: str, results: list[Result]) -> Edits:
    edits: Edits = {}
    spare = count(max(table.positions.values()) + 1)
    for part, name in enumerate([column, *output_columns(column)]):
        existing = table.find(name)
        position = table.positions[existing] if existing else next(spare)
        if not existing:
            edits[table.header_index, position] = name
        for number, result in zip(table.row_numbers, results, strict=True):
            if result[part] is not None or (existing and name != column):  # stale predictions are cleared
                edits[number - 1, position] = result[part]
    return edits


def _as_text(table: Table, edits: Edits, path: Path) -> bytes:
    grid, suffix = table.grid, path.suffix.lower()
    separator = grid.separator
    if suffix != grid.path.suffix.lower():
        separator = {".tsv": "\t", ".csv": separator.replace("\t", ",")}.get(suffix, separator)
    numerals = filter(None, (split_number(cell.strip()) for row in table.rows[:1000] for cell in row))
    decimal = find_decimal_mark(numeral.digits for numeral in numerals) or ("," if separator == ";" else ".")
    # What was text in a workbook must not turn into a formula in a CSV.
    rows = [list(map(inert, row) if grid.sheet else row) for row in grid.rows]
    width = 1 + max(*table.positions.values(), *(position for _, position in edits), 0)
    for index in [table.header_index, *(number - 1 for number in table.row_numbers)]:
        rows[index] += [""] * (width - len(rows[index]))
    for (index, position), value in edits.items():
        text = f"{value:.3f}".replace(".", decimal) if isinstance(value, float) else inert(value or "")
        rows[index][position] = text
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), delimiter=separator).writerows(rows)
    if grid.sheet is None and not grid.source.partition(b"\n")[0].endswith(b"\r"):
        lines = [line[:-2] + "\n" for line in lines]
    # Excel needs the mark to see UTF-8, and some programs trip over it: follow the input.
    marked = grid.sheet or grid.encoding or grid.source.startswith(codecs.BOM_UTF8)
    return "".join(lines).encode("utf-8-sig" if marked else "utf-8", errors="replace")


def _as_workbook(grid: Grid, edits: Edits, path: Path) -> bytes:
    from openpyxl import Workbook

    with warnings.catch_warnings(action="ignore"):
        if grid.sheet:
            book = open_workbook(grid.source, rich_text=True, keep_vba=path.suffix.lower() == ".xlsm")
            page = book[grid.sheet]
            for merged in list(page.merged_cells.ranges):
                if any((row - 1, column - 1) in edits for row, column in merged.cells):
                    page.unmerge_cells(str(merged))
        else:
            book = Workbook()
            page = book.active
            for index, row in enumerate(grid.rows):
                for position, cell in enumerate(row):
                    _put(page, index, position, cell or None)
        for (index, position), value in edits.items():
            # A class named 1 joins the numbers in its column, so that sums and filters see one value.
            is_number = grid.sheet and isinstance(value, str) and WHOLE_NUMBER.fullmatch(value)
            _put(page, index, position, int(str(value)) if is_number else value)
        buffer = io.BytesIO()
        book.save(buffer)
    return buffer.getvalue()


def _put(page: Any, index: int, position: int, value: str | float | None) -> None:
    if index >= EXCEL_ROWS or position >= EXCEL_COLUMNS or len(str(value)) > EXCEL_CHARACTERS:
        raise ValueError(
            f"row {index + 1} doesn't fit in an Excel sheet; run again with an --out that ends in .csv"
        )
    cell = page.cell(index + 1, position + 1)
    if isinstance(value, str):
        cell.value = NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        cell.data_type = "s"
        if FORMULA.match(value):
            cell.quotePrefix = True
    else:
        cell.value = value

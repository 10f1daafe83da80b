"""The labelled copy: the input cell for cell, with labels, predictions and confidence added."""

import codecs
import csv
import hashlib
import re
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

from gymloom.core.files import atomic_write
from gymloom.core.text import inert
from gymloom.data.table.cells import OTHER_SPREADSHEETS, WORKBOOK_SUFFIXES, StoredNumber
from gymloom.data.table.layout import find_decimal_mark
from gymloom.data.table.reader import Table, output_columns
from gymloom.data.table.values import split_number
from gymloom.labeler.journal import Journal
from gymloom.labeler.workbook import EXCEL_ROWS, Edits, Value, edit_workbook, new_workbook

WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")


class Result(NamedTuple):
    """One row's new cells. `label` is None where the sheet has its own, or there is none."""

    label: str | None = None
    predicted: str | None = None
    confidence: float | None = None


def output_path(out: Path | None, table: Table, subject: str, journal: Journal) -> Path:
    """Where the copy goes, by default named after `subject`. A bad choice is refused before any question."""
    source = table.path
    slug = re.sub(r"\W+", "-", subject.lower()).strip("-")[:60] or "labels"
    path = out or source.with_name(f"{source.stem}.{slug}.labelled{source.suffix}")
    for kept, what in [(source, "the input"), (journal.path, "the answers file")]:
        if path.resolve() == kept.resolve() or (path.exists() and kept.exists() and path.samefile(kept)):
            raise ValueError(f"--out {path} is {what}, which is never overwritten; give another name")
    if path.is_dir():
        raise IsADirectoryError(f"--out {path} is a folder; give the name of a file")
    suffix = path.suffix.lower()
    workbook = source.suffix.lower() if table.grid.sheet else ".xlsx"
    if suffix in OTHER_SPREADSHEETS + WORKBOOK_SUFFIXES and suffix != workbook:
        raise ValueError(f"--out can't be a {path.suffix} file; use .csv, .tsv or {workbook}")
    if suffix == workbook and len(table.grid.rows) > EXCEL_ROWS:
        raise ValueError(
            f"an Excel sheet holds {EXCEL_ROWS:,} rows, and {source} has more; use .csv for --out"
        )
    return path


def write_output(path: Path, table: Table, column: str, results: list[Result], journal: Journal) -> Path:
    """Write to `path`, or to a numbered name beside it if someone else wrote or edited that file."""
    edits, is_workbook = _edits(table, column, results), path.suffix.lower() in WORKBOOK_SUFFIXES
    target, others = path, (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    try:
        data = _as_workbook(table, edits) if is_workbook else _as_text(table, edits, path)
        while target.exists() and not (target.is_file() and journal.wrote(_digest(target.read_bytes()))):
            target = next(others)
        journal.add_output(_digest(data))  # first, so that a crash can't leave a copy that we don't recognise
        with atomic_write(target) as file:
            file.write(data)
    except OSError as error:
        raise OSError(
            f"can't write {target} ({error.strerror or error}); close it if it is open, or name another with "
            f"--out. Your answers are safe in {journal.path}"
        ) from error
    return target


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _edits(table: Table, column: str, results: list[Result]) -> Edits:
    header = table.header_index + 1
    edits: Edits = {number: {} for number in [header, *table.row_numbers]}
    spare = count(max(table.positions.values()) + 1)
    for part, name in enumerate([column, *output_columns(column)]):
        existing = table.find(name)
        place = 1 + (table.positions[existing] if existing else next(spare))
        if not existing:
            edits[header][place] = name
        for number, result in zip(table.row_numbers, results, strict=True):
            if result[part] is not None or (existing and name != column):  # stale predictions are cleared
                edits[number][place] = result[part]
    return edits


def _as_text(table: Table, edits: Edits, path: Path) -> bytes:
    grid, suffix = table.grid, path.suffix.lower()
    separator = grid.separator
    if suffix != grid.path.suffix.lower():
        separator = {".tsv": "\t", ".csv": separator.replace("\t", ",")}.get(suffix, separator)
    numerals = filter(None, (split_number(cell.strip()) for row in table.rows[:1000] for cell in row))
    decimal = find_decimal_mark(numeral.digits for numeral in numerals) or ("," if separator == ";" else ".")
    width = max(1 + max(table.positions.values()), *edits[table.header_index + 1], 0)

    def spelt(value: Value) -> str:
        return f"{value:.3f}".replace(".", decimal) if isinstance(value, float) else inert(str(value or ""))

    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator)
    for number, cells in enumerate(grid.rows, 1):
        # What was text in a workbook must not turn into a formula in a CSV.
        row = [c if isinstance(c, StoredNumber) else inert(c) for c in cells] if grid.sheet else cells.copy()
        if number in edits:
            row += [""] * (width - len(row))
            for place, value in edits[number].items():
                row[place - 1] = spelt(value)
        writer.writerow(row)
    # The writer quotes only the line ends that it uses itself, so it has to use both.
    if grid.sheet is None and not grid.source.partition(b"\n")[0].endswith(b"\r"):
        lines = [line[:-2] + "\n" for line in lines]
    # Excel needs the mark to see UTF-8, and some programs trip over it: follow the input.
    marked = grid.sheet or grid.encoding or grid.source.startswith(codecs.BOM_UTF8)
    return "".join(lines).encode("utf-8-sig" if marked else "utf-8", errors="replace")


def _as_workbook(table: Table, edits: Edits) -> bytes:
    grid = table.grid
    if grid.sheet is None:
        typed = {
            number: dict(enumerate((c or None for c in row), 1)) for number, row in enumerate(grid.rows, 1)
        }
        return new_workbook({number: row | edits.get(number, {}) for number, row in typed.items() if row})
    for number in table.row_numbers:
        for place, value in edits[number].items():
            # A class named 1 joins the numbers in its column, so that sums and filters see one value.
            if isinstance(value, str) and WHOLE_NUMBER.fullmatch(value):
                edits[number][place] = int(value)
    try:
        return edit_workbook(grid.source, grid.sheet, edits, table.header_index + 1)
    except (BadZipFile, ExpatError, KeyError) as error:  # in a part that reading the sheet didn't need
        raise ValueError(
            f"{grid.path} is damaged ({error}); run again with an --out that ends in .csv"
        ) from error

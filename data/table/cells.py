"""A CSV, TSV or Excel file as a grid of text, with nothing interpreted."""

import csv
import io
import re
import warnings
import zipfile
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

lazy from clevercsv import Detector
lazy from openpyxl import load_workbook

from gymloom.core.checks import one_of
from gymloom.core.memory import require_memory

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
SEPARATORS = [",", ";", "\t", "|"]
SAMPLE_CHARACTERS = 20_000
LARGEST_FILE = 2 * 10**9
MEMORY_PER_BYTE, MEMORY_PER_CELL = 12, 200
# How a workbook spells the characters that XML can't hold, a carriage return above all.
ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")


class StoredNumber(str):
    """A workbook's number. Unlike one typed as text, it has a decimal point in any country."""

    __slots__ = ()


@dataclass(frozen=True)
class Grid:
    """`rows[i]` is the spreadsheet's row i + 1. `source` is the file as it was when read."""

    path: Path
    source: bytes
    rows: list[list[str]]
    separator: str = ","
    encoding: str | None = None
    sheet: str | None = None
    other_sheets: tuple[str, ...] = ()


def read_grid(
    path: Path, sheet: str | None = None, encoding: str | None = None, separator: str | None = None
) -> Grid:
    if path.suffix.lower() in OTHER_SPREADSHEETS:
        raise ValueError(f"{path} is a {path.suffix} file; save it as .xlsx or as CSV UTF-8")
    _require_room(path, path.stat().st_size)
    source = path.read_bytes()
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, source, sheet)
    if sheet is not None:
        raise ValueError(f"{path} is not an Excel workbook, so it has no sheet {sheet!r}")
    try:
        text = source.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}); save it as CSV UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from error
    separator = one_of("separator", separator, SEPARATORS) if separator else _find_separator(text)
    _require_room(path, len(source), text.count(separator) + text.count("\n"))
    return Grid(path, source, _split(path, text, separator), separator, encoding)


def _require_room(path: Path, size: int, n_cells: int = 0) -> None:
    if size > LARGEST_FILE:
        raise ValueError(f"{path} holds {size / 1e9:.1f} GB, and the limit is {LARGEST_FILE / 1e9:g} GB")
    require_memory(size * MEMORY_PER_BYTE + n_cells * MEMORY_PER_CELL, f"reading {path}")


def _find_separator(text: str) -> str:
    sample = text[:SAMPLE_CHARACTERS].replace("\0", "")
    dialect = Detector().detect(sample, delimiters=SEPARATORS) if sample.strip() else None
    return dialect.delimiter if dialect and dialect.delimiter in SEPARATORS else ","


def _split(path: Path, text: str, separator: str, quoted: bool = True) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    after_separators = re.findall(f"{re.escape(separator)}(.)", text[:SAMPLE_CHARACTERS])
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=set(after_separators[:3]) == {" "} and f'{separator} "' in text,
        strict=True,  # or one stray quote would silently swallow the rows after it
    )
    rows: list[list[str]] = []
    try:
        for row in reader:
            rows.append(row)
    except csv.Error as error:
        if separator == "\t" and quoted:  # plain TSV has no quoting, so its quotes needn't pair up
            return _split(path, text, separator, quoted=False)
        raise ValueError(
            f"{path}, row {len(rows) + 1}: a cell opens a quote and doesn't end with it ({error}); "
            "put the whole cell in quotes and double the quotes inside it"
        ) from error
    return rows


def _read_workbook(path: Path, source: bytes, sheet: str | None) -> Grid:
    """Read the named sheet, or else the visible one with the most cells."""
    try:
        with zipfile.ZipFile(io.BytesIO(source)) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is damaged, protected by a password, or not an Excel workbook") from error
    _require_room(path, unpacked // 4, unpacked // 60)  # most of a sheet's XML is markup
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that we don't read
            pages = load_workbook(io.BytesIO(source), read_only=True, data_only=True).worksheets
            wanted = [p for p in pages if (p.title == sheet if sheet else p.sheet_state == "visible")]
            read = ((page.title, _sheet_rows(page)) for page in wanted)
            title, rows = max(read, key=lambda pair: sum(map(len, pair[1])), default=("", []))
    except MemoryError:
        raise
    except Exception as error:  # openpyxl lets each of its parsers' own errors through
        raise ValueError(f"{path} is damaged, or is not an Excel workbook ({error})") from error
    titles = [page.title for page in pages]
    if sheet:
        one_of("sheet", sheet, titles)
    return Grid(path, source, rows, sheet=title, other_sheets=tuple(name for name in titles if name != title))


def _sheet_rows(page: Any) -> list[list[str]]:
    page.reset_dimensions()  # some exporters record a wrong size
    rows = []
    for cells in page.iter_rows():
        row = [_cell_text(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    return rows


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return ESCAPE.sub(lambda match: chr(int(match[1], 16)), value) if "_x" in value else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, int) and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))
    return StoredNumber(f"{value:.15g}") if isinstance(value, float) else str(value)

"""What a file leaves unsaid: which row is the header, which rows are data, and the decimal mark."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from statistics import median_high

HEADER_SEARCH_ROWS = 100
VALUE = re.compile(r"[-+($€£]?\d[\d\s.,:/TZ+\-eE%)]*")
TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合計|合计|итого):?")
GROUPED_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
WELL_GROUPED = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}


def fold(text: str) -> str:
    """The form in which two spellings of one name are equal: any case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _filled(row: Sequence[str]) -> dict[int, str]:
    return {column: text for column, cell in enumerate(row) if (text := cell.strip())}


def _count_values(cells: Iterable[str]) -> int:
    return sum(bool(VALUE.fullmatch(cell)) for cell in cells)


def find_header(rows: Sequence[Sequence[str]], delimited: bool) -> int:
    """The index of the first row that spans the table. Titles and group names above it are narrower."""
    top: list[tuple[int, dict[int, str]]] = []
    for index, row in enumerate(rows):
        if cells := _filled(row):
            top.append((index, cells))
        if len(top) == HEADER_SEARCH_ROWS:
            break
    # In delimited text a row longer than most has stray separators, and says nothing about the width.
    usual = median_high(len(rows[index]) for index, _ in top)
    widest = max(len(cells) for index, cells in top if len(rows[index]) <= usual or not delimited)
    place = next(place for place, (_, cells) in enumerate(top) if 2 * len(cells) > widest)
    while place + 2 < len(top) and _is_above_header(*top[place], *top[place + 1], top[place + 2][1]):
        place += 1
    return top[place][0]


def _is_above_header(
    index: int, cells: dict[int, str], next_index: int, below: dict[int, str], further: dict[int, str]
) -> bool:
    first = next(iter(cells.values()))
    if len(cells) <= 2 and (first.startswith(("# ", "sep=")) or first.endswith(":")):
        return len(below) > len(cells) or next(iter(below.values()))[0] == "#" or first[-1] != ":"
    if _count_values(below.values()):
        return False
    set_apart = next_index > index + 1
    if len(below) > len(cells):
        return set_apart or _count_values(further.values()) > 0
    return set_apart and len(cells) == len(below) == 1


def looks_like_data(header: Sequence[str]) -> bool:
    """Whether most of a would-be header is values. Rising whole numbers, such as years, are names."""
    cells = list(_filled(header).values())
    values = [cell for cell in cells if VALUE.fullmatch(cell)]
    rising = len(values) > 1 and all(map(str.isdecimal, values)) and values == sorted(set(values), key=int)
    return 2 * len(values) >= len(cells) and not rising


def find_data(rows: Sequence[Sequence[str]], header: int) -> tuple[list[int], dict[int, str]]:
    """The indices of the data rows, and what each other filled row below the header is."""
    body = [index for index in range(header + 1, len(rows)) if "".join(rows[index]).strip()]
    other = {index: "the header again" for index in body if rows[index] == rows[header]}
    if body and rows[body[-1]] == ["```"]:
        other[body.pop()] = "a code fence"
    if len(body) > 2:
        if _is_units(_filled(rows[body[0]]), _filled(rows[body[1]])):
            other[body[0]] = "units"
        first, *rest = _filled(rows[body[-1]]).values()
        if TOTAL.fullmatch(fold(first)) and rest and _count_values(rest) == len(rest):
            other[body[-1]] = "totals"
    return [index for index in body if index not in other], other


def _is_units(cells: dict[int, str], below: dict[int, str]) -> bool:
    above_numbers = _count_values(below.get(column, "") for column in cells) == len(cells)
    return above_numbers and not any(character.isdigit() for character in "".join(cells.values()))


def find_decimal_mark(numerals: Iterable[str]) -> str | None:
    """The mark that these digits-and-marks strings prove, or None if all are like 12 or 1,234."""
    votes = {".": 0, ",": 0}
    for numeral in numerals:
        if not numeral.isdecimal() and not GROUPED_OR_DECIMAL.fullmatch(numeral):
            for mark in votes:
                votes[mark] += bool(WELL_GROUPED[mark].fullmatch(numeral))
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None

"""Numbers and dates as people type them."""

import math
import re
import unicodedata
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gymloom.data.table.layout import WELL_GROUPED, find_decimal_mark

NO_VALUE = re.compile(r"|-+|–|\?|\.|n/?a|nan|nat|null|none|[-+]?inf(inity)?|#[a-z/0]+[!?]?", re.IGNORECASE)
NUMBER = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−])?(?P<currency>[$€£¥₹] ?)?(?P<inner>-)?"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*)(?P<exponent>[eE][-+]?\d{1,3})?"
    r"(?P<unit> ?[%$€£¥₹]| [^\W\d]{1,3}| ?°[CF])?(?P<trailing>-)?(?(open)\))"
)
PLAIN = re.compile(r"[-+.,0-9eE\n]*")
# Zero-padded, or too long for a float to hold.
CODE = re.compile(r"^(0\d+|\d{16,})$", re.MULTILINE)
CLOCK = r"(?:,?[ T]\d{1,2}:\d\d.{0,22})?"
VERSION = r"(?:\d\.\d\d?|\d\d\.\d)\.\d\d$"  # 3.11.10 is not a date, and 03.11.10 is
YEAR_LAST = re.compile(rf"(?!{VERSION})(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d)({CLOCK})")
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"{YEAR_LAST.pattern}|\d{{4}}[-/.]\d\d?[-/.]\d\d?{CLOCK}"
    rf"|(?:[a-z]+, )?(?:\d\d?[- ]{MONTH}|{MONTH} \d\d?),?[- ](?:\d{{4}}|\d\d){CLOCK}",
    re.IGNORECASE,
)


class Numeral(NamedTuple):
    """A number taken apart. Its decimal mark is not yet known, unless `mark` gives it."""

    negative: bool
    digits: str
    exponent: str = ""
    unit: str = ""
    mark: str = ""

    def value(self, decimal: str) -> float:
        decimal = self.mark or decimal
        if not WELL_GROUPED[decimal].fullmatch(self.digits):
            return math.nan
        plain = self.digits.replace("," if decimal == "." else ".", "").replace(",", ".")
        size = float(plain + self.exponent)
        return math.nan if math.isinf(size) else -size if self.negative else size


def split_number(text: str) -> Numeral | None:
    if text.replace(".", "", 1).isdecimal():
        return Numeral(False, text)
    match = NUMBER.fullmatch(unicodedata.normalize("NFKC", text)) if len(text) < 50 else None
    if not match:
        return None
    negative = match["sign"] in ("-", "−") or any(match.group("open", "inner", "trailing"))
    unit = (match["currency"] or match["unit"] or "").strip()
    return Numeral(negative, re.sub("[ '’]", "", match["digits"]), match["exponent"] or "", unit)


def plain_numbers(cells: Sequence[str]) -> tuple[np.ndarray, str | None] | None:
    """A quick way through a column of bare numbers: their values and decimal mark, if nothing is in doubt."""
    joined = "\n".join(cells)
    if not joined.strip() or not PLAIN.fullmatch(joined):
        return None
    marks = [mark for mark in ".," if mark in joined]
    mark = find_decimal_mark(cell.lstrip("+-") for cell in cells[:200] if cell)
    if (marks != [mark]) if marks else CODE.search(joined):
        return None
    try:
        numbers = np.array([float(cell.replace(",", ".")) if cell else math.nan for cell in cells])
    except ValueError:
        return None
    return None if np.isinf(numbers).any() else (numbers, mark if marks else None)


def find_date_order(texts: Sequence[str]) -> tuple[str | None, str | None]:
    """The one order that dates like 31/01/2024 prove, and otherwise a date that can be read both ways."""
    proven = set()
    doubtful: dict[str, str] = {}  # by the mark between its parts
    for match in filter(None, map(YEAR_LAST.fullmatch, texts)):
        first, second = int(match[1]), int(match[3])
        if (first > 12) != (second > 12):
            proven.add("day-first" if first > 12 else "month-first")
        elif first != second and first <= 12:
            doubtful.setdefault(match[2], match[0])
    if len(proven) == 1 or (not proven and "." in doubtful):
        return min(proven, default="day-first"), None
    return None, next(iter(doubtful.values()), None)


def parse_dates(texts: Sequence[str], day_first: bool) -> pd.Series:
    """Moments without a time zone; one that has an offset becomes UTC. Anything else is NaT."""

    def year_first(text: str) -> str | None:
        if not (match := YEAR_LAST.fullmatch(text)):
            return text if DATE.fullmatch(text) else None
        day, month = match.group(1, 3) if day_first else match.group(3, 1)
        if int(month) > 12:
            day, month = month, day
        century = "" if len(match[4]) == 4 else "20" if match[4] < "69" else "19"
        return f"{century}{match[4]}-{month:0>2}-{day:0>2}{match[5]}" if int(month) <= 12 else None

    spelled = pd.Series([year_first(text) for text in texts], dtype=object)
    moments = pd.Series(pd.NaT, index=spelled.index, dtype="datetime64[us]")
    with warnings.catch_warnings(action="ignore"):  # about time zone names
        for style in ("ISO8601", "mixed"):  # the first is a hundred times faster
            left = moments.isna() & spelled.notna()
            parsed = pd.to_datetime(spelled[left], format=style, utc=True, errors="coerce")
            moments[left] = parsed.dt.tz_localize(None).dt.as_unit("us")
    return moments

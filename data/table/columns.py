"""From a column of text to a column of numbers, dates, categories or text."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gymloom.data.table import values
from gymloom.data.table.cells import StoredNumber
from gymloom.data.table.kinds import CATEGORY, column_kind
from gymloom.data.table.layout import GROUPED_OR_DECIMAL, find_decimal_mark, fold

SAMPLE_VALUES = 200


class AmbiguousCell(ValueError):
    """A cell that can be read in two ways. The arguments are its position and the advice."""


@dataclass(frozen=True)
class Typed:
    """A typed column, and the positions of filled cells that don't fit its type and count as empty."""

    values: pd.Series
    misfits: Sequence[int] = ()


class Column:
    """One column's cells. Each distinct text is parsed once."""

    def __init__(self, name: str, cells: Sequence[str]) -> None:
        self.name, self.cells = name, cells
        self.plain = values.plain_numbers(cells)
        self.codes, distinct = pd.factorize(np.array(() if self.plain else cells, dtype=object))
        self.stored = [isinstance(text, StoredNumber) for text in distinct]
        self.texts = [unicodedata.normalize("NFC", text.replace("\0", "")).strip() for text in distinct]
        self.stated = np.array([len(text) > 10 or not values.NO_VALUE.fullmatch(text) for text in self.texts])

    def _may_be(self, parse: Callable[[str], object]) -> bool:
        """A quick look at a sample, so that free text is never parsed in full."""
        stated = self.codes[self.stated[self.codes]]
        sample = stated[:: max(1, len(stated) // SAMPLE_VALUES)]
        return 2 * sum(bool(parse(self.texts[code])) for code in sample) > len(sample)

    @cached_property
    def numerals(self) -> list[values.Numeral | None]:
        """Each distinct text as a numeral; none at all for codes such as 00123, or for mixed units."""
        if not self._may_be(values.split_number):
            return []
        numerals = [
            numeral._replace(mark=".") if numeral and stored else numeral
            for numeral, stored in zip(map(values.split_number, self.texts), self.stored, strict=True)
        ]
        found = list(filter(None, numerals))
        whole = [numeral.digits for numeral in found if numeral.digits.isdecimal()]
        coded = len(whole) == len(found) and any(map(values.CODE.match, whole))
        return [] if coded or len({numeral.unit for numeral in found} - {""}) > 1 else numerals

    @cached_property
    def decimal_mark(self) -> str | None:
        """The mark that the typed numbers prove."""
        if self.plain:
            return None if any(isinstance(cell, StoredNumber) for cell in self.cells) else self.plain[1]
        if self._may_be(values.DATE.fullmatch):
            return None
        return find_decimal_mark(numeral.digits for numeral in self.numerals if numeral and not numeral.mark)

    def typed(self, decimal: Callable[[str], str | None], dates: str | None) -> Typed:
        """`decimal` is asked for the table's mark when this column has only numbers like 1,234."""
        if self.plain:
            return Typed(pd.Series(self.plain[0]))
        return self._as_dates(dates) or self._as_numbers(decimal) or self._as_words()

    def _as_dates(self, order: str | None) -> Typed | None:
        if not self._may_be(values.DATE.fullmatch):
            return None
        proven, doubtful = values.find_date_order(self.texts)
        if doubtful and not order:
            raise self._ambiguous(doubtful, "--dates day-first or --dates month-first")
        return self._if_most_fit(values.parse_dates(self.texts, (proven or order) == "day-first").to_numpy())

    def _as_numbers(self, table_decimal: Callable[[str], str | None]) -> Typed | None:
        if not self.numerals:
            return None
        decimal = self.decimal_mark
        for text, numeral in zip(self.texts, self.numerals, strict=True):
            if decimal:
                break
            if numeral and not numeral.mark and GROUPED_OR_DECIMAL.fullmatch(numeral.digits):
                decimal = table_decimal(numeral.digits)
                if not decimal:
                    raise self._ambiguous(text, "--decimal point or --decimal comma")
        return self._if_most_fit(np.array([n.value(decimal or ".") if n else np.nan for n in self.numerals]))

    def _as_words(self) -> Typed:
        words = np.array([text or None for text in self.texts], dtype=object)
        column = pd.Series(words[self.codes], dtype="string")
        if column_kind(self.name, column) != CATEGORY:
            return Typed(column)
        counts = np.bincount(self.codes).tolist()
        usual = usual_spellings(self.texts, counts)
        words = np.array([usual.get(fold(text)) for text in self.texts], dtype=object)
        return Typed(pd.Series(words[self.codes], dtype="category"))

    def _if_most_fit(self, parsed: np.ndarray) -> Typed | None:
        misfits = np.flatnonzero((pd.isna(parsed) & self.stated)[self.codes])
        n_stated = int(self.stated[self.codes].sum())
        if len(misfits) > max(0.1 * n_stated, n_stated > 3):
            return None
        return Typed(pd.Series(parsed[self.codes]), misfits.tolist())

    def _ambiguous(self, text: str, options: str) -> AmbiguousCell:
        position = int(np.argmax(self.codes == self.texts.index(text)))
        return AmbiguousCell(position, f"{text!r} can be read in two ways; say which with {options}")


def usual_spellings(texts: Sequence[str], counts: Sequence[int]) -> dict[str, str]:
    """The commonest spelling of each name, by its folded form."""
    tally: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        tally[unicodedata.normalize("NFC", text).strip()] += count
    usual: dict[str, str] = {}
    for text, _ in tally.most_common():
        if text:
            usual.setdefault(fold(text), text)
    return usual

"""From a DataFrame of any columns to a scaled matrix."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.validation import check_is_fitted

from gymloom.data.table.kinds import CATEGORY, DATE, FEATURE_KINDS, NUMBER, TEXT, column_kind
from gymloom.data.table.layout import fold

# Thai, Lao, Burmese, Khmer, kana, Han, Hangul and emoji: spaces don't mark their words.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U0001f300-\U0001faff"
)
# Not \w, which would cut Indic and Arabic words at each vowel sign.
LETTER = rf"[^\x00-/:-@\[-`{{-\xbf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f{UNSPACED}]"
# A word's first six letters stand for all its inflections, in any language.
STEM = re.compile(rf"({LETTER}{{1,6}}){LETTER}*")
SIGN, SIGN_PAIR = re.compile(f"[{UNSPACED}]"), re.compile(f"(?=([{UNSPACED}]{{2}}))")

LONGEST_TEXT = 5_000
MOST_TERMS = 20_000
MOST_CATEGORIES = 200
MOST_DENSE_COLUMNS = 100
FARTHEST_DEVIATION = 6.0
# A text's vector is this long, where a number's deviation is 1. At length 1 a few noisy numbers drown it.
TEXT_WEIGHT = 8.0
CYCLE_WEIGHT = 0.3
CYCLE_DAYS = (1.0, 7.0, 365.2425)


def terms(text: str) -> list[str]:
    text = text[:LONGEST_TEXT]
    if text.isascii():
        return STEM.findall(text.lower())
    text = unicodedata.normalize("NFKC", text).casefold()
    return STEM.findall(text) + SIGN.findall(text) + SIGN_PAIR.findall(text)


def _strings(column: pd.Series) -> list[str]:
    return list(map(str, column.to_numpy(object, na_value="")))


class _Numbers:
    """Standard scores, with an empty cell at the mean and marked in a column of its own."""

    def fit_transform(self, column: pd.Series) -> np.ndarray:
        numbers = self._numbers(column)
        known = numbers[np.isfinite(numbers)]
        self.marks_gaps = len(known) < len(numbers)
        varies = len(known) and known.min() < known.max()
        self.mean = float(known.mean()) if varies else 0.0
        self.deviation = (float(known.std()) if varies else 0.0) or np.inf
        return self.transform(column)

    def transform(self, column: pd.Series) -> np.ndarray:
        numbers = self._numbers(column)
        gaps = np.isnan(numbers)
        scores = np.where(gaps, 0, (numbers - self.mean) / self.deviation)
        scores = scores.clip(-FARTHEST_DEVIATION, FARTHEST_DEVIATION)
        return np.column_stack([scores, gaps] if self.marks_gaps else [scores])

    def _numbers(self, column: pd.Series) -> np.ndarray:
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(numbers) & column.notna().to_numpy(), numbers.clip(-1e150, 1e150), np.nan)


class _Dates(_Numbers):
    """The moment as a number, and its place in the day, the week and the year."""

    def transform(self, column: pd.Series) -> np.ndarray:
        angles = 2 * np.pi * (self._numbers(column)[:, None] / CYCLE_DAYS % 1)
        cycles = CYCLE_WEIGHT * np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
        return np.hstack([super().transform(column), cycles])

    def _numbers(self, column: pd.Series) -> np.ndarray:
        moments = pd.to_datetime(column, utc=True, errors="coerce").dt.tz_localize(None)
        return (moments - np.datetime64(0, "s")).dt.total_seconds().to_numpy(float) / 86_400


class _Categories:
    def fit_transform(self, column: pd.Series) -> Any:
        self.encoder = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=MOST_CATEGORIES)
        return self.encoder.fit_transform(self._names(column))

    def transform(self, column: pd.Series) -> Any:
        return self.encoder.transform(self._names(column))

    def _names(self, column: pd.Series) -> np.ndarray:
        codes, names = pd.factorize(np.array(_strings(column), dtype=object))
        return np.array([fold(name) for name in names], dtype=object)[codes, None]


class _Texts:
    def fit_transform(self, column: pd.Series) -> Any:
        texts = _strings(column)
        self.vectorizer = TfidfVectorizer(analyzer=terms, max_features=MOST_TERMS, sublinear_tf=True)
        self.has_terms = any(map(terms, texts))
        return _weighted(self.vectorizer.fit_transform(texts)) if self.has_terms else self.transform(column)

    def transform(self, column: pd.Series) -> Any:
        if not self.has_terms:
            return np.zeros((len(column), 1))
        return _weighted(self.vectorizer.transform(_strings(column)))


def _weighted(vectors: Any) -> Any:
    vectors.data *= TEXT_WEIGHT
    return vectors


ENCODERS: dict[str, Any] = {NUMBER: _Numbers, DATE: _Dates, CATEGORY: _Categories, TEXT: _Texts}


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encodes the columns in `kinds`. The matrix is CSR if text or many categories make it wide."""

    def __init__(self, kinds: Mapping[Any, str]) -> None:
        self.kinds = kinds

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: pd.DataFrame, y: object = None) -> Any:
        self._check(X)
        self.encoders_ = {name: ENCODERS[kind]() for name, kind in self.kinds.items()}
        return _join([encoder.fit_transform(X[name]) for name, encoder in self.encoders_.items()])

    def transform(self, X: pd.DataFrame) -> Any:
        check_is_fitted(self)
        self._check(X)
        return _join([encoder.transform(X[name]) for name, encoder in self.encoders_.items()])

    def _check(self, X: pd.DataFrame) -> None:
        if not isinstance(X, pd.DataFrame):
            raise TypeError(
                f"expected a DataFrame with the columns {list(self.kinds)}, not {type(X).__name__}"
            )
        if missing := [name for name in self.kinds if name not in X.columns]:
            raise ValueError(f"the table lacks the columns {missing}")


def _join(blocks: list[Any]) -> Any:
    if sum(block.shape[1] for block in blocks if sparse.issparse(block)) > MOST_DENSE_COLUMNS:
        return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
    return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])


def table_encoder(frame: pd.DataFrame) -> TableEncoder:
    """An unfitted transformer for `frame`'s numbers, dates, categories and text, without its identifiers."""
    if frame.columns.has_duplicates:
        raise ValueError(
            f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}; rename one"
        )
    kinds = {name: column_kind(name, column) for name, column in frame.items()}
    features = {name: kind for name, kind in kinds.items() if kind in FEATURE_KINDS}
    if not features:
        raise ValueError(f"the table has no column to learn from, only empty ones and identifiers: {kinds}")
    return TableEncoder(features)

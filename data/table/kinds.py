"""How a DataFrame's column is treated: as a number, a date, a category or text, or not at all."""

import re

import pandas as pd
from pandas.api import types

NUMBER, DATE, CATEGORY, TEXT, IDENTIFIER, EMPTY = "number", "date", "category", "text", "identifier", "empty"
FEATURE_KINDS = (NUMBER, DATE, CATEGORY, TEXT)

ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|no|nr|ref|index)\.?$|^(id[\W_]|unnamed: |(row|number)$)|#$"
    r"|(ticket|case|order|row|serial|invoice|account|phone)[\W_]?(number|num|id)$)|[a-z](Id|ID)$"
)
CODE = re.compile(r"(?=.*[\d@])[!-~]+")
FEWEST_FOR_PATTERN = 20
SAMPLE_VALUES = 500


def column_kind(name: object, column: pd.Series, *, identifiers: bool = True) -> str:
    """The kind of a column. With `identifiers=False` an identifier counts as the number or text it is."""
    values = column.dropna()
    if values.empty:
        return EMPTY
    if types.is_datetime64_any_dtype(values):
        return DATE
    if isinstance(values.dtype, pd.CategoricalDtype) or types.is_bool_dtype(values):
        return CATEGORY
    values = values.infer_objects()
    if types.is_numeric_dtype(values) or types.is_timedelta64_dtype(values):
        return IDENTIFIER if identifiers and _numbers_identify(str(name), values) else NUMBER
    if types.infer_dtype(values) in ("date", "datetime"):
        return DATE
    if types.infer_dtype(values) in ("mixed-integer-float", "decimal"):
        return NUMBER
    distinct = values.astype(str).unique()
    sample = list(distinct[:: max(1, len(distinct) // SAMPLE_VALUES)])
    codes = sum(bool(CODE.fullmatch(text)) for text in sample) >= 0.9 * len(sample)
    nearly_unique = len(distinct) >= 0.8 * len(values)
    if identifiers and nearly_unique and (ID_NAME.search(str(name)) or (codes and len(values) >= 5)):
        return IDENTIFIER
    wordy = sum(map(len, sample)) > 25 * len(sample)
    return TEXT if not codes and (wordy or len(distinct) > min(200, 0.5 * len(values))) else CATEGORY


def _numbers_identify(name: str, values: pd.Series) -> bool:
    """Whole numbers that are named like an id and seldom repeat, or that just count the rows."""
    if types.is_timedelta64_dtype(values) or types.is_bool_dtype(values) or (values != values.round()).any():
        return False
    distinct = values.nunique()
    if ID_NAME.search(name):
        return distinct >= 0.8 * len(values) or distinct > 200
    return len(values) == distinct >= FEWEST_FOR_PATTERN and values.max() < values.min() + 1.05 * distinct

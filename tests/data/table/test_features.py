import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gymloom.data.table.features import table_encoder, terms
from gymloom.data.table.kinds import column_kind

N = 40


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("ticket_id", [7 * n for n in range(N)], "identifier"),
        ("anything", list(range(100, 100 + N)), "identifier"),
        ("contact", [f"user{n}@example.org" for n in range(N)], "identifier"),
        ("paid", [7 * n for n in range(N)], "number"),
        ("uv_index", [n % 10 for n in range(N)], "number"),
        ("colour", ["red", "blue"] * N, "category"),
        ("flag", [True, False], "category"),
        ("body", [f"order {n} is late" for n in range(N)], "text"),
        ("body", [f"订单{n}还没到" for n in range(N)], "text"),
        ("day", [date(2024, 1, 1), None], "date"),
        ("blank", [None, None], "empty"),
    ],
)
def test_column_kinds(name, values, kind):
    assert column_kind(name, pd.Series(values)) == kind


def test_numbers_are_scaled_as_scikit_learn_scales_them():
    frame = pd.DataFrame(np.random.default_rng(0).normal(5, 3, (N, 3))).assign(constant=0.1)
    expected = StandardScaler().fit_transform(frame.to_numpy())
    np.testing.assert_allclose(table_encoder(frame).fit_transform(frame), expected, atol=1e-12)


def test_gaps_and_unseen_values():
    frame = pd.DataFrame({"x": [1, 3, None, np.inf], "c": ["a", "b", "a", "a"]})
    encoder = table_encoder(frame).fit(frame)
    new = pd.DataFrame({"c": [" A", "new"], "x": [None, 1e9]})
    np.testing.assert_array_equal(encoder.transform(new), [[0, 1, 1, 0], [6, 0, 0, 0]])
    with pytest.raises(ValueError, match=r"lacks the columns \['x'\]"):
        encoder.transform(new[["c"]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Refunded, REFUNDS!", ["refund", "refund"]),
        ("Cafe\u0301\xa0ＯＫ", ["café", "ok"]),
        ("पैसे वापस।", ["पैसे", "वापस"]),
        ("退款ok", ["ok", "退", "款", "退款"]),
    ],
)
def test_terms_in_several_scripts(text, expected):
    assert terms(text) == expected


def test_a_pipeline_learns_from_text_among_other_columns():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    frame = pd.DataFrame(
        {
            "id": np.argsort(np.argsort(y, kind="stable")),
            "body": [f"第{n}号{['我要退款', '无法登录'][label]}谢谢" for n, label in enumerate(y)],
            "noise": rng.normal(size=300),
            "when": pd.to_datetime(rng.integers(10**9, size=300), unit="s", utc=True),
            "marks": ["?" * n for n in range(300)],
        }
    )
    model = make_pipeline(clone(table_encoder(frame)), LogisticRegression()).fit(frame[:100], y[:100])
    assert "id" not in model[0].kinds
    assert sparse.issparse(model[0].transform(frame))
    assert pickle.loads(pickle.dumps(model)).score(frame[100:], y[100:]) == 1


def test_a_table_of_identifiers_is_refused():
    with pytest.raises(ValueError, match="no column to learn from"):
        table_encoder(pd.DataFrame({"id": range(N)}))

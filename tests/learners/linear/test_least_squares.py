import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model

from gymloom.data import load_dataset
from gymloom.learners import LinearRegression


@given(st.integers(2, 50), st.integers(0, 999))
def test_one_input_gives_covariance_over_variance_through_the_means(n, seed):
    x, y = np.random.default_rng(seed).normal(size=(2, n))
    model = LinearRegression().fit(x[:, None], y)
    assert model.coef_[0] == pytest.approx(np.cov(x, y)[0, 1] / x.var(ddof=1))
    assert model.predict([[x.mean()]])[0] == pytest.approx(y.mean())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_rows", [6, 442])
def test_it_agrees_with_scikit_learn(form, fit_intercept, n_rows):
    X, y = (array[:n_rows] for array in load_dataset("diabetes"))
    weights = np.random.default_rng(0).random(n_rows)
    ours = LinearRegression(fit_intercept=fit_intercept).fit(form(X), y, weights)
    peer = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    np.testing.assert_allclose([*ours.coef_, ours.intercept_], [*peer.coef_, peer.intercept_], rtol=1e-5)


def test_sparse_data_in_tiny_units_gives_the_same_slopes():
    X, y = load_dataset("diabetes")
    tiny = LinearRegression().fit(sparse.csr_array(X * 1e-15), y * 1e-15)
    np.testing.assert_allclose(tiny.coef_, LinearRegression().fit(X, y).coef_, rtol=1e-6)


@pytest.mark.parametrize("n_rows", [7, 7000])
def test_copies_share_a_slope_and_a_constant_gets_none(n_rows):
    x = np.arange(float(n_rows))
    model = LinearRegression().fit(np.c_[x, x, np.full(n_rows, 1e9 / 3)], 2 * x + np.cos(x) * 1e-9)
    assert model.coef_ == pytest.approx([1, 1, 0], abs=1e-6)


def test_columns_in_very_different_units_both_count():
    X = np.random.default_rng(0).normal(size=(5000, 2))
    assert LinearRegression().fit(X * [1e9, 1e-5], X.sum(axis=1)).coef_ == pytest.approx([1e-9, 1e5])

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import decomposition

from gymloom.data import load_dataset
from gymloom.learners import PCA


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
@pytest.mark.parametrize(
    "settings",
    [
        {"n_components": 0.9},
        {"n_components": 3, "whiten": True, "svd_solver": "full"},
        {"n_components": 2, "svd_solver": "randomized", "random_state": 0},
    ],
)
def test_it_agrees_with_scikit_learn(name, settings):
    X = load_dataset(name)[0]
    ours, peer = PCA(**settings).fit(X), decomposition.PCA(**settings).fit(X)
    np.testing.assert_allclose(ours.explained_variance_ratio_, peer.explained_variance_ratio_, rtol=1e-6)
    np.testing.assert_allclose(ours.transform(X), peer.transform(X), atol=1e-6)


@given(st.integers(2, 90), st.integers(1, 8), st.booleans(), st.integers(0, 99))
def test_all_components_are_orthonormal_and_lose_nothing(n, d, whiten, seed):
    X = np.random.default_rng(seed).normal(5, 2, (n, d))
    model = PCA(whiten=whiten).fit(X)
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(min(n, d)), atol=1e-10)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-8)
    assert model.explained_variance_.sum() == pytest.approx(X.var(axis=0, ddof=1).sum())


def test_a_large_offset_does_not_spoil_the_variances():
    X = load_dataset("iris")[0]
    np.testing.assert_allclose(
        PCA().fit(X + 1e8).explained_variance_, PCA().fit(X).explained_variance_, rtol=1e-5
    )

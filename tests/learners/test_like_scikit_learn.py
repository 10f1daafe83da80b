"""On random data, a model with a name from scikit-learn gives scikit-learn's answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import cluster, decomposition, ensemble, linear_model, naive_bayes, tree

from gymloom import learners as g


@st.composite
def problems(draw):
    """Rows whose columns differ in place and scale, with labels that depend on them, and weights."""
    rng, k = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(2, 20))
    n, d = draw(st.integers(3 * k, 300)), draw(st.integers(1, 13))
    y = rng.permutation(n) % k
    X = (rng.normal(size=(n, d)) + rng.normal(size=(k, d))[y] + rng.normal(size=d)) * rng.lognormal(size=d)
    return X, 3 * y - 4, rng.uniform(0.1, 3, n)


def on_random_problems(test):
    return settings(max_examples=20)(given(problems())(test))


@on_random_problems
def test_logistic_regression(problem):
    X, y, weights = problem
    ours = g.LogisticRegression(tol=1e-8).fit(X, y, weights)
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-4)
    np.testing.assert_array_equal(ours.classes_, peer.classes_)


@on_random_problems
def test_least_squares(problem):
    ours, peer = g.LinearRegression().fit(*problem), linear_model.LinearRegression().fit(*problem)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-7)


@on_random_problems
def test_naive_bayes(problem):
    ours, peer = g.GaussianNB().fit(*problem), naive_bayes.GaussianNB().fit(*problem)
    np.testing.assert_allclose(ours.predict_proba(problem[0]), peer.predict_proba(problem[0]), atol=1e-4)


@on_random_problems
def test_pca(problem):
    X = problem[0]
    ours, peer = g.PCA(0.95).fit(X), decomposition.PCA(0.95).fit(X)
    np.testing.assert_allclose(ours.transform(X), peer.transform(X), atol=1e-7)


@on_random_problems
def test_k_means(problem):
    X, _, weights = problem
    ours, peer = (
        kind(2, init=X[:2], tol=0).fit(X, sample_weight=weights) for kind in (g.KMeans, cluster.KMeans)
    )
    np.testing.assert_array_equal(ours.labels_, peer.labels_)
    assert ours.inertia_ == pytest.approx(peer.inertia_)


@on_random_problems
def test_a_tree_on_columns_with_few_values(problem):
    X, y, weights = (np.concatenate([part] * 8) for part in problem)
    X, y = np.digitize(X, [-1, 1]), y % 2
    ours, peer = (
        kind().fit(X, y, weights) for kind in (g.DecisionTreeClassifier, tree.DecisionTreeClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-9)


@on_random_problems
def test_boosted_stumps(problem):
    X, y, weights = problem
    X = X.argsort(axis=0).argsort(axis=0)  # scikit-learn rounds X to float32
    ours, peer = (
        kind(n_estimators=5, random_state=0).fit(X, y, weights)
        for kind in (g.AdaBoostClassifier, ensemble.AdaBoostClassifier)
    )
    np.testing.assert_allclose(ours.estimator_errors_, peer.estimator_errors_[: len(ours.estimators_)])

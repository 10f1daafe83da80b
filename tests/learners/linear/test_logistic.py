import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, logsumexp, softmax
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from gymloom.data import load_dataset
from gymloom.learners import LogisticRegression


def peer_model(C=1.0, **settings):
    """scikit-learn 1.10 deprecates C for alpha = 1 / C."""
    has_alpha = "alpha" in linear_model.LogisticRegression().get_params()
    return linear_model.LogisticRegression(**({"alpha": 1 / C} if has_alpha else {"C": C}), **settings)


def test_the_worked_point_and_its_first_step():
    x, w, b = np.array([0.604, 0.673]), np.array([0.4, 1.2]), -0.9

    def fit(epochs):  # the second row has no weight, and only names the other class
        model = LogisticRegression(solver="gd", learning_rate=0.5, max_iter=epochs)
        return model.fit([x, x], [0, 1], sample_weight=[1, 0], coef_init=w, intercept_init=b)

    assert fit(0).predict_proba([x])[0, 1] == pytest.approx(0.5372, abs=5e-5)
    assert fit(0).loss_curve_ == pytest.approx([0.7705], abs=5e-5)
    assert fit(1).coef_[0] == pytest.approx(w - 0.5 * 0.5372 * x, abs=5e-5)
    assert fit(1).intercept_[0] == pytest.approx(b - 0.5 * 0.5372, abs=5e-5)


def test_gradient_descent_is_the_textbook_loop():
    X, y = load_dataset("moons")
    w, b, losses = np.zeros(2), 0.0, []
    for _ in range(30):
        p = expit(X @ w + b)
        losses.append(-np.log(np.where(y, p, 1 - p)).mean())
        w, b = w - 0.3 * (p - y) @ X / len(y), b - 0.3 * (p - y).mean()
    model = LogisticRegression(solver="gd", learning_rate=0.3, max_iter=30, C=1e-9).fit(X, y)
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], [*w, b], rtol=1e-12)
    np.testing.assert_allclose(model.loss_curve_[:-1], losses, rtol=1e-12)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "moons"])
@pytest.mark.parametrize("settings", [{}, {"C": 0.05, "fit_intercept": False}, {"class_weight": "balanced"}])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
def test_it_finds_scikit_learns_optimum(name, settings, form):
    X, y = load_dataset(name)
    X, y = scale(X)[:600], y[:600]
    weights = np.random.default_rng(0).integers(4, size=len(y))
    ours = LogisticRegression(tol=1e-8, **settings).fit(form(X), y, weights)
    peer = peer_model(tol=1e-8, max_iter=1000, **settings).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=5e-4)
    np.testing.assert_allclose(ours.predict_proba(form(X)), peer.predict_proba(X), atol=2e-4)
    assert (np.diff(ours.loss_curve_) < 0).all()


@pytest.mark.parametrize("name", ["wine", "breast_cancer"])
def test_unscaled_columns_need_no_more_than_the_defaults(name):
    X, y = load_dataset(name)
    exact = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    np.testing.assert_allclose(
        LogisticRegression().fit(X, y).predict_proba(X), exact.predict_proba(X), atol=0.01
    )


@given(st.integers(1, 300), st.integers(3, 24), st.floats(0.01, 300), st.integers(0, 99))
def test_the_kernels_softmax_and_loss_are_scipys(n, k, size, seed):
    rng = np.random.default_rng(seed)
    X, y, coef = rng.normal(size=(n + k, 3)), np.arange(n + k) % k, size * rng.normal(size=(k, 3))
    model = LogisticRegression(solver="gd", max_iter=0).fit(X, y, coef_init=coef)
    scores = X @ coef.T
    np.testing.assert_allclose(model.predict_proba(X), softmax(scores, axis=1), rtol=1e-11, atol=1e-100)
    assert model.loss_curve_[0] == pytest.approx(
        np.mean(logsumexp(scores, axis=1) - scores[np.arange(n + k), y]), rel=1e-12
    )


def test_a_warm_start_reaches_the_same_answer_in_fewer_steps_as_classes_appear():
    X, y = load_dataset("digits")
    X, warm, cold, steps = scale(X), LogisticRegression(warm_start=True), LogisticRegression(), np.zeros(2)
    for n in range(1, 60):
        steps += [model._fit_encoded(X[:n], y[:n], 10).n_iter_ for model in (warm, cold)]
        np.testing.assert_allclose(warm._predict_proba(X[:n]), cold._predict_proba(X[:n]), atol=0.01)
    assert steps[0] < steps[1]


def test_sparse_columns_that_no_row_uses_get_no_weight_even_after_a_warm_start():
    X = sparse.csr_array(([1.0, 1.0, 1.0], ([0, 1, 2], [5, 99_999, 7])), shape=(3, 100_000))
    model = LogisticRegression(warm_start=True).fit(X, [0, 1, 1]).fit(X[:2], [0, 1])
    assert np.flatnonzero(model.coef_).tolist() == [5, 99_999]
    assert model.fit(X * 0, [0, 1, 1]).predict_proba(X)[0] == pytest.approx([1 / 3, 2 / 3], abs=1e-3)
    assert model.fit(sparse.csr_array((3, 9)), [0, 1, 1]).predict(np.ones((1, 9))) == [1]


def test_separable_data_without_a_penalty_stays_finite():
    model = LogisticRegression(C=np.inf).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(1.5)


@pytest.mark.parametrize(("alpha", "C"), [(4, 0.25), (0, np.inf)])
def test_alpha_is_the_inverse_of_c(alpha, C):
    X, y = load_dataset("moons")
    model = LogisticRegression(alpha=alpha)
    np.testing.assert_array_equal(model.fit(X, y).coef_, LogisticRegression(C=C).fit(X, y).coef_)
    with pytest.raises(ValueError, match="only one"):
        model.set_params(C=C).fit(X, y)


def test_weights_assigned_to_a_new_model_predict_as_in_scikit_learn():
    X, models = load_dataset("moons")[0], (LogisticRegression(), peer_model())
    for model in models:
        model.coef_, model.intercept_, model.classes_ = np.array([[1, -2]]), np.array([0.5]), np.array([3, 7])
    for method in "predict", "predict_proba", "decision_function":
        np.testing.assert_allclose(*(getattr(model, method)(X) for model in models))


def test_running_out_of_steps_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        LogisticRegression(max_iter=2).fit(*load_dataset("wine"))


def test_a_corrupt_sparse_matrix_and_bad_settings_are_refused():
    X = sparse.csr_array(np.eye(2))
    with pytest.raises(ValueError, match="C must be"):
        LogisticRegression(C=0).fit(X, [0, 1])
    with pytest.raises(ValueError, match="coef_init has shape"):
        LogisticRegression().fit(X, [0, 1], coef_init=[1, 2, 3])
    X.indices[1] = 7
    with pytest.raises(ValueError, match="indices"):
        LogisticRegression().fit(X, [0, 1])


@pytest.mark.parametrize(("n_features", "n_classes"), [(7, 20), (901, 3)])
def test_many_classes_and_wide_rows_reach_the_same_optimum(n_features, n_classes):
    X, y = np.random.default_rng(0).normal(size=(150, n_features)), np.arange(150) % n_classes
    ours, peer = (kind(tol=1e-9).fit(X, y) for kind in (LogisticRegression, linear_model.LogisticRegression))
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-4)
    np.testing.assert_array_equal(ours.predict(X), ours.decision_function(X).argmax(axis=1))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from gymloom.data import load_dataset
from gymloom.learners import GaussianMixture

both_types = pytest.mark.parametrize("covariance_type", ["full", "diag"])


@both_types
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "moons"])
def test_from_the_same_start_it_takes_scikit_learns_steps(name, covariance_type):
    X = scale(load_dataset(name)[0])
    settings = {"n_components": 3, "covariance_type": covariance_type, "reg_covar": 1e-3}
    ours = GaussianMixture(**settings, tol=0, max_iter=1, warm_start=True, random_state=0)._fit(X)
    whiteners = ours.precisions_cholesky_
    precisions = whiteners @ whiteners.transpose(0, 2, 1) if covariance_type == "full" else whiteners**2
    peer = mixture.GaussianMixture(
        **settings, weights_init=ours.weights_, means_init=ours.means_, precisions_init=precisions
    ).fit(X)
    ours.set_params(tol=1e-3, max_iter=100).fit(X)
    np.testing.assert_allclose(ours.lower_bounds_, peer.lower_bounds_, rtol=1e-7)
    np.testing.assert_allclose(ours.covariances_, peer.covariances_, atol=1e-7)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert (ours.aic(X), ours.bic(X)) == pytest.approx((peer.aic(X), peer.bic(X)))


@given(st.integers(1, 4), st.integers(1, 5), st.integers(0, 999))
def test_the_likelihood_never_falls_and_the_density_is_the_formulas(k, d, seed):
    X = np.random.default_rng(seed).exponential(size=(200, d))
    model = GaussianMixture(k, reg_covar=1e-9, max_iter=15, random_state=seed)._fit(X)
    assert (np.diff(model.lower_bounds_) > -1e-6).all()
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    density = sum(w * multivariate_normal(mean, covariance).pdf(X) for w, mean, covariance in parts)
    np.testing.assert_allclose(model.score_samples(X), np.log(density), atol=1e-5)


@both_types
def test_samples_have_each_components_share_mean_and_spread(covariance_type):
    model = GaussianMixture(2, covariance_type=covariance_type, random_state=0).fit(load_dataset("iris")[0])
    X, sources = model.sample(50_000)
    for k, covariance in enumerate(model.covariances_):
        assert np.mean(sources == k) == pytest.approx(model.weights_[k], abs=0.01)
        np.testing.assert_allclose(X[sources == k].mean(axis=0), model.means_[k], atol=0.02)
        expected = covariance if covariance_type == "full" else np.diag(covariance)
        np.testing.assert_allclose(np.cov(X[sources == k].T), expected, atol=0.02)


def test_more_starts_are_never_worse_and_given_means_are_used():
    X, y = load_dataset("blobs")
    one, many = (GaussianMixture(6, n_init=n, random_state=0).fit(X).lower_bound_ for n in (1, 6))
    assert many >= one
    assert np.mean(GaussianMixture(3, means_init=[(-2, -1), (2, -1), (0, 3)]).fit_predict(X) == y) > 0.95


@both_types
def test_a_collapse_and_a_lack_of_steps_are_reported(covariance_type):
    with pytest.raises(ValueError, match="collapsed"):
        GaussianMixture(2, covariance_type=covariance_type, reg_covar=0).fit([[0], [0], [1], [1]])
    with pytest.warns(ConvergenceWarning):
        GaussianMixture(3, covariance_type=covariance_type, max_iter=1).fit(load_dataset("iris")[0])

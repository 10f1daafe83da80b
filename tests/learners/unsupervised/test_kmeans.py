import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from gymloom.data import load_dataset
from gymloom.learners import KMeans


@given(st.integers(24, 400), st.integers(1, 9), st.integers(1, 24), st.integers(0, 999))
def test_it_takes_plain_lloyds_steps_and_records_each_inertia(n, d, k, seed):
    rng = np.random.default_rng(seed)
    X, weights, centres = (
        rng.normal(size=(n, d)),
        rng.integers(4, size=n) + (np.arange(n) == 0),
        2 * rng.normal(size=(k, d)),
    )
    model = KMeans(k, init=centres).fit(X, sample_weight=weights)
    for recorded in model.inertia_curve_:
        squares = cdist(X, centres, "sqeuclidean")
        labels = squares.argmin(axis=1)
        assert recorded == pytest.approx(weights @ squares.min(axis=1))
        for c in np.unique(labels[weights > 0]):  # the others keep their centres
            centres[c] = np.average(X[labels == c], axis=0, weights=weights[labels == c])
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-10)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_array_equal(model.predict(X), labels)
    assert (np.diff(model.inertia_curve_) <= 0).all()


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_from_the_same_centres_it_agrees_with_scikit_learn(name):
    X = load_dataset(name)[0]
    start = X[::20][:4] + np.random.default_rng(0).normal(0, 1e-3, (4, X.shape[1]))  # the noise breaks ties
    ours, peer = KMeans(4, init=start).fit(X), cluster.KMeans(4, init=start, tol=0).fit(X)
    np.testing.assert_array_equal(ours.labels_, peer.labels_)
    np.testing.assert_allclose(ours.transform(X), peer.transform(X), atol=1e-6)
    assert (ours.inertia_, ours.score(X)) == pytest.approx((peer.inertia_, -peer.inertia_))


def test_plus_plus_finds_small_distant_clusters():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(6), [500, 4, 4, 4, 4, 4])
    X = 200 * np.eye(6)[truth] + rng.normal(size=(len(truth), 6))
    assert all(
        adjusted_rand_score(truth, KMeans(6, random_state=seed).fit_predict(X)) == 1 for seed in range(10)
    )


def test_random_rows_get_ten_starts_as_in_scikit_learn():
    X = load_dataset("moons")[0]
    auto, ten, one = (
        [KMeans(9, init="random", random_state=seed, **settings).fit(X).inertia_ for seed in range(5)]
        for settings in ({}, {"n_init": 10}, {"n_init": 1})
    )
    assert auto == ten
    assert sum(auto) < sum(one)


def test_data_far_from_the_origin_gets_the_same_clusters():
    X = load_dataset("blobs")[0]
    near, far = (KMeans(3, random_state=0).fit(X + offset) for offset in (0, 1e9))
    np.testing.assert_array_equal(near.labels_, far.labels_)
    np.testing.assert_array_equal(far.predict(X + 1e9), far.labels_)


@given(st.integers(0, 999), st.sampled_from(["k-means++", "random"]))
def test_fewer_distinct_rows_than_clusters_settle_at_once(seed, init):
    X = np.random.default_rng(seed).random((3, 5)).repeat(50, axis=0)
    model = KMeans(7, init=init, n_init=5, random_state=seed).fit(X)
    assert model.n_iter_ < 5
    assert model.inertia_ == pytest.approx(0, abs=1e-20)

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gymloom.data import load_dataset
from gymloom.learners import NeighborPropagation


@given(st.integers(8, 80), st.integers(1, 5), st.integers(0, 999))
def test_it_is_the_synchronous_majority_flood(n, k, seed):
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(n, 2)), np.r_[0, 1, 2, rng.integers(3, size=3), np.full(n - 6, -1)]
    model = NeighborPropagation(k).fit(X, labels)
    linked = cdist(X, X).argsort(axis=1).argsort(axis=1) <= k
    linked, rounds = (linked | linked.T).astype(int), np.where(labels >= 0, 0, -1)
    for turn in range(1, n):
        votes = linked @ (labels[:, None] == np.arange(3))
        reached = (labels < 0) & votes.any(axis=1)
        labels[reached], rounds[reached] = votes[reached].argmax(axis=1), turn
    np.testing.assert_array_equal(model.transduction_, labels)
    np.testing.assert_array_equal(model.labeled_iter_, rounds)


def test_an_island_keeps_no_label_and_is_predicted_from_labelled_rows():
    X = np.array([0, 1, 10, 11, 100, 101])[:, None]
    model = NeighborPropagation(1).fit(X, ["a", -1, "b", -1, -1, -1])
    assert model.transduction_.tolist() == ["a", "a", "b", "b", -1, -1]
    assert model.predict(X).tolist() == list("aabbbb")


def test_memory_is_linear_in_the_rows(memory_cap):
    X, y = load_dataset("moons", n_rows=200_000)
    with memory_cap(600 * len(y)):
        model = NeighborPropagation().fit(X, np.where(np.arange(len(y)) < 500, y, -1))
    assert np.mean(model.transduction_ == y) > 0.98

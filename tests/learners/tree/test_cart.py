import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn import tree

from gymloom.data import load_dataset
from gymloom.learners import DecisionTreeClassifier, DecisionTreeRegressor


def impurity(criterion, y, weights):
    if criterion == "squared_error":
        return weights @ (y - np.average(y, weights=weights)) ** 2
    shares = np.bincount(y, weights) / weights.sum()
    return weights.sum() * (1 - shares @ shares if criterion == "gini" else entropy(shares))


def split_impurity(criterion, y, weights, right):
    return sum(impurity(criterion, y[side], weights[side]) for side in (right, ~right))


@given(
    st.sampled_from(["gini", "entropy", "squared_error"]),
    st.integers(2, 200),
    st.sampled_from([2, 5, 30]),
    st.integers(1, 3),
    st.integers(0, 999),
)
def test_every_split_is_as_good_as_brute_force_finds(criterion, n, levels, min_leaf, seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.integers(levels, size=(n, 3)), rng.integers(3, size=n), rng.random(n)
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    splits = (
        kind(criterion=criterion, max_depth=4, min_samples_leaf=min_leaf, random_state=0)
        .fit(X, y, weights)
        .tree_.splits
    )
    waiting = [(0 if len(splits) else -1, np.arange(n), 0)]
    while waiting:
        node, rows, depth = waiting.pop()
        sides = [column > value for column in X[rows].T for value in np.unique(column)]
        sides = [right for right in sides if min(right.sum(), (~right).sum()) >= min_leaf]
        if node < 0:
            assert depth == 4 or not sides or len(set(y[rows])) == 1
            continue
        right = X[rows, splits["feature"][node]] > splits["threshold"][node]
        best = min(split_impurity(criterion, y[rows], weights[rows], side) for side in sides)
        assert split_impurity(criterion, y[rows], weights[rows], right) == pytest.approx(best, abs=1e-9)
        waiting += zip(splits["children"][node], (rows[~right], rows[right]), [depth + 1] * 2, strict=True)


@pytest.mark.parametrize("n", [300, 9000, 70_000])
def test_without_ties_it_grows_scikit_learns_tree(n):
    """The sizes reach each way of sorting: by counting, by radix passes, presorted, and by pooling."""
    rng = np.random.default_rng(n)
    X = np.column_stack([rng.permutation(n), rng.permutation(n), rng.integers(7, size=n)])
    y, weights = np.sin(9 * X[:, 0] / n) + X[:, 2] / 7 + rng.normal(size=n), rng.random(n)
    settings = {"min_samples_leaf": 12, "min_weight_fraction_leaf": 1e-4, "random_state": 0}
    ours = DecisionTreeRegressor(**settings).fit(X, y, weights)
    peer = tree.DecisionTreeRegressor(**settings).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), peer.predict(X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, peer.feature_importances_, atol=1e-3)
    assert (ours.get_depth(), ours.get_n_leaves()) == (peer.get_depth(), peer.get_n_leaves())


def test_a_split_that_gains_nothing_is_still_made_so_xor_is_learned():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert DecisionTreeClassifier().fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]


def test_neighbouring_floats_are_told_apart():
    X = 1 + np.arange(6)[:, None] * np.finfo(float).eps
    assert DecisionTreeRegressor().fit(X, range(6)).predict(X).tolist() == list(range(6))


def test_a_large_offset_in_the_target_does_not_hide_the_split():
    X = np.arange(100.0)[:, None]
    assert DecisionTreeRegressor(max_depth=1).fit(X, 1e12 + (X[:, 0] > 30)).tree_.splits["threshold"] == [
        30.5
    ]


def test_a_tree_as_deep_as_its_data_needs_no_recursion():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert model.get_depth() > 1000
    assert model.score(X, y) == 1


@pytest.mark.parametrize("factor", [1e-120, 1e120])
def test_the_scale_of_the_weights_does_not_matter(factor):
    X, y = load_dataset("wine")
    plain, scaled = (
        DecisionTreeClassifier(random_state=0).fit(X, y, weight).tree_ for weight in (None, factor)
    )
    np.testing.assert_array_equal(plain.splits, scaled.splits)


def test_a_damaged_or_foreign_tree_is_refused():
    model = DecisionTreeClassifier().fit(*load_dataset("iris"))
    restore, (splits, *rest) = model.tree_.__reduce__()
    splits["children"][1, 0] = 0
    with pytest.raises(ValueError, match="damaged"):
        restore(splits, *rest)
    model.tree_ = DecisionTreeClassifier().fit(*load_dataset("wine")).tree_
    with pytest.raises(ValueError, match="4 features"):
        model.predict(np.ones((1, 4)))


@pytest.mark.parametrize(
    "setting", [{"max_depth": 0}, {"max_features": 1.5}, {"criterion": "mse"}, {"min_samples_leaf": 0}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        DecisionTreeClassifier(**setting).fit([[0], [1]], [0, 1])

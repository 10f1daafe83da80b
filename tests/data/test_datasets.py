import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression

from gymloom.data import DATASETS, REGRESSION_DATASETS, SHIFTS, load_dataset, load_shift

SHAPES = {
    "iris": (150, 4),
    "wine": (178, 13),
    "breast_cancer": (569, 30),
    "digits": (1797, 64),
    "diabetes": (442, 10),
}


@pytest.mark.parametrize("name", DATASETS + REGRESSION_DATASETS)
def test_a_dataset_is_a_fresh_copy_each_time(name):
    X, y = load_dataset(name)
    assert X.dtype == np.float64
    assert X.shape == SHAPES.get(name, (600, X.shape[1]))
    original = X.copy(), y.copy()
    X[:], y[:] = 0, 0
    np.testing.assert_equal(load_dataset(name), original)


@pytest.mark.parametrize("name", ["moons", "blobs", "two_views"])
def test_generators_follow_the_seed_and_the_size(name):
    assert not np.array_equal(load_dataset(name, 1)[0], load_dataset(name, 2)[0])
    np.testing.assert_equal(*(load_dataset(name, np.random.default_rng(1)) for _ in range(2)))
    assert len(load_dataset(name, n_rows=31)[1]) == 31


def test_each_view_suffices_and_is_independent_given_the_class():
    X, y = load_dataset("two_views", n_rows=4000)
    for view in X[:, :20], X[:, 20:]:
        assert LogisticRegression().fit(view, y).score(view, y) > 0.93
    assert abs(np.corrcoef(X[y == 1, :20].sum(axis=1), X[y == 1, 20:].sum(axis=1))[0, 1]) < 0.08


def differ(first, second):
    return ks_2samp(first, second).statistic > 0.1


def test_covariate_shift_moves_the_inputs_and_keeps_the_rule():
    shift = load_shift("covariate", n_rows=5000)
    assert differ(shift.X_source[:, 0], shift.X_target[:, 0])
    for X, y in shift[:2], shift[2:]:
        assert np.mean((X[:, 1] > X[:, 0] ** 2 / 2) == y) > 0.93


def test_prior_shift_moves_the_shares_and_keeps_the_classes():
    shift = load_shift("prior", n_rows=5000)
    assert (shift.y_source.mean(), shift.y_target.mean()) == pytest.approx((0.2, 0.85), abs=0.02)
    assert not differ(shift.X_source[shift.y_source == 1, 0], shift.X_target[shift.y_target == 1, 0])


def test_concept_shift_moves_the_rule_and_keeps_the_inputs():
    shift = load_shift("concept", n_rows=5000)
    assert not differ(shift.X_source[:, 0], shift.X_target[:, 0])
    assert LogisticRegression().fit(*shift[:2]).score(*shift[2:]) == pytest.approx(2 / 3, abs=0.03)


@pytest.mark.parametrize("kind", SHIFTS)
def test_the_stacked_form_hides_only_the_target_labels(kind):
    shift = load_shift(kind, n_rows=10)
    X, y = shift.unlabelled_target()
    np.testing.assert_equal((X[:10], y[:10], X[10:], y[10:]), (*shift[:3], np.full(10, -1)))


def test_bad_requests_say_what_is_wrong():
    with pytest.raises(ValueError, match="did you mean 'digits'"):
        load_dataset("digit")
    with pytest.raises(ValueError, match="fixed size"):
        load_dataset("iris", n_rows=10)
    with pytest.raises(ValueError, match="n_rows must be at most"):
        load_shift("prior", n_rows=10**12)

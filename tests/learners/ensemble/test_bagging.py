import sys

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import make_classification
from sklearn.dummy import DummyRegressor
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from gymloom.data import load_dataset
from gymloom.learners import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    DecisionTreeClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)


class OrdinaryTree(DecisionTreeClassifier):
    """A subclass, so an ensemble has to call its `fit`."""


@pytest.mark.parametrize("kind", [BaggingClassifier, AdaBoostClassifier])
def test_the_compiled_path_gives_what_calling_each_member_gives(kind):
    X, y = load_dataset("wine")
    fast, slow = (
        kind(tree(max_depth=2), random_state=0).fit(X, y) for tree in (DecisionTreeClassifier, OrdinaryTree)
    )
    assert isinstance(slow.estimators_[0], OrdinaryTree)
    np.testing.assert_allclose(fast.predict_proba(X + 0.01), slow.predict_proba(X + 0.01), atol=1e-12)


def test_the_compiled_path_makes_no_python_call_for_a_member():
    def calls(model):
        events = []
        sys.setprofile(
            lambda frame, event, argument: (
                events.append(frame.f_code.co_filename) if event == "call" else None
            )
        )
        model.fit(*data).predict(data[0])
        sys.setprofile(None)
        return len(events)

    data = load_dataset("wine")
    for kind in RandomForestClassifier, AdaBoostClassifier:
        assert (
            calls(kind(n_estimators=40, random_state=0)) <= calls(kind(n_estimators=2, random_state=0)) + 10
        )


@pytest.mark.parametrize("model", [RandomForestClassifier(7), BaggingClassifier(OrdinaryTree(), 3)])
def test_threads_change_nothing(model):
    X, y = load_dataset("moons", n_rows=20_000)
    one, three = (
        model.set_params(n_jobs=n, random_state=1).fit(X[:500], y[:500]).predict_proba(X) for n in (1, 3)
    )
    np.testing.assert_array_equal(one, three)


def test_a_forest_is_the_mean_of_its_members():
    X, y = load_dataset("diabetes")
    forest = RandomForestRegressor(5, random_state=0).fit(X, y)
    np.testing.assert_allclose(
        forest.predict(X), np.mean([tree.predict(X) for tree in forest.estimators_], axis=0)
    )
    assert forest.feature_importances_.sum() == pytest.approx(1)
    assert set(forest.feature_importances_.argsort()[-2:]) == {2, 8}  # body mass index and triglycerides


@pytest.mark.parametrize(
    ("settings", "distinct"), [({}, 1 - 1 / np.e), ({"bootstrap": False, "max_samples": 0.3}, 0.3)]
)
def test_a_member_sees_the_expected_share_of_the_rows(settings, distinct):
    rows = np.arange(5000.0)
    bag = BaggingRegressor(random_state=0, **settings).fit(rows[:, None], rows)
    assert np.mean([tree.get_n_leaves() for tree in bag.estimators_]) / 5000 == pytest.approx(
        distinct, abs=0.01
    )


@pytest.mark.parametrize(
    ("kind", "name"), [(RandomForestClassifier, "digits"), (BaggingRegressor, "diabetes")]
)
def test_the_out_of_bag_score_is_near_cross_validations(kind, name):
    X, y = load_dataset(name)
    order = np.random.default_rng(0).permutation(len(y))
    model = kind(n_estimators=100, oob_score=True, random_state=0).fit(X, y)
    assert model.oob_score_ == pytest.approx(cross_val_score(model, X[order], y[order]).mean(), abs=0.04)
    assert model.oob_score_ < model.score(X, y)


def test_a_function_replaces_the_out_of_bag_score():
    X, y = load_dataset("diabetes")
    model = RandomForestRegressor(40, oob_score=mean_absolute_error, random_state=0).fit(X, y)
    assert model.oob_score_ == pytest.approx(np.abs(model.oob_prediction_ - y).mean())


def test_the_members_are_made_once_for_each_fit():
    X, y = load_dataset("iris")
    forest = RandomForestClassifier(3).fit(X, y)
    assert forest.estimators_[0] is forest.estimators_[0]
    assert [tree.n_features_in_ for tree in forest.fit(X[:, :2], y).estimators_] == [2] * 3


def test_rows_that_every_member_saw_are_reported_and_skipped():
    X, y = load_dataset("iris")
    with pytest.warns(UserWarning, match="every member's sample"):
        model = BaggingClassifier(n_estimators=2, oob_score=True, random_state=0).fit(X, y)
    assert model.oob_score_ > 0.85
    with pytest.raises(ValueError, match="rows left out"):
        BaggingClassifier(bootstrap=False, oob_score=True).fit(X, y)


@pytest.mark.parametrize("member", [KNeighborsClassifier(1), SVC()])
def test_any_member_works_even_if_its_sample_misses_a_class(member):
    X, y = load_dataset("iris")
    model = BaggingClassifier(member, random_state=0).fit(X[49:], y[49:])
    assert min(len(fitted.classes_) for fitted in model.estimators_) == 2
    assert model.score(X[50:], y[50:]) > 0.9


@pytest.mark.parametrize("settings", [{}, {"bootstrap": False, "max_samples": 0.5}])
@pytest.mark.parametrize("member", [DummyRegressor(), None])
def test_a_row_counts_in_proportion_to_its_weight(member, settings):
    X, y = np.zeros((300, 1)), np.arange(300) % 3
    model = BaggingRegressor(member, 50, random_state=0, **settings).fit(X, y, np.array([1, 9, 0])[y])
    assert model.predict([[0]])[0] == pytest.approx(0.9, abs=0.01)


def test_a_member_needs_to_take_weights_only_without_the_bootstrap():
    X, y = np.zeros((200, 1)), np.arange(200) % 2
    model = BaggingClassifier(KNeighborsClassifier(200), 50, random_state=0)
    assert model.fit(X, y, 1 + 8 * y).predict_proba([[0]])[0, 1] == pytest.approx(0.9, abs=0.01)
    with pytest.raises(TypeError, match="takes no sample_weight"):
        model.set_params(bootstrap=False).fit(X, y, 1 + y)


def test_balanced_classes_shift_a_forest_as_they_shift_scikit_learns():
    X, y = make_classification(1500, 5, weights=[0.93], flip_y=0.1, random_state=0)
    ours, peer = (
        kind(class_weight="balanced", random_state=0).fit(X[:500], y[:500])
        for kind in (RandomForestClassifier, ensemble.RandomForestClassifier)
    )
    shares = [model.predict_proba(X[500:])[:, 1].mean() for model in (ours, peer)]
    assert shares[0] == pytest.approx(shares[1], abs=0.015)
    assert shares[0] > y.mean() + 0.05


@pytest.mark.parametrize(
    "model",
    [
        BaggingRegressor(DecisionTreeClassifier()),
        BaggingClassifier(DummyRegressor()),
        AdaBoostClassifier(DummyRegressor()),
    ],
)
def test_a_member_of_the_wrong_kind_is_refused(model):
    with pytest.raises(TypeError, match="cannot use it"):
        model.fit([[0], [1]], [0, 10**9])

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import make_classification, make_hastie_10_2
from sklearn.dummy import DummyClassifier

from gymloom.data import load_dataset
from gymloom.learners import AdaBoostClassifier, DecisionTreeClassifier, LogisticRegression


def test_the_weights_follow_the_textbook_recurrence():
    X, y = load_dataset("moons")
    model = AdaBoostClassifier(n_estimators=12).fit(X, y)
    weights, signs, total = np.full(len(y), 1 / len(y)), 2 * y - 1, 0
    for member, alpha, error in zip(
        model.estimators_, model.estimator_weights_, model.estimator_errors_, strict=True
    ):
        f = 2 * member.predict(X) - 1
        assert error == pytest.approx(weights[f != signs].sum())
        assert alpha == pytest.approx(np.log((1 - error) / error) / 2)
        weights = weights * np.exp(-alpha * signs * f)
        weights, total = weights / weights.sum(), total + alpha * f
    np.testing.assert_allclose(model.decision_function(X), total)
    np.testing.assert_array_equal(model.predict(X), total > 0)


@pytest.mark.parametrize(("n_classes", "rate"), [(2, 1.0), (4, 1.0), (3, 0.3)])
def test_it_predicts_as_scikit_learn_with_half_its_weights(n_classes, rate):
    X, y = make_classification(400, 6, n_informative=4, n_classes=n_classes, random_state=0)
    ours, peer = (
        kind(n_estimators=25, learning_rate=rate).fit(X, y)
        for kind in (AdaBoostClassifier, ensemble.AdaBoostClassifier)
    )
    np.testing.assert_allclose(2 * ours.estimator_weights_, peer.estimator_weights_)
    np.testing.assert_array_equal(ours.predict(X), peer.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, peer.feature_importances_)


def test_hasties_problem():
    X, y = make_hastie_10_2(12_000, random_state=0)
    model = AdaBoostClassifier(n_estimators=400).fit(X[:2000], y[:2000])
    errors = [np.mean(predicted != y[2000:]) for predicted in model.staged_predict(X[2000:])]
    assert errors[0] == pytest.approx(0.46, abs=0.02)
    assert 0.10 < errors[-1] < 0.14
    assert errors[-1] == pytest.approx(1 - model.score(X[2000:], y[2000:]))


def test_it_stops_at_a_perfect_member_which_then_decides():
    X, y = load_dataset("iris")
    model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=4), random_state=0).fit(X, y)
    assert 1 < len(model.estimators_) < 50
    assert model.estimator_errors_[-1] == 0
    np.testing.assert_array_equal(model.predict(X + 0.2), model.estimators_[-1].predict(X + 0.2))


def test_it_stops_at_chance():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert AdaBoostClassifier().fit(X, [0, 1, 1, 0]).predict_proba(X).tolist() == [[0.5, 0.5]] * 4
    assert len(AdaBoostClassifier(DummyClassifier()).fit(X, [0, 1, 1, 1]).estimators_) == 1


def test_a_penalised_member_keeps_its_strength():
    X, y = load_dataset("moons")
    first = AdaBoostClassifier(LogisticRegression(), n_estimators=2).fit(X, y).estimators_[0]
    np.testing.assert_allclose(first.coef_, LogisticRegression().fit(X, y).coef_)


def test_a_huge_learning_rate_stays_finite():
    X, y = load_dataset("wine")
    assert np.isfinite(AdaBoostClassifier(learning_rate=1e4).fit(X, y).predict_proba(X)).all()

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context, ensemble
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from gymloom import learners as g
from gymloom.data import load_dataset

MEMBERS = [("linear", g.LogisticRegression()), ("bayes", g.GaussianNB()), ("near", KNeighborsClassifier())]


@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("weights", [None, [1, 2, 3]])
def test_it_votes_as_scikit_learn(voting, weights):
    X, y = load_dataset("wine")
    ours = g.VotingClassifier(MEMBERS, voting=voting, weights=weights, n_jobs=2).fit(X[::2], y[::2])
    peer = ensemble.VotingClassifier(MEMBERS, voting=voting, weights=weights).fit(X[::2], y[::2])
    np.testing.assert_array_equal(ours.predict(X), peer.predict(X))


def test_members_are_set_and_dropped_by_name():
    model = g.VotingClassifier(MEMBERS).set_params(linear=g.LogisticRegression(), linear__C=0.5, near="drop")
    model.fit(*load_dataset("iris"))
    assert list(model.named_estimators_) == ["linear", "bayes"]
    assert (model.named_estimators_.linear.C, MEMBERS[0][1].C) == (0.5, 1)


def test_members_get_a_frame_as_it_came():
    frame = pd.DataFrame({"x": [0.0, 1, 2, 3], "note": list("abcd")})
    member = make_pipeline(make_column_transformer(("passthrough", ["x"])), g.LinearRegression())
    model = g.VotingRegressor([("line", member)]).fit(frame, [0, 2, 4, 99], sample_weight=[1, 1, 1, 0])
    assert model.predict(frame) == pytest.approx([0, 2, 4, 6])


def test_weights_reach_a_pipeline_under_metadata_routing():
    with config_context(enable_metadata_routing=True):
        member = make_pipeline(g.LinearRegression().set_fit_request(sample_weight=True))
        model = g.VotingRegressor([("line", member)]).fit([[0], [1], [2]], [0, 2, 99], [1, 1, 0])
        assert model.predict([[2]]) == pytest.approx([4])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (g.VotingClassifier([]), "pairs"),
        (g.VotingClassifier([g.GaussianNB()]), "pairs"),
        (g.VotingClassifier(MEMBERS * 2), "names differ"),
        (g.VotingClassifier(MEMBERS, weights=[1]), "3 numbers"),
        (g.VotingClassifier([("svm", SVC())], voting="soft"), "no predict_proba"),
        (g.VotingRegressor(MEMBERS), "not a regressor"),
    ],
)
def test_bad_members_are_named(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*load_dataset("iris"))


@given(st.integers(1, 8), st.integers(0, 999))
def test_an_average_errs_by_its_members_mean_error_less_their_diversity(n_members, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(60, 3)), rng.normal(size=60)
    trees = [(str(m), g.DecisionTreeRegressor(max_features=1, random_state=m)) for m in range(n_members)]
    for model in g.VotingRegressor(trees, weights=rng.random(n_members)), g.BaggingRegressor(None, n_members):
        parts = g.error_decomposition(model.fit(X[:30], y[:30]), X[30:], y[30:])
        assert parts.ensemble_error == pytest.approx(np.mean((model.predict(X[30:]) - y[30:]) ** 2))
        assert parts.ensemble_error == pytest.approx(parts.member_error - parts.diversity)
        assert parts.diversity >= 0


def test_uncorrelated_errors_divide_the_error_by_the_number_of_members():
    X, truth = np.arange(5.0)[:, None], np.arange(5.0) ** 2
    members = [g.DecisionTreeRegressor().fit(X, truth + error) for error in 3 * np.eye(5)]
    assert g.error_decomposition(members, X, truth) == pytest.approx((9 / 5, 9 / 25, 36 / 25))
    with pytest.raises(TypeError, match="regression ensembles"):
        g.error_decomposition(g.BaggingClassifier().fit(X, truth), X, truth)

"""What holds for every learner: scikit-learn's conventions, and sound handling of awkward data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from gymloom import learners as g
from gymloom.data import load_dataset

DRAWS_ROWS = {
    "check_sample_weight_equivalence_on_dense_data": "a weighted row and its copies are drawn differently"
}
MINUS_ONE = {"check_classifiers_classes": "the check uses -1 as a class, and here it marks an unlabelled row"}
NO_ROUNDS = {"check_non_transformer_estimators_n_iter": "the check has no unlabelled row, so no round runs"}
TREE = g.DecisionTreeRegressor(random_state=0)

EXEMPTIONS = [
    (g.LogisticRegression(), {}),
    (g.LinearRegression(), {}),
    (g.GaussianNB(), {}),
    (g.DecisionTreeClassifier(random_state=0), {}),
    (TREE, {}),
    (g.KMeans(2, random_state=0), DRAWS_ROWS),
    (g.PCA(), {}),
    (g.GaussianMixture(2, random_state=0), {}),
    (g.VotingClassifier([("a", g.LogisticRegression()), ("b", g.GaussianNB())]), {}),
    (g.VotingRegressor([("a", g.LinearRegression()), ("b", TREE)]), {}),
    (g.BaggingClassifier(random_state=0), DRAWS_ROWS),
    (g.BaggingClassifier(g.GaussianNB(), 3, random_state=0), DRAWS_ROWS),
    (g.BaggingRegressor(random_state=0), DRAWS_ROWS),
    (g.RandomForestClassifier(10, random_state=0), DRAWS_ROWS),
    (g.RandomForestRegressor(10, random_state=0), DRAWS_ROWS),
    (g.AdaBoostClassifier(random_state=0), {}),
    (g.NeighborPropagation(), MINUS_ONE),
    (g.SelfTrainingClassifier(), NO_ROUNDS),
    (g.CoTrainingClassifier(random_state=0), MINUS_ONE | NO_ROUNDS),
    (g.ImportanceWeighted(), MINUS_ONE),
    (g.ImportanceWeighted(g.LinearRegression()), {}),
    (g.PriorShift(), MINUS_ONE),
    (g.ContinualMLP(random_state=0), {}),
]
MODELS = [model for model, _ in EXEMPTIONS]
CLASSIFIERS = list(filter(is_classifier, MODELS))


def name(value):
    return type(value).__name__


every_model = pytest.mark.parametrize("model", MODELS, ids=name)
RNG = np.random.default_rng(0)
Y = np.arange(40) % 2
X = RNG.normal(size=(40, 4)).astype(np.float32).astype(np.float64) + Y[:, None]


def answer(model, X):
    method = next(name for name in ("predict_proba", "predict", "transform") if hasattr(model, name))
    return getattr(model, method)(X)


@pytest.mark.parametrize(("model", "exemptions"), EXEMPTIONS, ids=name)
def test_scikit_learns_checks_fail_only_where_exempt(model, exemptions):
    results = check_estimator(model, expected_failed_checks=exemptions, on_skip=None)
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == set(exemptions)
    check_dataframe_column_names_consistency(name(model), model)


@every_model
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity"), (1e200, "too large")])
def test_a_bad_number_is_named(model, value, message):
    spoilt = X.copy()
    spoilt[3, 1] = value
    with pytest.raises(ValueError, match=message):
        clone(model).fit(spoilt, Y)
    with pytest.raises(ValueError, match=message):
        answer(clone(model).fit(X, Y), spoilt)


@every_model
def test_empty_input_and_a_wrong_width_are_refused(model):
    with pytest.raises(ValueError, match=r"0 sample|at least one"):
        clone(model).fit(X[:0], Y[:0])
    with pytest.raises(ValueError, match="3 features"):
        answer(clone(model).fit(X, Y), X[:, :3])


@every_model
@pytest.mark.parametrize(
    "data",
    [
        np.c_[X, np.full(40, 0.1)],
        np.full((40, 3), 0.1),
        np.zeros((40, 3)),
        X + 1e3 * Y[:, None],
        X * 1e-200,
        X + 1e9,
    ],
    ids=["constant column", "all constant", "zeros", "separable", "tiny", "offset"],
)
def test_degenerate_data_gives_finite_answers(model, data):
    model = clone(model).fit(data, Y)
    assert np.isfinite(answer(model, np.vstack([data, data + 1]))).all()
    if is_classifier(model):
        np.testing.assert_allclose(model.predict_proba(data + 1).sum(axis=1), 1)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=name)
def test_one_class_is_predicted_with_certainty(model):
    model = clone(model).fit(X, ["only"] * 40)
    assert set(model.predict(X)) == {"only"}
    np.testing.assert_allclose(model.predict_proba(X), np.ones((40, 1)))


@pytest.mark.parametrize("model", CLASSIFIERS, ids=name)
def test_separable_classes_with_text_labels_are_learned(model):
    frame, labels = (
        pd.DataFrame(X + 50 * Y[:, None], columns=list("abcd")),
        pd.Series(np.where(Y, "yes", "no")),
    )
    assert clone(model).fit(frame, labels).predict(frame).tolist() == labels.tolist()


def test_numpys_variable_width_text_is_a_label_too():
    labels = np.array(["no", "yes"], dtype="T")[Y]
    assert g.DecisionTreeClassifier().fit(X, labels).predict(X).tolist() == labels.tolist()


@pytest.mark.parametrize("labels", [[None, "a"], [np.nan, 1.0], [1, "a"], [0.5, 1.5]])
def test_missing_mixed_and_continuous_labels_are_refused(labels):
    with pytest.raises(ValueError, match=r"NaN|Unknown label type"):
        g.GaussianNB().fit(X, np.array(labels * 20, dtype=object))


@every_model
def test_the_layout_of_the_input_and_pickling_change_nothing(model):
    clean = RNG.integers(-99, 99, (40, 4)) / 32 + Y[:, None]
    expected = answer(clone(model).fit(clean, Y), clean)
    frozen = clean.copy()
    frozen.flags.writeable = False
    for form in (
        frozen,
        np.asfortranarray(clean),
        np.repeat(clean, 2, axis=1)[:, ::2],
        clean.astype(np.float32),
        clean.astype(">f8"),
    ):
        fitted = pickle.loads(pickle.dumps(clone(model).fit(form, Y)))
        np.testing.assert_allclose(answer(fitted, form), expected, atol=1e-5)


@pytest.mark.parametrize(
    "model", [g.KMeans(41), g.GaussianMixture(41), g.PCA(5), g.NeighborPropagation(40)], ids=name
)
def test_k_above_n_is_refused(model):
    with pytest.raises(ValueError, match="n_samples=40"):
        model.fit(X, Y)


@pytest.mark.parametrize("model", [model for model in MODELS if hasattr(model, "_fit_encoded")], ids=name)
@pytest.mark.parametrize("present", [(2,), (0, 3), (0, 1, 3)])
def test_the_inner_interface_allows_classes_with_no_row(model, present):
    codes = np.resize(present, 40).astype(np.intp)
    shares = (
        clone(model)._fit_encoded(X + 9 * codes[:, None], codes, 4)._predict_proba(X + 9 * codes[:, None])
    )
    assert shares.shape == (40, 4)
    np.testing.assert_array_equal(shares.argmax(axis=1), codes)
    np.testing.assert_allclose(shares[:, present].sum(axis=1), 1)


def test_a_grid_search_tunes_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), g.PCA(5), g.LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1e-6, 1]}).fit(*load_dataset("wine"))
    assert search.best_params_ == {"logisticregression__C": 1}

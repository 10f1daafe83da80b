"""Every learner under failed fits, threads, Ctrl-C, memory maps, replaced attributes and memory caps."""

import contextlib
import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from gymloom import learners as g
from gymloom.data import load_dataset

MODELS = [
    g.LogisticRegression(),
    g.LinearRegression(),
    g.GaussianNB(),
    g.DecisionTreeClassifier(random_state=0),
    g.DecisionTreeRegressor(random_state=0),
    g.KMeans(3, random_state=0),
    g.PCA(2),
    g.GaussianMixture(2, random_state=0),
    g.VotingClassifier([("a", g.LogisticRegression()), ("b", g.GaussianNB())]),
    g.VotingRegressor([("a", g.LinearRegression())]),
    g.BaggingClassifier(g.GaussianNB(), 2, random_state=0),
    g.RandomForestClassifier(3, random_state=0),
    g.RandomForestRegressor(3, random_state=0),
    g.AdaBoostClassifier(n_estimators=3, random_state=0),
    g.NeighborPropagation(),
    g.SelfTrainingClassifier(),
    g.CoTrainingClassifier(random_state=0),
    g.ImportanceWeighted(),
    g.PriorShift(),
]


def name(value):
    return type(value).__name__


every_model = pytest.mark.parametrize("model", MODELS, ids=name)
X, Y = load_dataset("iris")
OTHER = X[::-1] ** 2, 10 + np.arange(150) // 30


def answer(model, X):
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)


@every_model
def test_a_refit_that_is_stopped_at_any_call_leaves_the_old_model_or_the_new(model):
    old = clone(model).fit(X, Y)
    states = [pickle.dumps(fitted) for fitted in (old, copy.copy(old).fit(*OTHER))]
    answers = [answer(pickle.loads(state), X) for state in states]

    def stop(frame, event, argument):
        nonlocal calls_left
        calls_left -= "learners" in frame.f_code.co_filename and frame.f_code.co_name != "<genexpr>"
        if not calls_left:
            raise KeyboardInterrupt

    n_stopped, tracer = 0, sys.gettrace()
    for calls_left in np.unique(np.geomspace(1, 200, 20).astype(int)):  # noqa: B007
        model = pickle.loads(states[0])
        sys.settrace(stop)
        try:
            model.fit(*OTHER)
        except KeyboardInterrupt:
            n_stopped += 1
            expected = answers[0]
        else:
            expected = answers[1]
        finally:
            sys.settrace(tracer)
        np.testing.assert_array_equal(answer(model, X), expected)
    assert n_stopped > 5


def test_a_refit_with_a_bad_setting_keeps_the_old_classes_and_columns():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = g.LogisticRegression().fit(frame, Y)
    expected = model.predict(frame)
    with pytest.raises(ValueError, match="C must be"):
        model.set_params(C=-1).fit(X[:, :2], Y + 7)
    np.testing.assert_array_equal(model.predict(frame), expected)


@every_model
def test_threads_that_fit_and_predict_on_one_model_see_whole_fits(model):
    # With few columns, scikit-learn's neighbour search rewrites the warning filters, which threads share.
    rows = np.tile(X, 4)
    sets = (rows, Y), (np.tile(OTHER[0], 4), OTHER[1])
    answers = [answer(clone(model).fit(*data), rows) for data in sets]
    shared = clone(model).fit(rows, Y)

    def work(turn):
        if turn % 3 == 0:
            shared.fit(*sets[turn % 2])
        return answer(shared, rows)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(work, range(45)))
    finally:
        sys.setswitchinterval(interval)
    for result in results:
        assert any(np.array_equal(result, expected) for expected in answers)


@every_model
def test_memory_mapped_data_and_models_change_nothing(model, tmp_path):
    fitted = clone(model).fit(X, Y)
    joblib.dump((X, Y, fitted), tmp_path / "all")
    mapped_X, mapped_y, loaded = joblib.load(tmp_path / "all", mmap_mode="r")
    np.testing.assert_array_equal(answer(loaded, mapped_X), answer(fitted, X))
    if "warm_start" in model.get_params():
        loaded.warm_start = fitted.warm_start = True
    np.testing.assert_allclose(answer(loaded.fit(mapped_X, mapped_y), X), answer(fitted.fit(X, Y), X))


@every_model
def test_integer_and_unaligned_rows_change_nothing(model):
    whole = np.round(10 * X)
    unaligned = np.frombuffer(b"\0" + whole.tobytes(), offset=1).reshape(whole.shape)
    expected = answer(clone(model).fit(whole, Y), whole)
    for form in whole.astype(np.uint8), whole.astype(np.int64).tolist(), unaligned:
        np.testing.assert_allclose(answer(clone(model).fit(form, Y), form), expected, atol=1e-9)


@pytest.mark.parametrize("model", MODELS[:2], ids=name)
def test_every_sparse_format_gives_the_dense_answer(model):
    rows = sparse.csr_array(X * (X > 2))
    doubled = sparse.csr_array((np.repeat(rows.data / 2, 2), np.repeat(rows.indices, 2), 2 * rows.indptr))
    wide = sparse.csr_array((rows.data, rows.indices.astype(np.int64), rows.indptr.astype(np.int64)))
    for part in wide.data, wide.indices, wide.indptr:
        part.flags.writeable = False
    expected = clone(model).fit(rows.toarray(), Y).coef_
    for form in doubled, wide, rows.tocoo(), rows.tolil(), sparse.csc_matrix(rows):
        np.testing.assert_allclose(clone(model).fit(form, Y).coef_, expected, atol=0.02)


WEIGHTS = pytest.mark.parametrize(
    ("model", "attribute"),
    [
        (g.LogisticRegression(), "coef_"),
        (g.LogisticRegression(), "intercept_"),
        (g.GaussianNB(), "theta_"),
        (g.GaussianNB(), "var_"),
        (g.GaussianNB(), "class_prior_"),
        (g.KMeans(3, random_state=0), "cluster_centers_"),
        (g.GaussianMixture(2, random_state=0), "weights_"),
        (g.GaussianMixture(2, random_state=0), "means_"),
        (g.GaussianMixture(2, random_state=0), "precisions_cholesky_"),
        (g.AdaBoostClassifier(n_estimators=9, random_state=0), "estimator_weights_"),
    ],
    ids=lambda value: value if isinstance(value, str) else name(value),
)


@WEIGHTS
def test_weights_reassigned_in_another_layout_give_the_same_answers(model, attribute):
    expected, weights = model.fit(X, Y).predict(X), getattr(model, attribute)
    for form in (
        np.asfortranarray(weights),
        np.repeat(weights, 2, axis=-1)[..., ::2],
        weights.astype(">f8"),
        weights.astype(np.float32),
        weights.tolist(),
    ):
        setattr(model, attribute, form)
        np.testing.assert_array_equal(model.predict(X), expected)


@WEIGHTS
def test_weights_reassigned_with_nan_or_another_shape_are_refused(model, attribute):
    weights = getattr(model.fit(X, Y), attribute)
    holed = weights.copy()
    holed.flat[1] = np.nan
    for form in holed, weights[:0], weights[None], weights[..., :1], None:
        setattr(model, attribute, form)
        with pytest.raises((ValueError, TypeError)):
            model.predict(X)


@every_model
def test_no_fitted_attribute_can_be_replaced_by_one_that_crashes(model):
    fitted = clone(model).fit(X, Y)
    if "warm_start" in model.get_params():
        fitted.warm_start = True
    for attribute in vars(fitted).keys() - vars(model).keys():
        for value in None, -7, np.zeros(0), np.full((1, 1), 2**40), [None]:
            spoilt = copy.copy(fitted)
            setattr(spoilt, attribute, value)
            with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError, Warning):
                answer(spoilt, X)
            with contextlib.suppress(ValueError, TypeError, AttributeError, Warning):
                assert len(answer(spoilt.fit(X, Y), X)) == len(X)


def test_a_pickled_tree_with_any_byte_of_its_splits_changed_is_refused_or_still_a_tree():
    model = g.DecisionTreeClassifier(random_state=0).fit(X, Y)
    saved, splits = pickle.dumps(model), model.tree_.splits
    start, n_refused = saved.index(splits.tobytes()[:20]), 0
    for place in range(start, start + splits.nbytes):
        for flip in 1, 0xFF:
            try:
                loaded = pickle.loads(saved[:place] + bytes([saved[place] ^ flip]) + saved[place + 1 :])
            except ValueError:
                n_refused += 1
            else:
                assert set(loaded.apply(X)) <= set(range(model.get_n_leaves()))
    assert n_refused > splits.nbytes / 2


@pytest.mark.parametrize(
    "endless",
    [
        g.LogisticRegression(solver="gd", max_iter=10**8, tol=0, learning_rate=1e-9),
        g.RandomForestClassifier(10**5, max_depth=6, max_features=None),
        g.RandomForestClassifier(10**5, max_depth=6, max_features=None, n_jobs=2),
        g.BaggingRegressor(g.LinearRegression(), 10**5, n_jobs=2),
        g.AdaBoostClassifier(g.DecisionTreeClassifier(max_depth=3), n_estimators=10**5),
        g.KMeans(10, n_init=10**5),
        g.GaussianMixture(10, tol=0, max_iter=10**8),
    ],
    ids=name,
)
def test_ctrl_c_stops_a_long_fit(endless, ctrl_c):
    data = load_dataset("digits")
    with ctrl_c():
        endless.fit(*data)
    assert vars(endless).keys() == endless.get_params(deep=False).keys()
    with pytest.raises(NotFittedError):
        endless.predict(data[0])


def test_ctrl_c_stops_the_search_for_neighbours(ctrl_c):
    rows = np.random.default_rng(0).normal(size=(10**5, 16))
    with ctrl_c():
        g.NeighborPropagation().fit(rows, np.arange(10**5) % 3 - 1)


def test_ctrl_c_stops_a_forest_of_lone_leaves(ctrl_c):
    with ctrl_c():
        g.RandomForestClassifier(10**5).fit(np.zeros((10**5, 1)), np.zeros(10**5, int))


def slow_predictor(kind):
    """A fitted model that takes many seconds for a million rows."""
    column, many = np.arange(20_000.0)[:, None], np.ones((10**6, 1))
    if kind is g.DecisionTreeClassifier:  # a chain, with a level for each row
        return kind().fit(column[:6000], np.arange(6000) % 2)
    if kind is g.RandomForestRegressor:
        return kind(20_000).fit(column[:9], column[:9, 0])
    model = kind().fit(column, np.arange(20_000) % 3)
    model.coef_, model.intercept_, model.cluster_centers_ = many[: 10**5], many[: 10**5, 0], many[: 10**5]
    return model


@pytest.mark.parametrize(
    "kind", [g.LogisticRegression, g.KMeans, g.DecisionTreeClassifier, g.RandomForestRegressor]
)
def test_ctrl_c_stops_a_long_prediction(kind, ctrl_c):
    model, rows = slow_predictor(kind), np.resize([0.0, 6000.0], (10**6, 1))
    with ctrl_c():
        model.predict(rows)
    assert len(model.predict(rows[:3])) == 3


@pytest.mark.parametrize(
    "model", [g.LogisticRegression(tol=1), g.GaussianNB(), g.DecisionTreeClassifier(max_depth=1)], ids=name
)
def test_probabilities_too_many_for_the_memory_are_refused(model, memory_cap):
    rows = np.arange(10.0**6)[:, None]
    model.fit(rows[:1000] / 1000, np.arange(1000))
    with memory_cap(), pytest.raises(MemoryError, match=r"needs 8\.0 GB"):
        model.predict_proba(rows)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (g.GaussianMixture(), (2, 20_000)),
        (g.PCA(svd_solver="covariance_eigh"), (2, 20_000)),
        (g.NeighborPropagation(10_000), (20_000, 1)),
        (g.LogisticRegression(), (20_000, 500)),
    ],
    ids=name,
)
def test_a_model_too_large_for_the_memory_is_refused(model, shape, memory_cap):
    with memory_cap(), pytest.raises(MemoryError, match="GB is free"):
        model.fit(np.zeros(shape), np.arange(shape[0]))

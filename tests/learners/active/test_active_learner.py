import copy
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, scale
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import LinearSVC

from gymloom.data import load_dataset
from gymloom.learners import ActiveLearner, KMeans, LogisticRegression

X, y = load_dataset("wine")
TEXTS = [f"the {word} came on day {day}" for day in range(20) for word in ("refund", "parcel")]
TOPICS = np.array(["money", "post"] * 20)


def label(labeler, answers, n_queries, size=1):
    for _ in range(n_queries):
        rows = labeler.query(size)
        labeler.teach(rows, answers[rows])
    return labeler


def test_starts_from_nothing_and_meets_every_class():
    labeler = ActiveLearner(X, random_state=0)
    assert len(labeler.classes_) == 0
    with pytest.raises(ValueError, match="teach at least one label"):
        labeler.predict()
    label(labeler, y, 15)
    assert labeler.classes_.tolist() == [0, 1, 2]
    assert np.mean(labeler.predict() == y) > 0.9


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_model_is_logistic_regression_on_the_standardised_pool(class_weight):
    labeler = label(ActiveLearner(X, LogisticRegression(class_weight=class_weight), random_state=0), y, 20)
    rows = list(labeler.labels)
    peer = linear_model.LogisticRegression(tol=1e-8, class_weight=class_weight).fit(scale(X)[rows], y[rows])
    np.testing.assert_allclose(labeler.predict_proba(X), peer.predict_proba(scale(X)), atol=5e-3)


def test_minus_one_and_mixed_names_are_classes():
    labeler = ActiveLearner(X, LabelSpreading(kernel="knn"))
    labeler.teach([0, 80, 170], [-1, "None", 0])
    assert labeler.classes_.tolist() == [-1, 0, "None"]
    assert labeler.predict()[[0, 80, 170]].tolist() == [-1, "None", 0]


def test_names_come_back_exactly_as_taught():
    labeler = ActiveLearner(X)
    labeler.teach([0, 170], ["a", "a\0"])
    assert labeler.predict()[[0, 170]].tolist() == ["a", "a\0"]


def test_correcting_and_forgetting_leave_no_trace():
    corrected, direct = ActiveLearner(X), ActiveLearner(X)
    corrected.teach([0, 80, 170, 5], ["a", "typo", "c", "extra"])
    corrected.predict()
    corrected.teach(80, "b")
    corrected.forget(5)
    direct.teach([0, 80, 170], ["a", "b", "c"])
    assert corrected.classes_.tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(corrected.predict_proba(), direct.predict_proba(), atol=2e-3)
    assert 5 in corrected.query(len(X))


ROWS = st.integers(0, 11)
MOVES = st.one_of(
    st.tuples(st.just("teach"), ROWS, st.sampled_from("abc")),
    st.tuples(st.sampled_from(["skip", "forget"]), ROWS),
    st.tuples(st.just("query"), st.integers(0, 14)),
)


@given(st.lists(MOVES, max_size=40), st.sampled_from([0, 0.2, 0.5, 1]))
def test_any_sequence_of_calls_keeps_the_books(moves, audit):
    labeler, labels, settled = ActiveLearner(X[::15], audit=audit, random_state=0), {}, set()
    for move, first, *rest in moves:
        result = getattr(labeler, move)(first, *rest)
        if move == "query":
            assert len(set(result)) == len(result) == min(first, 12 - len(settled))
            assert not settled & set(result)
        elif move == "forget":
            labels.pop(first, None)
            settled.discard(first)
        else:
            labels.update((first, name) for name in rest)
            settled.add(first)
        assert labeler.labels == labels
        assert labeler.classes_.tolist() == sorted(set(labels.values()))
        assert labeler.pool.trained.tolist() == sorted(row for row in labels if not labeler.is_audit(row))
        if labels:
            np.testing.assert_allclose(labeler.predict_proba().sum(axis=1), 1)


def frame():
    gaps = np.where(np.arange(40) % 7, np.arange(40) % 5, np.nan)
    table = pd.DataFrame({"message": TEXTS, "size": gaps, "shop": ["north", "north", "south", None] * 10})
    return table.set_axis(range(140, 100, -1))


@pytest.mark.parametrize(
    ("pool", "learner"),
    [
        (TEXTS, None),
        (pd.Series(TEXTS, index=range(50, 90)), None),
        (TEXTS, make_pipeline(CountVectorizer(), MultinomialNB())),
        (frame(), None),
        (frame().to_numpy(), None),
        (frame(), LinearSVC()),
        (
            frame(),
            make_pipeline(
                make_column_transformer(
                    (CountVectorizer(), "message"), (OneHotEncoder(handle_unknown="ignore"), ["shop"])
                ),
                LogisticRegression(),
            ),
        ),
        (CountVectorizer().fit_transform(TEXTS).tocoo(), None),
        (
            CountVectorizer().fit_transform(TEXTS),
            ensemble.HistGradientBoostingClassifier(min_samples_leaf=1, max_iter=5),
        ),
    ],
)
def test_takes_texts_frames_sparse_rows_and_pipelines(pool, learner):
    labeler = label(ActiveLearner(pool, learner, random_state=0), TOPICS, 4, size=4)
    assert np.mean(labeler.predict(pool) == TOPICS) > 0.9
    np.testing.assert_array_equal(labeler.predict(pool), labeler.predict())


def test_awkward_arrays_give_the_same_answers():
    awkward = np.asfortranarray(np.column_stack([X, np.full(len(X), 0.1), np.full(len(X), np.nan)]))
    awkward.setflags(write=False)
    runs = [label(ActiveLearner(pool, random_state=0), y, 10) for pool in (X, awkward, X.tolist())]
    assert runs[0].labels == runs[1].labels == runs[2].labels


def test_the_users_learner_is_untouched_and_the_seed_fixes_its_copy():
    forest = ensemble.RandomForestClassifier(5, warm_start=True)
    first, second = (label(ActiveLearner(X, forest, "margin", random_state=1), y, 8) for _ in range(2))
    assert first.labels == second.labels
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")


def test_a_learner_that_needs_more_labels_gets_a_stand_in_until_then():
    labeler = ActiveLearner(X, KNeighborsClassifier(5), random_state=0)
    with pytest.warns(UserWarning, match="stands in for KNeighborsClassifier"):
        label(labeler, y, 15)
    rows = sorted(labeler.labels)
    expected = KNeighborsClassifier(5).fit(scale(X)[rows], y[rows]).predict_proba(scale(X))
    np.testing.assert_allclose(labeler.predict_proba(), expected)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda labeler: pickle.loads(pickle.dumps(labeler))])
def test_a_copy_carries_on_alike(duplicate):
    labeler = label(ActiveLearner(X, audit=0.2, random_state=0), y, 7)
    twin = duplicate(labeler)
    assert label(twin, y, 7).labels == label(labeler, y, 7).labels


@pytest.mark.parametrize("strategy", ["auto", "cluster", "density", "farthest"])
def test_a_large_sparse_pool_needs_memory_in_proportion(strategy):
    pool = sparse.random_array((100_000, 20_000), density=5e-4, format="csr", rng=0)
    tracemalloc.start()
    labeler = label(ActiveLearner(pool, strategy=strategy, random_state=0), np.arange(100_000) % 3, 3, size=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(labeler.labels) == 15
    assert peak < 100e6


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"X": np.zeros(5)}, ValueError, "rows and columns"),
        ({"X": np.zeros((0, 3))}, ValueError, "rows and columns"),
        ({"X": "table.csv"}, ValueError, "rows and columns"),
        ({"X": [[1.0, np.inf]]}, ValueError, "infinity"),
        ({"X": [[1.0], [1e200]]}, ValueError, "beyond"),
        ({"X": sparse.csr_array([[np.nan]])}, ValueError, "NaN"),
        ({"strategy": "margn"}, ValueError, "did you mean 'margin'"),
        ({"strategy": 3}, TypeError, "a name, a function or a policy"),
        ({"audit": 20}, ValueError, "audit"),
        ({"random_state": -1}, ValueError, "random_state"),
        ({"learner": LogisticRegression}, TypeError, "must be a classifier"),
        ({"learner": KMeans()}, TypeError, "must be a classifier"),
        ({"learner": linear_model.Ridge()}, TypeError, "must be a classifier"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        ActiveLearner(**{"X": X, **arguments})


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([1, 2], ["a"], "one label for each row"),
        ([1, -1], ["a", "b"], "outside the pool"),
        ([1.5], ["a"], "whole numbers"),
        ([True], ["a"], "whole numbers"),
        ([1, 2], ["a", None], "not a label"),
        ([1, 2], ["a", np.nan], "not a label"),
        ([1, 2], ["a", pd.NA], "not a label"),
        ([1], {1: "a"}, "one name or number"),
    ],
)
def test_a_bad_lesson_changes_nothing(rows, labels, message):
    labeler = ActiveLearner(X)
    labeler.teach(0, "z")
    with pytest.raises((ValueError, TypeError), match=message):
        labeler.teach(rows, labels)
    assert labeler.labels == {0: "z"}


def test_new_rows_must_have_the_pools_columns():
    with pytest.raises(ValueError, match="the pool has 13 columns"):
        label(ActiveLearner(X), y, 5).predict(X[:, :4])


def test_two_threads_take_turns():
    labeler, before = ActiveLearner(X, audit=0.2, random_state=0), sys.getswitchinterval()

    def work(rows):
        for row in rows:
            labeler.teach([row, row + 1], y[[row, row + 1]])
            assert len(set(labeler.query(2))) == 2
            assert len(labeler.predict()) == len(X)
            labeler.forget(row + 1)
            labeler.estimate()

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(work, [range(0, 170, 4), range(2, 170, 4)]))
    finally:
        sys.setswitchinterval(before)
    assert labeler.labels == {row: y[row] for row in range(0, 170, 2)}


def test_ctrl_c_in_a_lesson_leaves_the_model_trained_on_the_labels_kept():
    class Interrupting(str):
        """A label that presses Ctrl-C when it is looked up."""

        def __hash__(self):
            raise KeyboardInterrupt

    labeler = ActiveLearner(X)
    with pytest.raises(KeyboardInterrupt):
        labeler.teach([0, 80, 170], ["a", "b", Interrupting("c")])
    assert labeler.labels == {0: "a", 80: "b"}
    assert labeler.predict()[[0, 80]].tolist() == ["a", "b"]


def test_ctrl_c_in_a_large_query_leaves_every_row_open(ctrl_c):
    labeler = ActiveLearner(np.random.default_rng(0).normal(size=(50_000, 8)), strategy="farthest")
    with ctrl_c():
        labeler.query(50_000)
    assert labeler.pool.open.all()


@pytest.mark.parametrize("code", [-1, 10**6])
def test_classes_written_into_the_pool_never_reach_a_kernel(code):
    labeler = ActiveLearner(X)
    labeler.teach([0, 80, 170], ["a", "b", "c"])
    labeler.pool.codes[0] = code
    with pytest.raises(ValueError, match="changed from outside"):
        labeler.predict()


@pytest.mark.parametrize(
    "seed", [lambda: np.int64(3), lambda: np.random.default_rng(3), lambda: np.random.RandomState(3)]
)
def test_any_kind_of_seed_fixes_the_questions(seed):
    first, second = (ActiveLearner(X, strategy="random", random_state=seed()).query(9) for _ in range(2))
    assert first.tolist() == second.tolist()


def test_a_pool_that_cannot_fit_is_refused_with_its_size(memory_cap):
    with memory_cap(), pytest.raises(MemoryError, match="a table of 100,000,000 rows"):
        ActiveLearner(np.broadcast_to(np.float32(1), (10**8, 10)))

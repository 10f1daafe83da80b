import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import semi_supervised
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from gymloom.data import load_dataset
from gymloom.learners import CoTrainingClassifier, GaussianNB, LogisticRegression, SelfTrainingClassifier


def mostly_hidden(name):
    X, y = load_dataset(name)
    return X, np.where(np.arange(len(y)) % 9, -1, y)


@pytest.mark.parametrize(
    "settings", [{}, {"threshold": 0.99, "max_iter": None}, {"criterion": "k_best", "k_best": 7}]
)
def test_self_training_agrees_with_scikit_learn(settings):
    X, y = mostly_hidden("wine")
    X = scale(X)  # otherwise many rows tie at a probability of 1
    kinds = SelfTrainingClassifier, semi_supervised.SelfTrainingClassifier
    ours, peer = (kind(LogisticRegression(), **settings).fit(X, y) for kind in kinds)
    np.testing.assert_array_equal(ours.transduction_, peer.transduction_)
    np.testing.assert_array_equal(ours.labeled_iter_, peer.labeled_iter_)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X))


def test_self_training_takes_raw_text_and_learns_new_words():
    texts = ["good", "bad", "good fine", "bad poor"]
    member = make_pipeline(CountVectorizer(), LogisticRegression())
    model = SelfTrainingClassifier(member, threshold=0.55).fit(texts, pd.Series(["up", "down", -1, -1]))
    assert model.predict(["poor", "fine"]).tolist() == ["down", "up"]


@pytest.mark.parametrize(
    ("y", "message"), [(np.array(["a", "b", -1]), "dtype object"), ([-1, -1, -1], "at least one")]
)
def test_unusable_labels_are_explained(y, message):
    with pytest.raises(ValueError, match=message):
        SelfTrainingClassifier().fit(np.eye(3), y)


def test_co_training_adds_at_most_its_picks_and_keeps_the_given_labels():
    X, y = mostly_hidden("two_views")
    model = CoTrainingClassifier(n_per_round=3, max_iter=5, random_state=0).fit(X, y)
    assert np.bincount(model.labeled_iter_[model.labeled_iter_ >= 0]).tolist() == [
        np.sum(y >= 0),
        6,
        6,
        6,
        6,
        6,
    ]
    np.testing.assert_array_equal(model.transduction_[y >= 0], y[y >= 0])
    few = CoTrainingClassifier(pool_size=2, max_iter=5, random_state=0).fit(X, y)
    assert np.sum(few.labeled_iter_ > 0) <= 10


def test_co_training_picks_classes_at_their_frequencies():
    X, y = load_dataset("two_views", n_rows=3000)
    hidden = np.full(len(y), -1)
    hidden[np.flatnonzero(y == 0)[:160]], hidden[np.flatnonzero(y == 1)[:40]] = 0, 1
    model = CoTrainingClassifier(random_state=0).fit(X, hidden)
    assert model.transduction_[model.labeled_iter_ > 0].mean() == pytest.approx(0.2, abs=0.1)


def test_views_by_name_position_or_slice_and_sparse_input_agree():
    X, y = mostly_hidden("two_views")
    frame = pd.DataFrame(X).add_prefix("x")
    forms = [
        (frame, [frame.columns[:5], frame.columns[5:]]),
        (X, [range(5), range(5, 40)]),
        (sparse.csr_array(X), [slice(5), slice(5, None)]),
    ]
    first, *others = (
        CoTrainingClassifier(views=views, max_iter=3, random_state=0).fit(data, y).predict_proba(data)
        for data, views in forms
    )
    np.testing.assert_allclose(others, [first, first], atol=1e-6)
    for views in [[0], [99]], [[0]], [["nowhere"], [1]], [[0], []]:
        with pytest.raises(ValueError, match="views must be"):
            CoTrainingClassifier(views=views).fit(X, y)


def test_naive_bayes_on_each_view_combines_to_naive_bayes_on_all():
    X, y = load_dataset("iris")
    combined = CoTrainingClassifier(GaussianNB()).fit(X[30:], y[30:]).predict_proba(X)
    np.testing.assert_allclose(combined, GaussianNB().fit(X[30:], y[30:]).predict_proba(X), atol=1e-5)

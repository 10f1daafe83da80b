import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_blobs
from sklearn.preprocessing import scale

from gymloom.data import load_dataset
from gymloom.learners import ActiveLearner
from gymloom.learners.active import _scores
from gymloom.learners.active.names import STRATEGY_NAMES

X, y = load_dataset("wine")
START = [0, 1, 80, 81, 170]


def started(strategy, seed=0):
    labeler = ActiveLearner(X, strategy=strategy, random_state=seed)
    labeler.teach(START, y[START])
    return labeler


def best(scores):
    scores[START] = -np.inf
    return [scores.argmax()]


def test_entropy_is_in_bits():
    bits = _scores.entropy(np.array([[0.5, 0.5], [0.9, 0.1], [0.99, 0.01], [1, 0]]))
    np.testing.assert_allclose(bits, [1, 0.469, 0.081, 0], atol=5e-4)


@pytest.mark.parametrize(
    ("strategy", "score"),
    [
        ("entropy", lambda proba: stats.entropy(proba, axis=1)),
        ("margin", lambda proba: -np.diff(np.sort(proba))[:, -1]),
        ("least_confident", lambda proba: 1 - proba.max(axis=1)),
    ],
)
def test_uncertainty_strategies_take_their_formulas_best_row(strategy, score):
    labeler = started(strategy)
    assert labeler.query().tolist() == best(score(labeler.predict_proba()))


def test_farthest_is_k_centre_even_after_an_undo():
    labeler = started("farthest")
    rows = labeler.query(3)
    labeler.teach(rows, y[rows])
    labeler.query()
    labeler.forget(rows)
    assert labeler.query().tolist() == best(cdist(scale(X), scale(X)[START]).min(axis=1))


@pytest.mark.parametrize(
    ("strategy", "power", "own"), [("coverage", 0, 0), ("uncertain_coverage", 1, 0), ("auto", 0.2, 0.1)]
)
def test_coverage_strategies_match_trying_every_row(strategy, power, own):
    labeler = started(strategy)
    rows = np.column_stack([scale(X), np.ones(len(X))])
    similarity = labeler.pool.geometry.kernel(2 * cdist(rows, rows, "cosine"))
    doubt = 1 - np.diff(np.sort(labeler.predict_proba()))[:, -1]
    totals = np.array([similarity[:, [*START, row]].max(axis=1) @ doubt**power for row in range(len(X))])
    assert labeler.query().tolist() == best((totals - totals[START[0]]) * doubt**own)


@pytest.mark.parametrize("n", [200, 3000])
@pytest.mark.parametrize("strategy", ["cluster", "coverage", "farthest", "auto"])
def test_the_first_batch_finds_every_blob(strategy, n):
    points, blob = make_blobs(n, centers=20 * np.eye(4), random_state=0)
    assert set(blob[ActiveLearner(points, strategy=strategy, random_state=0).query(4)]) == {0, 1, 2, 3}


def test_density_passes_over_the_outlier_that_margin_takes():
    crowd = np.random.default_rng(0).normal(size=(200, 2))
    points = np.vstack([[[-2, 0], [2, 0], [0, 4.5]], crowd])
    for strategy, takes_it in [("margin", True), ("density", False)]:
        labeler = ActiveLearner(points, strategy=strategy, random_state=0)
        labeler.teach([0, 1], ["left", "right"])
        assert (labeler.query()[0] == 2) == takes_it


def test_the_committee_disagrees_where_the_model_is_in_doubt():
    labelers = [started("committee", seed) for seed in range(20)]
    doubts = [labeler.pool.doubt[labeler.query()[0]] for labeler in labelers]
    assert np.mean(doubts) > np.quantile(labelers[0].pool.doubt, 0.75)


@pytest.mark.parametrize("strategy", [name for name in STRATEGY_NAMES if name != "random"])
def test_a_batch_holds_no_two_copies_of_a_row(strategy):
    tripled = np.repeat(X[::2], 3, axis=0)
    labeler = ActiveLearner(tripled, strategy=strategy, random_state=0)
    labeler.teach([0, 130, 260], [0, 1, 2])
    assert pdist(tripled[labeler.query(8)]).min() > 0


@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
@settings(max_examples=15)
@given(
    arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 3)), elements=st.sampled_from([0, 1, 1e6])),
    st.integers(1, 4),
    st.booleans(),
)
def test_every_strategy_asks_each_row_of_a_degenerate_pool_once(strategy, pool, size, is_sparse):
    labeler, asked = ActiveLearner(sparse.csr_array(pool) if is_sparse else pool, None, strategy, 0, 0), []
    while len(rows := labeler.query(size)):
        labeler.teach(rows, rows % 3)
        asked += rows.tolist()
    assert sorted(asked) == list(range(len(pool)))


@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
def test_one_batch_can_take_the_whole_of_a_large_pool(strategy):
    labeler = ActiveLearner(np.random.default_rng(0).normal(size=(600, 3)), strategy=strategy, random_state=0)
    labeler.teach([0, 1], ["a", "b"])
    assert sorted(labeler.query(10**9)) == list(range(2, 600))
    assert len(labeler.query()) == 1


def test_a_function_is_a_strategy_and_its_answer_is_checked():
    assert started(lambda pool, n: pool.open.nonzero()[0][:n]).query(2).tolist() == [2, 3]
    with pytest.raises(ValueError, match="different rows of those in pool"):
        started(lambda pool, n: [0]).query()


def test_sparse_and_dense_rows_are_equally_similar():
    rows = np.arange(20)
    from_dense, from_sparse = (ActiveLearner(pool).pool.geometry for pool in (X, sparse.csr_array(scale(X))))
    np.testing.assert_allclose(from_sparse.similarity(rows), from_dense.similarity(rows), atol=1e-6)

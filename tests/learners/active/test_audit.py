import numpy as np
import pytest
from scipy import stats

from gymloom.data import load_dataset
from gymloom.learners import ActiveLearner
from gymloom.learners.active.audit import estimate_accuracy

X, y = load_dataset("wine")


def answer(labeler, n, truth=y):
    rows = labeler.query(n)
    labeler.teach(rows, truth[rows])
    return rows


@pytest.mark.parametrize(("correct", "n"), [(0, 4), (3, 7), (20, 20), (180, 200)])
def test_the_interval_is_the_exact_binomial_one(correct, n):
    np.testing.assert_allclose(
        estimate_accuracy(correct, n)[1:3], stats.binomtest(correct, n).proportion_ci()
    )


def test_with_no_audit_row_the_estimate_claims_nothing():
    accuracy, *rest = ActiveLearner(X, audit=0.2).estimate()
    assert np.isnan(accuracy)
    assert rest == [0, 1, 0]


@pytest.mark.parametrize("size", [1, 3, 30])
def test_one_question_in_five_is_held_out(size):
    labeler = ActiveLearner(X, audit=0.2, random_state=0)
    asked = np.concatenate([answer(labeler, size) for _ in range(30 // size)])
    assert [labeler.is_audit(row) for row in asked] == [False, False, False, False, True] * 6
    assert labeler.estimate().accuracy == np.mean(labeler.predict()[asked[4::5]] == y[asked[4::5]])


def test_audit_labels_change_neither_the_model_nor_the_questions():
    honest, lied_to = (ActiveLearner(X, audit=0.2, random_state=0) for _ in range(2))
    for _ in range(30):
        (row,) = answer(honest, 1)
        assert lied_to.query().tolist() == [row]
        lied_to.teach(row, 99 if lied_to.is_audit(row) else y[row])
    np.testing.assert_array_equal(honest.predict(), lied_to.predict())
    assert lied_to.estimate().accuracy == 0


def test_the_audit_rows_are_the_same_whatever_the_strategy_took():
    def audit_rows(strategy):
        labeler = ActiveLearner(X, strategy=strategy, audit=0.2, random_state=0)
        return [row for _ in range(30) for row in answer(labeler, 5) if labeler.is_audit(row)]

    assert audit_rows("margin") == audit_rows("farthest")


def test_a_skipped_audit_is_replaced_and_an_undone_one_returns():
    labeler = ActiveLearner(X, audit=0.2, random_state=0)
    answer(labeler, 4)
    labeler.skip(labeler.query())
    (row,) = answer(labeler, 1)
    assert labeler.is_audit(row)
    labeler.forget(row)
    assert labeler.query().tolist() == [row]


def test_labels_that_came_with_the_table_train_and_a_sitting_can_be_replayed():
    first, second = (ActiveLearner(X, audit=0.2, random_state=seed) for seed in range(2))
    first.teach(range(0, 178, 4), y[::4])
    assert first.estimate().n == 0
    answer(first, 20)
    for row, label in first.labels.items():
        second.teach(row, label, audit=first.is_audit(row))
    assert second.estimate() == first.estimate()
    assert second.estimate().n == 4


def test_the_estimate_is_unbiased_and_covers_after_the_hard_rows_have_left_the_pool():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4000, 2))
    truth = (points[:, 0] + 0.6 * rng.normal(size=4000) > 0).astype(int)
    errors, covered = [], []
    for seed in range(400):
        pool = rng.choice(4000, 150)
        labeler = ActiveLearner(points[pool], strategy="margin", audit=0.2, random_state=seed)
        for _ in range(10):
            answer(labeler, 10, truth[pool])
        accuracy, estimate = np.mean(labeler.predict(points) == truth), labeler.estimate()
        errors.append(estimate.accuracy - accuracy)
        covered.append(estimate.low <= accuracy <= estimate.high)
    assert np.mean(covered) >= 0.93
    assert abs(np.mean(errors)) < 4 * stats.sem(errors)

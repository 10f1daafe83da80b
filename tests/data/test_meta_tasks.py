import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gymloom.data import FewShotTasks, SineTasks


def test_the_support_and_the_query_lie_on_one_sine_wave():
    tasks = SineTasks(5, 7).sample(200, 0)
    assert [part.shape for part in tasks] == [(200, 5, 1)] * 2 + [(200, 7, 1)] * 2
    support, query = (
        np.concatenate([np.sin(X), np.cos(X)], axis=2) for X in (tasks.X_support, tasks.X_query)
    )
    weights = np.linalg.pinv(support) @ tasks.y_support
    np.testing.assert_allclose(query @ weights, tasks.y_query, atol=1e-8)
    assert stats.kstest(np.linalg.norm(weights[..., 0], axis=1), stats.uniform(0.1, 4.9).cdf).pvalue > 1e-4


@given(st.integers(2, 4), st.integers(1, 3), st.integers(1, 3), st.integers(0, 99))
def test_a_few_shot_task_has_different_rows_and_one_class_a_label(ways, shots, queries, seed):
    y = np.random.default_rng(seed).permutation(np.repeat(list("abcde"), [6, 7, 9, 20, 1]))
    tasks = FewShotTasks(np.arange(len(y))[:, None], y, ways, shots, queries).sample(4, seed)
    for X_support, y_support, X_query, y_query in zip(*tasks, strict=True):
        rows, labels = np.r_[X_support, X_query].ravel(), np.r_[y_support, y_query]
        assert len(set(rows)) == ways * (shots + queries)
        assert len(set(zip(y[rows], labels, strict=True))) == len(set(y[rows])) == ways
        assert np.bincount(y_support).tolist() == [shots] * ways


def test_every_row_is_as_likely_to_be_the_first_example():
    tasks = FewShotTasks(np.arange(12)[:, None], np.arange(12) % 3, 2, 1, 2).sample(6000, 0)
    assert stats.chisquare(np.bincount(tasks.X_support[:, 0, 0])).pvalue > 1e-4


def test_too_few_classes_and_mismatched_labels_are_named():
    with pytest.raises(ValueError, match="y has 2"):
        FewShotTasks(np.zeros((20, 1)), np.arange(20) % 2)
    with pytest.raises(ValueError, match="one label a row"):
        FewShotTasks(np.zeros((20, 1)), np.arange(19))

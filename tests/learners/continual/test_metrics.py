import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gymloom.learners import continual_metrics

R = [[0.8, 0.3, 0.1], [0.9, 0.7, 0.4], [0.5, 0.6, 1.0]]


def test_worked_matrix():
    assert continual_metrics(R, baseline=[0.1, 0.2, 0.1]) == pytest.approx(
        {
            "accuracy": (0.5 + 0.6 + 1.0) / 3,
            "backward_transfer": ((0.5 - 0.8) + (0.6 - 0.7)) / 2,
            "forward_transfer": ((0.3 - 0.2) + (0.4 - 0.1)) / 2,
            "forgetting": ((0.9 - 0.5) + (0.7 - 0.6)) / 2,
        }
    )


@pytest.mark.parametrize("gap", [[], [None, None], [np.nan, np.nan]])
def test_a_missing_upper_triangle_loses_only_forward_transfer(gap):
    rows = [[0.8, *gap], [0.9, 0.7, *gap[:1]], R[2]]
    assert continual_metrics(rows, [0.1] * 3) == continual_metrics(R)
    assert continual_metrics(R)["forward_transfer"] is None


def test_one_task_has_only_an_accuracy():
    assert list(continual_metrics([[0.7]], [0.1]).values()) == [0.7, None, None, None]


@given(st.integers(2, 6).flatmap(lambda n: arrays(float, (n, n), elements=st.floats(0, 1))))
def test_forgetting_is_at_least_the_negative_of_backward_transfer(matrix):
    metrics = continual_metrics(matrix)
    assert metrics["forgetting"] >= -metrics["backward_transfer"] - 1e-12


@pytest.mark.parametrize("bad", [[], 0.5, [0.5, 0.5], np.ones((2, 3)), np.ones((3, 2)), np.ones((2, 2, 2))])
def test_other_shapes_are_refused(bad):
    with pytest.raises(ValueError, match="square"):
        continual_metrics(bad)


def test_bad_baseline_and_infinite_scores_are_refused():
    with pytest.raises(ValueError, match="each of 3 tasks"):
        continual_metrics(R, [0.1])
    with pytest.raises(ValueError, match="infinite"):
        continual_metrics([[np.inf]])

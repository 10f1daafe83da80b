import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gymloom.benchmark import (
    interval,
    iqm,
    mean,
    median,
    optimality_gap,
    performance_profile,
    probability_of_improvement,
)
from gymloom.benchmark.statistics import holm, paired_p_value
from gymloom.benchmark.verdict import cautions, in_words, paired_tests


@given(st.integers(0, 10**6), st.integers(3, 12), st.integers(1, 4))
def test_agrees_with_scipy(seed, runs, tasks):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(4, size=(runs, tasks)), rng.integers(4, size=(runs + 1, tasks))
    assert iqm(a) == pytest.approx(stats.trim_mean(a, 0.25, axis=None))
    wins = stats.mannwhitneyu(a, b, method="exact").statistic
    assert probability_of_improvement(a, b) == pytest.approx(wins.mean() / (runs * (runs + 1)))
    differences = rng.normal(size=runs)
    assert paired_p_value(differences) >= stats.ttest_1samp(differences, 0).pvalue - 1e-12
    low, high = interval(a)
    assert low <= iqm(a) <= high


def test_worked_values():
    scores = [[0, 1, 2], [0.5, 1, 4]]
    assert (median(scores), optimality_gap(scores)) == (1, 0.25)
    assert performance_profile(scores, [0, 1]) == pytest.approx([5 / 6, 2 / 6])
    assert paired_p_value(np.ones(5)) == pytest.approx(2 / 4**5)
    many = np.sin(np.arange(200)) + 0.1
    assert paired_p_value(many) == pytest.approx(stats.ttest_1samp(many, 0).pvalue)
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
    assert interval([[3, 4]] * 5) == (3.5, 3.5)
    assert interval([[3, 4]]) == (-np.inf, np.inf)
    assert interval(scores * 3, np.mean) == pytest.approx(interval(scores * 3, mean))
    with pytest.raises(ValueError, match="finite"):
        iqm([1, np.nan])


@pytest.mark.parametrize("statistic", [iqm, mean])
@pytest.mark.parametrize("shape", ["normal", "exponential"])
def test_intervals_keep_their_level_on_ten_seeds(statistic, shape):
    draw = getattr(np.random.default_rng(0), shape)
    truth = statistic(draw(size=10**6))
    covered = [
        low <= truth <= high for low, high in (interval(draw(size=10), statistic) for _ in range(1000))
    ]
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.exponential(size=(6, 4)), lambda rng: rng.integers(2, size=(6, 4)) * 1.0]
)
def test_identical_agents_are_seldom_called_different(draw):
    rng = np.random.default_rng(0)
    claims = [
        paired_tests({env: pd.DataFrame(draw(rng)) for env in "ab"})["significant"].any() for _ in range(300)
    ]
    assert stats.binomtest(int(sum(claims)), 300, 0.05, alternative="greater").pvalue > 0.01


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"a": [1] * 5, "b": [0] * 5}, "a is ahead of b."),
        ({"a": [1, 0, 1], "b": [0, 1, 0]}, "a scored highest, but 3 seeds can't tell it from b."),
        ({"a": [1], "b": [0]}, "a scored highest, but one seed can't tell who is ahead."),
        ({"a": [1, 1], "b": [1, 1]}, "All the agents have the same mean score."),
    ],
)
def test_the_verdict_in_words(columns, words):
    table = pd.DataFrame(columns, dtype=float)
    assert in_words(table, paired_tests({"env": table})) == words


def test_few_seeds_and_agreeing_seeds_are_pointed_out():
    few, agreeing = cautions({"env": pd.DataFrame({"a": [1.0, 1.0], "b": [0.0, 1.0]})})
    assert "fewer than 10 seeds" in few
    assert "All seeds agree for a on env" in agreeing


def test_nearly_tied_runs_do_not_blow_the_interval_up():
    assert interval([1, 1, 0.999, 0.993, 0.9], mean)[0] > 0.8


@given(st.integers(0, 10**6), st.integers(2, 9), st.integers(1, 3), st.sampled_from([iqm, mean, median]))
def test_an_interval_moves_with_the_scores_whatever_their_layout(seed, runs, tasks, statistic):
    scores = np.random.default_rng(seed).integers(-3, 4, (runs, tasks))
    low, high = interval(scores, statistic)
    assert interval(5 - 1000 * scores, statistic) == pytest.approx(
        (5 - 1000 * high, 5 - 1000 * low), abs=1e-3
    )
    awkward = np.asfortranarray(np.repeat(scores, 2, axis=0), np.float32)[::2]
    awkward.flags.writeable = False
    assert interval(awkward, statistic) == pytest.approx((low, high))
    surer = interval(scores, statistic, confidence=0.99)
    assert surer[0] <= low + 1e-9
    assert surer[1] >= high - 1e-9


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_rejects_what_its_stepwise_definition_does(p_values):
    ordered = sorted(p_values)
    kept = [p for i, p in enumerate(ordered) if p * (len(ordered) - i) >= 0.05]
    assert (holm(p_values) < 0.05).tolist() == [p < min(kept, default=2) for p in p_values]


def test_rounding_is_no_difference():
    table = pd.DataFrame({"a": [1e6 + 1e-9] * 20, "b": [1e6] * 20})
    assert not paired_tests({"env": table})["significant"].any()

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Perceptron
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from gymloom.data import load_dataset, task_stream
from gymloom.learners import ContinualMLP, run_stream

results = runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "continual_orderings.py"))["results"]


def clearly_above(a, b, margin):
    return stats.ttest_1samp(a - b, margin, alternative="greater").pvalue < 0.01


def test_plain_training_forgets_permuted_tasks_and_ewc_forgets_clearly_less():
    forgetting = results("digits", "permuted", 8, "forgetting")
    assert clearly_above(forgetting["plain"], 0, 10)
    assert clearly_above(forgetting["plain"], forgetting["EWC"], 8)


def test_only_replay_copes_where_all_classes_compete():
    accuracy = results("digits", "split, all classes at once", 8)
    assert accuracy["plain"].mean() == pytest.approx(20, abs=3)
    assert clearly_above(accuracy["replay"], accuracy["EWC"], 40)


def test_the_scenarios_get_harder_in_the_published_order():
    given, shared = (
        results("digits", f"split, {name}", 6)["plain"] for name in ("task given", "shared outputs")
    )
    assert clearly_above(given, shared, 5)
    assert clearly_above(shared, 25, 0)


def test_the_matrix_is_that_of_a_plain_loop():
    """Naive Bayes only adds up its rows, so their order and batching don't matter."""
    tasks, model, expected = task_stream("blobs", "rotated", 3), GaussianNB(), []
    for task in tasks:
        model.partial_fit(*task.train, classes=task.classes)
        expected.append([model.score(*other.test) for other in tasks])
    np.testing.assert_allclose(run_stream(GaussianNB(), tasks, epochs=1), expected)


class Public(ContinualMLP):
    """A subclass goes through the public methods."""


@pytest.mark.parametrize("arguments", [{}, {"stream": "split", "scenario": "task", "gradual": 0.5}])
def test_the_fast_path_agrees_with_the_public_methods(arguments):
    tasks = task_stream(**arguments)
    fast, public = (run_stream(kind(), tasks, epochs=1, memory=50) for kind in (ContinualMLP, Public))
    np.testing.assert_array_equal(fast, public)


def test_a_generator_seeds_a_run_and_a_bar_changes_nothing(capsys):
    quiet, shown = (
        run_stream(ContinualMLP(), task_stream(), epochs=1, seed=np.random.default_rng(1), progress_bar=show)
        for show in (False, True)
    )
    np.testing.assert_array_equal(quiet, shown)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("learner", [ContinualMLP(), Perceptron()])
def test_a_learner_is_copied_unless_told_and_takes_text_labels(learner):
    X, y = load_dataset("digits")
    tasks = task_stream((X / 16, np.array(list("abcdefghij"))[y]), "split")
    matrix = run_stream(learner, tasks, epochs=2, memory=100)
    assert not hasattr(learner, "classes_")
    np.testing.assert_array_equal(run_stream(learner, tasks, epochs=2, memory=100, copy=False), matrix)
    assert learner.score(*tasks[0].test) == matrix[-1, 0] > 0.5


def test_no_epochs_give_the_baseline_and_a_given_task_narrows_the_guess():
    for scenario, chance in [("class", 0.1), ("task", 0.5)]:
        baseline = run_stream(GaussianNB(), task_stream(stream="split", scenario=scenario), epochs=0)
        np.testing.assert_allclose(baseline, np.full((5, 5), chance))


def test_unfit_learners_are_refused():
    tasks = task_stream()
    for learner, message in [(SVC(), "needs partial_fit"), (ContinualMLP, "an instance")]:
        with pytest.raises(TypeError, match=message):
            run_stream(learner, tasks)
    with pytest.raises(TypeError, match="list of tasks"):
        run_stream(ContinualMLP(), load_dataset("iris"))
    with pytest.raises(ValueError, match="label 3 is not among"):
        run_stream(ContinualMLP().fit(*load_dataset("iris")), tasks)
    with pytest.raises(ValueError, match="takes 4 features"):
        run_stream(ContinualMLP().fit(*load_dataset("iris")), task_stream("wine"))

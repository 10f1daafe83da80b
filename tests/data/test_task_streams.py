import copy
import pickle
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from gymloom.data import STREAMS, load_dataset, task_stream

DIGITS = load_dataset("digits")
# The first column is the row's number, so a row can be traced to its source.
NUMBERED = np.column_stack([np.arange(300), np.random.default_rng(0).normal(size=300)]), np.arange(300) % 6


def splits(task):
    return task.train, task.validation, task.test


@pytest.mark.parametrize("stream", STREAMS)
def test_a_seed_fixes_the_stream_and_pickling_keeps_it(stream):
    first, other = (task_stream(stream=stream, gradual=0.5, seed=seed)[-1] for seed in (3, 4))
    again = pickle.loads(pickle.dumps(task_stream(stream=stream, gradual=0.5, seed=3)))[-1]
    for mine, same in zip(splits(first), splits(again), strict=True):
        np.testing.assert_array_equal(mine.X, same.X)
        np.testing.assert_array_equal(mine.y, same.y)
    assert not np.array_equal(first.train.X, other.train.X)
    assert copy.deepcopy(first) is first


@given(st.sampled_from(["split", "covariate", "prior", "concept"]), st.integers(1, 3), st.integers(0, 99))
def test_no_row_that_any_task_trains_on_is_held_out_by_another(stream, n_tasks, seed):
    tasks = task_stream(NUMBERED, stream, n_tasks, gradual=0.5, seed=seed)
    train, validation, test = ({i for task in tasks for i in splits(task)[k].X[:, 0]} for k in range(3))
    assert not train & validation
    assert not (train | validation) & test


@given(
    st.sampled_from(list(STREAMS)),
    st.sampled_from([(2,), (25,), (5, 3), (2, 3, 4), (4, 3, 2)]),
    st.sampled_from([np.uint8, np.int64, np.float32, np.float64]),
    st.lists(st.sampled_from([-1, 0, 7, 300]), min_size=1, max_size=30),
    st.integers(1, 5),
    st.sampled_from([None, "task", "domain", "class"]),
    st.sampled_from([0, 0.3, 1]),
)
@settings(max_examples=200)
def test_any_stream_is_well_formed_or_refused(stream, shape, dtype, labels, n_tasks, scenario, gradual):
    y = np.repeat(labels, 10)
    X = np.random.default_rng(0).integers(200, size=(len(y), *shape)).astype(dtype)
    try:
        tasks = task_stream((X, y), stream, n_tasks, scenario, gradual=gradual, scale=n_tasks % 2)
    except ValueError as error:
        if not re.search(
            "single class|is empty|more tasks than|two classes or more|of their own", str(error)
        ):
            raise
        return
    assert len(tasks) == n_tasks
    for before, task in pairwise([tasks[0], *tasks]):
        for split in (*splits(task), task.draw(7, np.random.default_rng(0))):
            assert (split.X.shape, split.X.dtype) == ((len(split.y), *shape), task.dtype)
            assert np.isfinite(split.X).all()
            assert set() < set(split.y) <= {*task.classes, *(before.classes if gradual else ())}
        assert set(task.test.y) <= set(task.classes)


class Examples:
    """The least that a PyTorch Dataset has."""

    def __init__(self, example, n=10):
        self.example, self.n = example, n

    def __len__(self):
        return self.n

    def __getitem__(self, i):
        return self.example(i)


def test_a_dataset_is_read_example_by_example(memory_cap):
    task = task_stream(Examples(lambda i: ([[i, -i]], ["cat", "dog"][i % 2], "more")))[0]
    assert task.shape == (1, 2)
    assert task.train.y.tolist() == [["cat", "dog"][int(row[0, 0]) % 2] for row in task.train.X]
    for example, message in [
        (lambda i: (np.zeros(i + 1), i), r"example 1 is float64 of shape \(2,\)"),
        (lambda i: ([i / 2 or 0], i), "example 1 is float64"),
        (lambda i: {"image": [i]}, r"must give \(input, label\) examples, not dict"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            task_stream(Examples(example))
    with memory_cap(), pytest.raises(MemoryError, match="1,000,000 examples"):
        task_stream(Examples(lambda i: (np.zeros(1000), i), 10**6))


def test_each_class_is_divided_three_to_one_to_one():
    for split, each in zip(splits(task_stream(NUMBERED)[0]), (30, 10, 10), strict=True):
        assert np.bincount(split.y).tolist() == [each] * 6


def test_a_permutation_is_the_same_for_every_split_and_keeps_the_image_shape():
    images = np.arange(50 * 6 * 4).reshape(50, 6, 4)
    first, second = task_stream((images, np.arange(50) % 2), n_tasks=2)
    orders = np.concatenate([split.X for split in splits(second)]).reshape(50, 24) % 24
    assert second.train.X.shape == (30, 6, 4)
    assert (orders == orders[0]).all()
    assert sorted(orders[0]) == list(range(24)) != orders[0].tolist()
    np.testing.assert_array_equal(first.test.X, images[first.test.X[:, 0, 0].astype(int) // 24])


@pytest.mark.parametrize(("shape", "axes"), [((7, 9), (1, 2)), ((3, 7, 9), (2, 3)), ((7, 9, 3), (1, 2))])
def test_rotation_matches_scipy(shape, axes):
    tasks = task_stream((np.random.default_rng(0).random((20, *shape)), np.arange(20) % 2), "rotated", 5)
    for i, task in enumerate(tasks):
        turned = ndimage.rotate(tasks[0].test.X, 36 * i, axes, reshape=False, order=1, mode="grid-constant")
        np.testing.assert_allclose(task.test.X, turned, atol=1e-6)


def test_flat_square_images_and_points_turn_a_quarter():
    upright, turned = task_stream("digits", "rotated", 2)
    expected = np.rot90(upright.test.X.reshape(-1, 8, 8), axes=(1, 2))
    np.testing.assert_allclose(turned.test.X, expected.reshape(-1, 64), atol=1e-6)
    upright, turned = task_stream("moons", "rotated", 2)
    np.testing.assert_allclose(turned.test.X, upright.test.X[:, ::-1] * [-1, 1], atol=1e-6)


def test_the_three_scenarios():
    given_task, shared, every = (task_stream(stream="split", scenario=s) for s in ("task", "domain", "class"))
    assert [task.classes.tolist() for task in every] == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]
    assert set(every[3].train.y) == set(given_task[3].test.y) == {6, 7}
    np.testing.assert_array_equal(shared[3].test.y, every[3].test.y - 6)
    assert [tasks[3].has_own_head for tasks in (given_task, shared, every)] == [True, False, False]


@pytest.mark.parametrize("stream", ["covariate", "prior", "concept"])
def test_each_shift_changes_only_its_own_factor(stream):
    first, second = (task.train for task in task_stream(NUMBERED, stream, 2))
    keeps_labels = (second.X[:, 0] % 6 == second.y).mean()
    shares = [np.bincount(split.y, minlength=6) / len(split.y) for split in (first, second)]
    assert keeps_labels == (0.5 if stream == "concept" else 1)
    assert (abs(first.X[:, 0].mean() - second.X[:, 0].mean()) > 100) == (stream == "covariate")
    assert (abs(shares[0] - shares[1]).sum() > 0.6) == (stream == "prior")


def test_a_gradual_task_fades_in_and_is_tested_pure():
    task = task_stream(stream="split", gradual=0.5)[2]
    rng = np.random.default_rng(0)
    old = [np.mean(task.draw(4000, rng, start, start + 0.25).y < 4) for start in (0, 0.25, 0.5)]
    assert old == pytest.approx([0.75, 0.25, 0], abs=0.04)
    assert set(task.train.y[:40]) >= {2, 3}
    assert set(task.train.y[120:]) == set(task.test.y) == {4, 5}


def test_an_official_test_set_is_kept_and_takes_no_part_in_scaling():
    X, y = NUMBERED
    task = task_stream((X[:200], y[:200]), test=(X[200:], y[200:]), scale=True)[0]
    np.testing.assert_allclose(task.test.X, (X[200:] - X[:200].mean(axis=0)) / X[:200].std(axis=0), atol=1e-5)
    assert (task.n_train, len(task.validation.y)) == (160, 40)


def test_own_tasks_keep_their_values_and_text_labels():
    X = pd.DataFrame(NUMBERED[0])
    pairs = [(X[:100], pd.Series(["a", "b"] * 50)), [X[100:].to_numpy(), ["cat", "dog"] * 100]]
    first, second = task_stream(pairs, scenario="task")
    assert second.classes.tolist() == ["cat", "dog"]
    assert sorted(np.concatenate([split.X[:, 0] for split in splits(first)])) == list(range(100))
    assert task_stream([first, second]) == [first, second]


def test_neither_the_source_nor_a_returned_array_is_shared():
    X, y = (values.copy() for values in NUMBERED)
    task = task_stream([X, y])[0]
    before = task.train
    X[:], y[:], task.train.X[:], task.train.y[:] = 0, 0, 0, 0
    np.testing.assert_array_equal(task.train.X, before.X)
    np.testing.assert_array_equal(task.train.y, before.y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stream": "split", "n_tasks": 11}, "more tasks than classes: 11 tasks, 10 classes"),
        ({"stream": "split", "n_tasks": 6, "scenario": "task"}, "two classes or more"),
        ({"dataset": [DIGITS, NUMBERED]}, r"same width: task 1 has rows of shape \(2,\)"),
        ({"dataset": [DIGITS, (np.empty((0, 64)), [])]}, "task 1 is empty"),
        ({"dataset": [DIGITS, ([], [])]}, "task 1 is empty"),
        ({"dataset": "iris", "stream": "covariate", "n_tasks": 100}, "is empty: it has no"),
        ({"dataset": []}, "number of tasks"),
        ({"dataset": [DIGITS], "stream": "split"}, "leave out stream"),
        ({"dataset": [DIGITS, DIGITS], "test": [DIGITS]}, "each of the 2 tasks"),
        ({"dataset": DIGITS, "test": NUMBERED}, "same width: the test set"),
        ({"dataset": NUMBERED, "test": (NUMBERED[0], NUMBERED[1] + 1)}, "training lacks: 6"),
        ({"dataset": (NUMBERED[0], NUMBERED[1][1:])}, "300 rows and 299 labels"),
        ({"dataset": (NUMBERED[0], NUMBERED[0][:, 1])}, "needs class labels"),
        ({"dataset": (NUMBERED[0], [None, 1] * 150)}, "none missing"),
        ({"dataset": (NUMBERED[0], [None, "a"] * 150)}, "missing labels"),
        ({"dataset": (NUMBERED[0] * np.nan, NUMBERED[1])}, "NaN"),
        ({"dataset": (NUMBERED[0], ["a"] * 300)}, "single class"),
        ({"dataset": "wine", "stream": "rotated"}, "needs images"),
        ({"stream": "permutted"}, "did you mean 'permuted'"),
        ({"scenario": "task"}, "classes of their own"),
        ({"n_tasks": 10**9}, "at most 1,000"),
        ({"gradual": 2}, "from 0 to 1"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        task_stream(**arguments)

"""Odd arrays, edited weights, threads, Ctrl-C and size limits."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from gymloom.data import task_stream
from gymloom.learners import ContinualMLP, ReplayMemory, run_stream

Y = np.arange(90) % 3
X = (np.random.default_rng(0).normal(size=(90, 4)) + Y[:, None]).astype(np.float32)


def read_only(values):
    return np.frombuffer(values.tobytes(), values.dtype).reshape(values.shape)


FORMS = {
    "read-only": read_only,
    "strided": lambda values: np.repeat(values, 2, axis=-1)[..., ::2],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "Fortran": np.asfortranarray,
    "big-endian": lambda values: values.astype(values.dtype.newbyteorder(">")),
    "double": lambda values: values.astype(float if values.ndim > 1 else np.uint8),
    "lists": np.ndarray.tolist,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_arrays_form_changes_no_result(form):
    def results(X, y):
        model = ContinualMLP(memory=10, max_iter=2, random_state=0).fit(X, y)
        memory = ReplayMemory(10, 4, 3, seed=0)
        memory.add(X, y)
        probabilities = model.consolidate(X, y).partial_fit(X, y).predict_proba(X)
        return probabilities, *memory.mixed_with(X, y), run_stream(model, task_stream((X, y)), epochs=1)

    np.testing.assert_equal(results(form(X), form(Y)), results(X, Y))


@given(st.lists(st.integers(1, 9), max_size=3), st.integers(1, 300), st.integers(0, 99))
def test_weights_written_by_hand_are_the_ones_that_predict(hidden, n_rows, seed):
    model, rng = ContinualMLP(hidden, max_iter=1).fit(X, Y), np.random.default_rng(seed)
    values = rows = rng.normal(size=(n_rows, 4))
    for depth, (weights, biases) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        weights[:], biases[:] = rng.normal(size=weights.shape), rng.normal(size=biases.shape)
        values = (np.maximum(values, 0) if depth else values) @ weights + biases
    np.testing.assert_allclose(model.predict_proba(rows), softmax(values, axis=1), atol=1e-4)


def test_weights_cannot_be_swapped_for_arrays_that_the_kernel_would_ignore():
    model = ContinualMLP(max_iter=1).fit(X, Y)
    with pytest.raises(TypeError, match="item assignment"):
        model.coefs_[0] = np.zeros((4, 64))
    with pytest.raises(AttributeError, match="coefs_"):
        model.coefs_ = [np.zeros((2, 2))]


def test_weights_of_nan_are_named_and_never_scored():
    model = ContinualMLP(max_iter=1).fit(X, Y)
    model.intercepts_[-1][1] = np.nan
    for call in (
        lambda: model.predict(X),
        lambda: model.partial_fit(X, Y),
        lambda: model.consolidate(X),
        lambda: run_stream(model, task_stream((X, Y)), epochs=0),
    ):
        with pytest.raises(ValueError, match="NaN"):
            call()


def test_threads_that_train_one_model_take_turns():
    rows, labels = np.tile(X, (20, 1)), np.tile(Y, 20)
    shared = ContinualMLP(memory=50, max_iter=1, random_state=0).fit(X, Y)
    alone = copy.deepcopy(shared)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: shared.partial_fit(rows, labels).predict(X), range(24)))
    for _ in range(24):
        alone.partial_fit(rows, labels)
    np.testing.assert_equal((shared.coefs_, shared.memory_.rows()), (alone.coefs_, alone.memory_.rows()))


def test_threads_that_fill_one_memory_leave_it_whole():
    memory, labels = ReplayMemory(5000, 1, 8, seed=0), np.arange(64_000) // 8000
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: memory.add(rows[:, None], labels[rows]), np.split(np.arange(64_000), 64)))
    rows, kept = memory.rows()
    assert len(np.unique(rows)) == 5000
    np.testing.assert_array_equal(labels[rows[:, 0].astype(int)], kept)
    assert np.bincount(kept) == pytest.approx([625] * 8, abs=1)


def test_the_memory_keeps_shapes_and_types_and_names_mistakes():
    images = np.arange(6, dtype=np.uint8)[:, None, None] * np.ones((2, 3), np.uint8)
    memory = ReplayMemory(4, (2, 3), 6, dtype=np.uint8, seed=np.random.default_rng(0))
    memory.add(images[:4], range(4))
    rows, labels = memory.mixed_with(images[4:], [4, 5])
    assert (rows.dtype, labels[::2].tolist()) == (np.uint8, [4, 5])
    assert labels[1::2].max() < 4
    np.testing.assert_array_equal(rows, images[labels])
    for arguments, message in [
        ((images.reshape(6, 6), range(6)), r"expected rows of \(2, 3\)"),
        ((images, range(1, 7)), "from 0 to 5, not 6"),
        ((images / 255, range(6)), "Cannot cast"),
        ((images, np.arange(6) / 2), "Cannot cast"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            memory.add(*arguments)
    np.testing.assert_array_equal(memory.rows()[0], images[:4])


def test_ctrl_c_undoes_a_fit_and_leaves_other_calls_usable(ctrl_c):
    model = ContinualMLP((500, 500), batch_size=1, max_iter=1, memory=9, random_state=0).fit(X, Y)
    before, rows, labels = model.predict_proba(X), np.tile(X, (3000, 1)), np.tile(Y, 3000)
    with ctrl_c():
        model.fit(rows[:, :2], labels)
    np.testing.assert_array_equal(model.predict_proba(X), before)
    for call in (model.partial_fit, model.consolidate, model.score):
        with ctrl_c():
            call(rows, labels)
    assert model.n_consolidations_ == 0
    assert np.isfinite(model.consolidate(X).partial_fit(X, Y).predict_proba(X)).all()
    saved, tasks = pickle.dumps(model), task_stream((X, Y))
    with ctrl_c():
        run_stream(model, tasks, epochs=10**9)
    assert pickle.dumps(model) == saved


def test_a_job_too_large_is_refused_by_name(memory_cap):
    many_classes = ContinualMLP(()).partial_fit(X, Y, range(100_000))
    wide = np.broadcast_to(np.uint8(0), (90, 10**7))
    with memory_cap(5e8):
        for call, message in [
            (lambda: ContinualMLP((10**4, 10**4)).fit(X, Y), "a network of sizes"),
            (lambda: ReplayMemory(10**6, (3, 32, 32), 10), "a memory of 1,000,000 rows"),
            (lambda: many_classes.consolidate(np.tile(X, (20, 1))), "the Fisher information"),
            (lambda: task_stream((wide, Y)), "copy of the data"),
            (lambda: task_stream((wide[:, : 10**5], Y), n_tasks=1000), "a stream of 1000 tasks"),
        ]:
            with pytest.raises(MemoryError, match=message):
                call()

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gymloom.data import task_stream
from gymloom.learners import ContinualMLP
from gymloom.learners.continual.replay import ReplayMemory

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(150, 5)), np.arange(150) % 4
HEADS = np.array([0, 0, 1, 1])


def flat(model):
    return np.concatenate(
        [np.vstack(pair).ravel() for pair in zip(model.coefs_, model.intercepts_, strict=True)]
    )


def flat_fisher(model):
    return np.concatenate([layer.ravel() for layer in model.fisher_])


def torch_log_probabilities(model, weights, rows, labels, heads):
    import torch

    values, start = torch.tensor(rows), 0
    for depth, matrix in enumerate(model.fisher_):
        layer = weights[start : start + matrix.size].view(matrix.shape)
        values, start = (values.relu() if depth else values) @ layer[:-1] + layer[-1], start + matrix.size
    if heads is not None:
        values = values.masked_fill(torch.tensor(heads != heads[labels, None]), -1e9)
    return values.log_softmax(dim=1)


@pytest.mark.parametrize("heads", [None, HEADS])
@pytest.mark.parametrize("hidden", [(), (7,), (7, 6)])
def test_the_fisher_matches_autograd_sample_by_sample(hidden, heads):
    torch = pytest.importorskip("torch")
    model = ContinualMLP(hidden, learning_rate_init=0.05, random_state=0).partial_fit(
        X, Y, range(4), heads=heads
    )
    weights, expected = torch.tensor(flat(model), dtype=torch.float64, requires_grad=True), 0
    for log_p in torch_log_probabilities(model, weights, X[:20], Y[:20], heads).ravel():
        expected += log_p.exp().item() * torch.autograd.grad(log_p, weights, retain_graph=True)[0] ** 2 / 20
    np.testing.assert_allclose(flat_fisher(model.consolidate(X[:20], Y[:20])), expected, rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("heads", [None, HEADS])
@pytest.mark.parametrize("hidden", [(), (7, 6)])
def test_training_matches_pytorchs_adam(hidden, heads):
    torch = pytest.importorskip("torch")
    model = ContinualMLP(hidden, batch_size=len(X), learning_rate_init=0.01, random_state=0)
    model._start((5,), np.arange(4), np.zeros(4) if heads is None else heads)
    weights = torch.tensor(flat(model), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.Adam([weights], 0.01)
    for _ in range(10):
        optimizer.zero_grad()
        torch.nn.functional.nll_loss(
            torch_log_probabilities(model, weights, X, Y, heads), torch.tensor(Y)
        ).backward()
        optimizer.step()
        model.partial_fit(X, Y)
    np.testing.assert_allclose(flat(model), weights.detach(), atol=2e-4)
    log_p = torch_log_probabilities(model, weights, X, Y, heads).detach().numpy()
    expected = np.mean(log_p.argmax(axis=1) == Y), -log_p[np.arange(len(Y)), Y].mean()
    assert model._network.assess(X.astype(np.float32), Y, True) == pytest.approx(expected, abs=1e-3)


def test_ewc_settles_where_the_gradient_of_the_loss_and_of_each_tasks_penalty_cancel():
    model = ContinualMLP(
        (), batch_size=len(X), learning_rate_init=0.01, max_iter=200, ewc_lambda=3, random_state=0
    )
    anchors, fishers = [], [0]
    for task in range(3):
        for _ in range(1000):
            model.partial_fit(X, np.roll(X[:, :4], task, axis=1).argmax(axis=1), range(4))
        if task < 2:
            anchors.append(flat(model))
            fishers.append(flat_fisher(model.consolidate(X)))
    errors = model.predict_proba(X) - np.eye(4)[np.roll(X[:, :4], 2, axis=1).argmax(axis=1)]
    gradient = (np.c_[X, np.ones(len(X))].T @ errors).ravel() / len(X)
    pull = sum(3 * (fishers[k + 1] - fishers[k]) * (flat(model) - anchors[k]) for k in range(2))
    assert abs(gradient).max() > 0.1
    np.testing.assert_allclose(gradient, -pull, atol=2e-3)


def test_the_fisher_of_many_rows_is_the_mean_over_their_parts():
    rows, model = RNG.normal(size=(1500, 5)), ContinualMLP((400, 9), ewc_decay=0, random_state=0).fit(X, Y)
    parts = [flat_fisher(model.consolidate(part)) for part in np.split(rows, 30)]
    np.testing.assert_allclose(flat_fisher(model.consolidate(rows)), np.mean(parts, 0), rtol=1e-3, atol=1e-9)


def test_a_running_penalty_fades_the_old_fisher():
    model = ContinualMLP(ewc_decay=0.25, random_state=0).fit(X, Y)
    once = flat_fisher(model.consolidate(X))
    np.testing.assert_allclose(flat_fisher(model.consolidate(X)), 1.25 * once, rtol=1e-5)


@pytest.mark.parametrize("strength", [1e6, 1e30, 1e300])
@pytest.mark.parametrize("decay", [None, 1])
def test_a_huge_lambda_holds_the_first_task_and_stays_finite(strength, decay):
    first, second = task_stream(n_tasks=2)
    model = ContinualMLP(ewc_lambda=strength, ewc_decay=decay, max_iter=5, random_state=0).fit(*first.train)
    before, important = flat(model), flat_fisher(model.consolidate(first.train.X)) > 1e-4
    unprotected = copy.deepcopy(model).partial_fit(*second.train, ewc=False)
    model.partial_fit(*second.train)
    assert np.isfinite(flat(model)).all()
    assert (
        abs(flat(model) - before)[important].max() < 0.01 < abs(flat(unprotected) - before)[important].max()
    )


def test_its_own_memory_keeps_old_classes_alive():
    tasks, scores = task_stream(stream="split"), []
    for memory in (0, 100):
        model = ContinualMLP(memory=memory, random_state=0)
        for task in tasks:
            for _ in range(4):
                model.partial_fit(*task.train, classes=range(10))
        scores.append(model.score(*tasks[0].test))
    assert scores[0] < 0.2 < 0.7 < scores[1]
    assert len(model.memory_) == 100


def test_a_pickled_model_carries_on_exactly():
    model = ContinualMLP(memory=20, random_state=0).fit(X, Y).consolidate(X)
    twin = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(flat(model.partial_fit(X, Y)), flat(twin.partial_fit(X, Y)))


@given(st.integers(1, 40), st.lists(st.integers(0, 3), min_size=1, max_size=200))
def test_the_memory_is_bounded_balanced_and_holds_real_rows(capacity, labels):
    codes, memory = np.array(labels), ReplayMemory(capacity, 1, 4, seed=0)
    for rows in np.array_split(np.arange(len(codes)), 3):
        memory.add(rows[:, None], codes[rows])
    kept, kept_codes = memory.rows()
    held, seen = np.bincount(kept_codes, minlength=4), np.bincount(codes, minlength=4)
    assert len(np.unique(kept)) == min(capacity, len(codes))
    np.testing.assert_array_equal(codes[kept[:, 0].astype(int)], kept_codes)
    assert (held >= np.minimum(seen, held.max() - 1)).all()


def test_a_rare_late_class_gets_its_share_and_a_common_one_is_sampled_evenly():
    memory = ReplayMemory(900, 1, 3, seed=0)
    memory.add(np.arange(20_400)[:, None], np.repeat([0, 1, 2], [10_000, 10_000, 400]))
    rows, codes = memory.rows()
    assert np.bincount(codes) == pytest.approx([300] * 3, abs=1)
    assert [rows[codes == c].mean() for c in (0, 1)] == pytest.approx([5000, 15_000], abs=700)


def test_mistakes_are_named_and_leave_the_model_alone():
    with pytest.raises(ValueError, match="needs classes="):
        ContinualMLP().partial_fit(X, Y)
    with pytest.raises(ValueError, match="not fitted"):
        ContinualMLP().consolidate(X)
    with pytest.raises(MemoryError, match="a network of sizes"):
        ContinualMLP((10**6, 10**6)).fit(X, Y)
    model = ContinualMLP().partial_fit(X, Y, range(4), heads=["a", "a", "b", "b"])
    before = flat(model)
    for call, message in [
        (lambda: model.partial_fit(X, Y + 1), "label 4 is not among"),
        (lambda: model.partial_fit(X, Y.astype(str)), "is not among"),
        (lambda: model.partial_fit(X * 1e20, Y), "too large"),
        (lambda: model.partial_fit(X[:, :2], Y), "2 features"),
        (lambda: model.consolidate(X), "needs y"),
        (lambda: model.set_params(batch_size=0).partial_fit(X, Y), "batch_size"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    np.testing.assert_array_equal(flat(model), before)


def test_reassigned_attributes_cannot_mislead_the_kernel():
    model = ContinualMLP().fit(X, Y)
    model.classes_ = np.arange(9)
    with pytest.raises(ValueError, match="4 classes"):
        model.partial_fit(X, Y + 5)
    model.n_features_in_ = 2
    with pytest.raises(ValueError, match="5 features"):
        model.predict(X[:, :2])

"""A researcher's own convolutional network, on their own images."""

import copy

import gymnasium as gym
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.utils.data import DataLoader, Subset, TensorDataset  # noqa: E402

from gymloom.data import load_dataset, task_stream  # noqa: E402
from gymloom.learners import neural, run_stream  # noqa: E402

X, Y = (values[:400] for values in load_dataset("digits"))
X = (X / 16).astype(np.float32).reshape(-1, 1, 8, 8)
DATASET = TensorDataset(torch.tensor(X), torch.tensor(Y))


def cnn():
    return nn.Sequential(
        nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Dropout(0.1), nn.Linear(144, 10)
    )


def test_datasets_and_tensors_give_the_tasks_that_arrays_give():
    first, last = Subset(DATASET, range(300)), Subset(DATASET, range(300, 400))
    for theirs, arrays in [
        (task_stream(DATASET.tensors), task_stream((X, Y))),
        (task_stream(first, test=last), task_stream((X[:300], Y[:300]), test=(X[300:], Y[300:]))),
        (task_stream([first, last]), task_stream([(X[:300], Y[:300]), (X[300:], Y[300:])])),
    ]:
        np.testing.assert_equal(*([(t.train, t.test) for t in tasks] for tasks in (theirs, arrays)))
        assert theirs[1].train.X.dtype == np.float32
    with pytest.raises(TypeError, match=r"pass its `\.dataset`"):
        task_stream(DataLoader(DATASET))
    with pytest.raises(TypeError, match="StreamNetwork"):
        run_stream(cnn(), arrays)


def test_a_pretrained_module_is_scored_before_its_first_batch():
    module = neural.StreamNetwork(cnn(), max_epochs=5, random_state=0).fit(X, Y).network_
    tasks = task_stream(DATASET, n_tasks=2)
    expected = [np.mean(module(torch.tensor(t.test.X)).argmax(1).numpy() == t.test.y) for t in tasks]
    assert run_stream(neural.StreamNetwork(module), tasks, epochs=0)[0].tolist() == expected
    assert expected[0] > 0.7


def test_the_environment_trains_a_copy_on_images_and_draws_them():
    before = copy.deepcopy((module := cnn()).state_dict())
    learner = neural.StreamNetwork(module)
    env = gym.make("gymloom/TaskStream-v0", dataset=DATASET, learner=learner, render_mode="rgb_array")
    env.reset(seed=0)
    infos = [env.step(action)[-1] for action in (1, 4, 2, 3, 3, 3)]
    assert [info["action"] for info in infos[:4]] == ["train", "consolidate", "train_ewc", "replay"]
    assert infos[-1]["validation_accuracy"] > 0.5
    assert env.render()[80:456, 16:304].std() > 10
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


def test_a_given_task_trains_its_own_outputs_alone():
    module, learner = cnn(), neural.StreamNetwork(random_state=0)
    learner.set_params(module=module).partial_fit(X[Y < 5], Y[Y < 5], range(10), heads=np.arange(10) // 5)
    moved = (learner.network_[-1].weight != module[-1].weight).any(dim=1)
    assert moved.tolist() == [True] * 5 + [False] * 5
    run_stream(learner, task_stream(DATASET, "split", scenario="task"), epochs=0, copy=False)
    assert learner.heads_.tolist() == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]


def test_the_fisher_with_heads_matches_autograd_row_by_row():
    heads = np.array([0, 0, 0, 0, 1, 1, 1, 1, 1, 2])
    learner = neural.StreamNetwork(cnn()).partial_fit(X[:13], Y[:13], range(10), heads=heads)
    network, expected = learner.consolidate(X[:13], Y[:13]).network_, 0
    for row, label in zip(torch.tensor(X[:13]), Y, strict=False):
        for log_p in network(row[None])[0, heads == heads[label]].log_softmax(0):
            (gradient,) = torch.autograd.grad(log_p, network[0].weight, retain_graph=True)
            expected += log_p.exp().item() * gradient**2 / 13
    torch.testing.assert_close(learner.ewc_.fisher["0.weight"], expected, rtol=1e-3, atol=1e-7)


def test_the_penalty_applies_by_default_at_its_present_weight():
    learner = neural.StreamNetwork(cnn(), random_state=0).partial_fit(X, Y, range(10)).consolidate(X)
    held, suspended, weightless = (
        copy.deepcopy(learner).set_params(**settings).partial_fit(X, 9 - Y, **options).predict_proba(X)
        for settings, options in [({}, {}), ({}, {"ewc": False}), ({"ewc_lambda": 0}, {})]
    )
    np.testing.assert_array_equal(suspended, weightless)
    before = learner.predict_proba(X)
    assert abs(held - before).mean() < abs(suspended - before).mean()


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_loaded_learner_carries_on_exactly(optimizer, tmp_path):
    learner = neural.StreamNetwork(cnn(), optimizer=optimizer, n_draws=2, random_state=0)
    learner.partial_fit(X, Y, range(10), heads=np.arange(10) % 2).consolidate(X, Y).save(tmp_path / "net.npz")
    loaded = neural.StreamNetwork.load(tmp_path / "net.npz", module=cnn())
    for one in (learner, loaded):
        one.partial_fit(X, 9 - Y).consolidate(X, Y).partial_fit(X, Y)
    np.testing.assert_array_equal(loaded.predict_proba(X), learner.predict_proba(X))

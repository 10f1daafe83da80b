"""On a GPU, everything agrees with the CPU. Skipped where there is none."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from sklearn.base import clone

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.filterwarnings("ignore:Attempting to run cuBLAS"),  # a first backward pass, on its own thread
]

from torch import nn  # noqa: E402

from gymloom.agents import make_agent  # noqa: E402
from gymloom.data import SineTasks, TaskBatch, task_stream  # noqa: E402
from gymloom.learners import neural, run_stream  # noqa: E402

Y = np.arange(90) % 3
X = np.random.default_rng(0).normal(size=(90, 4)) + 3 * Y[:, None]
SMALL = {"max_epochs": 8, "learning_rate": 0.02, "random_state": 0}
TEXT = "the cat sat on the mat. " * 20


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.out = nn.LSTM(2, 5, batch_first=True), nn.Linear(5, 3)

    def forward(self, X):
        return self.out(self.lstm(X.unflatten(1, (-1, 2)))[0][:, -1])


def convolutional():
    # Before a normalisation, a bias has only rounding for a gradient, which Adam would magnify.
    layers = nn.Conv1d(1, 4, 3, bias=False), nn.BatchNorm1d(4), nn.Tanh(), nn.Flatten(), nn.Linear(8, 3)
    return nn.Sequential(nn.Unflatten(1, (1, 4)), *layers)


def attention():
    layer = nn.TransformerEncoderLayer(2, 1, 8, dropout=0, batch_first=True)
    return nn.Sequential(nn.Unflatten(1, (2, 2)), layer, nn.Flatten(), nn.Linear(4, 3))


def dense():
    return nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 3))


every_module = pytest.mark.parametrize("make", [dense, convolutional, attention, Recurrent])
ESTIMATORS = [
    *(neural.Autoencoder(kind=kind) for kind in ("plain", "denoising", "masked")),
    *(neural.MultiTaskNetwork(sharing=way) for way in ("hard", "soft", "hierarchical", "shared_private")),
    neural.TransferClassifier(patience=3),
    neural.TransferClassifier(nn.Sequential(nn.Linear(4, 16), nn.Dropout(0.1)), train="all"),
    neural.DANNClassifier(),
    neural.StreamNetwork(),
]


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, check_device=False)


@pytest.mark.parametrize("model", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_an_estimator_learns_repeats_itself_and_loads_on_the_cpu(model, tmp_path):
    y = np.c_[Y, X[:, 0]] if isinstance(model, neural.MultiTaskNetwork) else Y
    if isinstance(model, neural.DANNClassifier):
        y = np.where(np.arange(90) < 60, Y, -1)
    generator = torch.cuda.get_rng_state()
    first, second = (
        clone(model).set_params(**SMALL, device="cuda").fit(rows, y) for rows in (X, torch.tensor(X).cuda())
    )
    assert torch.equal(torch.cuda.get_rng_state(), generator)
    assert next(first.network_.parameters()).is_cuda
    assert first.history_ == second.history_
    assert first.history_["loss"][-1] < first.history_["loss"][0]
    first.save(tmp_path / "model.npz")
    code = {name: value for name, value in model.get_params().items() if callable(value)}
    loaded = type(model).load(tmp_path / "model.npz", **code)
    assert not next(loaded.network_.parameters()).is_cuda
    assert loaded.score(X, y) == pytest.approx(first.score(X, y), abs=1e-4)


@every_module
def test_the_fisher_and_the_penalty(make, tmp_path):
    here = make().double()
    there = copy.deepcopy(here).cuda()
    memories = neural.EWC(here), neural.EWC(there)
    for memory in memories:
        memory.consolidate(X)
        with torch.no_grad():
            for weight in memory.module.parameters():
                weight += 0.1
    assert_close(memories[1].fisher, memories[0].fisher)
    neural.save_weights(memories[1], tmp_path / "ewc.npz")
    neural.load_weights(loaded := neural.EWC(there), tmp_path / "ewc.npz")
    assert_close(loaded.penalty(), memories[0].penalty())
    drawn = [neural.fisher_diagonal(there, X, n_draws=3, seed=0) for _ in range(2)]
    assert_close(*drawn)


@every_module
def test_second_order_gradients(make):
    here = make().double()
    there = copy.deepcopy(here).cuda()
    rows, labels = X.reshape(6, 15, 4), Y.reshape(6, 15)
    tasks = TaskBatch(rows[:, :6], labels[:, :6], rows[:, 6:], labels[:, 6:])
    for module in (here, there):
        neural.maml_loss(module, tasks, inner_steps=2).backward()
    assert_close(*([weight.grad for weight in module.parameters()] for module in (there, here)))


@every_module
def test_a_stream_carries_on_from_its_file(make, tmp_path):
    module, settings = make().double(), {"learning_rate": 0.01, "random_state": 0}
    answers = []
    for device in ("cpu", "cuda"):
        learner = neural.StreamNetwork(module, device=device, **settings).partial_fit(X, Y, classes=[0, 1, 2])
        learner.consolidate(X).save(tmp_path / "stream.npz")
        learner = neural.StreamNetwork.load(tmp_path / "stream.npz", module=module, device=device)
        answers.append(learner.partial_fit(-X, Y, ewc=True).predict_proba(X))
    np.testing.assert_allclose(*answers, atol=1e-5)


def test_streams_of_tasks():
    tasks = task_stream("digits", n_tasks=3)
    here, there = (neural.StreamNetwork(device=device, random_state=0) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(*(run_stream(one, tasks, ewc=True) for one in (here, there)), atol=0.03)
    env = gym.make("gymloom/TaskStream-v0", learner=there)
    env.reset(seed=0)
    assert all(np.isfinite(env.step(action)[1]) for action in range(env.action_space.n))


def test_tokens():
    model = neural.NextTokenModel(context=16, device="cuda", **SMALL).set_params(max_epochs=30).fit(TEXT)
    assert model.sample("the cat s", 6, temperature=0) == "at on "
    assert model.perplexity(TEXT) < 1.5


def test_maml_adapts():
    new = SineTasks().sample(20, seed=1)
    maml = neural.MAML(max_epochs=3, device="cuda", random_state=0).fit(SineTasks())
    before, *_, after = maml.query_losses(new, steps=5).mean(axis=1)
    assert after < before
    assert next(maml.adapt(new.X_support[0], new.y_support[0]).parameters()).is_cuda


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_rule_trained_on_either_steps_on_the_gpu(device):
    network = dense().cuda()
    rule = neural.UpdateRule(horizon=10, step_scale=0.05, max_epochs=30, device=device, random_state=0)
    optimizer = neural.LearnedOptimizer(
        network.parameters(), rule.fit(neural.network_problems(network, X, Y))
    )
    rows, labels, losses = torch.tensor(X).float().cuda(), torch.tensor(Y).cuda(), []
    for _ in range(10):
        optimizer.zero_grad()
        losses.append(nn.functional.cross_entropy(network(rows), labels))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]


@pytest.mark.filterwarnings("ignore:You are trying to run A2C on the GPU")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_baseline_keeps_to_its_own_generators(device):
    pytest.importorskip("stable_baselines3")
    weights = []
    for disturbance in (1, 2):
        agent = make_agent("a2c", gym.make("gymloom/GridWorld-v0"), seed=0, device=device)
        torch.cuda.manual_seed(disturbance)
        before = torch.cuda.get_rng_state(), torch.backends.cudnn.deterministic
        weights.append(agent.learn(100).model.policy.state_dict())
        agent.predict(0)
        assert torch.equal(torch.cuda.get_rng_state(), before[0])
        assert torch.backends.cudnn.deterministic == before[1]
    assert_close(*weights)

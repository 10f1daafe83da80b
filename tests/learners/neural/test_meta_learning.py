import copy

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn.functional import cross_entropy, l1_loss, mse_loss  # noqa: E402
from torch.nn.utils import parameters_to_vector, vector_to_parameters  # noqa: E402

from gymloom.data import FewShotTasks, SineTasks, TaskBatch, load_dataset  # noqa: E402
from gymloom.learners import neural  # noqa: E402
from gymloom.learners.neural.networks import dense  # noqa: E402

RNG = np.random.default_rng(0)
CLASSES = FewShotTasks(RNG.normal(size=(30, 2, 4)), np.arange(30) % 5, ways=3, shots=2, queries=2)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.norm, self.idle = nn.LSTM(4, 3, batch_first=True), nn.BatchNorm1d(3), nn.Linear(1, 1)

    def forward(self, X):
        return self.norm(self.lstm(X)[0][:, -1])


def normalised():
    return nn.Sequential(nn.Conv1d(2, 2, 2), nn.BatchNorm1d(2), nn.Tanh(), nn.Flatten(), nn.Linear(6, 3))


def attention():
    return nn.Sequential(nn.TransformerEncoderLayer(4, 2, 4, 0, "gelu", batch_first=True), nn.Flatten())


CASES = {
    "dense": (lambda: nn.Sequential(nn.Linear(1, 12), nn.Tanh(), nn.Linear(12, 1)), SineTasks(), mse_loss),
    "narrow": (lambda: nn.Sequential(nn.Linear(1, 3), nn.Tanh(), nn.Linear(3, 1)), SineTasks(), mse_loss),
    "deep": (
        lambda: dense(4, 13, 5, 3),
        FewShotTasks(CLASSES.X[:, 0], np.arange(30) % 5, 3, 2, 2),
        cross_entropy,
    ),
    "normalised": (normalised, CLASSES, cross_entropy),
    "recurrent": (Recurrent, CLASSES, cross_entropy),
    "attention": (attention, CLASSES, cross_entropy),
}
INNER = {"inner_learning_rate": 0.05, "inner_steps": 2}


def build(name):
    torch.manual_seed(0)
    make, sampler, loss = CASES[name]
    return make().double(), sampler.sample(3, 0), loss


def flat_gradient(loss, network):
    return parameters_to_vector(torch.autograd.grad(loss, [*network.parameters()], materialize_grads=True))


def by_plain_sgd(network, tasks, loss):
    """The mean query loss of adapted copies, and its mean gradient at their weights."""
    values, gradients = [], []
    for X, y, X_query, y_query in zip(*(map(torch.tensor, part) for part in tasks), strict=True):
        optimizer = torch.optim.SGD((adapted := copy.deepcopy(network)).parameters(), 0.05)
        for _ in range(2):
            optimizer.zero_grad()
            loss(adapted(X), y).backward()
            optimizer.step()
        values.append(loss(adapted(X_query), y_query))
        gradients.append(flat_gradient(values[-1], adapted))
    return torch.stack(values).mean().item(), torch.stack(gradients).mean(dim=0)


@pytest.mark.parametrize("name", CASES)
def test_second_order_matches_finite_differences_and_changes_nothing(name):
    network, tasks, loss = build(name)
    before, start = copy.deepcopy(network.state_dict()), parameters_to_vector(network.parameters()).detach()
    gradient = flat_gradient(neural.maml_loss(network, tasks, **INNER), network)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    for direction in torch.randn(3, len(start), dtype=torch.float64):
        ends = []
        for step in (1e-6, -1e-6):
            vector_to_parameters(start + step * direction, network.parameters())
            ends.append(by_plain_sgd(network, tasks, loss)[0])
        assert (gradient @ direction).item() == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_first_order_is_the_gradient_at_the_adapted_weights(name):
    network, tasks, loss = build(name)
    found, (value, gradient) = (
        neural.maml_loss(network, tasks, first_order=True, **INNER),
        by_plain_sgd(network, tasks, loss),
    )
    assert found.item() == pytest.approx(value)
    torch.testing.assert_close(flat_gradient(found, network), gradient)


def test_a_loss_of_your_own_and_an_inner_step_of_zero():
    network, tasks, _ = build("dense")
    own = neural.maml_loss(network, tasks, loss=l1_loss, **INNER)
    assert own.item() == pytest.approx(by_plain_sgd(network, tasks, l1_loss)[0])
    joint = mse_loss(network(torch.tensor(tasks.X_query)), torch.tensor(tasks.y_query))
    torch.testing.assert_close(neural.maml_loss(network, tasks, inner_learning_rate=0), joint)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_support": np.ones((3, 4, 1))}, "don't fit targets"),
        ({"y_query": np.ones((3, 10, 2))}, "shapes must agree"),
        ({"y_query": np.ones((3, 10), int)}, "each class needs an output"),
        ({"X_query": np.ones((3, 10, 2))}, "the query"),
        ({"X_support": np.ones((3, 5, 2)), "X_query": np.ones((3, 10, 2))}, "can't take inputs"),
    ],
)
def test_mismatched_shapes_are_named(change, message):
    network, tasks, _ = build("dense")
    with pytest.raises(ValueError, match=message):
        neural.maml_loss(network, tasks._replace(**change))


def test_adapt_agrees_with_the_batched_losses_and_extra_steps_never_diverge(tmp_path):
    maml = neural.MAML(max_epochs=2, steps_per_epoch=5, patience=1, random_state=0).fit(SineTasks())
    maml.save(tmp_path / "maml.npz")
    tasks = SineTasks().sample(50, 0)
    adapted = neural.MAML.load(tmp_path / "maml.npz").adapt(tasks.X_support[0], tasks.y_support[0, :, 0], 3)
    error = mse_loss(adapted(torch.tensor(tasks.X_query[0]).float()), torch.tensor(tasks.y_query[0]).float())
    assert maml.query_losses(tasks, 3)[3, 0] == pytest.approx(error.item(), rel=1e-4)
    on_support = TaskBatch(*tasks[:2], *tasks[:2])
    curves = maml.set_params(inner_steps=0, inner_learning_rate=5).query_losses(on_support, 12)
    assert (np.diff(curves, axis=0) <= 0).all()
    assert curves[-1].mean() < curves[0].mean()


@pytest.mark.parametrize("make", [normalised, Recurrent, lambda: None])
def test_fit_trains_a_copy_whose_adaptation_predicts_single_rows(make):
    module, task = make(), CLASSES.sample(1, 0)
    before = module and copy.deepcopy(module.state_dict())
    maml = neural.MAML(module, max_epochs=1, steps_per_epoch=2, batch_size=2, inner_learning_rate=0.5)
    adapted = maml.fit(CLASSES).adapt(task.X_support[0], task.y_support[0], 20)
    X = torch.tensor(task.X_support[0]).float()
    torch.testing.assert_close(adapted(X[:1]), adapted(X)[:1])
    assert cross_entropy(adapted(X), torch.tensor(task.y_support[0])) < np.log(3)
    torch.testing.assert_close(module and module.state_dict(), before, rtol=0, atol=0)


def test_a_rule_learned_on_a_network_is_an_optimizer_that_resumes(tmp_path):
    torch.manual_seed(0)
    X, y = map(torch.tensor, load_dataset("blobs"))
    network = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 3)).double()
    rule = neural.UpdateRule(max_epochs=15, horizon=20, unroll=10, batch_size=4, random_state=0)
    rule.fit(neural.network_problems(network, X, y)).save(tmp_path / "rule.npz")

    def run(network, optimizer):
        for _ in range(10):
            optimizer.zero_grad()
            loss = optimizer.step(lambda: (value := cross_entropy(network(X), y), value.backward())[0])
        return loss.item()

    optimizer = neural.LearnedOptimizer(network.parameters(), rule)
    assert isinstance(optimizer, torch.optim.Optimizer)
    run(network, optimizer)
    twin, copied = copy.deepcopy(network), copy.deepcopy((network, optimizer))
    resumed = neural.LearnedOptimizer(twin.parameters(), neural.UpdateRule.load(tmp_path / "rule.npz"))
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    assert run(network, optimizer) == run(twin, resumed) == run(*copied) < 0.3
    with pytest.raises(ValueError, match="not fitted"):
        neural.LearnedOptimizer(network.parameters(), neural.UpdateRule())

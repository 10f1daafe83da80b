import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.utils.data import DataLoader, TensorDataset  # noqa: E402

from gymloom.learners.neural import EWC, fisher_diagonal, load_weights, save_weights  # noqa: E402


class Awkward(nn.Module):
    """A layer used twice, a weight read directly, a table as long as the batch, and a head that is never used."""

    def __init__(self):
        super().__init__()
        self.twice, self.read, self.on_table, self.out, self.idle = (nn.Linear(4, 4) for _ in range(5))
        self.table = nn.Parameter(torch.randn(7, 4))

    def forward(self, X):
        hidden = self.twice(self.twice(X).tanh())
        hidden = self.read(hidden).tanh() + hidden @ self.read.weight
        return {"logits": self.out(hidden) @ self.on_table(self.table).T}


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.out = nn.LSTM(2, 5, batch_first=True), nn.Linear(5, 3)

    def forward(self, X):
        hidden = self.lstm(X)[0][:, -1]
        return self.out(hidden), hidden


def tied():
    network = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
    network[2].weight = network[0].weight
    return network


def head(width):
    return nn.Flatten(), nn.Linear(width, 3)


NETWORKS = {
    "dense": (lambda: nn.Sequential(nn.Linear(4, 6), nn.ReLU(inplace=True), nn.Dropout(), *head(6)), (4,)),
    "convolutional": (
        lambda: nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2), *head(8)),
        (1, 6, 6),
    ),
    "batch norm": (lambda: nn.Sequential(nn.Conv1d(2, 2, 2), nn.BatchNorm1d(2), nn.Tanh(), *head(6)), (2, 4)),
    "layer norm": (lambda: nn.Sequential(nn.Linear(4, 5, bias=False), nn.LayerNorm(5), *head(5)), (4,)),
    "weight norm": (lambda: nn.utils.parametrizations.weight_norm(nn.Linear(4, 3)), (4,)),
    "attention": (
        lambda: nn.Sequential(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), *head(12)),
        (3, 4),
    ),
    "recurrent": (Recurrent, (3, 2)),
    "tied": (tied, (4,)),
    "awkward": (Awkward, (4,)),
}


def build(name, n_rows=7):
    torch.manual_seed(0)
    make, shape = NETWORKS[name]
    return make().double(), torch.randn(n_rows, *shape, dtype=torch.float64)


def by_definition(network, X):
    network = copy.deepcopy(network).eval()
    weights = dict(network.named_parameters())
    fisher = {name: torch.zeros_like(weight) for name, weight in weights.items()}
    for row in X:
        logits = network(row[None])
        logits = logits["logits"] if isinstance(logits, dict) else logits[0]
        for log_p in logits.ravel().log_softmax(dim=0):
            found = torch.autograd.grad(log_p, [*weights.values()], retain_graph=True, materialize_grads=True)
            for name, gradient in zip(weights, found, strict=True):
                fisher[name] += log_p.exp().detach() * gradient**2 / len(X)
    return fisher


@pytest.mark.parametrize("name", NETWORKS)
def test_it_matches_a_loop_over_samples_and_changes_nothing(name):
    network, X = build(name)
    network(X)  # moves the running statistics off their start
    before, generator = copy.deepcopy(network.state_dict()), torch.get_rng_state()
    torch.testing.assert_close(fisher_diagonal(network, X), by_definition(network, X), rtol=1e-8, atol=1e-14)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert all(part.training and not part._forward_hooks for part in network.modules())
    assert all(weight.grad is None for weight in network.parameters())
    assert torch.equal(torch.get_rng_state(), generator)


def test_large_single_precision_products_agree_with_double_precision():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(200, 300), nn.Tanh(), nn.Linear(300, 250), nn.Tanh(), nn.Linear(250, 3))
    X = torch.randn(603, 200)
    single, double = fisher_diagonal(network, X), fisher_diagonal(network.double(), X)
    torch.testing.assert_close(single, double, rtol=1e-4, atol=0, check_dtype=False)


@settings(max_examples=10)
@given(st.sampled_from(["dense", "awkward"]), st.integers(1, 15), st.integers(1, 8))
def test_the_form_of_the_data_changes_nothing(name, n_rows, batch_size):
    network, X = build(name, n_rows)
    expected, pairs = by_definition(network, X), TensorDataset(X, torch.zeros(n_rows))
    loader = DataLoader(pairs, batch_size, shuffle=True)
    for data in (X.numpy()[::-1], X.tolist(), (X, None), pairs, loader, iter(X.split(batch_size))):
        with torch.no_grad():
            found = fisher_diagonal(network, data)
        torch.testing.assert_close(found, expected)


def test_every_way_to_give_a_class_agrees():
    network, X = build("dense")
    expected = fisher_diagonal(network, X)
    for output, end in [("probabilities", torch.softmax), ("logits", torch.log_softmax)]:
        found = fisher_diagonal(network, X, output=output, forward=lambda X, end=end: end(network(X), 1))
        torch.testing.assert_close(found, expected)
    torch.testing.assert_close(fisher_diagonal(network, X, n_draws=2000), expected, rtol=0.15, atol=1e-6)


def test_worked_values_for_one_logit_and_for_a_mean():
    line, X = nn.Linear(1, 1), np.array([[1.0], [3.0]])
    nn.init.zeros_(line.weight), nn.init.zeros_(line.bias)
    for options, variance in [
        ({"output": "binary"}, 0.25),
        ({"output": "probabilities", "forward": lambda X: line(X).sigmoid().squeeze(1)}, 0.25),
        ({"output": "mean"}, 1),
    ]:
        fisher = fisher_diagonal(line, X, **options)
        assert (fisher["weight"].item(), fisher["bias"].item()) == pytest.approx((5 * variance, variance))


def test_tokens_reach_an_embedding_and_frozen_parameters_are_left_out():
    network, tokens = nn.Sequential(nn.Embedding(5, 2), *head(6)).double(), torch.randint(5, (6, 3))
    expected = by_definition(network, tokens)
    network[2].bias.requires_grad_(False)
    del expected["2.bias"]
    torch.testing.assert_close(fisher_diagonal(network, tokens), expected)


@pytest.mark.parametrize(
    ("width", "end", "output", "message"),
    [
        (3, nn.Softmax(1), "logits", "output='probabilities'"),
        (3, nn.Softmax(1), "mean", "output='probabilities'"),
        (1, nn.Sequential(nn.Sigmoid(), nn.Flatten(0)), "binary", "output='probabilities'"),
        (3, nn.Identity(), "probabilities", "sum of 1"),
        (1, nn.Identity(), "logits", "output='binary'"),
        (3, nn.Identity(), "binary", "3 numbers a row"),
        (3, nn.Threshold(1e9, 0), "logits", "zero everywhere"),
        (3, nn.Identity(), "logit", "did you mean 'logits'"),
    ],
)
def test_outputs_that_contradict_their_description_are_refused(width, end, output, message):
    with pytest.raises(ValueError, match=message):
        fisher_diagonal(nn.Sequential(nn.Linear(4, width), end), torch.randn(9, 4), output=output)


@pytest.mark.parametrize(
    ("data", "message"),
    [(np.ones((3, 5)), r"shape \(3, 5\)"), (np.ones((0, 4)), "no rows"), (np.full((3, 4), np.nan), "NaN")],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        fisher_diagonal(nn.Linear(4, 2), data)


def nudge(network):
    with torch.no_grad():
        for weight in network.parameters():
            weight += torch.randn_like(weight) / 3


def test_the_penalty_is_the_sum_over_tasks_and_survives_saving(tmp_path):
    network, X = build("dense")
    ewc, tasks = EWC(network, ewc_lambda=7), []
    assert ewc.penalty() == 0
    for data in (X, X + 1, -X):
        ewc.consolidate(data)
        tasks.append((by_definition(network, data), copy.deepcopy(network.state_dict())))
        nudge(network)
    weights = dict(network.named_parameters())
    expected = sum(7 / 2 * (F[k] * (weights[k] - anchor[k]) ** 2).sum() for F, anchor in tasks for k in F)
    save_weights(ewc, tmp_path / "ewc.npz")
    load_weights(loaded := EWC(network), tmp_path / "ewc.npz")
    torch.testing.assert_close([ewc.penalty(), loaded.penalty()], [expected] * 2)
    torch.testing.assert_close(
        *(torch.autograd.grad(v, [*weights.values()]) for v in (ewc.penalty(), expected))
    )
    with pytest.raises(ValueError, match="unknown parameter"):
        EWC(nn.Linear(4, 3)).load_state_dict(ewc.state_dict())


def test_new_parameters_and_new_rows_go_unpenalised():
    network, X = nn.Sequential(nn.Linear(4, 2)), torch.randn(9, 4)
    ewc = EWC(network)
    ewc.consolidate(X)
    nudge(network)
    before, grown = ewc.penalty().item(), nn.Linear(4, 5)
    with torch.no_grad():
        grown.weight[:2], grown.bias[:2] = network[0].weight, network[0].bias
    network[0] = grown
    network.append(nn.Linear(5, 3))
    assert ewc.penalty().item() == pytest.approx(before)
    ewc.consolidate(X)
    assert ewc.penalty().item() == pytest.approx(before, rel=1e-4)
    network[0] = nn.Linear(4, 1)
    with pytest.raises(ValueError, match=r"0.weight has shape \(1, 4\)"):
        ewc.penalty()

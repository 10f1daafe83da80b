"""The Fisher diagonal and second-order MAML, against the loops that they replace."""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from timing import Row, duration, race, rate
from torch import Tensor, nn
from torch.nn.functional import linear, mse_loss

from gymloom.data import SineTasks
from gymloom.learners.neural import MAML, fisher_diagonal
from gymloom.learners.neural.networks import dense

META_STEPS, TASKS = 100, 25


def looped_fisher(network: nn.Module, X: Tensor) -> list[Tensor]:
    weights = list(network.parameters())
    totals = [torch.zeros_like(weight) for weight in weights]
    for row in X.split(1):
        for log_p in network(row)[0].log_softmax(dim=0):
            p = log_p.exp().item()
            for total, gradient in zip(
                totals, torch.autograd.grad(log_p, weights, retain_graph=True), strict=True
            ):
                total.addcmul_(gradient, gradient, value=p)
    return [total / len(X) for total in totals]


def fisher_row(work: str, network: nn.Module, X: Tensor, target: float | None) -> Row:
    torch.testing.assert_close(
        [*fisher_diagonal(network, X).values()], looped_fisher(network, X), rtol=1e-2, atol=1e-7
    )
    ours, loop = race(lambda: fisher_diagonal(network, X), lambda: looped_fisher(network, X))
    return Row(work, duration(ours), f"a loop over samples {duration(loop)}", loop / ours, target)


def looped_maml(start: nn.Module, steps: int = META_STEPS) -> nn.Module:
    """What MAML.fit does in one epoch, a task at a time."""

    def predict(weights: list[Tensor], X: Tensor) -> Tensor:
        return linear(linear(linear(X, *weights[:2]).relu(), *weights[2:4]).relu(), *weights[4:])

    network, rng = copy.deepcopy(start), np.random.default_rng(0)
    weights: list[Tensor] = list(network.parameters())
    optimizer = torch.optim.Adam(weights, 0.01, fused=True)
    for _ in range(steps):
        tasks, losses = [torch.tensor(part).float() for part in SineTasks().sample(TASKS, rng)], []
        for X, y, X_query, y_query in zip(*tasks, strict=True):
            gradients = torch.autograd.grad(mse_loss(predict(weights, X), y), weights, create_graph=True)
            adapted = [
                weight.add(slope, alpha=-0.01) for weight, slope in zip(weights, gradients, strict=True)
            ]
            losses.append(mse_loss(predict(adapted, X_query), y_query))
        optimizer.zero_grad()
        torch.stack(losses).mean().backward()
        nn.utils.clip_grad_norm_(weights, 10)
        optimizer.step()
    return network


def maml_row() -> Row:
    start, new = dense(1, 40, 40, 1), SineTasks().sample(1000, 0)
    maml = MAML(start, max_epochs=1, steps_per_epoch=META_STEPS, batch_size=TASKS, random_state=0)
    both = maml, MAML(looped_maml(start), max_epochs=0)
    np.testing.assert_allclose(*(one.fit(SineTasks()).query_losses(new)[1].mean() for one in both), rtol=0.2)
    ours, loop = race(lambda: maml.fit(SineTasks()), lambda: looped_maml(start))
    peer = f"a loop over tasks {rate(META_STEPS, loop)}"
    return Row("Second-order MAML meta-steps, 25 sine waves", rate(META_STEPS, ours), peer, loop / ours, 6)


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield fisher_row(
        "Fisher diagonal, 784-400-400-10, 1,000 samples", dense(784, 400, 400, 10), torch.rand(1000, 784), 30
    )
    convolutions = [nn.Conv2d(1, 8, 3, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU()]
    network = nn.Sequential(*convolutions, nn.Flatten(), dense(576, 64, 10)).eval()
    yield fisher_row("Fisher diagonal, a small CNN, 500 samples", network, torch.rand(500, 1, 28, 28), None)
    yield maml_row()

"""Each neural learner. Most stand beside a plain PyTorch loop that trains the same layers on as many batches."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from neural import looped_fisher, looped_maml
from survey.inputs import N_CLASSES, N_COLUMNS, table
from survey.table import Case, Job
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from gymloom.data import SineTasks
from gymloom.learners import neural
from gymloom.learners.neural.networks import dense
from gymloom.learners.neural.next_token import TokenLSTM

SIZES = (200, 5000), "rows"
EPOCHS, BATCH, CONTEXT = 3, 32, 64
TRAINING = {"max_epochs": EPOCHS, "batch_size": BATCH, "random_state": 0}
LOOP = "a PyTorch loop"


def plain_loop(
    network: nn.Module, X: Tensor, y: Tensor, loss: Callable[..., Tensor], make: Any = torch.optim.AdamW
) -> None:
    optimizer = make(network.parameters())
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(X)).split(BATCH):
            optimizer.zero_grad()
            loss(network(X[rows]), y[rows]).backward()
            optimizer.step()


def tensors(n_rows: int) -> tuple[Tensor, Tensor]:
    X, y = table(n_rows)
    return torch.tensor(X).float(), torch.tensor(y)


def classifier() -> nn.Module:
    return dense(N_COLUMNS, 64, 64, N_CLASSES)


def classifying(n_rows: int, make: Any = torch.optim.AdamW) -> Job:
    X, y = tensors(n_rows)
    return lambda: plain_loop(classifier(), X, y, cross_entropy, make)


def rebuilding(n_rows: int) -> Job:
    X, _ = tensors(n_rows)
    return lambda: plain_loop(dense(N_COLUMNS, 128, 32, 128, N_COLUMNS), X, X, mse_loss)


def fitting(model: Any, labels: Callable[[np.ndarray], Any], n_rows: int) -> Job:
    X, y = table(n_rows)
    return partial(model.fit, X, labels(y))


def streamed(n_rows: int) -> None:
    (X, y), model = table(n_rows), neural.StreamNetwork(hidden=(64, 64), random_state=0)
    for first in [*range(0, n_rows, BATCH)] * EPOCHS:
        model.partial_fit(X[first : first + BATCH], y[first : first + BATCH], classes=range(N_CLASSES))


def penalised(n_rows: int) -> None:
    (X, y), network = tensors(n_rows), classifier()
    ewc = neural.EWC(network)
    ewc.consolidate(X)
    plain_loop(network, X, y, lambda *batch: cross_entropy(*batch) + ewc.penalty())


def tokens(n: int) -> np.ndarray:
    return np.random.default_rng(7).zipf(1.5, n) % 40


def next_tokens(n: int) -> Job:
    windows = torch.tensor(tokens(n)).unfold(0, CONTEXT + 1, CONTEXT)

    def loss(logits: Tensor, y: Tensor) -> Tensor:
        return cross_entropy(logits.flatten(0, 1), y.flatten())

    return lambda: plain_loop(TokenLSTM(40, 128), windows[:, :-1], windows[:, 1:], loss)


def cases() -> Iterator[Case]:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    fits = {
        "`Autoencoder`": (neural.Autoencoder(**TRAINING), lambda y: None, LOOP, rebuilding),
        "`TransferClassifier`": (
            neural.TransferClassifier(train="all", **TRAINING),
            lambda y: y,
            LOOP,
            classifying,
        ),
        "`MultiTaskNetwork`, two tasks": (
            neural.MultiTaskNetwork(**TRAINING),
            lambda y: np.c_[y, y % 2],
            f"{LOOP}, one task",
            classifying,
        ),
        "`DANNClassifier`": (
            neural.DANNClassifier(hidden=(64, 64), **TRAINING),
            lambda y: np.where(np.arange(len(y)) < len(y) // 2, y, -1),
            f"{LOOP}, no adversary",
            classifying,
        ),
    }
    for name, (model, labels, *peer) in fits.items():
        yield Case(name, *SIZES, partial(fitting, model, labels), *peer)
    yield Case("`StreamNetwork`", *SIZES, lambda n: partial(streamed, n), LOOP, classifying)
    yield Case("`EWC`", *SIZES, lambda n: partial(penalised, n), f"{LOOP}, no penalty", classifying)
    ours, peer = (
        lambda n, fisher=fisher: partial(fisher, classifier(), tensors(n)[0])
        for fisher in (neural.fisher_diagonal, looped_fisher)
    )
    yield Case("`fisher_diagonal`", *SIZES, ours, "a loop over rows", peer)
    model = neural.NextTokenModel(context=CONTEXT, **TRAINING)
    yield Case(
        "`NextTokenModel`",
        (1000, 20_000),
        "tokens",
        lambda n: partial(model.fit, tokens(n)),
        LOOP,
        next_tokens,
    )

    start = dense(1, 24, 24, 1)
    yield Case(
        "`MAML`",
        (5, 100),
        "meta-steps",
        lambda n: partial(
            neural.MAML(start, max_epochs=1, steps_per_epoch=n, random_state=0).fit, SineTasks()
        ),
        "a loop over tasks",
        lambda n: partial(looped_maml, start, n),
    )
    rule = neural.UpdateRule(horizon=20, max_epochs=1, random_state=0).fit(neural.quadratic_problems())
    learned = partial(classifying, make=partial(neural.LearnedOptimizer, rule=rule))
    yield Case("`LearnedOptimizer`", (200, 1000), "rows", learned, f"{LOOP}, AdamW", classifying)
    yield Case(
        "`UpdateRule`",
        (20, 400),
        "steps",
        lambda n: partial(
            neural.UpdateRule(horizon=20, max_epochs=n // 20, random_state=0).fit, neural.quadratic_problems()
        ),
        f"{LOOP}, as many steps",
        lambda n: classifying(n * BATCH // EPOCHS),
    )

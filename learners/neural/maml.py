"""Model-agnostic meta-learning: a starting point from which a few gradient steps fit a new task."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from math import prod
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from gymloom.core.checks import count, number
from gymloom.data.meta_tasks import TaskBatch
from gymloom.learners.neural.base import NeuralLearner
from gymloom.learners.neural.batched import Copies, Weights, repeated
from gymloom.learners.neural.losses import Loss, as_targets, loss_of_each
from gymloom.learners.neural.modules import (
    as_input,
    as_tensor,
    blank_rows,
    evaluating,
    infer,
    own_copy,
    placement,
    require_module,
    trainable,
)
from gymloom.learners.neural.networks import dense, widths
from gymloom.learners.neural.training import numpy_generator, train
from gymloom.learners.neural.weights import as_array


class _Examples:
    """Some examples of each task, and what the copies' weights lose on them."""

    def __init__(self, copies: Copies, X: Any, y: Any, loss: Loss | None) -> None:
        self.copies, self.loss, self.X = copies, loss, as_input(copies.module, X)
        self.y = as_targets(y, self.X, placement(copies.module)["dtype"])
        if self.X.ndim < 3 or self.X.shape[:2] != self.y.shape[:2] or not self.X.numel():
            raise ValueError(
                f"inputs of shape {tuple(self.X.shape)} don't fit targets of shape {tuple(self.y.shape)}: "
                "expected (tasks, examples, features...) and (tasks, examples...)"
            )

    def losses(self, weights: Weights) -> Tensor:
        return loss_of_each(self.copies.run(weights, self.X), self.y, self.loss)

    def gradients(self, weights: Weights, *, differentiable: bool) -> Weights:
        with torch.enable_grad():
            total, inputs = self.losses(weights).sum(), list(weights.values())
            found = torch.autograd.grad(total, inputs, create_graph=differentiable, materialize_grads=True)
        return dict(zip(weights, found, strict=True))


def _split(module: nn.Module, tasks: TaskBatch, loss: Loss | None) -> tuple[_Examples, _Examples]:
    copies, (X_support, y_support, X_query, y_query) = Copies(module), tasks
    support, query = _Examples(copies, X_support, y_support, loss), _Examples(copies, X_query, y_query, loss)
    if len(support.X) != len(query.X) or support.X.shape[2:] != query.X.shape[2:]:
        raise ValueError(
            f"the support has shape {tuple(support.X.shape)}, and the query {tuple(query.X.shape)}"
        )
    return support, query


def maml_loss(
    module: nn.Module,
    tasks: TaskBatch,
    *,
    inner_learning_rate: float = 0.01,
    inner_steps: int = 1,
    first_order: bool = False,
    loss: Loss | None = None,
) -> Tensor:
    """The mean over tasks of `L_query(θ')`, where `θ' = θ − α ∇L_support(θ)`, repeated `inner_steps` times.

    `backward()` differentiates through the inner steps; with `first_order` it takes their gradients for
    constants. The module itself, running statistics included, is left as it was.
    """
    rate, steps = number("inner_learning_rate", inner_learning_rate, 0), count("inner_steps", inner_steps)
    support, query = _split(require_module("module", module), tasks, loss)
    second_order = not first_order and torch.is_grad_enabled()
    with torch.enable_grad():
        weights = repeated(trainable(module), len(support.X))
        for _ in range(steps if rate else 0):
            gradients = support.gradients(weights, differentiable=second_order)
            weights = {name: weight.add(gradients[name], alpha=-rate) for name, weight in weights.items()}
    return query.losses(weights).mean()


@contextmanager
def _adapting(module: nn.Module) -> Iterator[None]:
    """No dropout, and batch normalisation by each task's own rows, as in meta-training."""
    with evaluating(module):
        for part in module.modules():
            part.training = isinstance(part, _BatchNorm)
        yield


@dataclass(eq=False, repr=False)
class MAML(NeuralLearner):
    """Meta-train a starting point on a family of tasks. `batch_size` counts tasks.

    Args:
        module: the network to meta-train; dense layers of the sizes in `hidden` unless given.
        inner_learning_rate, inner_steps: the plain gradient steps that adapt it. With none it is joint training.
        first_order: don't differentiate through those steps.
        loss: a function of outputs and targets. Without one, float targets get the mean squared error and
            whole ones the cross-entropy.
    """

    module: nn.Module | None = None
    _: KW_ONLY
    hidden: Any = (40, 40)
    inner_learning_rate: float = 0.01
    inner_steps: int = 1
    first_order: bool = False
    loss: Loss | None = None
    steps_per_epoch: int = 100
    batch_size: int = 25
    learning_rate: float = 0.01
    max_grad_norm: float | None = 10.0

    _facts = ("n_outputs_",)

    def _build(self, X: Tensor | None) -> nn.Module:
        if self.module is None:
            network: nn.Module = dense(prod(self.input_shape_), *widths(self.hidden), self.n_outputs_)
            network = network if len(self.input_shape_) == 1 else nn.Sequential(nn.Flatten(), network)
        else:
            network = own_copy("module", self.module)
        infer(network, blank_rows(self.input_shape_))
        return network

    def fit(self, tasks: Any) -> Self:
        """`tasks.sample(n_tasks, generator)` gives a TaskBatch, as the samplers of gymloom.data do."""
        if not hasattr(tasks, "sample"):
            raise TypeError(
                f"fit takes a sampler such as gymloom.data.SineTasks(), not {type(tasks).__name__}"
            )
        size, steps = (
            count("batch_size", self.batch_size, 1),
            count("steps_per_epoch", self.steps_per_epoch, 1),
        )
        X, y, *_ = map(as_tensor, tasks.sample(size, np.random.default_rng(0)))
        self.input_shape_ = list(X.shape[2:])
        self.n_outputs_: int = prod(y.shape[2:]) if y.is_floating_point() else int(y.max()) + 1
        names = ("inner_learning_rate", "inner_steps", "first_order", "loss")
        inner = {name: getattr(self, name) for name in names}

        def losses(done: float) -> Iterator[Tensor]:
            rng = numpy_generator()
            for _ in range(steps):
                if network.training:
                    yield maml_loss(network, tasks.sample(size, rng), **inner)
                else:
                    yield torch.tensor(self._query_losses(network, tasks.sample(size, rng), None)[-1].mean())

        with self._fitting(None) as network:
            self.history_ = train(network, losses, self)
        return self

    def adapt(self, X: Any, y: Any, steps: int | None = None) -> nn.Module:
        """A copy of the network after `steps` on one task's examples, in evaluation mode."""
        check_is_fitted(self)
        network = copy.deepcopy(self.network_)
        support = _Examples(Copies(network), as_tensor(X)[None], as_tensor(y)[None], self.loss)
        infer(network, support.X[0])
        with _adapting(network), torch.no_grad():
            for weights in self._descent(support, steps):
                last = weights
            for name, weight in last.items():
                network.get_parameter(name).copy_(weight[0])
            for part in network.modules():
                if isinstance(part, _BatchNorm):
                    part.reset_running_stats()
                    part.momentum = None
            network(support.X[0])  # the running statistics become this task's
        return network

    def query_losses(self, tasks: TaskBatch, steps: int | None = None) -> np.ndarray:
        """Each task's query loss after 0, 1, ... `steps` steps on its support: shape (steps + 1, tasks)."""
        check_is_fitted(self)
        return self._query_losses(self.network_, tasks, steps)

    def _query_losses(self, network: nn.Module, tasks: TaskBatch, steps: int | None) -> np.ndarray:
        support, query = _split(network, tasks, self.loss)
        infer(network, support.X[0])
        with _adapting(network), torch.no_grad():
            return as_array(torch.stack([query.losses(weights) for weights in self._descent(support, steps)]))

    def _descent(self, support: _Examples, steps: int | None) -> Iterator[Weights]:
        """The weights before and after each step.

        Meta-training makes the rate safe for `inner_steps` steps only. A later step that would raise a
        task's support loss is not taken, and halves that task's rate.
        """
        n, network = len(support.X), support.copies.module
        rates = torch.full(
            (n,), number("inner_learning_rate", self.inner_learning_rate, 0), **placement(network)
        )
        weights = repeated(trainable(network), n)
        yield weights
        for step in range(count("steps", self.inner_steps if steps is None else steps)):
            weights = {name: weight.detach().requires_grad_() for name, weight in weights.items()}
            gradients = support.gradients(weights, differentiable=False)
            moved = _moved(weights, gradients, rates)
            if step >= self.inner_steps:
                helps = support.losses(moved) <= support.losses(weights)
                moved, rates = _moved(weights, gradients, rates * helps), rates.where(helps, rates / 2)
            yield (weights := moved)


def _moved(weights: Weights, gradients: Weights, rates: Tensor) -> Weights:
    return {name: w - rates.view(-1, *[1] * (w.ndim - 1)) * gradients[name] for name, w in weights.items()}

"""MAML's inner loop, on a whole batch of tasks at once."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gymloom.core.checks import count, number
from gymloom.data.meta_tasks import TaskBatch
from gymloom.learners.neural.batched import Copies, Weights, repeated
from gymloom.learners.neural.factored import AdaptedStack, stack_width
from gymloom.learners.neural.losses import Loss, as_targets, loss_of_each, summed_loss
from gymloom.learners.neural.modules import as_input, infer, placement, require_module, trainable


class Examples(NamedTuple):
    X: Tensor
    y: Tensor


class InnerLoop:
    def __init__(self, module: nn.Module, rate: float, steps: int, loss: Loss | None) -> None:
        self.module, self.loss = require_module("module", module), loss
        self.rate, self.steps = number("inner_learning_rate", rate, 0), count("inner_steps", steps)
        self.copies, self.start, self.width = Copies(module), trainable(module), stack_width(module)
        self.place = placement(module)

    def examples(self, X: Any, y: Any) -> Examples:
        X = as_input(self.module, X, self.place)
        y = as_targets(y, X, self.place["dtype"])
        if X.ndim < 3 or X.shape[:2] != y.shape[:2] or not X.numel():
            raise ValueError(
                f"inputs of shape {tuple(X.shape)} don't fit targets of shape {tuple(y.shape)}: "
                "expected (tasks, examples, features...) and (tasks, examples...)"
            )
        return Examples(X, y)

    def split(self, tasks: TaskBatch) -> tuple[Examples, Examples]:
        support, query = self.examples(*tasks[:2]), self.examples(*tasks[2:])
        if len(support.X) != len(query.X) or support.X.shape[2:] != query.X.shape[2:]:
            raise ValueError(
                f"the support has shape {tuple(support.X.shape)}, and the query {tuple(query.X.shape)}"
            )
        return support, query

    def losses(self, weights: Weights, examples: Examples) -> Tensor:
        return loss_of_each(self.copies.run(weights, examples.X), examples.y, self.loss)

    def gradients(self, weights: Weights, examples: Examples, *, differentiable: bool) -> Weights:
        with torch.enable_grad():
            total, inputs = (
                summed_loss(self.copies.run(weights, examples.X), examples.y, self.loss),
                list(weights.values()),
            )
            found = torch.autograd.grad(total, inputs, create_graph=differentiable, materialize_grads=True)
        return dict(zip(weights, found, strict=True))

    def meta_loss(self, tasks: TaskBatch, *, first_order: bool) -> Tensor:
        support, query = self.split(tasks)
        steps, second_order = self.steps if self.rate else 0, torch.is_grad_enabled() and not first_order
        is_few = support.X.ndim == 3 and max(1, steps * support.X.shape[1]) <= self.width
        try:
            outputs = (self._by_factors if is_few else self._by_copies)(support, query.X, steps, second_order)
        except RuntimeError:
            infer(self.module, support.X[0])  # names a mismatch, if that is the cause
            raise
        return summed_loss(outputs, query.y, self.loss) / len(outputs)

    def _by_copies(self, support: Examples, X: Tensor, steps: int, second_order: bool) -> Tensor:
        with torch.enable_grad():
            weights = repeated(self.start, len(X))
            for _ in range(steps):
                gradients = self.gradients(weights, support, differentiable=second_order)
                weights = {name: θ.add(gradients[name], alpha=-self.rate) for name, θ in weights.items()}
        return self.copies.run(weights, X)

    def _by_factors(self, support: Examples, X: Tensor, steps: int, second_order: bool) -> Tensor:
        stack, loss = AdaptedStack(self.module, self.rate), partial(summed_loss, y=support.y, loss=self.loss)
        with torch.enable_grad():
            for _ in range(steps):
                stack.step(support.X, loss, differentiable=second_order)
        return stack(X)

    def descent(self, support: Examples, steps: int | None) -> Iterator[Weights]:
        """Each task's weights before and after each step. Call it with gradients off.

        Meta-training makes the rate safe for its own number of steps only. A later step that would raise a
        task's support loss is not taken, and halves that task's rate.
        """
        infer(self.module, support.X[0])
        rates = torch.full(support.X.shape[:1], self.rate, **self.place)
        yield (weights := repeated(self.start, len(rates)))
        for step in range(self.steps if steps is None else count("steps", steps)):
            weights = {name: θ.detach().requires_grad_() for name, θ in weights.items()}
            gradients = self.gradients(weights, support, differentiable=False)
            moved = _moved(weights, gradients, rates)
            if step >= self.steps:
                helps = self.losses(moved, support) <= self.losses(weights, support)
                moved, rates = _moved(weights, gradients, rates * helps), rates.where(helps, rates / 2)
            yield (weights := moved)


def _moved(weights: Weights, gradients: Weights, rates: Tensor) -> Weights:
    return {name: θ - rates.view(-1, *[1] * (θ.ndim - 1)) * gradients[name] for name, θ in weights.items()}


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
    return InnerLoop(module, inner_learning_rate, inner_steps, loss).meta_loss(tasks, first_order=first_order)

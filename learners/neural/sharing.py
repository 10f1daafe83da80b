"""Four ways for tasks to share a network. Each gives a task's outputs, and the loss of a step on all tasks."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gymloom.learners.neural.modules import placement, trainable
from gymloom.learners.neural.networks import adversary, confusion_loss, features, n_features


class Sharing(nn.Module):
    def __init__(self, body: nn.Module, n_inputs: Sequence[int], n_outputs: Sequence[int]) -> None:
        super().__init__()
        self.body = body
        self.heads = nn.ModuleList(map(nn.Linear, n_inputs, n_outputs, strict=True)).to(**placement(body))

    def task_features(self, X: Tensor, task: int) -> Tensor:
        raise NotImplementedError

    def step(self, inputs: list[Tensor], strength: float) -> tuple[Sequence[Tensor], Tensor | float]:
        """The features of each task's batch, and the penalty that goes with this way of sharing."""
        return [self.task_features(X, task) for task, X in enumerate(inputs)], 0.0

    def forward(self, X: Tensor, task: int) -> Tensor:
        return self.heads[task](self.task_features(X, task))

    def _shared_features(self, inputs: list[Tensor], layer: str | None = None) -> Sequence[Tensor]:
        """In one pass, so that batch normalisation sees the mixture that it will predict on."""
        return features(self.body, torch.cat(inputs), layer).split([len(X) for X in inputs])


class Trunk(Sharing):
    """One body, whose heads read its output (hard sharing) or each a layer of its own (hierarchical)."""

    def __init__(self, body: nn.Module, shape: list[int], n_outputs: list[int], layers: Sequence[str | None]):
        super().__init__(body, [n_features(body, shape, layer) for layer in layers], n_outputs)
        self.layers = layers

    def task_features(self, X: Tensor, task: int) -> Tensor:
        return features(self.body, X, self.layers[task])

    def step(self, inputs: list[Tensor], strength: float) -> tuple[Sequence[Tensor], Tensor | float]:
        at = {layer: self._shared_features(inputs, layer) for layer in dict.fromkeys(self.layers)}
        return [at[layer][task] for task, layer in enumerate(self.layers)], 0.0


class Soft(Sharing):
    """A body a task, each pulled towards their mean by `strength × |θ_t − mean θ|²`."""

    def __init__(self, body: nn.Module, shape: list[int], n_outputs: list[int]) -> None:
        super().__init__(body, [n_features(body, shape)] * len(n_outputs), n_outputs)
        self.bodies = nn.ModuleList([body, *(copy.deepcopy(body) for _ in n_outputs[1:])])

    def task_features(self, X: Tensor, task: int) -> Tensor:
        return features(self.bodies[task], X)

    def step(self, inputs: list[Tensor], strength: float) -> tuple[Sequence[Tensor], Tensor | float]:
        versions = zip(*(trainable(body).values() for body in self.bodies), strict=True)
        spread = sum(torch.stack(weights).var(dim=0, correction=0).sum() for weights in versions)
        return super().step(inputs, strength)[0], strength * spread


class SharedPrivate(Sharing):
    """Each head reads a shared body and its task's own. An adversary keeps the shared features task-free."""

    def __init__(self, body: nn.Module, shape: list[int], n_outputs: list[int]) -> None:
        width = n_features(body, shape)
        super().__init__(body, [2 * width] * len(n_outputs), n_outputs)
        self.private = nn.ModuleList(copy.deepcopy(body) for _ in n_outputs)
        self.adversary = adversary(width, len(n_outputs)).to(**placement(body))

    def task_features(self, X: Tensor, task: int) -> Tensor:
        return torch.cat([features(self.body, X), features(self.private[task], X)], dim=1)

    def step(self, inputs: list[Tensor], strength: float) -> tuple[Sequence[Tensor], Tensor | float]:
        shared = self._shared_features(inputs)
        parts = zip(shared, self.private, inputs, strict=True)
        both = [torch.cat([common, features(own, X)], dim=1) for common, own, X in parts]
        return both, confusion_loss(self.adversary, shared, strength)

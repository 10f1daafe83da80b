"""The small default networks, and the parts that several methods share."""

from collections import OrderedDict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any, Self

import torch
from torch import Tensor, nn

from gymloom.core.checks import count, one_of
from gymloom.core.memory import require_memory
from gymloom.learners.neural.modules import main_output, own_copy, placement, probe


class Standardize(nn.Module):
    """Centres and scales each input, as measured by `calibrate` on the training rows."""

    mean: Tensor
    scale: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(*shape))
        self.register_buffer("scale", torch.ones(*shape))

    def calibrate(self, X: Tensor) -> None:
        X = X.double()
        # The floor keeps an input that is nearly always blank from becoming huge when it isn't.
        scale = torch.maximum(X.std(dim=0, correction=0), (X.amax(dim=0) - X.amin(dim=0)) / 4)
        varies = scale > 1e-7 * X.abs().amax(dim=0) + 1e-30
        self.mean.copy_(X.mean(dim=0))
        self.scale.copy_(scale.where(varies, scale.max() if varies.any() else 1.0))

    def forward(self, X: Tensor) -> Tensor:
        return (X - self.mean) / self.scale

    def undo(self, X: Tensor) -> Tensor:
        return X * self.scale + self.mean


def widths(hidden: Any) -> list[int]:
    sizes = hidden if isinstance(hidden, Sequence) else [hidden]
    return [count("each size in hidden", size, 1) for size in sizes]


def dense(*sizes: int) -> nn.Sequential:
    """Linear layers of these sizes, with a ReLU between each two."""
    # Weights, gradients and Adam's two moments, of four bytes each.
    require_memory(16 * sum(map(prod, pairwise(sizes))), f"a network with layers of {sizes}")
    return nn.Sequential(*[part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())][:-1])


def default_body(shape: Sequence[int], hidden: Any, X: Tensor | None) -> nn.Sequential:
    """Scaling by X, then layers named hidden1, hidden2 and so on."""
    scale = Standardize(shape)
    if X is not None:
        scale.calibrate(X)
    layers: dict[str, nn.Module] = {"scale": scale, "flatten": nn.Flatten()}
    for depth, pair in enumerate(pairwise([prod(shape), *widths(hidden)]), 1):
        layers[f"hidden{depth}"] = dense(*pair).append(nn.ReLU())
    return nn.Sequential(OrderedDict(layers))


def body_or_default(body: object, shape: Sequence[int], hidden: Any, X: Tensor | None) -> nn.Module:
    return default_body(shape, hidden, X) if body is None else own_copy("body", body)


class _Reached(Exception):
    """Stops a forward pass at the layer that was asked for."""


def features(body: nn.Module, X: Tensor, layer: str | None = None) -> Tensor:
    """The body's output, or a named layer's, as one flat row an input. Later layers don't run."""
    if layer is None:
        return main_output(body(X)).reshape(len(X), -1)
    found: list[Tensor] = []
    with ExitStack() as stack, suppress(_Reached):
        stack.enter_context(body.get_submodule(layer).register_forward_hook(partial(_stop, found)))
        body(X)
    if not found:
        raise ValueError(f"the body's forward pass never calls the layer {layer!r}")
    return found[0].reshape(len(X), -1)


def _stop(found: list[Tensor], layer: nn.Module, inputs: Any, output: Any) -> None:
    found.append(main_output(output))
    raise _Reached


def n_features(body: nn.Module, shape: list[int], layer: str | None = None) -> int:
    if layer is not None:
        one_of("layer", layer, [name for name, _ in body.named_modules() if name])
    return probe(body, shape, partial(features, body, layer=layer)).shape[1]


def adversary(n_inputs: int, n_groups: int) -> nn.Module:
    return dense(n_inputs, 64, n_groups)


def confusion_loss(adversary: nn.Module, groups: Sequence[Tensor], weight: float) -> Tensor:
    """The adversary's loss at telling which group features come from, each group counting alike.

    Its gradient reaches the features multiplied by -weight, so that they learn to give nothing away.
    """
    found = torch.cat(list(groups))
    reversed_gradient = found.detach() - weight * (found - found.detach())
    guesses = adversary(reversed_gradient).log_softmax(dim=1).split([len(group) for group in groups])
    return -torch.stack([guess[:, truth].mean() for truth, guess in enumerate(guesses)]).mean()


class Headed(nn.Module):
    """A linear head on the features of a body."""

    def __init__(self, body: nn.Module, shape: list[int], n_outputs: int, layer: str | None = None) -> None:
        super().__init__()
        self.body, self.layer = body, layer
        self.head = nn.Linear(n_features(body, shape, layer), n_outputs, **placement(body))
        self.learning_parts = [""]

    def train_only(self, names: list[str]) -> None:
        """Freeze all of the body but these layers and parameters; "" names the whole."""
        layers, weights = dict(self.body.named_modules()), dict(self.body.named_parameters())
        self.body.requires_grad_(False)
        for name in names:
            (layers[name] if name in layers else weights[name]).requires_grad_(True)
        self.learning_parts = [name for name in names if name in layers]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.body.eval()
        for name in self.learning_parts:
            self.body.get_submodule(name).train(mode)
        return self

    def features(self, X: Tensor) -> Tensor:
        return features(self.body, X, self.layer)

    def forward(self, X: Tensor) -> Tensor:
        return self.head(self.features(X))

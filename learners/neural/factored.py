"""Gradient steps on a stack of dense layers, for many tasks at once, without forming any task's weights.

A step changes a layer by `−α Σ δ xᵀ`, summed over the support's errors δ and inputs x. On a new input q
that is `−α Σ δ (x·q + 1)`, the 1 being the bias. A few examples are far smaller than a matrix a task.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

ELEMENTWISE = (nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid, nn.Softplus, nn.Identity)


def stack_width(module: nn.Module) -> int:
    """The widest layer of a plain Sequential of dense layers and activations; 0 for any other module."""
    has_hooks = any(part._forward_hooks or part._forward_pre_hooks for part in module.modules())
    if type(module) is not nn.Sequential or has_hooks:
        return 0
    layers = [layer for layer in module if type(layer) not in ELEMENTWISE or vars(layer).get("inplace")]
    # Two trainable parameters a layer: none is frozen or tied to another, and no bias is missing.
    is_plain = sum(weight.requires_grad for weight in module.parameters()) == 2 * len(layers)
    if not is_plain or any(type(layer) is not nn.Linear for layer in layers):
        return 0
    return max((max(layer.get_parameter("weight").shape) for layer in layers), default=0)


class AdaptedStack:
    """Inputs have the shape (tasks, examples, features)."""

    def __init__(self, module: nn.Module, rate: float) -> None:
        self.layers, self.rate = list(module._modules.values()), rate
        self.steps: list[dict[int, tuple[Tensor, Tensor]]] = []  # by layer, the inputs and the errors

    def __call__(self, X: Tensor, passed: dict[int, tuple[Tensor, Tensor]] | None = None) -> Tensor:
        """The outputs after the steps so far. `passed` receives each dense layer's inputs and outputs."""
        for place, layer in enumerate(self.layers):
            inputs, X = X, layer.forward(X)  # type: ignore[union-attr]
            if type(layer) is nn.Linear:
                for step in self.steps:
                    support, errors = step[place]
                    X = X.baddbmm(inputs.bmm(support.mT) + 1, errors, alpha=-self.rate)
                if passed is not None:
                    passed[place] = inputs, X
        return X

    def step(self, X: Tensor, loss: Callable[[Tensor], Tensor], *, differentiable: bool) -> None:
        passed: dict[int, tuple[Tensor, Tensor]] = {}
        total = loss(self(X, passed))
        errors = torch.autograd.grad(
            total, [outputs for _, outputs in passed.values()], create_graph=differentiable
        )
        inputs = (inputs if differentiable else inputs.detach() for inputs, _ in passed.values())
        self.steps.append(dict(zip(passed, zip(inputs, errors, strict=True), strict=True)))

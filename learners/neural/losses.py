"""The loss of each copy in a batch of copies."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gymloom.learners.neural.modules import as_tensor, is_finite

# From one copy's outputs and targets to a number, as in torch.nn.functional.
Loss = Callable[[Tensor, Tensor], Tensor]


def as_targets(y: Any, X: Tensor, dtype: torch.dtype) -> Tensor:
    """Floats are values to regress on, and whole numbers are classes."""
    y = as_tensor(y)
    if y.is_floating_point() and not is_finite(y):
        raise ValueError("the targets have NaN or infinity")
    return y.to(X.device, dtype if y.is_floating_point() else torch.long)


def loss_of_each(outputs: Tensor, y: Tensor, loss: Loss | None) -> Tensor:
    """Mean squared error or cross-entropy, unless `loss` is given. The first two axes are (copies, rows)."""
    if loss is not None:
        return torch.stack([loss(*pair) for pair in zip(outputs, y, strict=True)])
    return _usual_loss(outputs, y, "none").reshape(len(y), -1).mean(dim=1)


def summed_loss(outputs: Tensor, y: Tensor, loss: Loss | None) -> Tensor:
    """The sum of `loss_of_each`, in fewer operations."""
    return len(y) * _usual_loss(outputs, y, "mean") if loss is None else loss_of_each(outputs, y, loss).sum()


def _usual_loss(outputs: Tensor, y: Tensor, reduction: str) -> Tensor:
    if y.is_floating_point():
        if outputs.shape[:2] != y.shape[:2] or outputs.numel() != y.numel():
            raise _mismatch(outputs, y, "float targets are regressed on, so the shapes must agree")
        return functional.mse_loss(outputs, y.reshape(outputs.shape), reduction=reduction)
    if outputs.shape[:-1] != y.shape or y.min() < 0 or y.max() >= outputs.shape[-1]:
        raise _mismatch(outputs, y, "whole targets are classes from 0, and each class needs an output")
    return functional.cross_entropy(outputs.flatten(0, -2), y.flatten(), reduction=reduction)


def _mismatch(outputs: Tensor, y: Tensor, rule: str) -> ValueError:
    return ValueError(
        f"outputs of shape {tuple(outputs.shape[1:])} don't fit targets of shape {tuple(y.shape[1:])}: {rule}"
    )

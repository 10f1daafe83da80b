"""Finding the dense layers whose gradient for one row is an outer product, error × input."""

from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from gymloom.learners.neural.batched import Weights

LARGE_PRODUCT = 2**22  # multiplications


class Call(NamedTuple):
    """One pass through a layer. A gradient with respect to `output` is its back-propagated error."""

    weight: Tensor
    bias: Tensor | None
    squared_input: Tensor
    output: Tensor


class Recorder(TorchFunctionMode):
    """While it is entered, notes each dense layer that is applied to a matrix of rows."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self._linear if function is functional.linear else function)(*args, **kwargs or {})

    def _linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if input.ndim != 2 or weight.ndim != 2 or input.shape[1] != weight.shape[1]:
            return functional.linear(input, weight, bias)
        output = _Dense.apply(input, weight, bias)
        self.calls.append(Call(weight, bias, input.detach().square(), output))
        return output.clone()  # an in-place activation would overwrite it


class _Dense(torch.autograd.Function):
    """A dense layer that passes errors back to its input alone, with `product` in both directions."""

    @staticmethod
    def forward(ctx: Any, X: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.transposed = weight.T.contiguous() if ctx.needs_input_grad[0] else None
        return product(X, weight, bias)

    @staticmethod
    def backward(ctx: Any, *errors: Tensor) -> tuple[Tensor | None, None, None]:
        return None if ctx.transposed is None else product(errors[0], ctx.transposed), None, None


def product(X: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`X weightᵀ + bias`. A large one runs as a 1×1 convolution: on AMD, oneDNN has twice the speed of MKL."""
    if not X.is_cpu or X.dtype != torch.float32 or len(X) * weight.numel() < LARGE_PRODUCT:
        return functional.linear(X, weight, bias)
    # PyTorch picks oneDNN on one thread only for 16 images or more, so the rows are that many strips.
    padded = functional.pad(X, (0, 0, 0, -len(X) % 16)) if len(X) % 16 else X
    strips = padded.contiguous().view(16, -1, 1, X.shape[1]).permute(0, 3, 1, 2)
    return (
        functional.conv2d(strips, weight[..., None, None], bias).permute(0, 2, 3, 1).flatten(0, 2)[: len(X)]
    )


def sole_uses(calls: list[Call], outputs: Tensor, weights: Weights) -> tuple[list[Call], set[int]]:
    """The calls that are the only use of their layer's weights, and the ids of all the weights in use."""
    uses: Counter[int] = Counter()
    seen, pending = set(), [outputs.grad_fn] if outputs.grad_fn else []
    while pending:
        for step, _ in pending.pop().next_functions:
            if hasattr(step, "variable"):
                uses[id(step.variable)] += 1  # type: ignore[union-attr]
            elif step is not None and step not in seen:
                seen.add(step)
                pending.append(step)
    plain = {id(weight) for weight in weights.values() if uses[id(weight)] == 1}
    return [
        call
        for call in calls
        if call.output.grad_fn in seen
        and len(call.output) == len(outputs)
        and all(id(part) in plain for part in (call.weight, call.bias) if part is not None)
    ], set(uses)


def follow_rows(calls: list[Call], outputs: Tensor) -> list[Call]:
    """The calls whose row i belongs to input i alone, unlike one on a table that is as long as the batch."""
    if not calls:
        return []
    odd_rows = torch.rand_like(outputs)
    odd_rows[::2] = 0
    errors = torch.autograd.grad(outputs, [call.output for call in calls], odd_rows, retain_graph=True)
    return [call for call, error in zip(calls, errors, strict=True) if not error[::2].any()]

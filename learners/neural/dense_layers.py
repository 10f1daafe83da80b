"""Finding the dense layers whose gradient for one row is an outer product, error × input."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gymloom.learners.neural.batched import Weights


class Call(NamedTuple):
    """One pass through a layer. A gradient with respect to `output` is its back-propagated error."""

    layer: nn.Linear
    squared_input: Tensor
    output: Tensor


@contextmanager
def recording(module: nn.Module) -> Iterator[list[Call]]:
    calls: list[Call] = []

    def record(layer: nn.Linear, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if inputs and output.ndim == 2 and output.requires_grad:
            calls.append(Call(layer, inputs[0].detach().square(), output))
        return output.clone()  # an in-place activation would overwrite it

    with ExitStack() as stack:
        for part in module.modules():
            if type(part).forward is nn.Linear.forward:
                stack.enter_context(part.register_forward_hook(record, prepend=True))
        yield calls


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
        if call.output.grad_fn in {*seen, outputs.grad_fn}
        and len(call.output) == len(outputs)
        and all(id(part) in plain for part in (call.layer.weight, call.layer.bias) if part is not None)
    ], set(uses)


def follow_rows(calls: list[Call], outputs: Tensor) -> list[Call]:
    """The calls whose row i belongs to input i alone, unlike one on a table that is as long as the batch."""
    if not calls:
        return []
    odd_rows = torch.rand_like(outputs)
    odd_rows[::2] = 0
    errors = torch.autograd.grad(outputs, [call.output for call in calls], odd_rows, retain_graph=True)
    return [call for call, error in zip(calls, errors, strict=True) if not error[::2].any()]

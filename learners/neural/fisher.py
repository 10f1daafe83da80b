"""The diagonal of the Fisher information: `F_ii = mean over x of E[(∂ log p(y | x) / ∂θ_i)²]`, y ~ p(y | x)."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from gymloom.core.checks import count, one_of
from gymloom.core.seeds import Seed, resolve_seed
from gymloom.learners.neural.batched import Copies, Weights, differentiable_kernels, repeated
from gymloom.learners.neural.dense_layers import Call, Recorder, follow_rows, product, sole_uses
from gymloom.learners.neural.likelihoods import FACTORS, check_outputs
from gymloom.learners.neural.modules import (
    apply,
    as_input,
    as_tensor,
    ctrl_c_deferred,
    evaluating,
    placement,
    require_module,
    trainable,
)
from gymloom.learners.neural.training import seeded

ROWS_AT_ONCE = 512
GRADIENTS_AT_ONCE = 2**22  # entries of the rows' separate gradients that are held together


def fisher_diagonal(
    module: nn.Module,
    data: Any,
    *,
    output: str = "logits",
    forward: Callable[[Tensor], Any] | None = None,
    n_draws: int | None = None,
    seed: Seed = 0,
) -> dict[str, Tensor]:
    """The Fisher information of each trainable parameter, by name, in evaluation mode.

    The module keeps its modes, gradients and running statistics.

    Args:
        data: inputs, as an array, a Dataset, a DataLoader or any iterable of batches. Labels are ignored.
        output: what the network gives: "logits" (or log-probabilities) or "probabilities" along the last
            axis, one "binary" logit, or the "mean" of a Gaussian of variance 1.
        forward: a function from inputs to outputs to call in place of the module, such as one head.
        n_draws: None takes the exact expectation, at one backward pass an output. A number takes that many
            random passes, for an unbiased estimate.
        seed: fixes those passes, and the order of a DataLoader that shuffles.
    """
    kind, draws = one_of("output", output, FACTORS), None if n_draws is None else count("n_draws", n_draws, 1)
    device, n_rows = placement(require_module("module", module))["device"], 0
    with (
        seeded(resolve_seed(seed), device),
        evaluating(module),
        torch.enable_grad(),
        differentiable_kernels(module),
    ):
        weights = trainable(module)
        sums = _Sums(Copies(module, forward), weights, kind, draws)
        for X in _inputs(data):
            sums.add(as_input(module, X))
            n_rows += len(X)
    if not n_rows:
        raise ValueError("data has no rows")
    fisher = {name: sums.totals[id(weight)].div_(n_rows) for name, weight in weights.items()}
    largest = torch.stack([values.max() for values in fisher.values() if values.numel()]).max()
    if not largest.isfinite():
        raise ValueError("the Fisher information is not finite: the gradients overflow or are NaN")
    if largest == 0:
        raise ValueError(
            "the Fisher information is zero everywhere, and would protect nothing: the outputs are "
            "saturated, or don't depend on the module's parameters"
        )
    return fisher


def _inputs(data: Any) -> Iterator[Tensor]:
    if isinstance(data, Dataset):
        data = DataLoader(data, batch_size=ROWS_AT_ONCE)
    is_rows = (
        isinstance(data, list) and data and isinstance(data[0], list) and not hasattr(data[0][0], "shape")
    )
    if is_rows or hasattr(data, "shape") or isinstance(data, tuple) or not isinstance(data, Iterable):
        data = [as_tensor(data) if is_rows else data]
    for batch in data:
        X = as_tensor(batch[0] if isinstance(batch, tuple | list) else batch)
        if not X.ndim:
            raise ValueError("data must be rows of inputs, not single numbers")
        yield from filter(len, X.split(ROWS_AT_ONCE))


class _Sums:
    """Sums over rows of squared gradients: in closed form for dense layers, and row by row for the rest."""

    def __init__(self, copies: Copies, weights: Weights, output: str, n_draws: int | None) -> None:
        self.copies, self.weights, self.output, self.n_draws = copies, weights, output, n_draws
        self.totals = {id(weight): torch.zeros_like(weight) for weight in weights.values()}
        self.row_wise: set[int] = set()

    def add(self, X: Tensor) -> None:
        with ctrl_c_deferred(), Recorder() as recorder:
            outputs = apply(self.copies, X)
        outputs = outputs[:, None] if outputs.ndim == 1 else outputs
        check_outputs(outputs, self.output)
        calls, pending = sole_uses(recorder.calls, outputs, self.weights)
        if len(X) > 1:
            unchecked = [call for call in calls if id(call.weight) not in self.row_wise]
            self.row_wise.update(id(call.weight) for call in follow_rows(unchecked, outputs))
            calls = [call for call in calls if id(call.weight) in self.row_wise]
        if calls:
            self._add_dense(calls, outputs)
        pending -= {id(weight) for call in calls for weight in (call.weight, call.bias)}
        if rest := {name: weight for name, weight in self.weights.items() if id(weight) in pending}:
            for rows in X.split(max(1, GRADIENTS_AT_ONCE // sum(weight.numel() for weight in rest.values()))):
                self._add_row_by_row(rest, rows, outputs.shape[1:])

    def _errors(self, outputs: Tensor, sources: list[Tensor]) -> Iterator[tuple[Tensor, ...]]:
        """Gradients whose squares add up to the expectation over y."""
        values = outputs.detach()
        for index in range(self.n_draws or values[0].numel()):
            if self.n_draws:
                z = (2 * torch.randint_like(values, 2) - 1) / self.n_draws**0.5
            else:
                z = values.new_zeros(values.shape[1:])
                z.view(-1)[index] = 1
            direction = FACTORS[self.output](values, z)
            yield torch.autograd.grad(outputs, sources, direction, retain_graph=True, allow_unused=True)

    def _add_dense(self, calls: list[Call], outputs: Tensor) -> None:
        """A row's gradient is δ xᵀ, so the sum of its squares over rows is the one product (δ²)ᵀ x²."""
        squares = [torch.zeros_like(call.output) for call in calls]
        for errors in self._errors(outputs, [call.output for call in calls]):
            _add_squares(squares, errors)
        for (weight, bias, squared_input, _), square in zip(calls, squares, strict=True):
            self.totals[id(weight)] += product(square.T, squared_input.T)
            if bias is not None:
                self.totals[id(bias)] += square.sum(dim=0)

    def _add_row_by_row(self, weights: Weights, X: Tensor, shape: torch.Size) -> None:
        own = repeated(weights, len(X))
        outputs = self.copies.run(own, X[:, None]).reshape(len(X), *shape)
        squares = [weight.new_zeros(weight.shape) for weight in own.values()]
        for gradients in self._errors(outputs, list(own.values())):
            _add_squares(squares, gradients)
        for weight, square in zip(weights.values(), squares, strict=True):
            self.totals[id(weight)] += square.sum(dim=0)


def _add_squares(totals: list[Tensor], gradients: tuple[Tensor, ...]) -> None:
    for total, gradient in zip(totals, gradients, strict=True):
        if gradient is not None:
            total.addcmul_(gradient, gradient)

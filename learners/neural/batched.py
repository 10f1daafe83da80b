"""Running many copies of one module at once, each with its own weights and its own rows."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from gymloom.learners.neural.modules import TORCH_LOCK, ctrl_c_deferred, main_output

Weights = dict[str, Tensor]


def repeated(weights: Weights, n: int) -> Weights:
    """Views with a new first axis. A gradient with respect to them is one gradient a copy."""
    return {name: weight.expand(n, *weight.shape) for name, weight in weights.items()}


@contextmanager
def differentiable_kernels(module: nn.Module) -> Iterator[None]:
    """Turn off fused attention and cuDNN's recurrent layers, which lack some of their derivatives.

    The switches are the whole process's, so other threads wait.
    """
    with TORCH_LOCK, ExitStack() as stack:
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        if any(isinstance(part, nn.RNNBase) and next(part.parameters()).is_cuda for part in module.modules()):
            stack.enter_context(torch.backends.cudnn.flags(enabled=False))
        yield


class Copies(nn.Module):
    """Called with weights and inputs whose first axis is the copy. The module's buffers never change.

    Most modules run through `vmap`. One that it can't follow, such as an LSTM or a branch on a value, runs
    a copy at a time.
    """

    def __init__(self, module: nn.Module, forward: Callable[[Tensor], Any] | None = None) -> None:
        super().__init__()
        self.module, self.calls = module, [module if forward is None else forward]
        self.vectorises = True

    def forward(self, X: Tensor) -> Tensor:
        return main_output(self.calls[0](X))

    def run(self, weights: Weights, X: Tensor) -> Tensor:
        with ctrl_c_deferred(), differentiable_kernels(self.module):
            buffers = repeated(dict(self.module.named_buffers()), len(X))
            state = {**weights, **{name: buffer.clone() for name, buffer in buffers.items()}}
            state = {f"module.{name}": value for name, value in state.items()}
            if self.vectorises:
                try:
                    with warnings.catch_warnings():
                        warnings.filterwarnings("ignore", "There is a performance drop")
                        return vmap(self._run_one, randomness="different")(state, X)
                except RuntimeError:
                    self.vectorises = False
            # Batch normalisation edits its buffers, which autograd would take for an edit of every copy's.
            parts = [
                value.unbind() if value.requires_grad else map(torch.clone, value) for value in state.values()
            ]
            states = (dict(zip(state, values, strict=True)) for values in zip(*parts, strict=True))
            return torch.stack([self._run_one(one, rows) for one, rows in zip(states, X, strict=True)])

    def _run_one(self, state: Weights, X: Tensor) -> Tensor:
        return functional_call(self, state, (X,))

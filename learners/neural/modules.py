"""Handling a user's module: copying it, feeding it and reading what it returns."""

import copy
import math
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

ROWS_AT_ONCE = 1024
# Held while the process's random generator is borrowed, or a shared module's weights or modes are.
TORCH_LOCK = threading.RLock()


def require_module(name: str, module: object) -> nn.Module:
    if isinstance(module, nn.Module):
        return module
    parts = [part for part in ("encoder_", "body_", "network_") if hasattr(module, part)]
    hint = f"; pass its `.{parts[0]}`" if parts else ""
    raise TypeError(f"{name} must be a torch.nn.Module, not {type(module).__name__}{hint}")


def own_copy(name: str, module: object) -> nn.Module:
    """A copy to train, on the CPU until the whole network is moved."""
    return copy.deepcopy(require_module(name, module)).cpu()


def trainable(module: nn.Module) -> dict[str, Tensor]:
    parameters: dict[str, Tensor] = {name: p for name, p in module.named_parameters() if p.requires_grad}
    if not parameters:
        raise ValueError("the module has no parameter that requires a gradient, so nothing can be learned")
    return parameters


def placement(module: nn.Module) -> dict[str, Any]:
    """The device and float type of a module, as arguments for `to`."""
    weight = next((p for p in module.parameters() if p.is_floating_point()), torch.empty(0))
    return {"device": weight.device, "dtype": weight.dtype}


def as_tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"expected an array of numbers, not {type(values).__name__} of {array.dtype}")
    # PyTorch takes no read-only, reversed or byte-swapped array.
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))


def as_array(values: Tensor) -> np.ndarray:
    values = values.detach().cpu()
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy()


def is_finite(values: Tensor) -> bool:
    """The sum nearly always settles it, at a fraction of the cost."""
    return math.isfinite(values.sum()) or bool(values.isfinite().all())


def as_input(module: nn.Module, X: Any, place: dict[str, Any] | None = None) -> Tensor:
    """X on the module's device, in its float type. Whole numbers stay whole for a module that embeds them."""
    X, place = as_tensor(X), place or placement(module)
    if not X.is_floating_point() and any(isinstance(part, nn.Embedding) for part in module.modules()):
        return X.to(place["device"], torch.long)
    X = X.to(**place)
    if not is_finite(X):
        raise ValueError(f"the inputs have NaN, infinity or values too large for {X.dtype}")
    return X


def main_output(result: Any) -> Tensor:
    """A tensor, the first of a tuple as from an LSTM, or the logits of a dict."""
    if isinstance(result, Tensor):
        return result
    if isinstance(result, Mapping) and result:
        return main_output(result.get("logits", next(iter(result.values()))))
    if isinstance(result, tuple | list) and result:
        return main_output(result[0])
    raise TypeError(f"the module returned {type(result).__name__}; expected a tensor")


def apply(forward: Callable[[Tensor], Any], X: Tensor) -> Tensor:
    """Call a user's module for the first time, so that a mismatch is named as one."""
    try:
        outputs = main_output(forward(X))
    except (RuntimeError, IndexError) as error:
        raise ValueError(f"the module can't take inputs of shape {tuple(X.shape)}: {error}") from error
    if outputs.shape[:1] != X.shape[:1]:
        raise ValueError(
            f"the module turns shape {tuple(X.shape)} into {tuple(outputs.shape)}; expected one output a row"
        )
    return outputs


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode, after which each part has its own mode back."""
    modes = [(part, part.training) for part in module.modules()]
    try:
        module.eval()
        yield
    finally:
        for part, mode in modes:
            part.training = mode


@contextmanager
def ctrl_c_deferred() -> Iterator[None]:
    """Hold a first Ctrl-C back until the block ends; a second one goes through.

    Interrupted on its way in or out, `functional_call` leaves its stand-ins in the module, and `vmap` or a
    TorchFunctionMode stays in force for the rest of the process.
    """
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        yield
    finally:
        if signal.signal(signal.SIGINT, usual) is usual:  # the first press put it back
            signal.raise_signal(signal.SIGINT)


def infer(module: nn.Module, X: Any, forward: Callable[[Tensor], Any] | None = None) -> Tensor:
    """The outputs for all of X, on the CPU, with no dropout, no gradient and bounded memory."""
    with evaluating(module), torch.no_grad():
        chunks = (as_input(module, X[at : at + ROWS_AT_ONCE]) for at in range(0, len(X), ROWS_AT_ONCE))
        return torch.cat([apply(module if forward is None else forward, chunk).cpu() for chunk in chunks])


def probe(module: nn.Module, shape: list[int], forward: Callable[[Tensor], Any] | None = None) -> Tensor:
    """The outputs for two rows of zeros, as floats or else as tokens. It also initialises lazy layers."""
    try:
        return infer(module, torch.zeros(2, *shape), forward)
    except ValueError:
        return infer(module, torch.zeros(2, *shape, dtype=torch.long), forward)

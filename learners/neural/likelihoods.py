"""What a network's outputs mean, as the Fisher information of the outputs themselves.

That matrix is `L Lᵀ` for each row, and each function here multiplies a vector z by its L.
"""

from collections.abc import Callable

import torch
from torch import Tensor

RESHAPES = ("View", "Squeeze", "Unsqueeze", "Reshape", "Select", "Clone", "Alias")


def _logits(outputs: Tensor, z: Tensor) -> Tensor:
    p = outputs.softmax(dim=-1)
    scaled = p.sqrt() * z
    return scaled - p * scaled.sum(dim=-1, keepdim=True)


def _probabilities(p: Tensor, z: Tensor) -> Tensor:
    variance = p * (1 - p) if p.shape[-1] == 1 else p
    return z * variance.rsqrt().where(variance > 0, 0)


def _binary(outputs: Tensor, z: Tensor) -> Tensor:
    return z * (outputs.sigmoid() * (-outputs).sigmoid()).sqrt()


def _mean(outputs: Tensor, z: Tensor) -> Tensor:
    return z.expand_as(outputs)


FACTORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "logits": _logits,
    "probabilities": _probabilities,
    "binary": _binary,
    "mean": _mean,
}


def check_outputs(outputs: Tensor, output: str) -> None:
    """Refuse outputs that can't be what `output` says."""
    if not outputs.isfinite().all():
        raise ValueError("the module's outputs have NaN or infinity")
    if contradiction := _contradiction(outputs, output):
        raise ValueError(f"output={output!r}, but the module gives {contradiction}")


def _contradiction(outputs: Tensor, output: str) -> str | None:
    width, in_range = outputs.shape[-1], bool(((outputs >= 0) & (outputs <= 1)).all())
    tolerance = 100 * torch.finfo(outputs.dtype).eps + 1e-6
    sum_to_one = in_range and width > 1 and bool(((outputs.sum(dim=-1) - 1).abs() < tolerance).all())
    if output == "probabilities":
        is_valid = sum_to_one or (in_range and width == 1)
        return None if is_valid else "values that are not from 0 to 1 with a sum of 1; are they 'logits'?"
    if sum_to_one or (output != "mean" and _ends_in_sigmoid(outputs)):
        return "probabilities; pass output='probabilities'"
    if output == "logits" and width == 1:
        return "one number a row; pass output='binary' for a logit, or 'mean' for a regression"
    if output == "binary" and width > 1:
        return f"{width} numbers a row; pass output='logits' for a logit a class"
    return None


def _ends_in_sigmoid(outputs: Tensor) -> bool:
    """Logits can lie between 0 and 1 too, so the values alone don't tell."""
    step = outputs.grad_fn
    while step is not None and step.name().startswith(RESHAPES):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith("Sigmoid")

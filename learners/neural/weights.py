"""Weights on disk, in gymloom's archive: loading them runs no code."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gymloom.core.archive import read_archive, write_archive
from gymloom.core.files import StrPath

PREFIX = "state."  # keeps a parameter's name apart from the archive's own


def as_array(values: Tensor) -> np.ndarray:
    values = values.detach().cpu()
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy()


def write_weights(path: StrPath, header: Mapping[str, Any], holder: Any) -> None:
    state = holder.state_dict()
    if others := [name for name, value in state.items() if not isinstance(value, Tensor)]:
        raise TypeError(f"only tensors can be saved, and the state's {others[0]!r} is not one")
    write_archive(path, header, {PREFIX + name: as_array(value) for name, value in state.items()})


def read_weights(path: StrPath, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    header, arrays = read_archive(path)
    if header.get("neural") != kind:
        raise ValueError(f"{path} holds {header.get('neural', 'no network')}, not {kind}")
    return header, {name.removeprefix(PREFIX): torch.from_numpy(array) for name, array in arrays.items()}


def restore(holder: Any, weights: dict[str, Tensor], path: StrPath) -> None:
    """Load all of the weights or none."""
    before = {
        name: value if torch.nn.parameter.is_lazy(value) else value.clone()
        for name, value in holder.state_dict().items()
    }
    try:
        holder.load_state_dict(weights)
    except RuntimeError as error:
        holder.load_state_dict(before)
        raise ValueError(f"the weights in {path} don't fit this module: {error}") from error


def save_weights(holder: Any, path: StrPath) -> None:
    """Save the `state_dict` of a module or an EWC."""
    write_weights(path, {"neural": "weights"}, holder)


def load_weights(holder: Any, path: StrPath) -> None:
    """Load what `save_weights` saved into a module or an EWC of the same form."""
    restore(holder, read_weights(path, "weights")[1], path)

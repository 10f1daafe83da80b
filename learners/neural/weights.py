"""Weights on disk, in gymloom's archive: loading them runs no code."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from gymloom.core.archive import read_archive, write_archive
from gymloom.core.files import StrPath
from gymloom.learners.neural.modules import as_array

PREFIX = "state."  # keeps a parameter's name apart from the archive's own


def write_weights(path: StrPath, header: Mapping[str, Any], state: Mapping[str, Any]) -> None:
    if others := [name for name, value in state.items() if not isinstance(value, Tensor)]:
        raise TypeError(f"only tensors can be saved, and the state's {others[0]!r} is not one")
    write_archive(path, header, {PREFIX + name: as_array(value) for name, value in state.items()})


def read_weights(path: StrPath, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    header, arrays = read_archive(path)
    if header.get("neural") != kind:
        raise ValueError(f"{path} holds {header.get('neural', 'no network')}, not {kind}")
    try:
        return header, {name.removeprefix(PREFIX): torch.from_numpy(array) for name, array in arrays.items()}
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: it holds an array that is no weight") from error


def restore(holder: Any, weights: dict[str, Tensor], path: StrPath) -> None:
    """Load all of the weights or none."""
    before = {
        name: value if torch.nn.parameter.is_lazy(value) else value.clone()
        for name, value in holder.state_dict().items()
    }
    try:
        holder.load_state_dict(weights)
    except BaseException as error:
        holder.load_state_dict(before)
        if isinstance(error, RuntimeError | ValueError):
            raise ValueError(f"the weights in {path} don't fit this module: {error}") from error
        raise


def save_weights(holder: Any, path: StrPath) -> None:
    """Save the `state_dict` of a module or an EWC, without pickle. The file is written whole or not at all."""
    write_weights(path, {"neural": "weights"}, holder.state_dict())


def load_weights(holder: Any, path: StrPath) -> None:
    """Load what `save_weights` saved into a module or an EWC of the same form: all of it, or none."""
    restore(holder, read_weights(path, "weights")[1], path)

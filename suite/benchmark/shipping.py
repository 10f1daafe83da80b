"""Sending a pairing to a worker: one on this machine, or one that has gymloom but none of its files."""

import os
import sys
import tempfile
import threading
from dataclasses import dataclass, replace
from importlib.machinery import PathFinder
from pathlib import Path
from pickle import PicklingError
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import cloudpickle
from gymnasium.envs.registration import EnvSpec

from gymloom.benchmark.fingerprint import LIBRARY_FOLDERS, library_versions
from gymloom.benchmark.runs import Pairing, Run, run_safely

# Stable-Baselines3 uses the global generators, so two runs in one process would disturb each other.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class _File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Parcel:
    """The pairing, with the user's own modules by value and the files that its arguments name by content."""

    payload: bytes
    versions: dict[str, str]

    @staticmethod
    def of(pairing: Pairing) -> "Parcel":
        source = pairing.env.source
        if isinstance(source, EnvSpec) and isinstance(source.entry_point, str):
            source = replace(source, entry_point=resolve_name(source.entry_point))
        env = replace(pairing.env, source=source, arguments=_swap(pairing.env.arguments, _packed))
        return Parcel(_pickled(replace(pairing, env=env), _users_modules()), library_versions())


def for_this_machine(pairing: Pairing) -> bytes:
    """Only the modules that a new process couldn't import travel by value."""
    return _pickled(pairing, [module for module in _users_modules() if not _is_importable(module)])


def _is_importable(module: ModuleType) -> bool:
    spec = None
    for part in module.__name__.split("."):
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or []) if spec else None)
        if spec is None:
            return False
    return spec is not None and spec.origin == module.__file__


def run_pickled(payload: bytes, seeds: list[int], batched: bool) -> list[Run]:
    return run_safely(cloudpickle.loads(payload), seeds, batched)


def _pickled(pairing: Pairing, by_value: list[ModuleType]) -> bytes:
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(pairing)
    except (PicklingError, TypeError) as error:
        what = f"{pairing.agent.label} on {pairing.env.label}"
        raise ValueError(f"{what} can't be sent to a worker ({error}); run it with n_jobs=1") from error
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)


def run_parcel(parcel: Parcel, seeds: list[int], batched: bool) -> list[Run]:
    here = library_versions()
    if unlike := [
        f"{name} {here[name]}, not {v}" for name, v in parcel.versions.items() if here.get(name, v) != v
    ]:
        return [Run(error=f"the worker has {'; '.join(unlike)}") for _ in seeds]
    with _one_at_a_time, tempfile.TemporaryDirectory() as folder:

        def unpacked(value: Any) -> Any:
            if not isinstance(value, _File):
                return value
            path = Path(tempfile.mkdtemp(dir=folder), value.name)
            path.write_bytes(value.content)
            return str(path)

        try:
            pairing = cloudpickle.loads(parcel.payload)
        except ImportError as error:
            return [Run(error=f"the worker lacks a library: {error}") for _ in seeds]
        env = replace(pairing.env, arguments=_swap(pairing.env.arguments, unpacked))
        return run_safely(replace(pairing, env=env), seeds, batched)


def _users_modules() -> list[ModuleType]:
    found = []
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and not path.startswith(LIBRARY_FOLDERS) and Path(path).is_absolute():
            ours = name.partition(".")[0] in ("gymloom", "__main__", "__mp_main__")
            found += [module] if module.__name__ == name and not ours else []
    return found


def _packed(value: Any) -> Any:
    is_file = isinstance(value, str | Path) and os.path.isfile(value)  # noqa: PTH113
    return _File(Path(value).name, Path(value).read_bytes()) if is_file else value


def _swap(value: Any, change: Any) -> Any:
    if type(value) is dict:
        return {key: _swap(item, change) for key, item in value.items()}
    return [_swap(item, change) for item in value] if type(value) is list else change(value)

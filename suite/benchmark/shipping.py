"""Sending a pairing to a worker: one on this machine, or one far away that has gymloom but none of its files."""

import io
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.machinery import PathFinder
from operator import getitem
from pathlib import Path
from pickle import PicklingError
from pkgutil import resolve_name
from types import LazyImportType, ModuleType
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from gymloom.benchmark.fingerprint import library_versions
from gymloom.benchmark.runs import Pairing, Run, failed, run_safely
from gymloom.benchmark.user_code import is_users
from gymloom.benchmark.workers import leave_if_cancelled

# A user's agent may draw from the global generators, so two runs in one process would disturb each other.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class _File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Parcel:
    """A pickled pairing, and the ids that its factories may ask `gym.make` for."""

    payload: bytes
    specs: list[bytes]
    versions: dict[str, str]

    @staticmethod
    def of(pairing: Pairing, far: bool = False) -> Parcel:
        """Modules that the worker couldn't import go by value and, if it is `far`, so do the files named."""
        env = replace(pairing.env, source=_resolved(pairing.env.source))
        if far:
            env = replace(env, arguments=_swap(env.arguments, _packed))
        specs, modules = [], _users_modules()
        with _by_value([module for module in modules if far or not _is_importable(module)]):
            try:
                payload = _pickled(replace(pairing, env=env))
            except (PicklingError, TypeError, ImportError) as error:
                what = f"{pairing.agent.label} on {pairing.env.label}"
                raise ValueError(
                    f"{what} can't be sent to a worker ({error}); run it with n_jobs=1"
                ) from error
            for spec in [] if pairing.is_built_in else list(gym.registry.values()):
                with suppress(Exception):  # most are not wanted, and mustn't stop the comparison
                    specs.append(_pickled(_resolved(spec)))
        if _users_modules() != modules:  # a lazy import loaded another, which may have to go by value too
            return Parcel.of(pairing, far)
        return Parcel(payload, specs, library_versions())

    def unpack(self) -> Pairing:
        for pickled in self.specs:
            with suppress(Exception):
                spec = cloudpickle.loads(pickled)
                gym.registry[spec.id] = spec
        return cloudpickle.loads(self.payload)


def call_unpacked(parcel: Parcel, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(parcel.unpack(), *arguments)


def run_on_process(parcel: Parcel, seeds: list[int], batched: bool) -> list[Run]:
    try:
        return run_safely(parcel.unpack(), seeds, batched)
    except Exception as error:
        return failed(error, seeds)


def run_on_cluster(parcel: Parcel, seeds: list[int], batched: bool) -> list[Run]:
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
            pairing = parcel.unpack()
            env = replace(pairing.env, arguments=_swap(pairing.env.arguments, unpacked))
        except Exception as error:
            return failed(error, seeds)
        runs = run_safely(replace(pairing, env=env), seeds, batched, poll=leave_if_cancelled)
    for files in (run.details["files"] for run in runs if "files" in run.details):
        for name in [name for name in files if name.startswith(folder)]:
            del files[name]  # the fingerprint has its original
    return runs


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        """A user's `lazy import` that hasn't run yet goes as what it stands for."""
        if isinstance(thing, LazyImportType):
            return getitem, ([thing.resolve()], 0)
        return super().reducer_override(thing)


def _pickled(thing: Any) -> bytes:
    _Pickler(buffer := io.BytesIO()).dump(thing)
    return buffer.getvalue()


def _resolved(source: Any) -> Any:
    """A spec's entry point such as "__main__:Mine" would name something else in a worker."""
    if isinstance(source, EnvSpec) and isinstance(source.entry_point, str):
        module = sys.modules.get(source.entry_point.partition(":")[0])
        if module is not None and is_users(vars(module)):
            return replace(source, entry_point=resolve_name(source.entry_point))
    return source


@contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _users_modules() -> list[ModuleType]:
    found = []
    for name, module in list(sys.modules.items()):
        namespace = getattr(module, "__dict__", {})
        path = namespace.get("__file__")
        if isinstance(path, str) and is_users(namespace) and Path(path).is_absolute():
            found += [module] if module.__name__ == name and name not in ("__main__", "__mp_main__") else []
    return found


def _is_importable(module: ModuleType) -> bool:
    spec = None
    for part in module.__name__.split("."):
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or []) if spec else None)
        if spec is None:
            return False
    return spec is not None and spec.origin == module.__file__


def _packed(value: Any) -> Any:
    is_file = isinstance(value, str | Path) and os.path.isfile(value)  # noqa: PTH113
    return _File(Path(value).name, Path(value).read_bytes()) if is_file else value


def _swap(value: Any, change: Any) -> Any:
    if type(value) is dict:
        return {key: _swap(item, change) for key, item in value.items()}
    return [_swap(item, change) for item in value] if type(value) is list else change(value)

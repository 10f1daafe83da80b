"""A digest of everything that determines a run, so that a stored result is reused only if it can't be stale."""

import dis
import hashlib
import inspect
import os
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
lazy import joblib

import gymloom
from gymloom.benchmark.user_code import is_users, own_folders

LIBRARIES = ["gymnasium", "numpy", "scipy", "scikit-learn", "torch", "stable-baselines3", "sb3-contrib"]


class _Unknowable(Exception):
    pass


def fingerprint(*things: Any) -> str | None:
    """None if something has no fingerprint, such as a class that was typed into a notebook."""
    digest = _Digest()
    try:
        digest.add((_own_code(), library_versions(), things))
    except _Unknowable, RecursionError:
        return None
    return digest.hash.hexdigest()


@cache
def library_versions() -> dict[str, str]:
    versions = {"gymloom": gymloom.__version__, "python": sys.version.split()[0]}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@cache
def _own_code() -> str:
    """So that an edit to gymloom itself counts, though its version stays the same."""
    digest = hashlib.sha256()
    for folder in own_folders():
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".py", ".so", ".pyd"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def _distributions() -> Any:
    return metadata.packages_distributions()


class _Digest:
    """Follows data by content, files by content, and code by its module's source and by what it refers to."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.seen: dict[int, tuple[int, Any]] = {}  # each is held, so that its id isn't used again
        self.files: dict[Any, bytes] = {}

    def add(self, thing: Any) -> None:
        if isinstance(thing, types.LazyImportType):
            thing = _loaded(thing.resolve)
        self.hash.update(f"|{type(thing).__name__}:".encode())
        if isinstance(thing, str | os.PathLike):
            self.hash.update(ascii(os.fspath(thing)).encode())
            if os.path.isfile(thing):  # noqa: PTH113  (Path.is_file raises on long text)
                self._file(thing)
            if thing in gym.registry:  # code that holds an id may well make it
                self.add(gym.registry[str(thing)])
        elif isinstance(thing, bytes | int | float | complex | range | None):
            self.hash.update(repr(thing).encode())
        elif isinstance(thing, list | tuple):
            for item in (len(thing), *thing):
                self.add(item)
        elif isinstance(thing, set | frozenset):
            self.add(sorted(thing, key=repr))
        elif id(thing) not in self.seen:
            self.seen[id(thing)] = len(self.seen), thing
            self._compound(thing)
        else:
            self.add(self.seen[id(thing)][0])

    def _compound(self, thing: Any) -> None:
        if isinstance(thing, dict):
            self.add(sorted(thing.items(), key=lambda item: repr(item[0])))
        elif isinstance(thing, EnvSpec):
            points = [thing.entry_point, *(wrapper.entry_point for wrapper in thing.additional_wrappers)]
            self.add([vars(thing), [_loaded(resolve_name, p) for p in points if isinstance(p, str)]])
        elif isinstance(thing, gym.Space):  # one that a class shares is seeded by each run
            self.add((type(thing), {**vars(thing), "_np_random": None}))
        elif isinstance(thing, partial):
            self.add((thing.func, thing.args, thing.keywords))
        elif isinstance(thing, types.MethodType):
            self.add((thing.__func__, thing.__self__))
        elif isinstance(thing, property | staticmethod | classmethod):
            self.add(thing.fget if isinstance(thing, property) else thing.__func__)
        elif isinstance(thing, types.CodeType):
            self.add((thing.co_code, thing.co_consts, thing.co_names))
        elif isinstance(thing, types.ModuleType):
            self._module(thing)
        elif inspect.isclass(thing) or inspect.isroutine(thing):
            self._code(thing)
        else:
            self._instance(thing)

    def _file(self, path: Any) -> None:
        if path not in self.files:
            with Path(path).open("rb") as file:
                self.files[path] = hashlib.file_digest(file, "sha256").digest()
        self.hash.update(self.files[path])

    def _is_library(self, module_name: str) -> bool:
        """Whether the module is one whose version says enough. That version is added."""
        top, namespace = module_name.partition(".")[0], getattr(sys.modules.get(module_name), "__dict__", {})
        if is_users({**namespace, "__name__": module_name}):
            return False
        if top == "gymloom" or top in sys.stdlib_module_names:
            return True
        version = getattr(sys.modules.get(top), "__version__", None)
        self.add(str(version or [metadata.version(name) for name in _distributions().get(top, [])]))
        self._file(namespace["__file__"])
        return True

    def _module(self, module: types.ModuleType) -> None:
        self.add(module.__name__)
        if not self._is_library(module.__name__):
            self._source(vars(module))
            self.add({name: value for name, value in vars(module).items() if not name.startswith("__")})

    def _source(self, namespace: dict[str, Any]) -> None:
        path = namespace.get("__file__")
        if not path or not Path(path).is_file():
            raise _Unknowable
        self._file(path)

    def _code(self, thing: Any) -> None:
        module_name = getattr(thing, "__module__", None) or "builtins"
        self.add(getattr(thing, "__qualname__", ""))
        if inspect.isfunction(thing) and thing.__closure__:
            self.add([cell.cell_contents for cell in thing.__closure__ if cell != types.CellType()])
        if self._is_library(module_name):
            return
        if inspect.isclass(thing):
            members = {
                k: v
                for k, v in vars(thing).items()
                if inspect.isroutine(v) or not k.startswith(("__", "_abc"))
            }
            self.add((thing.__bases__, members))
            if module_name in sys.modules:
                self._source(vars(sys.modules[module_name]))
        elif inspect.isfunction(thing):
            # The loaded code too: the file may have been edited since it was imported.
            self._source(thing.__globals__)
            used = {name: thing.__globals__.get(name) for name in _names(thing.__code__, "LOAD_GLOBAL")}
            imported = [_loaded(resolve_name, name) for name in _names(thing.__code__, "IMPORT_NAME")]
            self.add((thing.__code__, thing.__defaults__, thing.__kwdefaults__, used, imported))
        else:
            self._source(getattr(sys.modules.get(module_name), "__dict__", {}))

    def _instance(self, thing: Any) -> None:
        self.add(type(thing))
        try:
            library = type(thing).__module__.partition(".")[0]
            if library == "torch" and hasattr(thing, "detach"):
                self.add(thing.detach().cpu().numpy())
            elif library in ("numpy", "pandas", "scipy"):
                self.add(joblib.hash(thing))
            else:
                self.add([list(part) if isinstance(part, Iterator) else part for part in _reduced(thing)])
        except _Unknowable:
            raise
        except Exception as error:  # whatever can't be pickled has no fingerprint
            raise _Unknowable from error


def _reduced(thing: Any) -> tuple[Any, ...]:
    parts = thing.__reduce_ex__(4)
    return (parts,) if isinstance(parts, str) else parts


def _names(code: types.CodeType, operation: str) -> list[str]:
    own = [step.argval for step in dis.get_instructions(code) if step.opname == operation]
    return own + [
        name for inner in code.co_consts if inspect.iscode(inner) for name in _names(inner, operation)
    ]


def _loaded(load: Callable[..., Any], *name: str) -> Any:
    """An entry point, or something that is imported only when it is needed."""
    try:
        return load(*name)
    except Exception as error:  # a module may raise anything as it loads
        raise _Unknowable from error

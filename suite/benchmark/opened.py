"""The files that a run reads. A fingerprint can't foresee one whose name the code computes."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from gymloom.benchmark.user_code import LIBRARY_FOLDERS, own_folders

Stamps = dict[str, str]

_watchers: list[tuple[Stamps, set[str]]] = []


@contextmanager
def files_read(watch: bool = True) -> Iterator[Stamps]:
    """Yield a dict that gains a stamp for each file that Python opens to read, unless the block made it."""
    stamps: Stamps = {}
    if not watch:
        yield stamps
        return
    _listen()
    watcher: tuple[Stamps, set[str]] = stamps, set()
    _watchers.append(watcher)
    try:
        yield stamps
    finally:
        _watchers[:] = [other for other in _watchers if other is not watcher]


def are_unchanged(stamps: Stamps) -> bool:
    return all(_stamp(name) == stamp for name, stamp in stamps.items())


def _stamp(name: str) -> str:
    """Not a digest, since every run would then read the whole of a large dataset."""
    try:
        status = Path(name).stat()
    except OSError, ValueError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns}" if stat.S_ISREG(status.st_mode) else "not a file"


@cache
def _listen() -> None:
    """Once in a process, because an audit hook can't be taken away."""
    ignored = (*LIBRARY_FOLDERS, *(f"{folder}{os.sep}" for folder in own_folders()), "/proc/", "/sys/")

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _watchers or isinstance(arguments[0], int):
            return
        name, flags = os.fsdecode(arguments[0]), arguments[2]
        if name.endswith(".pyc"):
            with suppress(ValueError):
                name = source_from_cache(name)
        for stamps, made in _watchers:
            if flags & (os.O_TRUNC | os.O_EXCL):
                made.add(name)
            elif not (flags & os.O_WRONLY or name in made or name in stamps or name.startswith(ignored)):
                stamps[name] = _stamp(name)

    sys.addaudithook(hook)

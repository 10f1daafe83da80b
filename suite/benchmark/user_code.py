"""Telling a user's own code and files from those of gymloom, Python and the installed libraries."""

import os
import site
import sys
import sysconfig
import traceback
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

LIBRARY_FOLDERS = tuple(
    f"{folder}{os.sep}"
    for folder in {
        Path(os.__file__).parent,
        *map(sysconfig.get_path, ["stdlib", "purelib", "platlib"]),
        *site.getsitepackages(),
        site.getusersitepackages(),
    }
)


@cache
def own_folders() -> list[Path]:
    """Those of gymloom's packages that bear on a run. An editable install has them apart."""
    packages = ["core", "data", "learners", "envs", "agents", "benchmark"]
    return [Path(resolve_name(f"gymloom.{package}").__path__[0]) for package in packages]


def is_users(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of a user's module, script or notebook."""
    top, path = str(namespace.get("__name__")).partition(".")[0], namespace.get("__file__")
    if top == "gymloom":
        return False
    return (
        not path.startswith(LIBRARY_FOLDERS) if isinstance(path, str) else top not in sys.stdlib_module_names
    )


def place_of(error: BaseException) -> str:
    """Such as " (mine.py, line 3)": the last line of the user's own on the way to an error, if there is one."""
    if error.__cause__ is not None and (place := place_of(error.__cause__)):
        return place
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_users(frame.f_globals):
            return f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return ""

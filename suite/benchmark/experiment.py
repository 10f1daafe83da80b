"""Experiments as TOML files."""

import ast
import math
import os
import tomllib
from importlib import resources
from itertools import product
from pathlib import Path
from typing import Any

from gymloom.agents.tabular.schedules import SCHEDULES
from gymloom.benchmark.recipes import agent_recipe, env_recipe, label_suffix
from gymloom.core.checks import one_of
from gymloom.core.files import StrPath

OPTIONS = ["steps", "seeds", "horizon", "episodes", "points", "out"]
MAX_GRID = 10_000
SUITES = resources.files("gymloom.benchmark") / "suites"


def suite_names() -> list[str]:
    return sorted(
        entry.name.removesuffix(".toml") for entry in SUITES.iterdir() if entry.name.endswith(".toml")
    )


def parse_value(text: str) -> Any:
    """A value as someone types it: a Python literal, a schedule such as `Linear(1, 0.1, 5000)`, or plain text."""
    words = {"true": True, "false": False, "none": None}
    if text.strip().lower() in words:
        return words[text.strip().lower()]
    try:
        node = ast.parse(text.strip(), mode="eval").body
        if not (isinstance(node, ast.Call) and getattr(node.func, "id", "").title() in SCHEDULES):
            return ast.literal_eval(node)
        arguments = [ast.literal_eval(argument) for argument in node.args]
        keywords: Any = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
    except SyntaxError, ValueError:
        return text
    return SCHEDULES[ast.unparse(node.func).title()](*arguments, **keywords)


def read_experiment(path: StrPath) -> dict[str, Any]:
    """The arguments for `compare` that a TOML file gives, or a shipped suite by its name."""
    file = Path(str(SUITES / f"{path}.toml")) if path in suite_names() else Path(path)
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not valid TOML in UTF-8: {error}") from error
    for key in content:
        one_of(f"key in {path}:", key, ["envs", "agents", *OPTIONS])
    if "envs" not in content:
        raise ValueError(f'{path} names no environments; add envs = ["gymloom/GridWorld-v0"]')
    arguments = {key: content[key] for key in OPTIONS if key in content}
    if "out" in arguments:
        arguments["out"] = file.parent / str(arguments["out"])
    arguments["envs"] = _entries(content["envs"], "id", "arguments", env_recipe, file.parent)
    if "agents" in content:
        arguments["agents"] = _entries(content["agents"], "name", "settings", agent_recipe, file.parent)
    return arguments


def _entries(entries: Any, name_key: str, values_key: str, recipe: Any, folder: Path) -> dict[str, Any]:
    """By label, with each grid spread into its combinations."""
    labelled = {}
    for entry in entries if isinstance(entries, list) else [entries]:
        entry = entry if isinstance(entry, dict) else {name_key: entry}
        for key in entry:
            if key in OPTIONS:
                raise ValueError(
                    f"{key} holds for the whole experiment, so it must stand above the first [[table]]"
                )
            one_of(
                f"key in an entry (others go under {values_key}):",
                key,
                [name_key, "label", values_key, "grid"],
            )
        name, fixed, grid = entry.get(name_key), entry.get(values_key, {}), entry.get("grid", {})
        if not isinstance(name, str) or not isinstance(fixed, dict) or not isinstance(grid, dict):
            raise ValueError(f'the entry {entry} needs {name_key} = "text"; {values_key} and grid are tables')
        if not all(isinstance(values, list) and values for values in grid.values()):
            raise ValueError(f"the grid of {name} must give a list of values for each setting")
        if (size := math.prod(map(len, grid.values()))) > MAX_GRID:
            raise ValueError(f"the grid of {name} has {size:,} combinations; the limit is {MAX_GRID:,}")
        for combination in product(*grid.values()):
            varied = dict(zip(grid, combination, strict=True))
            given = (
                _beside(name, folder),
                {key: _value(value, folder) for key, value in (fixed | varied).items()},
            )
            label = recipe(given[0]).label.replace(given[0], name) + label_suffix(fixed | varied)
            if "label" in entry:
                label = " ".join([str(entry["label"]), *(f"{key}={value}" for key, value in varied.items())])
            if label in labelled:
                raise ValueError(f"two entries are both called {label}; give each its own label")
            labelled[label] = given
    return labelled


def _beside(name: str, folder: Path) -> str:
    """A file is looked for beside the experiment."""
    is_file = os.path.isfile(folder / name.partition(":")[0])  # noqa: PTH113  (long text is no error)
    return str(folder / name) if is_file else name


def _value(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_value(item, folder) for item in value]
    if not isinstance(value, str):
        return value
    return parse_value(value) if value.partition("(")[0].title() in SCHEDULES else _beside(value, folder)

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ORDER = ["core", "data", "learners", "envs", "agents"]


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_those_before_it(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {getattr(node, "module", None) or "", *(alias.name for alias in node.names)}
    ours = {name.split(".")[1] for name in imported if name.startswith("gymloom.")}
    assert ours <= set(ORDER[: ORDER.index(package) + 1])


def test_every_package_is_shipped():
    found = {
        ".".join(["gymloom", *path.parent.relative_to(ROOT).parts[folder == "suite" :]])
        for folder in [*ORDER, "suite"]
        for path in (ROOT / folder).rglob("__init__.py")
    }
    assert found == set(
        tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    )


def test_a_gridworld_user_loads_nothing_heavy(tmp_path):
    program = """
import sys, gymnasium as gym, gymloom
from gymloom.agents import QLearning
env = gym.make("gymloom/GridWorld-v0", render_mode="rgb_array")
env.reset(); env.step(0)
QLearning(env).learn(1000).save("a.npz")
print(sorted({"sklearn", "torch", "pandas", "pygame", "scipy", "matplotlib", "rich"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).strip() == "[]"

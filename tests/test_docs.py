import importlib
import re
from pathlib import Path

import gymnasium as gym
import pytest

from gymloom.agents import AGENTS
from gymloom.registration import ENVIRONMENTS

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXTS = {page.relative_to(ROOT).as_posix(): page.read_text() for page in PAGES}
EXAMPLES = {name: re.findall(r"^```python\n(.*?)^```", text, re.M | re.S) for name, text in TEXTS.items()}
SECTIONS = [
    "Description",
    "Action Space",
    "Observation Space",
    "Starting State",
    "Rewards",
    "Episode End",
    "Information",
    "Arguments",
]


def links(page):
    return [page.parent / to for to in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())]


@pytest.mark.parametrize("name", [name for name, blocks in EXAMPLES.items() if blocks])
def test_examples_run(name, tmp_path, monkeypatch):
    if re.search(r'torch|stable_baselines3|neural|"ppo"|"dqn"', "".join(EXAMPLES[name])):
        pytest.importorskip("stable_baselines3")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in EXAMPLES[name]:
        exec(compile(block, name, "exec"), namespace)


@pytest.mark.parametrize("name", TEXTS)
def test_links_lead_somewhere(name):
    assert [path for path in links(ROOT / name) if not path.exists()] == []


def test_every_agent_is_documented():
    manual = "".join(TEXTS.values())
    assert [name for name in AGENTS if f"`{name}`" not in manual] == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [PAGES[0]]
    for page in reached:
        reached += {linked.resolve() for linked in links(page) if linked.suffix == ".md"} - set(reached)
    assert set(PAGES) - set(reached) == {ROOT / "docs" / "index.md"}  # the site's copy of the README


@pytest.mark.parametrize("entry", ENVIRONMENTS, ids=lambda entry: entry.name)
def test_each_environment_has_a_true_page_in_gymnasium_s_format(entry):
    (text,) = (text for text in TEXTS.values() if f'| import | `gymnasium.make("{entry.id}"' in text)
    assert re.findall(r"^## (.*)", text, re.M)[: len(SECTIONS)] == SECTIONS
    if entry.name != "FiniteMDP":  # its spaces are its model's
        env = gym.make(entry.id)
        assert f"| Action Space | `{env.action_space}` |" in text
        assert f"| Observation Space | `{env.observation_space}` |" in text


@pytest.mark.parametrize("package", ["agents", "benchmark", "data", "envs", "learners", "learners.neural"])
def test_the_api_reference_has_a_docstring_for_every_name(package):
    if package.endswith("neural"):
        pytest.importorskip("torch")
    module = importlib.import_module(f"gymloom.{package}")
    public = {name: getattr(module, name) for name in module.__all__}
    assert [name for name, value in public.items() if callable(value) and not value.__doc__] == []

import re
from pathlib import Path

import pytest

from gymloom.agents import AGENTS
from gymloom.registration import ENVIRONMENTS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXTS = {page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8") for page in PAGES}
EXAMPLES = {name: re.findall(r"^```python\n(.*?)^```", text, re.M | re.S) for name, text in TEXTS.items()}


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
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", TEXTS[name])
    assert [target for target in targets if not ((ROOT / name).parent / target).exists()] == []


def test_everything_registered_is_documented():
    manual = "".join(TEXTS.values())
    names = [f"`{name}`" for name in AGENTS] + [entry.id for entry in ENVIRONMENTS]
    assert [name for name in names if name not in manual] == []

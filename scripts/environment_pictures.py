"""Draw the pictures of the finite environments' pages, and of the maze tutorial, into docs/images."""

import contextlib
import re
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

from gymloom.agents import solve
from gymloom.envs import draw
from gymloom.registration import ENVIRONMENTS

DOCS = Path(__file__).resolve().parent.parent / "docs"


def save(picture: np.ndarray, name: str) -> None:
    Image.fromarray(picture).quantize(128, dither=Image.Dither.NONE).save(DOCS / "images" / f"{name}.png")


for entry in (entry for entry in ENVIRONMENTS if entry.finite):
    env = gym.make(entry.id)
    best = solve(env)
    save(
        draw(env, best.values, best.policy, size=360), re.sub(r"(?<=[a-z])(?=[A-Z])", "-", entry.name).lower()
    )

stream, tasks = gym.make("gymloom/GridStream-v0").unwrapped, []
for number, task in enumerate(stream.tasks):
    stream.reset(options={"steps": number * stream.steps_per_task})
    tasks.append(
        np.pad(draw(stream, policy=solve(task).policy, size=168), [(0,), (6,), (0,)], constant_values=255)
    )
save(np.hstack(tasks), "grid-stream")

blocks = re.findall(r"```python\n(.*?)```", (DOCS / "tutorials/maze.md").read_text(), re.S)
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    exec("".join(blocks), scope := {})
save(np.vstack(scope["pictures"]), "maze-tutorial")

"""A sequence of gridworlds, in which the agent itself is the one that forgets."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from gymloom.core.checks import count, one_of
from gymloom.core.memory import require_memory
from gymloom.envs.finite.mdp import FiniteMDP
from gymloom.envs.grid.env import DEFAULT_LAYOUT, GridWorldEnv
from gymloom.envs.grid.layout import Layout, as_rows, parse_layout
from gymloom.envs.grid.stream_tasks import CHANGES, MAZE_REWARDS, MAZES, changing_tasks

MAX_TASKS = 1000


class GridStreamEnv(GridWorldEnv):
    """A gridworld that changes at the first reset after each `steps_per_task` steps, and then stays the last.

    - Actions, rewards, ending: the gridworld's.
    - Observations: the cell, or with `show_task=True`, `task * n_cells + cell`. `info["task"]` is given at reset.
    - Arguments: `stream` is what changes ("goals", "walls", "actions" or "mixed", drawn from `layout` with
      `layout_seed`), Sutton and Barto's "blocking" or "shortcut" maze, or a list of layouts of one shape.
      The rest are the gridworld's.

    `tasks` holds each task's `FiniteMDP`.
    Only a seeded reset rewinds the stream. `options={"steps": n}` moves it to where n steps would have.
    """

    def __init__(
        self,
        stream: str | Sequence[Layout] = "mixed",
        n_tasks: int | None = None,
        *,
        steps_per_task: int | None = None,
        show_task: bool = False,
        layout: Layout = DEFAULT_LAYOUT,
        layout_seed: int = 0,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        if "observation" in arguments:
            raise TypeError("a stream takes no observation argument; its observation is the cell's number")
        usual_steps = 5000
        if isinstance(stream, str) and one_of("stream", stream, [*CHANGES, *MAZES]) in MAZES:
            (stream, usual_steps), arguments = MAZES[stream], MAZE_REWARDS | arguments
        self.steps_per_task = count(
            "steps_per_task", usual_steps if steps_per_task is None else steps_per_task, 1
        )
        self.show_task = bool(show_task)
        if isinstance(stream, str):
            n_tasks = count("n_tasks", 4 if n_tasks is None else n_tasks, 1, MAX_TASKS)
            first = parse_layout(layout)
            self._require_room(first.size, n_tasks)
            drawn = changing_tasks(first, stream, n_tasks, count("layout_seed", layout_seed))
        else:
            drawn = [(parse_layout(one), np.arange(4)) for one in stream]
            if n_tasks not in (None, count("the number of layouts", len(drawn), 1, MAX_TASKS)):
                raise ValueError(f"this stream has {len(drawn)} tasks, so n_tasks can't be {n_tasks}")
            self._require_room(drawn[0][0].size, len(drawn))
        if len(shapes := {cells.shape for cells, _ in drawn}) > 1:
            raise ValueError(f"the layouts of a stream must have one shape, not {sorted(shapes)}")

        self._drawn, rows = drawn, [as_rows(cells) for cells, _ in drawn]
        super().__init__(rows[0], render_mode=render_mode, **arguments)
        arguments["max_steps"] = self.max_steps
        self.tasks = [
            _rewired(
                GridWorldEnv(one, **arguments).mdp, headings, *((i, len(drawn)) if show_task else (0, 1))
            )
            for i, (one, (_, headings)) in enumerate(zip(rows, drawn, strict=True))
        ]
        self.observation_space = gym.spaces.Discrete(self.tasks[0].n_states)
        self.steps = 0
        self._enter(0)

    def task_at(self, steps: int) -> int:
        """The task of an episode that begins after so many steps."""
        return min(steps // self.steps_per_task, len(self.tasks) - 1)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        """Begin an episode, in the task that is now due."""
        self.steps = count(
            "options['steps']", (options or {}).get("steps", self.steps if seed is None else 0)
        )
        if self.task_at(self.steps) != self.task:
            self._enter(self.task_at(self.steps))
        observation, info = super().reset(seed=seed)
        return observation, {**info, "task": self.task}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        """Take one step in the present task."""
        result = super().step(action)
        self.steps += 1
        return result

    def _require_room(self, n_cells: int, n_tasks: int) -> None:
        require_memory(600 * n_cells * n_tasks ** (1 + self.show_task), f"a stream of {n_tasks} such tasks")

    def _enter(self, task: int) -> None:
        self.task, self._mdp, self._view = task, self.tasks[task], None
        self.cells, headings = self._drawn[task]
        self.headings, self.first_state = tuple(headings.tolist()), task * self.cells.size * self.show_task
        vars(self).pop("P", None)


def _rewired(mdp: FiniteMDP, headings: np.ndarray, block: int, n_blocks: int) -> FiniteMDP:
    """The model with action a doing what `headings[a]` did, as one of `n_blocks` copies of the states."""
    pairs = (np.arange(mdp.n_states)[:, None] * 4 + headings).ravel()
    sizes = np.diff(mdp.offsets)[pairs]
    picked = np.repeat(mdp.offsets[pairs] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    shifts = np.arange(n_blocks)[:, None] * mdp.n_states
    return FiniteMDP(
        np.tile(sizes, n_blocks).reshape(-1, 4),
        np.tile(mdp.probabilities[picked], n_blocks),
        (mdp.next_states[picked] + shifts).ravel(),
        np.tile(mdp.rewards[picked], n_blocks),
        np.tile(mdp.terminated[picked], n_blocks),
        start=np.kron(np.arange(n_blocks) == block, mdp.start),
        max_steps=mdp.max_steps,
        copy=False,
    )

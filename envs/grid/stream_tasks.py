"""The tasks of a grid stream: each a layout, and the heading that each action takes."""

import numpy as np

from gymloom.envs.grid.layout import FLOOR, GOAL, WALL, is_solvable

CHANGES = ["mixed", "goals", "walls", "actions"]
MAX_DRAWS = 1000


def _barred(barrier: str) -> list[str]:
    return ["........G", ".........", ".........", barrier, ".........", "...S....."]


# Sutton and Barto, examples 8.2 and 8.3, with the step at which each changes.
MAZES = {
    "blocking": ([_barred("########."), _barred(".########")], 1000),
    "shortcut": ([_barred(".########"), _barred(".#######.")], 3000),
}
MAZE_REWARDS = {"step_reward": 0, "goal_reward": 1, "max_steps": 1000}


def changing_tasks(
    cells: np.ndarray, stream: str, n_tasks: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each task differs from the last in one way; "mixed" takes the three ways in turn."""
    rng, tasks = np.random.default_rng(seed), [(cells, np.arange(4))]
    if not is_solvable(cells):
        raise ValueError("a stream needs a layout in which every start can reach a goal")
    for number in range(n_tasks - 1):
        change = CHANGES[1 + number % 3] if stream == "mixed" else stream
        tasks.append(_next_task(*tasks[-1], change, rng))
    return tasks


def _next_task(
    cells: np.ndarray, headings: np.ndarray, change: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    for _ in range(MAX_DRAWS):
        if change == "actions":
            if ((permuted := rng.permutation(4)) != headings).all():
                return cells, permuted
        elif is_solvable(moved := _moved(cells, GOAL if change == "goals" else WALL, rng)):
            return moved, headings
    raise ValueError(f"no way was found to move this layout's {change} and leave a path to the goal")


def _moved(cells: np.ndarray, letter: int, rng: np.random.Generator) -> np.ndarray:
    """Every goal, or a third of the walls, swapped with floor."""
    sources, floor = np.flatnonzero(cells == letter), np.flatnonzero(cells == FLOOR)
    n = len(sources) if letter == GOAL else -(-len(sources) // 3)
    if not 0 < n <= len(floor):
        raise ValueError(
            f"this stream moves the layout's {chr(letter)} cells, so it needs some, and free floor"
        )
    moved = cells.copy()
    moved.flat[rng.choice(sources, n, replace=False)] = FLOOR
    moved.flat[rng.choice(floor, n, replace=False)] = letter
    return moved

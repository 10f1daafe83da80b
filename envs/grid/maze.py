"""A random maze, as a layout for the gridworld."""

from typing import Any

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import minimum_spanning_tree

from gymloom.core.checks import count
from gymloom.envs.grid.dynamics import require_room
from gymloom.envs.grid.env import GridWorldEnv
from gymloom.envs.grid.layout import FLOOR, GOAL, START, WALL, as_rows

MAX_SIZE = 5000


def maze_layout(size: int, seed: int) -> list[str]:
    """Rooms on the even rows and columns, joined by a random spanning tree: one way between any two."""
    side = (size + 1) // 2
    rooms = np.arange(side**2, dtype=np.int32).reshape(side, side)
    here = np.concatenate([rooms[:, :-1].ravel(), rooms[:-1].ravel()])
    there = np.concatenate([rooms[:, 1:].ravel(), rooms[1:].ravel()])
    weights = 1.0 + np.random.default_rng(seed).permutation(len(here))
    here, there = minimum_spanning_tree(coo_array((weights, (here, there)), shape=(side**2,) * 2)).nonzero()

    cells = np.full((size, size), WALL, np.uint8)
    cells[::2, ::2] = cells[here // side + there // side, here % side + there % side] = FLOOR
    cells[-1, -2] = cells[-1, -2] if size % 2 else FLOOR  # an even size needs a way to the corner
    cells[0, 0], cells[-1, -1] = START, GOAL
    return as_rows(cells)


class MazeEnv(GridWorldEnv):
    """A gridworld of `size` × `size` cells, drawn from `layout_seed`, from one corner to the other.

    Arguments: `size`, `layout_seed`, and those of the gridworld.
    """

    def __init__(self, size: int = 11, layout_seed: int = 0, **arguments: Any) -> None:
        size = count("size", size, 2, MAX_SIZE)
        require_room(size**2, bool(arguments.get("slip")))
        super().__init__(maze_layout(size, count("layout_seed", layout_seed)), **arguments)

"""From a layout to its finite MDP."""

from collections.abc import Sequence

import numpy as np

from gymloom.core.memory import require_memory
from gymloom.envs.finite.mdp import FiniteMDP
from gymloom.envs.grid.layout import CLIFF, GOAL, PIT, START, WALL

UP, RIGHT, DOWN, LEFT = range(4)
BYTES_AN_OUTCOME, BYTES_A_PAIR = 32, 44  # the model, its sampler and what building them takes


def require_room(n_cells: int, slippery: bool) -> None:
    per_pair = BYTES_A_PAIR + BYTES_AN_OUTCOME * (3 if slippery else 1)
    require_memory(4 * per_pair * n_cells, f"a grid of {n_cells:,} cells")


def grid_mdp(
    cells: np.ndarray, slip: float, wind: Sequence[int] | None, rewards: dict[int, float], max_steps: int
) -> FiniteMDP:
    """`rewards` gives the pay for stepping onto each letter."""
    letters = cells.ravel()
    veers, chances = ([0, -1, 1], [1 - slip, slip / 2, slip / 2]) if slip else ([0], [1.0])
    require_room(cells.size, slip > 0)

    # Nobody acts from these cells. They lead to themselves and pay nothing, so their value is 0.
    idle = np.isin(letters, [WALL, GOAL, PIT, CLIFF])
    landing = _landing(cells, wind)
    landing[idle] = np.flatnonzero(idle)[:, None]
    pay = np.zeros(256)
    pay[list(rewards)] = list(rewards.values())
    landed_on = letters[landing]
    paid, ends, falls = pay[landed_on], (landed_on == GOAL) | (landed_on == PIT), landed_on == CLIFF
    paid[idle], ends[idle], falls[idle] = 0, True, False

    headings = ((np.arange(4)[:, None] + veers) % 4).ravel()
    next_states, paid, ends, falls = (
        table.take(headings, 1).ravel() for table in (landing, paid, ends, falls)
    )
    probabilities = np.tile(chances, 4 * cells.size)
    n_outcomes = np.full((cells.size, 4), len(veers))

    starts = np.flatnonzero(letters == START)
    if (n_falls := int(falls.sum())) and len(starts) > 1:
        require_memory(2 * BYTES_AN_OUTCOME * n_falls * len(starts), "a fall from each cliff to each start")
        copies = np.where(falls, len(starts), 1)
        n_outcomes = copies.reshape(cells.size, 4, -1).sum(axis=2)
        probabilities, next_states, paid, ends, falls = (
            np.repeat(column, copies) for column in (probabilities / copies, next_states, paid, ends, falls)
        )
    next_states[falls] = np.tile(starts, n_falls)
    start = (letters == START) / len(starts)
    return FiniteMDP(
        n_outcomes, probabilities, next_states, paid, ends, start=start, max_steps=max_steps, copy=False
    )


def _landing(cells: np.ndarray, wind: Sequence[int] | None) -> np.ndarray:
    """For each cell and heading, the cell where the move and then the wind of the column it left come to rest."""
    here = np.arange(cells.size, dtype=np.int32).reshape(cells.shape)
    ahead = np.pad(np.where(cells == WALL, -1, here), 1, constant_values=-1)
    neighbours = ahead[:-2, 1:-1], ahead[1:-1, 2:], ahead[2:, 1:-1], ahead[1:-1, :-2]
    moves = np.stack([np.where(cell < 0, here, cell).ravel() for cell in neighbours], axis=1)
    if wind is None:
        return moves
    landing, strength = moves, np.tile(wind, len(cells))[:, None]
    for gust in range(min(int(np.abs(wind).max()), len(cells))):
        landing = np.where(strength > gust, moves[landing, UP], landing)
        landing = np.where(strength < -gust, moves[landing, DOWN], landing)
    return landing

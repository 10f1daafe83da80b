"""The textbooks' gridworlds, as arguments for the gridworld environment."""

from typing import Any

Preset = dict[str, Any]

# Sutton and Barto, example 6.6.
CLIFF: Preset = {
    "layout": [
        "............",
        "............",
        "............",
        "SCCCCCCCCCCG",
    ],
    "goal_reward": -1,
    "max_steps": 1000,
}

# Sutton and Barto, example 6.5.
WINDY: Preset = {
    "layout": [
        "..........",
        "..........",
        "..........",
        "S......G..",
        "..........",
        "..........",
        "..........",
    ],
    "wind": [0, 0, 0, 1, 1, 1, 2, 2, 1, 0],
    "goal_reward": -1,
    "max_steps": 1000,
}

# Sutton and Barto, example 8.1. A first episode is a random walk of many hundred steps.
DYNA_MAZE: Preset = {
    "layout": [
        ".......#G",
        "..#....#.",
        "S.#....#.",
        "..#......",
        ".....#...",
        ".........",
    ],
    "step_reward": 0,
    "goal_reward": 1,
    "max_steps": 10_000,
}

# Sutton, Precup and Singh, 1999.
FOUR_ROOMS: Preset = {
    "layout": [
        "S....#.....",
        ".....#.....",
        "...........",
        ".....#.....",
        ".....#.....",
        "#.####.....",
        ".....###.##",
        ".....#.....",
        ".....#.....",
        "...........",
        ".....#....G",
    ],
}

# Russell and Norvig, chapter 17.
FOUR_BY_THREE: Preset = {
    "layout": [
        "...G",
        ".#.X",
        "S...",
    ],
    "slip": 0.2,
    "step_reward": -0.04,
    "goal_reward": 1,
    "pit_reward": -1,
}

"""The environments' ids. Entry points are strings, so nothing is imported until `gym.make`."""

from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym

from gymloom.envs.grid import presets
lazy from gymloom.envs.finite.vector import FiniteVectorEnv

GRID = "gymloom.envs.grid.env:GridWorldEnv"


class Entry(NamedTuple):
    name: str
    summary: str
    entry_point: str = GRID
    kwargs: dict[str, Any] | None = None
    finite: bool = True  # one finite model, which gives it a native vector form
    agents: tuple[str, ...] = ("q-learning", "ppo", "dqn", "random")  # what a comparison runs unless told
    for_tables: dict[str, Any] | None = None  # arguments that suit it to a tabular agent

    @property
    def id(self) -> str:
        return f"gymloom/{self.name}-v0"


ENVIRONMENTS = [
    Entry("GridWorld", "a maze drawn in letters, with slip, wind, pits and cliffs"),
    Entry("FiniteMDP", "any finite MDP, from arrays or a P table", "gymloom.envs.finite.env:FiniteMDPEnv"),
    Entry("Cliff", "the shortest way runs along a cliff", kwargs=presets.CLIFF),
    Entry("Windy", "a crosswind pushes upwards", kwargs=presets.WINDY),
    Entry("DynaMaze", "a small maze that pays only at the goal", kwargs=presets.DYNA_MAZE),
    Entry("FourRooms", "four rooms joined by doorways", kwargs=presets.FOUR_ROOMS),
    Entry("FourByThree", "a slippery world of twelve cells", kwargs=presets.FOUR_BY_THREE),
    Entry("Maze", "a random maze of any size", "gymloom.envs.grid.maze:MazeEnv"),
    Entry("DeepSea", "one rewarding path among 2^size", "gymloom.envs.finite.presets:DeepSeaEnv"),
    Entry("RiverSwim", "a large reward against the current", "gymloom.envs.finite.presets:RiverSwimEnv"),
    Entry(
        "GridStream",
        "a gridworld whose goal, walls or actions change",
        "gymloom.envs.grid.stream:GridStreamEnv",
        finite=False,
        agents=("q-learning", "dyna-q", "ppo", "dqn", "random"),
    ),
    Entry(
        "Labeling",
        "choose which rows to label",
        "gymloom.envs.labeling.env:LabelingEnv",
        finite=False,
        agents=(
            "auto",
            "margin",
            "entropy",
            "least-confident",
            "committee",
            "cluster",
            "density",
            "farthest",
            "coverage",
            "uncertain-coverage",
            "random-rows",
            "q-learning",
            "ppo",
        ),
        for_tables={"observation": "discrete"},
    ),
    Entry(
        "TaskStream",
        "choose how a learner trains on a stream of tasks",
        "gymloom.envs.stream.env:TaskStreamEnv",
        finite=False,
        agents=("always-train", "always-replay", "boundary-ewc", "random", "q-learning", "ppo"),
        for_tables={"observation": "discrete"},
    ),
]


def entry_for(env_id: str | None) -> Entry:
    """Our entry for this id, or a blank one for someone else's environment."""
    return next((entry for entry in ENVIRONMENTS if entry.id == env_id), Entry("", ""))


def make_vector(env_id: str, num_envs: int, **arguments: Any) -> gym.vector.VectorEnv:
    return FiniteVectorEnv(gym.make(env_id, **arguments), num_envs)


def register_environments() -> None:
    for entry in ENVIRONMENTS:
        gym.register(
            entry.id,
            entry.entry_point,
            kwargs=entry.kwargs,
            vector_entry_point=f"{__name__}:vector_{entry.name}" if entry.finite else None,
            # Ours check their own input and order of calls, so gym.make needs to add no wrapper.
            order_enforce=False,
            disable_env_checker=True,
        )


def __getattr__(name: str) -> Any:
    """Vector entry points by name: `make_vec` doesn't pass the id, and a spec with a callable isn't JSON."""
    if not name.startswith("vector_"):
        raise AttributeError(name)
    return partial(make_vector, f"gymloom/{name.removeprefix('vector_')}-v0")

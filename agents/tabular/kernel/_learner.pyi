from typing import Any

import numpy as np

from gymloom.envs.finite._sampler import Sampler

class Learner:
    rule: int
    tables: dict[str, np.ndarray]
    cached: bool
    capsule: object
    progress: dict[str, Any]
    steps: int
    episodes: int
    finished: bool
    shape_of_task: tuple[int, int]
    def __init__(
        self, rule: int, tables: dict[str, np.ndarray], progress: dict[str, Any], settings: dict[str, Any]
    ) -> None: ...
    def configure(self, settings: dict[str, Any]) -> None: ...
    def aim(self, stop_step: int, stop_episode: int) -> None: ...
    def abandon_episode(self) -> None: ...
    def attach(self, sampler: Sampler, step_limit: int) -> None: ...
    def make_room(self, steps: int) -> int: ...
    def act(self, state: int) -> int: ...
    def sample(self, states: np.ndarray, rows: np.ndarray, n_calls: int) -> np.ndarray: ...
    def step_size(self, state: int, action: int) -> float: ...
    def update(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool,
        next_action: int | None,
    ) -> None: ...
    def restore_model(self, outcomes: np.ndarray, priorities: np.ndarray) -> None: ...

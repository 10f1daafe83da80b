from collections.abc import Callable
from typing import Any

import gymnasium as gym

from gymloom.agents.tabular.kernel._learner import Learner

class Indexer:
    size: int
    def __init__(
        self, size: Any, start: Any = 0, parts: tuple[Indexer, ...] | None = None, keys: tuple | None = None
    ) -> None: ...
    def __call__(self, observation: Any) -> int: ...

class Stepper:
    def __init__(
        self,
        learner: Learner,
        env: gym.Env[Any, Any],
        options: dict[str, int] | None,
        indexer: Indexer,
        first_action: int,
        own_act: Callable[..., Any] | None,
        own_update: Callable[..., Any] | None,
    ) -> None: ...
    def advance(self, steps: int) -> None: ...

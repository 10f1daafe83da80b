"""The environments' ids. Entry points are strings, so nothing is imported until `gym.make`."""

from typing import Any, NamedTuple

import gymnasium as gym


class Entry(NamedTuple):
    name: str
    summary: str
    entry_point: str
    kwargs: dict[str, Any] | None = None


ENVIRONMENTS = [
    Entry("Labeling", "choose which rows of a table to label", "gymloom.envs.labeling.env:LabelingEnv"),
]


def register_environments() -> None:
    for entry in ENVIRONMENTS:
        # Ours check their own input and order of calls, so gym.make needs to add no wrapper.
        gym.register(
            f"gymloom/{entry.name}-v0",
            entry.entry_point,
            kwargs=entry.kwargs,
            order_enforce=False,
            disable_env_checker=True,
        )

"""`gymloom watch`: a policy's rollouts, or an agent as it learns."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gymloom.agents.policies import greedy_actor, policy_table
from gymloom.agents.tabular.agent import TabularAgent
from gymloom.benchmark.scoring import horizon_of
from gymloom.envs.finite.trust import Env, trusted_tasks
from gymloom.viewer.outlets import Outlet
from gymloom.viewer.scene import Scene

LEARNING_FRAMES, POLICY_FRAMES = 60, 160  # in a brief show


def _knowledge(agent: Any, scene: Scene) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The values and the greedy actions to draw. A state that has taught the agent nothing stays blank."""
    if scene.view is None or trusted_tasks(scene.env) is None:
        return None, None
    policy = policy_table(agent, scene.env)
    if not isinstance(agent, TabularAgent) or policy is None:
        return None, policy if policy is not None and policy.ndim == 1 else None
    undecided = (agent.q_table == agent.q_table[:, :1]).all(axis=1)
    values = np.where(undecided & ~agent.visits.any(axis=1), np.nan, agent.values)
    return values, np.where(undecided, -1, policy)


def _rollouts(agent: Any, scene: Scene, episodes: int, seed: int) -> Iterator[bool]:
    """Act greedily, and after each reset and step yield whether the episode is over."""
    horizon = horizon_of(scene.env, None)
    for episode in range(episodes):
        observation, info = scene.reset(seed=seed + episode)
        act, ended = greedy_actor(agent), False
        while not ended:
            yield False
            observation, _, _, _, info = scene.step(act(observation, info))
            ended = scene.ended or scene.length == horizon
        yield True


def watch_policy(
    agent: Any, scene: Scene, outlet: Outlet, *, episodes: int, seed: int, brief: bool, note: str = ""
) -> None:
    """A `brief` show is rehearsed unseen, so that it draws only the steps that there is room for."""
    values, policy = _knowledge(agent, scene)
    first, stride = scene.episode, 1
    if brief:
        stride = math.ceil(sum(1 for _ in _rollouts(agent, scene, episodes, seed)) / POLICY_FRAMES)
        scene.episode = first

    def drawing(speed: str, keys: str) -> np.ndarray:
        return scene.frame(values, policy, speed or note, keys)

    for moment, ended in enumerate(_rollouts(agent, scene, episodes, seed)):
        if (ended or moment % stride == 0) and not outlet.offer(drawing, hold=ended):
            return


class _Left(Exception):
    """The user has closed the window."""


class _Stage(Scene):
    """A scene that offers each step of a learning agent to an outlet."""

    def __init__(self, env: Env, outlet: Outlet, shown_steps: set[int] | None) -> None:
        super().__init__(env)
        self.outlet, self.shown_steps = outlet, shown_steps  # all of them, if None
        self.agent: Any = None
        self.steps = 0

    def step(self, action: Any) -> Any:
        # Before the move, so that the picture includes the last step's update.
        self._offer()
        result = super().step(action)
        self.steps += 1
        if self.ended and self.shown_steps is None:
            self._offer()
        return result

    def _offer(self) -> None:
        shown = self.shown_steps is None or self.steps in self.shown_steps
        if shown and not self.outlet.offer(self._drawing):
            raise _Left

    def _drawing(self, speed: str, keys: str) -> np.ndarray:
        return self.frame(*_knowledge(self.agent, self), speed or "learning", keys)


def watch_learning(
    make_agent: Any, env: Env, outlet: Outlet, *, steps: int, episodes: int, seed: int, brief: bool
) -> None:
    """Learn for `steps`, and then show the greedy policy. A `brief` show dwells on the early steps."""
    sample = (np.linspace(0, 1, LEARNING_FRAMES) ** 3 * (steps - 1)).astype(int)
    stage = _Stage(env, outlet, set(sample.tolist()) if brief else None)
    stage.agent = make_agent(stage, seed)
    try:
        stage.agent.learn(steps)
    except _Left:
        return
    scene = Scene(env)
    scene.episode = stage.episode
    watch_policy(stage.agent, scene, outlet, episodes=episodes, seed=seed, brief=brief, note="greedy policy")

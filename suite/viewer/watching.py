"""`gymloom watch`: a policy's rollouts, or an agent as it learns."""

from typing import Any

import numpy as np

from gymloom.agents.policies import greedy_actor, policy_table
from gymloom.agents.tabular.agent import TabularAgent
from gymloom.benchmark.scoring import horizon_of
from gymloom.envs.finite.trust import trusted_tasks
from gymloom.viewer.outlets import Live, Reel
from gymloom.viewer.scene import Scene

LEARNING_FRAMES = 60


def _knowledge(agent: Any, scene: Scene) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The values and the greedy actions to draw. A state that has taught the agent nothing stays blank."""
    if scene.view is None or trusted_tasks(scene.env) is None:
        return None, None
    policy = policy_table(agent, scene.env)
    if not isinstance(agent, TabularAgent) or policy is None:
        return None, policy if policy is not None and policy.ndim == 1 else None
    undecided = np.ptp(agent.q_table, axis=1) == 0
    return np.where(undecided & ~agent.visits.any(axis=1), np.nan, agent.values), np.where(
        undecided, -1, policy
    )


def watch_policy(
    agent: Any, scene: Scene, outlet: Live | Reel, episodes: int, seed: int, note: str = ""
) -> None:
    values, policy = _knowledge(agent, scene)
    horizon = horizon_of(scene.env, None)

    def drawing(speed: str, keys: str) -> np.ndarray:
        return scene.frame(values, policy, speed or note, keys)

    for episode in range(episodes):
        observation, info = scene.reset(seed=seed + episode)
        act, ended = greedy_actor(agent), False
        while outlet.offer(drawing, hold=ended):
            if ended:
                break
            observation, _, _, _, info = scene.step(act(observation, info))
            ended = scene.ended or scene.length == horizon
        else:
            return


class _Left(Exception):
    """The user has closed the window."""


class Stage(Scene):
    """A scene that offers each step of a learning agent to an outlet."""

    agent: Any = None
    outlet: Live | Reel
    shown_steps: set[int] | None = None  # all of them, if None
    steps = 0

    def step(self, action: Any) -> Any:
        # Before the move, so that the picture includes the last step's update.
        self._offer()
        result = super().step(action)
        self.steps += 1
        if self.ended and self.shown_steps is None:
            self._offer()
        return result

    def _offer(self) -> None:
        if (self.shown_steps is None or self.steps in self.shown_steps) and not self.outlet.offer(
            self._drawing
        ):
            raise _Left

    def _drawing(self, speed: str, keys: str) -> np.ndarray:
        return self.frame(*_knowledge(self.agent, self), speed or "learning", keys)


def watch_learning(
    make_agent: Any, stage: Stage, outlet: Live | Reel, steps: int, episodes: int, seed: int
) -> None:
    """Learn for `steps`, and then show the greedy policy. A GIF dwells on the early steps, when most changes."""
    stage.agent, stage.outlet = make_agent(stage), outlet
    if isinstance(outlet, Reel):
        stage.shown_steps = set((np.linspace(0, 1, LEARNING_FRAMES) ** 3 * (steps - 1)).astype(int).tolist())
    try:
        stage.agent.learn(steps)
    except _Left:
        return
    scene = Scene(stage.env)
    scene.episode = stage.episode
    watch_policy(stage.agent, scene, outlet, episodes, seed, "greedy policy")

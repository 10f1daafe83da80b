"""gymloom/TaskStream-v0."""

import math
import operator
from typing import Any

import gymnasium as gym
import numpy as np

from gymloom.core.checks import count, number, one_of
from gymloom.core.memory import require_memory
from gymloom.data.streams.plan import StreamPlan
from gymloom.envs.stream.episode import ACTION_NAMES, Episode, Rules
from gymloom.envs.stream.observation import FEATURES, N_STATES, features, state
from gymloom.envs.viewed import View, ViewedEnv
from gymloom.learners.continual.metrics import continual_metrics
from gymloom.learners.continual.mlp import ContinualMLP
from gymloom.learners.continual.trainee import check_learner
lazy from gymloom.envs.stream.view import StreamView

MOST_STEPS_PER_TASK = 10**9
DEFAULT_RATE = 0.01  # above the network's own, because a task lasts only 80 updates


class TaskStreamEnv(ViewedEnv):
    """Run a learner through a stream of tasks, and decide how it treats each batch.

    The actions are `action_names`: idle; train; train under EWC's penalty; train with as many rows replayed
    from memory; consolidate what was last trained on. The observation is a Box, named by `feature_names`.
    The reward is the mean validation accuracy on the tasks seen so far, less the action's cost. The stream's
    end terminates, and the last `info` has `accuracy_matrix` and `metrics`, on test data.

    Args:
        dataset, stream, n_tasks, scenario, test, gradual: as in `gymloom.data.task_stream`.
        learner: anything with `partial_fit` and `predict`; by default a ContinualMLP. Each reset copies it.
        memory: rows kept for replay; 0 takes replay away.
        steps_per_task: the batches in a task.
        batch_size: the random training rows in a batch.
        observation: "box", or "discrete" for one of 640 states.
        cost: the price of training on one batch. The other actions cost in proportion to their arithmetic.
        show_task: False hides the changes of task, and moves them by up to a third of a task.
        validation_size: the most rows of each task that the reward is measured on.
        scale: by default, the data is scaled unless both it and the learner are yours.
    """

    action_names = ACTION_NAMES
    feature_names = FEATURES

    def __init__(
        self,
        dataset: Any = "digits",
        stream: str | None = None,
        n_tasks: int | None = None,
        learner: Any = None,
        memory: int = 100,
        *,
        scenario: str | None = None,
        test: Any = None,
        gradual: float = 0.0,
        scale: bool | None = None,
        steps_per_task: int = 10,
        batch_size: int = 128,
        validation_size: int = 128,
        cost: float = 0.05,
        show_task: bool = True,
        observation: str = "box",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(render_mode)
        if isinstance(learner, ContinualMLP) and learner.memory:
            raise ValueError(
                "replay is the agent's choice here: give memory= to the environment, not the learner"
            )
        self.cost = number("cost", cost, 0)
        self._rules = Rules(
            ContinualMLP(learning_rate_init=DEFAULT_RATE) if learner is None else check_learner(learner),
            count("memory", memory),
            count("steps_per_task", steps_per_task, 1, MOST_STEPS_PER_TASK),
            count("batch_size", batch_size, 1),
            count("validation_size", validation_size, 1),
            bool(show_task),
        )
        self._is_discrete = one_of("observation", observation, ("box", "discrete")) == "discrete"
        self.action_space = gym.spaces.Discrete(len(ACTION_NAMES))
        self.observation_space = (
            gym.spaces.Discrete(N_STATES) if self._is_discrete else gym.spaces.Box(0.0, 1.0, (len(FEATURES),))
        )
        scale = True if scale is None and learner is None else scale
        self._plan = StreamPlan(dataset, stream, n_tasks, scenario, test, gradual, scale)
        # A stream that can't be made is refused here, not at the first reset.
        width = math.prod(self._plan.tasks(np.random.default_rng(0))[0].shape)
        require_memory(48 * width * self._rules.batch_size, f"a batch of {self._rules.batch_size:,} rows")
        has_ewc = hasattr(self._rules.learner, "consolidate")
        self._mask = np.array([True, True, has_ewc, self._rules.memory > 0, has_ewc], dtype=np.int8)
        self._episode: Episode | None = None
        self._is_mid_step = False

    @property
    def episode(self) -> Episode:
        """The state of the present episode."""
        if self._episode is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self._episode

    @property
    def learner(self) -> Any:
        """This episode's copy of the learner, as trained so far."""
        return self.episode.trainee.learner

    @property
    def costs(self) -> dict[str, float]:
        """What each action costs with this episode's learner."""
        return {name: self.cost * work for name, work in zip(ACTION_NAMES, self.episode.work, strict=True)}

    def action_masks(self) -> np.ndarray:
        """Which actions this learner and this memory allow."""
        return self._mask.astype(bool)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        """Draw a new stream, and start from a copy of the learner as it was given."""
        self._is_mid_step = True
        super().reset(seed=seed)
        self._episode = Episode(self._plan.tasks(self.np_random), self._rules, self.np_random)
        self._is_mid_step = False
        return self._look(self._episode, {})

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Treat the present batch as `action` says, and show the next."""
        episode = self.episode
        if self._is_mid_step:
            raise gym.error.ResetNeeded("the last step or reset never finished; call reset()")
        if episode.ended:
            raise gym.error.ResetNeeded("the stream has ended; call reset()")
        if not 0 <= (index := operator.index(action)) < len(ACTION_NAMES):
            raise ValueError(f"action must be from 0 to {len(ACTION_NAMES) - 1}, not {action!r}")
        self._is_mid_step = True  # Ctrl-C or the learner's error would leave the counts out of step
        done, accuracy = episode.act(index)
        self._is_mid_step = False
        cost = self.cost * episode.work[done]
        info: dict[str, Any] = {"action": ACTION_NAMES[done], "validation_accuracy": accuracy, "cost": cost}
        if episode.ended:
            info["accuracy_matrix"] = np.array(episode.matrix)
            info["metrics"] = continual_metrics(episode.matrix, episode.baseline)
        observation, info = self._look(episode, info)
        return observation, accuracy - cost, episode.ended, False, info

    def _look(self, episode: Episode, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        info["action_mask"] = self._mask.copy()
        if self._rules.show_task:
            info["task"] = episode.task
        if self.render_mode == "human":
            self.render()
        return state(episode) if self._is_discrete else features(episode), info

    def _make_view(self) -> View:
        return StreamView()

    def _text(self) -> str:
        episode = self.episode
        scores = " ".join(f"{accuracy:.0%}" for accuracy in episode.accuracies)
        return f"step {episode.step} of {episode.length}, {episode.tasks[episode.task].name}" + (
            f"; validation accuracy {scores}" if scores else ""
        )

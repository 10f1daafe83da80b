"""gymloom/Labeling-v0."""

import operator
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from gymloom.core.checks import count, number, one_of
from gymloom.envs.labeling.episode import Episode, Rules
from gymloom.envs.labeling.tables import load_datasets
from gymloom.envs.viewed import View, ViewedEnv
from gymloom.learners.active.model import check_learner
from gymloom.learners.active.names import STRATEGY_NAMES
from gymloom.learners.active.observation import N_STATES, observation_size, offer, pool_features, pool_state
lazy from gymloom.envs.labeling.view import LabelingView

MOST_CANDIDATES = 1024


class LabelingEnv(ViewedEnv):
    """Spend a budget of labels so that a classifier gets accurate early.

    Action i asks `strategies[i]` for the next `batch_size` rows. The observation describes the labels bought
    and the model's doubt, in the same numbers for any table. The reward is the accuracy gained on the reward
    set, times the share of the budget left before the step. A spent budget terminates, and the last `info`
    has the `score` and the `curve`, on the test set.

    Args:
        dataset: a bundled name, an (X, y) pair, a table's path, or a list of these to draw from.
        learner: any classifier; by default, logistic regression.
        budget: the labels in an episode.
        batch_size: the labels in a step.
        target: the column of a table that holds the labels.
        strategies: the names of the strategies on offer, in the order of the actions.
        actions: "strategies", or "rows", with which action i labels the i-th of some random rows.
        observation: "box", or "discrete" for one of 24 states.
        n_candidates: the rows on offer with actions="rows".
        pool_size: rows that may be labelled; by default 60% of the table.
        holdout_size: the most rows in the reward set, and in the test set. They share what the pool leaves.
        labels_per_class: free labels at the start; 0 starts from nothing.
        noise: the chance that the oracle names a wrong class.
        render_mode: "human", "rgb_array" or "ansi".
    """

    score_name = "mean test accuracy"

    def __init__(
        self,
        dataset: Any = "digits",
        learner: Any = None,
        budget: int = 50,
        batch_size: int = 1,
        *,
        target: str | None = None,
        strategies: Sequence[str] = STRATEGY_NAMES,
        actions: str = "strategies",
        observation: str = "box",
        n_candidates: int = 16,
        pool_size: int | None = None,
        holdout_size: int = 500,
        labels_per_class: int = 1,
        noise: float = 0.0,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(render_mode)
        self.budget, self.batch_size = count("budget", budget, 1), count("batch_size", batch_size, 1)
        names = [strategies] if isinstance(strategies, str) else strategies
        self.strategies = tuple(one_of("strategy", name, STRATEGY_NAMES) for name in names)
        if not self.strategies:
            raise ValueError(f"strategies is empty; choose from: {', '.join(STRATEGY_NAMES)}")
        self.picks_rows = one_of("actions", actions, ("strategies", "rows")) == "rows"
        self._is_discrete = one_of("observation", observation, ("box", "discrete")) == "discrete"
        if self.picks_rows and (self._is_discrete or self.batch_size > 1):
            raise ValueError("actions='rows' needs observation='box' and batch_size=1")
        n_candidates = count("n_candidates", n_candidates, 1, MOST_CANDIDATES)
        self._n_actions = n_candidates if self.picks_rows else len(self.strategies)
        self.action_space = gym.spaces.Discrete(self._n_actions)
        size = observation_size(n_candidates if self.picks_rows else 0)
        self.observation_space = (
            gym.spaces.Discrete(N_STATES) if self._is_discrete else gym.spaces.Box(0.0, 1.0, (size,))
        )
        self._rules = Rules(
            None if learner is None else check_learner(learner),
            self.budget,
            None if pool_size is None else count("pool_size", pool_size, 1),
            count("holdout_size", holdout_size, 1),
            count("labels_per_class", labels_per_class),
            number("noise", noise, 0, 1),
        )
        self.tables = load_datasets(dataset, target)
        for table in self.tables:
            self._rules.sizes(table)
        self.last_strategy = ""
        self._candidates = np.empty(0, dtype=np.intp)
        self._episode: Episode | None = None

    @property
    def episode(self) -> Episode:
        """The episode under way: its split, its `labeler` and its curve."""
        if self._episode is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self._episode

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        """`options={"dataset": i}` takes the i-th of several tables, in place of a random one."""
        super().reset(seed=seed)
        index = (options or {}).get("dataset", int(self.np_random.integers(len(self.tables))))
        table = self.tables[count("options['dataset']", index, 0, len(self.tables) - 1)]
        self._episode, self.last_strategy = Episode(table, self._rules, self.np_random), ""
        return self._look(self._episode)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Buy the labels that the action chooses, and refit."""
        episode = self.episode
        left = self.budget - episode.spent[-1]
        if not left:
            raise gym.error.ResetNeeded("the budget is spent; call reset()")
        if not 0 <= (index := operator.index(action)) < self._n_actions:
            raise ValueError(f"action must be from 0 to {self._n_actions - 1}, not {action!r}")
        if self.picks_rows:
            episode.buy(self._candidates[index % len(self._candidates), None])
        else:
            self.last_strategy = self.strategies[index]
            episode.buy(episode.labeler.query(min(self.batch_size, left), self.last_strategy))
        gain = episode.reward_accuracy[-1] - episode.reward_accuracy[-2]
        observation, info = self._look(episode)
        if terminated := episode.spent[-1] == self.budget:
            info["score"] = episode.score
            info["curve"] = {
                "x": np.array(episode.spent),
                "y": np.array(episode.test_accuracy),
                "x_label": "labels spent",
                "y_label": "test accuracy",
            }
        return observation, gain * left / self.budget, terminated, False, info

    def action_masks(self) -> np.ndarray:
        """Which actions exist. One past the last candidate row wraps round to an earlier one."""
        return np.arange(self._n_actions) < (len(self._candidates) if self.picks_rows else self._n_actions)

    def _look(self, episode: Episode) -> tuple[Any, dict[str, Any]]:
        pool, positions = episode.labeler.pool, episode.table.positions
        info = {
            "rows": positions[episode.pool_rows[episode.last_rows]].tolist(),
            "n_labelled": len(pool.trained),
            "test_accuracy": episode.test_accuracy[-1],
        }
        observation: Any
        if self.picks_rows:
            self._candidates, observation = offer(pool, self._n_actions)
            info["candidates"] = positions[episode.pool_rows[self._candidates]].tolist()
            info["action_mask"] = self.action_masks().astype(np.int8)
        else:
            observation = pool_state(pool) if self._is_discrete else pool_features(pool)
        if self.render_mode == "human":
            self.render()
        return observation, info

    def _make_view(self) -> View:
        return LabelingView()

    def _text(self) -> str:
        episode = self.episode
        last = f", last by {self.last_strategy}" if self.last_strategy else ""
        return (
            f"{episode.table.name}: {episode.spent[-1]} of {self.budget} labels{last}, "
            f"test accuracy {episode.test_accuracy[-1]:.1%}"
        )

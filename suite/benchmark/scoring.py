"""A policy's score: its undiscounted return within the horizon, exactly where that can be had."""

from collections import defaultdict
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from gymloom.agents.planning.solve import exact_return
from gymloom.agents.policies import greedy_actor, policy_table
from gymloom.agents.tabular.one_step import QLearning
from gymloom.envs.finite.env import FiniteMDPEnv
from gymloom.envs.finite.mdp import FiniteMDP
from gymloom.envs.finite.trust import class_path, is_stream, step_limit, trusted_tasks
from gymloom.envs.grid.board import has_board

DEFAULT_HORIZON = 1000
FIRST_EVALUATION_SEED = 1_000_000
MOST_STATES_PICTURED = 10_000
MOST_WORK, WORK_AN_OUTCOME = 5e8, 200  # an exact score may follow so many outcomes, or more on a huge model
CHEAPER_POINTS = 5  # a point along a curve gets a fifth of the final score's effort
EXACT = "exact"
OUR_PREDICTS = (QLearning.predict.__module__, "gymloom.agents.baselines")


class TableScore(NamedTuple):
    value: float
    method: str


def horizon_of(env: gym.Env[Any, Any], given: int | None) -> int | None:
    """The time limit, or else 1,000. Our labeling and stream episodes end by themselves, and run whole."""
    if given is None and _reports_its_score(env):
        return None
    return min(filter(None, [given, step_limit(env)]), default=DEFAULT_HORIZON)


def _reports_its_score(env: gym.Env[Any, Any]) -> bool:
    return class_path(env.unwrapped).startswith("gymloom.") and not hasattr(env.unwrapped, "mdp")


def layers_of(env: gym.Env[Any, Any]) -> list[Any]:
    """The environment itself, and then its wrappers from the innermost out."""
    return [*layers_of(env.env), env] if isinstance(env, gym.Wrapper) else [env]


def _translators(env: gym.Env[Any, Any]) -> list[Any]:
    return [
        layer for layer in layers_of(env) if isinstance(layer, gym.ObservationWrapper | gym.ActionWrapper)
    ]


class Scorer:
    """Scores agents on an environment of its own. Runs with the same seed meet the same episodes."""

    def __init__(self, env: gym.Env[Any, Any], horizon: int | None, episodes: int) -> None:
        self.env, self.horizon, self.episodes = env, horizon_of(env, horizon), episodes
        self.tasks = trusted_tasks(env)
        self.stream: Any = env.unwrapped if is_stream(env) else None
        self._n_translators, self._pictured = len(_translators(env)), has_board(env)
        # Many runs, and most checkpoints, repeat a policy.
        self._known: dict[tuple[int, bytes, bool], float | None] = {}

    def score(self, agent: Any, seed: int, *, final: bool) -> tuple[float, dict[str, Any]]:
        """The score, and details for the report."""
        added = self._added_wrappers(agent)
        table = None if self.tasks is None or added else policy_table(agent, self.env)
        tasks = range(1 if self.stream is None else len(self.stream.tasks))
        if table is None:
            played = [self._play(agent, added, seed, self._episodes(final), task) for task in tasks]
            scores, details = [score for score, _ in played], played[0][1]
        else:
            found = [self.score_table(table, task, seed, final=final) for task in tasks]
            scores = [score.value for score in found]
            details = {"method": next((score.method for score in found if score.method != EXACT), EXACT)}
            if final and self._pictured and table.ndim == 1 and len(table) <= MOST_STATES_PICTURED:
                details["policy"] = table.tolist()
        return sum(scores) / len(scores), details if self.stream is None else details | {"by_task": scores}

    def close(self) -> None:
        self.env.close()

    def _added_wrappers(self, agent: Any) -> list[Any]:
        """Those through which a factory gave one of gymloom's agents the environment, such as bins for a Box.

        A user's own `predict` is handed the environment's observations as they are.
        """
        is_ours = getattr(agent.predict, "__module__", None) in OUR_PREDICTS
        added = _translators(agent.env)[self._n_translators :] if is_ours else []
        for kind in (type(layer) for layer in added):
            if kind.step not in (gym.ObservationWrapper.step, gym.ActionWrapper.step):
                raise ValueError(
                    f"{kind.__name__} follows the episode, so put it in the environment's factory"
                )
        return added

    def score_table(
        self, table: np.ndarray, task: int = 0, seed: int = 0, *, final: bool = True
    ) -> TableScore:
        """Exact, unless the policy roams a large map for so long that this would take seconds."""
        assert self.tasks is not None
        mdp, horizon = self.tasks[task], self.horizon or DEFAULT_HORIZON
        most_work = max(MOST_WORK, WORK_AN_OUTCOME * len(mdp.rewards)) / (1 if final else CHEAPER_POINTS)
        key = task, table.tobytes(), final
        if key not in self._known:
            if len(self._known) * table.nbytes > 2**26:
                self._known.clear()
            self._known[key] = exact_return(mdp, table, horizon, most_work)
        if (score := self._known[key]) is not None:
            return TableScore(score, EXACT)
        episodes = self._episodes(final)
        return TableScore(
            _sampled_return(mdp, table, horizon, episodes, seed), f"mean of {episodes} episodes"
        )

    def _episodes(self, final: bool) -> int:
        return self.episodes if final else max(1, self.episodes // CHEAPER_POINTS)

    def task_ends(self) -> range:
        """The steps at which each task of a stream but the last is up."""
        length, n_tasks = (
            (1, 1) if self.stream is None else (self.stream.steps_per_task, len(self.stream.tasks))
        )
        return range(length, n_tasks * length, length)

    def _play(
        self, agent: Any, added: list[Any], seed: int, episodes: int, task: int
    ) -> tuple[float, dict[str, Any]]:
        scores, reports = [], []
        inward = [layer.observation for layer in added if isinstance(layer, gym.ObservationWrapper)]
        outward = [layer.action for layer in reversed(added) if isinstance(layer, gym.ActionWrapper)]
        options = {} if self.stream is None else {"options": {"steps": task * self.stream.steps_per_task}}
        for episode in range(episodes):
            observation, info = self.env.reset(
                seed=FIRST_EVALUATION_SEED + seed * self.episodes + episode, **options
            )
            act, total, length, ended = greedy_actor(agent), 0.0, 0, False
            while not ended and length != self.horizon:
                for see in inward:
                    observation = see(observation)
                action = act(observation, info)
                for translate in outward:
                    action = translate(action)
                observation, reward, terminated, truncated, info = self.env.step(action)
                total, length, ended = total + float(reward), length + 1, terminated or truncated
            report = info if _reports_its_score(self.env) else {}
            scores.append(report.get("score", total))
            reports.append(
                {key: report[key] for key in ("curve", "accuracy_matrix", "metrics") if key in report}
            )
        if not np.isfinite(scores).all():
            raise ValueError("an episode's return is not finite")
        return float(np.mean(scores)), {"method": f"mean of {episodes} episodes", **average(reports)}


def _sampled_return(mdp: FiniteMDP, table: np.ndarray, horizon: int, episodes: int, seed: int) -> float:
    """In the compiled loop: an agent too slow to learn anything, which breaks ties among the policy's actions."""
    env = FiniteMDPEnv(mdp, horizon)
    player = QLearning(env, learning_rate=1e-300, epsilon=0, seed=FIRST_EVALUATION_SEED + seed)
    player.q_table = table > 0 if table.ndim == 2 else table[:, None] == np.arange(mdp.n_actions)
    curve = player.learn(episodes=episodes).curve
    return float(np.average(curve.returns, weights=np.diff(curve.episodes, prepend=0)))


def average(reports: list[Any]) -> Any:
    """The mean of like-shaped nests of dicts, arrays and numbers, as plain data. Text is taken from the first."""
    if isinstance(reports[0], dict):
        columns = defaultdict(list)
        for report in reports:
            for key, value in report.items():
                columns[key].append(value)
        return {key: average(values) for key, values in columns.items()}
    if isinstance(reports[0], str) or any(report is None for report in reports):
        return reports[0] if isinstance(reports[0], str) else None
    alike = [report for report in reports if np.shape(report) == np.shape(reports[0])]
    return np.mean(alike, axis=0).tolist()

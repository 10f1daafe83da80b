"""The result of a comparison, as tables."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes

from gymloom.benchmark import statistics, verdict
from gymloom.benchmark.runs import Run
from gymloom.benchmark.store import FILE_NAME, Store, holds_store, open_store
from gymloom.core.checks import count, one_of
from gymloom.core.files import StrPath
lazy from gymloom.benchmark.report.figures import draw_curves
lazy from gymloom.benchmark.report.writing import write_report

AGGREGATES = {
    "IQM": statistics.iqm,
    "mean": statistics.mean,
    "median": statistics.median,
    "optimality gap": statistics.optimality_gap,
}
NOT_RUN = Run(error="not run: the comparison was stopped first")
OVER_BUDGET = 1.1


class Comparison:
    """What `compare` and `load_comparison` return.

    `agents` lists the agents' labels, and `envs` has each environment's `horizon` and its `optimal` and `random`
    scores by label. `reused` counts the runs that were found in the store, and `manifest` says what was asked for.
    """

    def __init__(self, store: Store, number: int | None = None, reused: int = 0) -> None:
        self.manifest, self.reused = store.manifest(number), reused
        self.envs: dict[str, dict[str, Any]] = {env["label"]: env for env in self.manifest["envs"]}
        self.agents: list[str] = list(dict.fromkeys(agent for _, agent, _ in self.manifest["pairings"]))
        self.runs: dict[tuple[str, str], dict[int, Run]] = {}
        for env, agent, key in self.manifest["pairings"]:
            stored = store.runs(key, self.manifest["last_run"])
            self.runs[env, agent] = {seed: stored.get(seed, NOT_RUN) for seed in self.manifest["seeds"]}

    def finished(self, env: str, agent: str) -> list[Run]:
        """An agent's runs on an environment, less those that failed."""
        return [run for run in self.runs.get((env, agent), {}).values() if run.error is None]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row a run: `env`, `agent`, `seed`, `steps`, `score`, `seconds` and the scoring `method`.

        A run that failed has no score, and says why in `error`.
        """
        rows = []
        for (env, agent), runs in self.runs.items():
            for seed, run in runs.items():
                steps, seconds, score = run.curve[-1] if run.curve else (0, np.nan, np.nan)
                rows.append((env, agent, seed, steps, score, seconds, run.details.get("method"), run.error))
        return pd.DataFrame(
            rows, columns=["env", "agent", "seed", "steps", "score", "seconds", "method", "error"]
        )

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row a checkpoint: `env`, `agent`, `seed`, `steps`, `seconds` and `score`.

        `gap` is the optimal policy's score less the agent's, where that is known.
        """
        rows = [
            (env, agent, seed, *point)
            for (env, agent), runs in self.runs.items()
            for seed, run in runs.items()
            for point in run.curve
        ]
        curves = pd.DataFrame(rows, columns=["env", "agent", "seed", "steps", "seconds", "score"])
        optimal = curves["env"].map({label: env["optimal"] for label, env in self.envs.items()})
        return curves.assign(gap=optimal.astype(float) - curves["score"])

    def summary(self) -> pd.DataFrame:
        """A row for each environment and agent: the mean score, its 95% t interval, and the cost."""
        rows = []
        for env, agent in self.runs:
            runs = self.finished(env, agent)
            ends = np.array([run.curve[-1] for run in runs], np.float64) if runs else np.full((1, 3), np.nan)
            (steps, seconds, score), reach = ends.mean(axis=0), statistics.mean_reach(ends)[2]
            method = runs[0].details["method"] if runs else "failed"
            optimal = self.envs[env]["optimal"]
            rows.append(
                (env, agent, score, score - reach, score + reach, optimal, len(runs), steps, seconds, method)
            )
        columns = ["env", "agent", "score", "low", "high", "optimal", "seeds", "steps", "seconds", "method"]
        return pd.DataFrame(rows, columns=columns).astype({"optimal": float})

    def normalised(self) -> dict[str, np.ndarray]:
        """A `(runs, tasks)` array for each agent, from 0 for the random policy to 1 for the optimal one.

        Where those aren't known, the lowest and highest score of any run stand in. Only the seeds that an
        agent finished on every environment count.
        """
        return {agent: table.to_numpy() for agent, table in self._normalised.items()}

    def aggregates(self) -> pd.DataFrame:
        """Each agent's IQM, mean, median and optimality gap of the normalised scores, with 95% intervals."""
        rows = [
            (agent, name, statistic(scores), *statistics.interval(scores, statistic))
            for agent, scores in self.normalised().items()
            for name, statistic in AGGREGATES.items()
        ]
        return pd.DataFrame(rows, columns=["agent", "statistic", "value", "low", "high"])

    @cached_property
    def tests(self) -> pd.DataFrame:
        """A paired test for every two agents, on each environment and over all, with Holm's correction."""
        return verdict.paired_tests(self._by_seed)

    def verdicts(self) -> dict[str, str]:
        """Who is ahead, in words: over all environments first, if there are several, and then on each."""
        by_env, none = dict(list(self.tests.groupby("env"))), self.tests[:0]
        return {env: verdict.in_words(table, by_env.get(env, none)) for env, table in self._by_seed.items()}

    def notes(self) -> list[str]:
        """What a reader of the results should know, such as runs that failed or too few seeds."""
        scores, budget, notes = self.scores, self.manifest["protocol"]["steps"], []
        if failed := scores["error"].count():
            notes.append(f"{failed} of {len(scores)} runs have no result, and are left out.")
        for agent, steps in scores.groupby("agent", sort=False)["steps"].max().items():
            if steps > OVER_BUDGET * budget:
                notes.append(f"{agent} took up to {steps:,} steps, where each agent was given {budget:,}.")
        notes += verdict.cautions(self._by_seed)
        return [
            *notes,
            *self.manifest["notes"],
            *(env["note"] for env in self.envs.values() if "note" in env),
        ]

    def plot(self, env: str | None = None, *, against: str = "steps", ax: Axes | None = None) -> Axes:
        """Draw one environment's learning curves, each a mean over seeds in its 95% interval.

        `env` is a label, and may be left out if there is only one. `against` is "steps" or "seconds". The curves
        go on the Matplotlib axes `ax`, or on a new pyplot figure, and the axes are returned.
        """
        env = one_of(
            "environment", next(iter(self.envs)) if env is None and len(self.envs) == 1 else env, self.envs
        )
        one_of("against", against, ["steps", "seconds"])
        if ax is None:
            ax = pyplot.figure(figsize=(4.6, 3.2), layout="constrained").add_subplot()
        lines = draw_curves(ax, self, env, against)
        ax.legend(lines.values(), lines.keys())
        return ax

    def save(self, folder: StrPath, *, export: bool = False) -> Path:
        """Write `report.html` and `scores.csv`, and return the report's path.

        `export` adds each figure as a PDF in `figures/`, and the table as `table.tex` and `table.md`.
        """
        return write_report(self, Path(folder), export)

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        scored = self.scores.dropna(subset="score")
        return {
            env: rows.pivot(index="seed", columns="agent", values="score")[rows["agent"].unique()]
            for env, rows in scored.groupby("env", sort=False)
        }

    @cached_property
    def _normalised(self) -> dict[str, pd.DataFrame]:
        scaled = {}
        for env, table in self._tables.items():
            low, high = self.envs[env]["random"], self.envs[env]["optimal"]
            if low is None or high is None or high - low < 1e-9:
                low, high = table.min(axis=None), table.max(axis=None)
            scaled[env] = (table - low) / (high - low) if high > low else table * 0 + 1
        everywhere = [
            agent for agent in self.agents if scaled and all(agent in table for table in scaled.values())
        ]
        tables = {
            agent: pd.DataFrame({env: table[agent] for env, table in scaled.items()}).dropna()
            for agent in everywhere
        }
        return {agent: table for agent, table in tables.items() if len(table)}

    @cached_property
    def _by_seed(self) -> dict[str, pd.DataFrame]:
        if len(self._tables) < 2 or not self._normalised:
            return self._tables
        overall = pd.DataFrame({agent: table.mean(axis=1) for agent, table in self._normalised.items()})
        return {verdict.OVERALL: overall, **self._tables}

    def __repr__(self) -> str:
        return self.summary().to_string(index=False)

    def _repr_html_(self) -> str:
        return self.summary().to_html(index=False)


def load_comparison(folder: StrPath, number: int | None = None) -> Comparison:
    """The latest comparison in a folder's store, or the one with this number, counted from 1."""
    if not holds_store(Path(folder)):
        raise FileNotFoundError(f"{folder} holds no comparison: it has no {FILE_NAME}")
    with open_store(Path(folder)) as store:
        return Comparison(store, None if number is None else count("number", number, 1))

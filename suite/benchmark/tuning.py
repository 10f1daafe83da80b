"""Searching agents' settings with Optuna, and scoring the winners on seeds that the search never saw."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import optuna

from gymloom.agents.tabular.schedules import Visits
from gymloom.benchmark.comparing import compare, read_seeds
from gymloom.benchmark.comparison import Comparison
from gymloom.benchmark.recipes import AgentRecipe, agent_recipe, recipes
from gymloom.benchmark.store import require_unclaimed
from gymloom.benchmark.workers import workers_kept
from gymloom.core.checks import count, one_of
from gymloom.core.extras import require_extra
from gymloom.core.files import StrPath, atomic_write
from gymloom.core.progress import progress
from gymloom.core.seeds import Seed, resolve_seed

Space = Callable[[Any], dict[str, Any]]

FIRST_SEARCH_SEED = 100_000


def _exploring(trial: Any) -> dict[str, Any]:
    return {"epsilon": trial.suggest_float("epsilon", 0.01, 0.6, log=True)}


def _stepping(trial: Any) -> dict[str, Any]:
    return {"learning_rate": Visits(trial.suggest_int("offset", 1, 500, log=True)), **_exploring(trial)}


def _tracing(trial: Any) -> dict[str, Any]:
    return {**_stepping(trial), "trace_decay": trial.suggest_float("trace_decay", 0.1, 0.95)}


def _planning(trial: Any) -> dict[str, Any]:
    return {"planning_steps": trial.suggest_int("planning_steps", 2, 50, log=True)}


def _network(trial: Any) -> dict[str, Any]:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 1e-4, 1e-1, log=True),
        "gamma": trial.suggest_categorical("gamma", [0.9, 0.95, 0.98, 0.99]),
    }


def _policy_gradient(trial: Any) -> dict[str, Any]:
    return {
        **_network(trial),
        "ent_coef": trial.suggest_float("ent_coef", 1e-4, 0.1, log=True),
        "gae_lambda": trial.suggest_float("gae_lambda", 0.3, 1.0),
    }


def _dqn(trial: Any) -> dict[str, Any]:
    return {
        **_network(trial),
        "target_update_interval": trial.suggest_int("target_update_interval", 20, 2000, log=True),
        "exploration_fraction": trial.suggest_float("exploration_fraction", 0.1, 0.9),
    }


SPACES: dict[str, Space] = {
    **dict.fromkeys(["q-learning", "sarsa", "expected-sarsa", "double-q", "monte-carlo"], _stepping),
    **dict.fromkeys(["sarsa-lambda", "q-lambda"], _tracing),
    **dict.fromkeys(["ppo", "maskable-ppo", "a2c"], _policy_gradient),
    "n-step-sarsa": lambda trial: {
        **_stepping(trial),
        "n_steps": trial.suggest_int("n_steps", 1, 16, log=True),
    },
    "dyna-q": lambda trial: {**_stepping(trial), **_planning(trial)},
    "prioritized-sweeping": lambda trial: {**_exploring(trial), **_planning(trial)},
    "posterior-sampling": lambda trial: {
        name: trial.suggest_float(name, 0.03, 10, log=True) for name in ("prior_strength", "reward_scale")
    },
    "dqn": _dqn,
}


@dataclass(frozen=True)
class Tuning:
    """What `tune` returns.

    `best` has each agent's winning settings by label, `trials` a row for every try, and `comparison` the scores
    of the defaults and the winners on fresh seeds.
    """

    best: dict[str, dict[str, Any]]
    trials: pd.DataFrame
    comparison: Comparison


def tune(
    envs: Any,
    agents: Any,
    *,
    trials: int = 20,
    steps: int = 20_000,
    search_seeds: int = 3,
    seeds: int | Iterable[int] = 10,
    spaces: dict[str, Space] | None = None,
    out: StrPath | None = None,
    seed: Seed = 0,
    progress_bar: bool = False,
    **options: Any,
) -> Tuning:
    """Give each agent `trials` tries of `search_seeds` runs, then compare its best with its defaults.

    The first try is the defaults. A setting given with an agent stays fixed. `spaces` maps an agent's label to
    a function from an Optuna trial to settings, and `seed` fixes the search. The last comparison is on `seeds`.
    `out` receives it, `best.json` and the search's runs, from which a stopped search goes on. `options` go
    to `compare`. This needs the `tune` extra.
    """
    require_extra("tune", "Tuning")
    given: list[AgentRecipe] = recipes(agents, agent_recipe, "agent")
    for label in spaces or {}:
        one_of("agent in spaces", label, [agent.label for agent in given])
    searched = {agent.label: _space(agent, spaces or {}) for agent in given}
    trials, seeds, seed = count("trials", trials, 1), read_seeds(seeds), resolve_seed(seed)
    on_seeds = range(FIRST_SEARCH_SEED, FIRST_SEARCH_SEED + count("search_seeds", search_seeds, 1))
    if any(one in on_seeds for one in seeds):
        raise ValueError(f"the search uses the seeds from {FIRST_SEARCH_SEED:,} on; give seeds below that")
    require_unclaimed(folder := None if out is None else Path(out))

    briefly: dict[str, Any] = options | {
        "points": 1,
        "report": False,
        "rerun": (),
        "out": folder and folder / "search",
    }
    with workers_kept():
        trial = partial(compare, envs, steps=steps, seeds=on_seeds, **briefly)
        table = _search(trial, given, searched, trials, seed, progress_bar)
        ranked = table.sort_values("score", ascending=False, kind="stable").drop_duplicates("agent")
        best = dict(zip(ranked["agent"], ranked["settings"], strict=True))
        if folder is not None:
            with atomic_write(folder / "best.json") as file:
                file.write(json.dumps(best, indent=2, default=repr).encode())
        finalists = {}
        for agent in given:
            finalists[agent.label] = agent.source, agent.settings
            finalists[f"{agent.label} tuned"] = agent.source, best[agent.label]
        comparison = compare(
            envs, finalists, steps=steps, seeds=seeds, out=out, progress_bar=progress_bar, **options
        )
    return Tuning(best, table, comparison)


def _search(
    trial: Callable[[Any], Comparison],
    agents: list[AgentRecipe],
    spaces: dict[str, Space],
    n_trials: int,
    seed: int,
    progress_bar: bool,
) -> pd.DataFrame:
    sampler = partial(
        optuna.samplers.TPESampler, seed=seed % 2**32, n_startup_trials=min(10, 2 + n_trials // 4)
    )
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    rows, scale = [], None
    try:
        studies = {label: optuna.create_study(direction="maximize", sampler=sampler()) for label in spaces}
        with progress("tuning", n_trials, show=progress_bar) as report:
            for number in range(n_trials):
                asked = {label: study.ask() for label, study in studies.items() if number}
                tried = {
                    a.label: (spaces[a.label](asked[a.label]) if number else {}) | a.settings for a in agents
                }
                result = trial({agent.label: (agent.source, tried[agent.label]) for agent in agents})
                scale = scale or _scales(result)
                for label, settings in tried.items():
                    own = result.scores[result.scores["agent"] == label]
                    score = (own["score"] / own["env"].map(scale)).mean(skipna=False)
                    rows.append((label, number, score, settings))
                    if number:
                        studies[label].tell(asked[label], -np.inf if np.isnan(score) else score)
                report(number + 1)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return pd.DataFrame(rows, columns=["agent", "trial", "score", "settings"])


def _space(agent: AgentRecipe, spaces: dict[str, Space]) -> Space:
    if agent.label in spaces:
        return spaces[agent.label]
    if isinstance(agent.source, str) and agent.source in SPACES:
        return SPACES[agent.source]
    if agent.family == "tabular":
        return _stepping
    raise ValueError(f"{agent.label} has no settings to search; from Python, give tune a function in spaces=")


def _scales(first: Comparison) -> dict[str, float]:
    """What makes environments comparable. It is fixed by the first trial, so that later ones can't move it."""
    sizes = first.scores["score"].abs().groupby(first.scores["env"]).max().fillna(1)
    known = {
        label: env["optimal"] - env["random"]
        for label, env in first.envs.items()
        if env["random"] is not None and env["optimal"] - env["random"] > 1e-9
    }
    return {label: known.get(label) or sizes[label] or 1 for label in first.envs}

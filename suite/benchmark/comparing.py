"""`compare`: check everything, run what the store lacks, and write the report."""

import secrets
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from gymloom.benchmark.comparison import Comparison
from gymloom.benchmark.fingerprint import fingerprint, library_versions
from gymloom.benchmark.recipes import agent_recipe, env_recipe, recipes, usual_agents
from gymloom.benchmark.references import describe
from gymloom.benchmark.runs import Pairing, Protocol, is_batchable, run_safely
from gymloom.benchmark.store import FILE_NAME, open_store
from gymloom.benchmark.workers import Results, Task, on_cluster, on_processes
from gymloom.core.checks import count, n_workers, one_of
from gymloom.core.extras import has_extra, install_hint
from gymloom.core.files import StrPath
from gymloom.core.progress import progress
from gymloom.envs.finite.trust import trusted_tasks

MAX_RUNS = 10**6
# A batch is stored when it ends, so it is kept to a few seconds' work and a modest size.
BATCH_STEPS, BATCH_PAIRS = 5e8, 2e7


class _Unsuited(ValueError):
    """An agent that can't work with an environment."""


class _Plan(NamedTuple):
    pairing: Pairing
    key: str
    batch_size: int  # 0 unless the runs are compiled
    instant: bool  # nothing to train and an exact score: not worth a worker


def compare(
    envs: Any,
    agents: Any = None,
    *,
    steps: int = 20_000,
    seeds: int | Iterable[int] = 5,
    out: StrPath | None = None,
    n_jobs: int = -1,
    horizon: int | None = None,
    episodes: int = 50,
    points: int = 20,
    rerun: Iterable[str] = (),
    scheduler: str | None = None,
    progress_bar: bool = False,
    report: bool = True,
    command: str | None = None,
) -> Comparison:
    """Train each agent on each environment with each seed, and score the greedy policies.

    `envs` and `agents` are lists, or dicts by label. An environment is an id, `(id, arguments)`, a layout file
    or a factory. An agent is a name, `(name, settings)` or a `factory(env, seed)`; by default each environment
    gets its usual ones. `seeds` is a number of seeds or the seeds themselves.

    A score is the undiscounted return within `horizon`: exact where it can be, or else the mean of `episodes`.
    `out` receives `report.html`, `scores.csv` and a store, from which a later call reuses finished runs, except
    those of the agents or environments labelled in `rerun`. `scheduler` is the address of a Dask scheduler.
    `report=False` writes only the store. `command` is shown in the report as the way to repeat it.
    """
    protocol = Protocol(
        count("steps", steps, 1),
        None if horizon is None else count("horizon", horizon, 1),
        count("episodes", episodes, 1),
        count("points", points, 1, 10_000),
    )
    seeds, n_jobs, folder = _seeds(seeds), n_workers(n_jobs), None if out is None else Path(out)
    env_recipes = recipes(envs, env_recipe, "environment")
    given = None if agents is None else recipes(agents, agent_recipe, "agent")
    pairings = [
        Pairing(env, agent, protocol)
        for env in env_recipes
        for agent in given or map(agent_recipe, usual_agents(env))
    ]
    if len(pairings) * len(seeds) > MAX_RUNS:
        raise ValueError(f"that is {len(pairings) * len(seeds):,} runs; the limit is {MAX_RUNS:,}")
    labels = dict.fromkeys(recipe.label for pairing in pairings for recipe in (pairing.agent, pairing.env))
    again = {
        one_of("label to rerun", name, labels) for name in ([rerun] if isinstance(rerun, str) else rerun)
    }
    plans, notes = _plans(pairings, seeds[0], chosen=given is not None)
    manifest = {
        "envs": [describe(env, protocol) for env in env_recipes],
        "pairings": [[plan.pairing.env.label, plan.pairing.agent.label, plan.key] for plan in plans],
        "seeds": seeds,
        "protocol": vars(protocol),
        "notes": notes,
        "command": command or " ".join(["python", Path(sys.argv[0]).name, *sys.argv[1:]]),
        "versions": library_versions(),
        "began": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    _claim(folder)

    with open_store(folder) as store:
        number = store.begin_comparison(manifest)
        missing: dict[str, tuple[_Plan, list[int]]] = {}  # by key, so that twins are run once
        for plan in plans:
            redo = {plan.pairing.env.label, plan.pairing.agent.label} & again
            done = (
                set() if redo else {seed for seed, run in store.runs(plan.key).items() if run.error is None}
            )
            if redo or plan.key not in missing:
                missing[plan.key] = plan, [seed for seed in seeds if seed not in done]
        keys = {id(plan.pairing): key for key, (plan, _) in missing.items()}
        n_missing, n_done = sum(len(wanted) for _, wanted in missing.values()), 0
        with progress(f"{n_missing} runs", n_missing, show=progress_bar and n_missing > 0) as show:
            for task, runs in _run(list(missing.values()), n_jobs, scheduler):
                store.add_runs(keys[id(task.pairing)], zip(task.seeds, runs, strict=True))
                show(n_done := n_done + len(runs))
        store.end_comparison(number)
        result = Comparison(store, number, reused=len(missing) * len(seeds) - n_missing)
    if folder is not None and report:
        result.save(folder)
    return result


def _seeds(given: int | Iterable[int]) -> list[int]:
    if not isinstance(given, Iterable):
        return list(range(count("seeds", given, 1, MAX_RUNS)))
    seeds = [count("a seed", seed, 0, 2**32 - 1) for seed in given]
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError("seeds must be a count, or one or more different seeds")
    return seeds


def _plans(pairings: list[Pairing], seed: int, chosen: bool) -> tuple[list[_Plan], list[str]]:
    """The plans, and notes for the report. A usual agent that doesn't suit is left out; a chosen one is refused."""
    plans, notes = [], []
    for pairing in pairings:
        try:
            plans.append(_plan(pairing, seed))
        except _Unsuited as error:
            if chosen:
                raise
            notes.append(str(error))
    if not plans:
        raise ValueError(notes[0])
    if not chosen and not has_extra("deep"):
        notes.append(f"To add Stable-Baselines3's PPO and DQN, {install_hint('deep')}.")
    return plans, notes


def _plan(pairing: Pairing, seed: int) -> _Plan:
    """Build the pair once, so that a mistake is refused before any run starts."""
    env_parts, agent_parts = (list(vars(recipe).values())[1:] for recipe in (pairing.env, pairing.agent))
    key = fingerprint(env_parts, agent_parts, pairing.protocol) or f"once-{secrets.token_hex(16)}"
    env = pairing.make_env()
    try:
        agent = pairing.agent.make(env, seed)
        batched = is_batchable(agent)
        if batched:
            agent.learn(0)
    except (ValueError, TypeError, AssertionError) as error:  # Stable-Baselines3 asserts
        raise _Unsuited(f"{pairing.agent.label} can't run on {pairing.env.label}: {error}") from error
    instant = pairing.agent.family == "fixed" and trusted_tasks(env) is not None
    env.close()
    if not batched:
        return _Plan(pairing, key, 0, instant)
    size = min(BATCH_STEPS / pairing.protocol.steps, BATCH_PAIRS / (agent.n_states * agent.n_actions), 512)
    return _Plan(pairing, key, max(1, int(size)), False)


def _claim(folder: Path | None) -> None:
    if folder is None:
        return
    for name in ("report.html", "scores.csv"):
        if (folder / name).exists() and not (folder / FILE_NAME).exists():
            raise FileExistsError(
                f"{folder / name} isn't from a comparison, and would be overwritten; choose another folder"
            )
    folder.mkdir(parents=True, exist_ok=True)


def _tasks(plan: _Plan, seeds: list[int], size: int) -> Iterator[Task]:
    for first in range(0, len(seeds), size):
        yield Task(plan.pairing, seeds[first : first + size], plan.batch_size > 0)


def _run(missing: list[tuple[_Plan, list[int]]], n_jobs: int, scheduler: str | None) -> Results:
    """Compiled runs use this process's threads, which spares the workers' start; the rest go to workers."""
    elsewhere: list[Task] = []
    for plan, seeds in missing:
        if plan.instant:
            here = _tasks(plan, seeds, MAX_RUNS)
        elif scheduler is None and plan.batch_size:
            here = _tasks(plan, seeds, max(plan.batch_size // (4 * n_jobs) * 4 * n_jobs, n_jobs))
        elif scheduler is None and n_jobs == 1:
            here = _tasks(plan, seeds, 1)
        else:
            elsewhere += _tasks(plan, seeds, min(plan.batch_size, 32) or 1)
            continue
        for task in here:
            yield task, run_safely(*task, n_jobs)
    if elsewhere:
        yield from on_processes(elsewhere, n_jobs) if scheduler is None else on_cluster(elsewhere, scheduler)

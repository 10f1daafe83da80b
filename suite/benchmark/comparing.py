"""`compare`: check everything, run what the store lacks, and write the report."""

import shlex
import sys
from collections.abc import Generator, Iterable
from contextlib import closing
from datetime import UTC, datetime
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from gymloom.benchmark.fingerprint import library_versions
from gymloom.benchmark.plans import MAX_RUNS, Plan, find_missing, make_plans, try_out
from gymloom.benchmark.recipes import agent_recipe, env_recipe, recipes
from gymloom.benchmark.runs import Protocol, Run, run_safely
from gymloom.benchmark.shipping import Parcel, run_on_cluster, run_on_process
from gymloom.benchmark.store import holds_store, open_store, require_unclaimed
from gymloom.benchmark.workers import on_cluster, on_processes, workers_kept
from gymloom.core.checks import count, n_workers, one_of
from gymloom.core.extras import has_extra, install_hint
from gymloom.core.files import StrPath
from gymloom.core.progress import progress
from gymloom.core.seeds import resolve_seed
lazy from gymloom.benchmark.comparison import Comparison

LARGEST_SEED = 2**32 - 1  # an agent may hand its seed to a library that takes no more
CLUSTER_BATCH = 32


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

    `envs` and `agents` are each one, a list, or a dict by label. An environment is an id, a class, a factory, a
    `FiniteMDP` or a layout file, alone or as `(environment, arguments)`. An agent is a name or a
    `factory(env, seed)`, alone or as `(agent, settings)`; by default each environment gets its usual ones.
    `seeds` is a number of seeds or the seeds themselves.

    A score is the undiscounted return within `horizon`: exact where it can be, or else the mean of `episodes`.
    It is taken `points` times along each run of `steps` steps. The runs are spread over `n_jobs` cores, or over
    the Dask cluster whose address is `scheduler`.

    `out` receives `report.html`, `scores.csv` and a store, from which a later call reuses finished runs, except
    those of the agents or environments labelled in `rerun`. `report=False` writes only the store. `command` is
    shown in the report as the way to repeat it.
    """
    protocol = Protocol(
        count("steps", steps, 1),
        None if horizon is None else count("horizon", horizon, 1),
        count("episodes", episodes, 1),
        count("points", points, 1, 10_000),
    )
    seeds, n_jobs, folder = read_seeds(seeds), n_workers(n_jobs), None if out is None else Path(out)
    require_unclaimed(folder)
    given = None if agents is None else recipes(agents, agent_recipe, "agent")
    plans, descriptions = make_plans(recipes(envs, env_recipe, "environment"), given, protocol, len(seeds))
    labels = dict.fromkeys(
        recipe.label for plan in plans for recipe in (plan.pairing.agent, plan.pairing.env)
    )
    again = {
        one_of("label to rerun", name, labels) for name in ([rerun] if isinstance(rerun, str) else rerun)
    }
    with open_store(folder if holds_store(folder) else None) as store:
        find_missing(plans, store, seeds, again)

    with workers_kept():
        # The tables' and figures' libraries take a second to load, which can pass while the workers start.
        module = "comparison" if folder is None else "report.writing"
        n_local = n_jobs if n_jobs > 1 and scheduler is None else 0
        try_out(plans, n_local, meanwhile=lambda: import_module(f"{__package__}.{module}"))
        plans, notes = _suited(plans, chosen=given is not None)
        manifest = {
            "envs": descriptions,
            "pairings": [[plan.pairing.env.label, plan.pairing.agent.label, plan.key] for plan in plans],
            "seeds": seeds,
            "protocol": vars(protocol),
            "notes": notes,
            "command": command or _script(),
            "versions": library_versions(),
            "began": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        # Twins under two labels are run once.
        distinct = list(
            {plan.key: plan for plan in sorted(plans, key=lambda plan: len(plan.missing))}.values()
        )
        n_missing, n_done = sum(len(plan.missing) for plan in distinct), 0
        with open_store(folder, create=True) as store:
            number = store.begin_comparison(manifest)
            with (
                progress(f"{n_missing:,} runs", n_missing, show=progress_bar and n_missing > 0) as show,
                closing(_run(distinct, n_jobs, scheduler)) as finished,
            ):
                for plan, some_seeds, runs in finished:
                    for run in runs:
                        plan.files = run.details.get("files", {}) | plan.files
                        run.details |= {"files": plan.files} if plan.files else {}
                    store.add_runs(plan.key, zip(some_seeds, runs, strict=True))
                    show(n_done := n_done + len(runs))
            store.end_comparison(number)

            result = Comparison(store, number, reused=len(distinct) * len(seeds) - n_missing)
    if folder is not None and report:
        result.save(folder)
    return result


def read_seeds(given: int | Iterable[int]) -> list[int]:
    if not isinstance(given, Iterable) or isinstance(given, str):
        return list(range(count("seeds", given, 1, MAX_RUNS)))
    seeds = [
        count("a seed", resolve_seed(seed, "a seed"), 0, LARGEST_SEED) for seed in islice(given, MAX_RUNS + 1)
    ]
    if not 0 < len(set(seeds)) == len(seeds) <= MAX_RUNS:
        raise ValueError(f"seeds must be a count, or from 1 to {MAX_RUNS:,} different seeds")
    return seeds


def _script() -> str | None:
    """The command that ran the calling script. A notebook has none."""
    path = getattr(sys.modules.get("__main__"), "__file__", None)
    return None if path is None or "ipykernel" in sys.modules else shlex.join(["python", *sys.orig_argv[1:]])


def _suited(plans: list[Plan], chosen: bool) -> tuple[list[Plan], list[str]]:
    """The plans, and notes for the report. A usual agent that doesn't suit is left out; a chosen one is refused."""
    notes = [plan.refusal for plan in plans if plan.refusal]
    if notes and (chosen or len(notes) == len(plans)):
        raise ValueError(notes[0])
    if not chosen and not has_extra("deep"):
        notes.append(f"To add Stable-Baselines3's PPO and DQN, {install_hint('deep')}.")
    return [plan for plan in plans if not plan.refusal], notes


def _run(
    plans: list[Plan], n_jobs: int, scheduler: str | None
) -> Generator[tuple[Plan, list[int], list[Run]]]:
    """Compiled runs use this process's threads, which spares the workers' start; the rest go to workers."""
    here: list[tuple[Plan, list[int]]] = []
    away: list[tuple[Plan, list[int]]] = []
    calls = []
    for plan in plans:
        if plan.instant:
            here += _split(plan, MAX_RUNS)
        elif scheduler is None and plan.batch_size:
            here += _split(plan, max(plan.batch_size // (4 * n_jobs) * 4 * n_jobs, n_jobs))
        elif scheduler is None and n_jobs == 1:
            here += _split(plan, 1)
        elif tasks := _split(plan, min(plan.batch_size, CLUSTER_BATCH) or 1):
            parcel = Parcel.of(plan.pairing, far=scheduler is not None)
            calls += [(parcel, seeds, plan.batch_size > 0) for _, seeds in tasks]
            away += tasks
    for plan, seeds in here:
        yield plan, seeds, run_safely(plan.pairing, seeds, plan.batch_size > 0, n_jobs)
    if not away:
        return
    with closing(
        on_processes(run_on_process, calls, n_jobs)
        if scheduler is None
        else on_cluster(run_on_cluster, calls, scheduler)
    ) as answers:
        for place, runs in answers:
            plan, seeds = away[place]
            yield plan, seeds, runs or [Run(error="the run killed its worker process") for _ in seeds]


def _split(plan: Plan, size: int) -> list[tuple[Plan, list[int]]]:
    return [(plan, plan.missing[first : first + size]) for first in range(0, len(plan.missing), size)]

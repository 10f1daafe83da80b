"""`gymloom compare`, `report` and `tune`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from gymloom.cli.options import Arguments, assignments, whole_number, with_settings
from gymloom.cli.printing import print_table
from gymloom.core.text import one_line
lazy from gymloom.benchmark import comparing, tuning
lazy from gymloom.benchmark.comparison import load_comparison
lazy from gymloom.benchmark.experiment import read_experiment, suite_names
lazy from gymloom.benchmark.plans import MAX_RUNS
lazy from gymloom.benchmark.recipes import env_recipe, usual_agents
lazy from gymloom.benchmark.report.tables import readable
lazy from gymloom.core.checks import count

MAIN_JOB = ["gymloom/GridWorld-v0", "FrozenLake-v1"]

Envs = Annotated[
    list[str] | None,
    Argument(
        metavar="[ENV]...",
        help="Gymnasium ids, file.py:Class or layout files; or one experiment.toml, or a suite's name.",
    ),
]
Agents = Annotated[
    list[str] | None, Option("--agent", metavar="NAME", help="An agent, or file.py:Name. Repeat it.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="[AGENT.]KEY=VALUE", help="A setting for one agent, or for each that has it."),
]
Steps = Annotated[int | None, Option(metavar="N", parser=whole_number, help="Steps a run.  [default: 20000]")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The folder for the report and the store of runs.")]
Horizon = Annotated[int | None, Option(metavar="N", help="Score the return within this many steps.")]
Episodes = Annotated[int | None, Option(metavar="N", help="Episodes behind a score that isn't exact.")]
Jobs = Annotated[int, Option("--jobs", metavar="N", help="Cores to use; -1 for all.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")]
Export = Annotated[bool, Option("--export", help="Also write PDF figures, and LaTeX and Markdown tables.")]


def compare(
    envs: Envs = None,
    agents: Agents = None,
    steps: Steps = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Runs of each agent.  [default: 5]")] = None,
    out: Out = None,
    settings: Settings = None,
    arguments: Arguments = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="The first seed.")] = 0,
    horizon: Horizon = None,
    episodes: Episodes = None,
    rerun: Annotated[
        list[str] | None, Option(metavar="NAME", help="Redo an agent's or environment's runs.")
    ] = None,
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
    export: Export = False,
) -> None:
    """Compare agents over seeds, and write a report. Finished runs in DIR are reused."""
    given = {"steps": steps, "seeds": seeds, "out": out, "horizon": horizon, "episodes": episodes}
    job = {"seeds": 5, "out": "runs/compare", **_job(envs, agents, settings, arguments, given)}
    if not isinstance(job["seeds"], list):
        job["seeds"] = range(seed, seed + count("seeds", job["seeds"], 1, MAX_RUNS))
    with _resumable(job["out"]):
        result = comparing.compare(
            **job,
            n_jobs=n_jobs,
            rerun=rerun or (),
            scheduler=scheduler,
            progress_bar=True,
            report=False,
            command=_command(),
        )
    if result.reused:
        print(f"Reused {result.reused} of {len(result.scores)} runs.\n")
    _show(result, Path(job["out"]), export)


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `gymloom compare` wrote.")],
    number: Annotated[
        int | None, Option(metavar="N", min=1, help="An earlier comparison, counted from 1.")
    ] = None,
    export: Export = False,
) -> None:
    """Redraw a report from its stored runs."""
    _show(load_comparison(folder, number), folder, export)


def tune(
    envs: Envs = None,
    agents: Agents = None,
    trials: Annotated[int, Option(metavar="N", help="Settings to try for each agent.")] = 20,
    steps: Steps = None,
    search_seeds: Annotated[int, Option(metavar="N", help="Runs of each trial.")] = 3,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Fresh runs of each winner.  [default: 10]")
    ] = None,
    out: Out = None,
    settings: Settings = None,
    arguments: Arguments = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Fixes the search.")] = 0,
    horizon: Horizon = None,
    episodes: Episodes = None,
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
    export: Export = False,
) -> None:
    """Search for good settings. The winners are scored on fresh seeds."""
    given = {"steps": steps, "seeds": seeds, "out": out, "horizon": horizon, "episodes": episodes}
    job = {"out": "runs/tune", **_job(envs, agents, settings, arguments, given, ["q-learning"])}
    with _resumable(job["out"]):
        tuned = tuning.tune(
            **job,
            trials=trials,
            search_seeds=search_seeds,
            seed=seed,
            n_jobs=n_jobs,
            scheduler=scheduler,
            progress_bar=True,
            report=False,
            command=_command(),
        )
    for label, best in tuned.best.items():
        options = [f"--set {shlex.quote(f'{key}={value!r}')}" for key, value in best.items()]
        print(one_line(f"Best for {label}: {' '.join(options) or 'its defaults'}"))
    print()
    _show(tuned.comparison, Path(job["out"]), export)


@contextmanager
def _resumable(folder: Path | str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(
            one_line(f"Stopped. Finished runs are kept in {folder}; run it again to go on."), file=sys.stderr
        )
        raise


def _command() -> str:
    return shlex.join(["gymloom", *sys.argv[1:]])


def _job(
    envs: list[str] | None,
    agents: list[str] | None,
    settings: list[str] | None,
    arguments: list[str] | None,
    given: dict[str, Any],
    default_agents: list[str] | None = None,
) -> dict[str, Any]:
    """The arguments for `compare`: an experiment's, if one is named, overridden by the options."""
    names, values = envs or MAIN_JOB, assignments(arguments)
    if any(name.lower().endswith(".toml") or name in suite_names() for name in names):
        if len(names) > 1 or values:
            raise ValueError(
                "an experiment gives its own environments, so it takes no other ENV and no --env"
            )
        job = read_experiment(names[0])
    else:
        job = {"envs": [(name, values) for name in names]}
    if not agents and "agents" not in job:
        first = job["envs"][0] if isinstance(job["envs"], list) else next(iter(job["envs"].values()))
        agents = default_agents or (usual_agents(env_recipe(first)) if settings else None)
    if agents:
        job["agents"] = with_settings([(name, {}) for name in agents], assignments(settings))
    elif settings:
        changed = with_settings(list(job["agents"].values()), assignments(settings))
        for (label, (_, before)), (_, after) in zip(job["agents"].items(), changed, strict=True):
            if stale := [key for key in before if before[key] != after[key] and f"{key}=" in label]:
                raise ValueError(f"--set would change the {stale[0]} of {label}; change it in the experiment")
        job["agents"] = dict(zip(job["agents"], changed, strict=True))
    return job | {key: value for key, value in given.items() if value is not None}


def _show(result: Any, folder: Path, export: bool) -> None:
    path, table, verdicts = result.save(folder, export=export), readable(result), result.verdicts()
    for env, rows in table.groupby("environment", sort=False):
        optimal = rows["optimal"].iloc[0]
        rows = rows.drop(columns=["environment", "optimal"])
        print_table(
            list(rows),
            rows.to_numpy().tolist(),
            1,
            env if optimal == "–" else f"{env} ({result.envs[env]['optimal_name']}: {optimal})",
        )
    failures = result.scores.dropna(subset="error").drop_duplicates(["env", "agent", "error"])
    lines = [
        f"{env[0].upper() + env[1:] if env not in result.envs else env}: {words}"
        for env, words in verdicts.items()
    ]
    lines += [
        *result.notes(),
        *(f"{run.agent} on {run.env}, seed {run.seed}: {run.error}" for run in failures.itertuples()),
    ]
    print(*map(one_line, lines), f"\nReport: {path}", sep="\n")
    if len(failures):
        raise Exit(1)

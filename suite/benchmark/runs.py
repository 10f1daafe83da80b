"""Training one agent on one environment, and taking its curve from inside the run."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from gymloom.agents.tabular.agent import TabularAgent
from gymloom.agents.tabular.training import learn_all
from gymloom.benchmark.opened import files_read
from gymloom.benchmark.recipes import AgentRecipe, Env, EnvRecipe
from gymloom.benchmark.scoring import Scorer
from gymloom.benchmark.user_code import place_of
from gymloom.envs.finite.trust import StepCounter
lazy from gymloom.learners.continual.metrics import continual_metrics

SECONDS_A_STEP = 1e-8  # a first guess, until a stretch has been timed
WORTH_THREADS = 0.01  # seconds of work
POLL_STEPS = 256

Poll = Callable[[], None]  # called now and then, to end a run by raising


@dataclass(frozen=True)
class Protocol:
    """What all the runs of a comparison share."""

    steps: int
    horizon: int | None
    episodes: int
    points: int


@dataclass(frozen=True)
class Pairing:
    env: EnvRecipe
    agent: AgentRecipe
    protocol: Protocol

    @property
    def is_built_in(self) -> bool:
        return self.env.is_built_in and isinstance(self.agent.source, str)

    def make_env(self) -> Any:
        return self.env.make(self.agent.family == "tabular")

    def make_scorer(self) -> Scorer:
        return Scorer(self.make_env(), self.protocol.horizon, self.protocol.episodes)


@dataclass
class Run:
    """`curve` has rows of (steps, seconds, score); its last is the result. A run that failed has an `error`."""

    curve: list[tuple[int, float, float]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


def _mark(run: Run, scorer: Scorer, agent: Any, seed: int, steps: int, seconds: float, final: bool) -> None:
    score, details = scorer.score(agent, seed, final=final)
    run.curve.append((steps, seconds, score))
    if (by_task := details.pop("by_task", None)) is not None:
        if steps == 0 and not final:
            run.details["untrained"] = by_task
        elif final or steps in scorer.task_ends():
            run.details.setdefault("accuracy_matrix", []).append(by_task)
        if final:
            _add_metrics(run.details, 1 + sum(end < steps for end in scorer.task_ends()))
    run.details |= details


def _add_metrics(details: dict[str, Any], n: int) -> None:
    """Over the n tasks that the run reached, if it was seen at the end of each."""
    matrix, untrained = details.pop("accuracy_matrix"), details.pop("untrained", None)
    if len(matrix) == n:
        details["accuracy_matrix"] = matrix
        details["metrics"] = continual_metrics([row[:n] for row in matrix], untrained and untrained[:n])


def _checkpoints(protocol: Protocol, scorer: Scorer) -> list[int]:
    """The steps, after the first and before the last, at which a run is scored."""
    spacing = -(-protocol.steps // protocol.points)
    return sorted(
        {*range(spacing, protocol.steps, spacing), *(s for s in scorer.task_ends() if s < protocol.steps)}
    )


def _run_batch(pairing: Pairing, seeds: list[int], scorer: Scorer, n_jobs: int, poll: Poll) -> list[Run]:
    """Compiled agents, together through `learn_all`. Each gets its share of the time."""
    env, steps = pairing.make_env(), pairing.protocol.steps
    agents, runs = [pairing.agent.make(env, seed) for seed in seeds], [Run() for _ in seeds]
    done, seconds, pace = 0, 0.0, SECONDS_A_STEP
    for stop in [0, *_checkpoints(pairing.protocol, scorer), steps]:
        poll()
        if stretch := stop - done:
            threads = min(n_jobs, len(agents)) if pace * stretch * len(agents) > WORTH_THREADS else 1
            began = time.perf_counter()
            learn_all(agents, stretch, n_jobs=threads)
            pace = (time.perf_counter() - began) * threads / (stretch * len(agents))
            done, seconds = stop, seconds + pace * stretch
        for run, agent, seed in zip(runs, agents, seeds, strict=True):
            _mark(run, scorer, agent, seed, done, seconds, done == steps)
    env.close()
    return runs


def _run_alone(pairing: Pairing, seed: int, scorer: Scorer, made: Env, poll: Poll) -> Run:
    """Any agent. `learn` is called once, with the whole budget, and the clock stops while it is scored."""
    steps, checkpoints, run = pairing.protocol.steps, set(_checkpoints(pairing.protocol, scorer)), Run()
    env = StepCounter(made)
    env.reset(seed=seed)
    env.action_space.seed(seed)
    agent = pairing.agent.make(env, seed)
    if pairing.agent.family in ("tabular", "deep"):  # someone else's may not predict before it has learned
        _mark(run, scorer, agent, seed, 0, 0.0, False)
    began = time.perf_counter()

    def on_step(count: int) -> None:
        nonlocal began
        if count % POLL_STEPS == 0:
            poll()
        if count in checkpoints and count == env.steps:  # a planner's copies of `env` call this too
            checkpoints.remove(count)
            seconds = time.perf_counter() - began
            _mark(run, scorer, agent, seed, count, seconds, False)
            began = time.perf_counter() - seconds

    env.steps, env.on_step = 0, on_step
    agent.learn(steps)
    seconds = time.perf_counter() - began
    env.on_step = None  # or the cycle would keep each run's agent, replay buffer and all
    _mark(run, scorer, agent, seed, env.steps or int(getattr(agent, "num_timesteps", 0)), seconds, True)
    return run


def is_batchable(agent: Any) -> bool:
    return isinstance(agent, TabularAgent) and agent.compiled and type(agent).learn is TabularAgent.learn


def run_safely(
    pairing: Pairing, seeds: list[int], batched: bool, n_jobs: int = 1, poll: Poll = lambda: None
) -> list[Run]:
    """An exception fails these runs and no others. Several that aren't `batched` share one environment."""
    try:
        with files_read(not pairing.is_built_in) as files, closing(pairing.make_scorer()) as scorer:
            if batched:
                runs = _run_batch(pairing, seeds, scorer, n_jobs, poll)
            else:
                with closing(pairing.make_env()) as env:
                    runs = [_run_alone(pairing, seed, scorer, env, poll) for seed in seeds]
    except (Exception, SystemExit) as error:
        return failed(error, seeds)
    for run in runs if files else []:
        run.details["files"] = files
    return runs


def failed(error: BaseException, seeds: list[int]) -> list[Run]:
    message = f"{type(error).__name__}: {error}{place_of(error)}"
    return [Run(error=message.encode(errors="replace").decode()) for _ in seeds]  # SQLite takes no surrogates

"""Running agents: alone or many at once, in slices short enough for Ctrl-C and a progress bar."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
lazy from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import gymnasium as gym

from gymloom.agents.tabular.kernel import _loops
from gymloom.agents.tabular.kernel._stepping import Stepper
from gymloom.agents.tabular.kernel.tables import Rule
from gymloom.core.checks import LARGEST_COUNT, count, n_workers
from gymloom.core.progress import progress
from gymloom.envs.finite.mdp import FiniteMDP
from gymloom.envs.finite.trust import is_stream, is_watched, step_limit, stream_options, trusted_tasks
lazy from gymloom.agents.tabular.agent import TabularAgent

SLICE_SECONDS = 0.02
REPORT_SECONDS = 0.1
FIRST_SLICE = 256  # steps, unless a rule plans: then one step may be long


def learn_all[AgentT: TabularAgent](
    agents: Iterable[AgentT],
    steps: int | None = None,
    *,
    episodes: int | None = None,
    n_jobs: int = 1,
    callback: Callable[[AgentT], object] | None = None,
    callback_every: int = 1000,
    progress_bar: bool = False,
) -> list[AgentT]:
    """Call `learn` on each agent, only faster. Each learns bit for bit what it would alone.

    Compiled agents are interleaved and spread over `n_jobs` threads (-1 for every core). The others run one
    after another, so they may share an environment. `callback` is called in the calling thread.
    """
    agents = list(agents)
    if steps is None and episodes is None:
        raise TypeError("say how long to learn, with steps or episodes=")
    n_steps = LARGEST_COUNT if steps is None else count("steps", steps)
    n_episodes = LARGEST_COUNT if episodes is None else count("episodes", episodes)
    every = LARGEST_COUNT if callback is None else count("callback_every", callback_every, 1)
    n_jobs = n_workers(n_jobs)

    with _claimed(agents):
        worlds = {key: _World(env) for key, env in {id(agent.env): agent.env for agent in agents}.items()}
        jobs = [_Job(agent, worlds[id(agent.env)], n_steps, n_episodes) for agent in agents]
        description = type(agents[0]).__name__ if len(agents) == 1 else f"{len(agents)} agents"
        with progress(description, 1, show=progress_bar) as show:
            due = 0.0

            def report() -> None:
                nonlocal due
                if (
                    progress_bar and time.monotonic() > due
                ):  # a sum over all the jobs, so not after every slice
                    show(sum(job.share_done() for job in jobs) / len(jobs))
                    due = time.monotonic() + REPORT_SECONDS

            # The compiled agents together, and then each of the others from start to end.
            for batch in [[job for job in jobs if job.tasks], *([job] for job in jobs if not job.tasks)]:
                while batch:
                    for job in batch:
                        job.aim(every)
                    _run_groups(_groups(batch, n_jobs), n_jobs, report)
                    batch = [job for job in batch if job.goes_on(callback, every)]
            show(1)
    return agents


def fused_tasks(env: gym.Env[Any, Any]) -> list[FiniteMDP] | None:
    """The models that the compiled loop may run on in place of `env`."""
    return None if is_watched(env) else trusted_tasks(env)


class _World:
    """What is worked out once for all the agents that share an environment."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self.tasks, self.limit = fused_tasks(env), step_limit(env) or LARGEST_COUNT // 2
        self.stream: Any = env.unwrapped if is_stream(env) else None


class _Job:
    """One agent's part in a call."""

    def __init__(self, agent: TabularAgent, world: _World, n_steps: int, n_episodes: int) -> None:
        self.agent, self.learner, self.world, env = agent, agent._learner, world, agent.env
        self.tasks = None if agent._is_overridden() else world.tasks
        self.first_step, self.n_steps = agent.num_timesteps, n_steps
        self.first_episode, self.n_episodes = agent.num_episodes, n_episodes
        if (env.observation_space, env.action_space) != (agent._observations, agent._actions):
            raise ValueError("the agent's env no longer has the spaces that its table was made for")
        if self.tasks is None:
            self.learner.abandon_episode()
            overrides = agent._override("act"), agent._override("update")
            options = stream_options(env, self.first_step)
            self.stepper = Stepper(
                self.learner, env, options, agent._indexer, int(agent._actions.start), *overrides
            )
        elif agent.masked:
            if self.tasks[0].action_mask is None:
                raise ValueError("masked=True needs info['action_mask'], which this environment doesn't give")
            self.learner.tables["legal"][:] = self.tasks[0].action_mask

    def aim(self, every: int) -> None:
        """Set the next pause: the end, a callback, or the end of the episode in which a stream's task is up."""
        learner, stream, task = self.learner, self.world.stream, 0
        stop_step = self.first_step + min(
            self.n_steps, ((learner.steps - self.first_step) // every + 1) * every
        )
        stop_episode = self.first_episode + self.n_episodes
        if self.tasks and stream is not None:
            began = learner.progress["episode_start"]
            if began == learner.steps:
                learner.abandon_episode()  # its start was drawn from the task before
            task = stream.task_at(began)
            if task < stream.task_at(learner.steps):
                stop_episode = learner.episodes + 1
            elif task + 1 < len(self.tasks):
                stop_step = min(stop_step, (task + 1) * stream.steps_per_task)
        learner.aim(stop_step, stop_episode)
        if self.tasks:
            learner.attach(self.tasks[task].sampler, self.world.limit)

    def share_done(self) -> float:
        done = self.learner.steps - self.first_step, self.learner.episodes - self.first_episode
        return (
            max(done[0] / self.n_steps, done[1] / self.n_episodes) if self.n_steps and self.n_episodes else 1
        )

    def goes_on(self, callback: Callable[[Any], object] | None, every: int) -> bool:
        taken = self.learner.steps - self.first_step
        if callback is not None and taken and taken % every == 0 and callback(self.agent) is False:
            return False
        return taken < self.n_steps and self.learner.episodes - self.first_episode < self.n_episodes


@contextmanager
def _claimed[AgentT: TabularAgent](agents: list[AgentT]) -> Iterator[None]:
    for agent in agents:
        if not hasattr(agent, "_learner"):
            raise TypeError(
                f"{type(agent).__name__} is not a TabularAgent, or didn't call super().__init__(env)"
            )
    learners, holder = [agent._learner for agent in agents], object()
    if len(set(map(id, learners))) < len(learners):
        raise ValueError("the same agent is in the list twice")
    try:
        if not all(learner.claim(holder) for learner in learners):
            raise RuntimeError("this agent is already learning")
        yield
    finally:
        for learner in learners:
            learner.release(holder)


def _groups(jobs: list[_Job], n_jobs: int) -> list[list[_Job]]:
    """Full sets of lanes for agents that can share a loop; the rest go alone."""
    if len(jobs) < _loops.N_LANES * n_jobs:
        return [[job] for job in jobs]
    kinds = defaultdict(list)
    for job in jobs:
        learner = job.learner
        interleaves = _loops.interleaves(learner.rule, learner.cached)
        kinds[(learner.rule, learner.shape_of_task) if interleaves else id(job)].append(job)
    groups = []
    for alike in kinds.values():
        while len(alike) >= _loops.N_LANES:
            groups.append([alike.pop() for _ in range(_loops.N_LANES)])
        groups += [[job] for job in alike]
    return groups


def _run_groups(groups: list[list[_Job]], n_jobs: int, report: Callable[[], None]) -> None:
    if n_jobs == 1 or len(groups) == 1:
        for group in groups:
            for _ in _slices(group):
                report()
        return

    stop = threading.Event()
    waiting = iter(groups)  # shared by the threads; a list's iterator gives each item once

    def work() -> None:
        for group in waiting:
            for _ in _slices(group):
                if stop.is_set():
                    return

    with ThreadPoolExecutor(n_jobs) as pool:
        try:
            pending = {pool.submit(work) for _ in range(min(n_jobs, len(groups)))}
            while pending:
                done, pending = wait(pending, REPORT_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                report()
        finally:
            stop.set()


def _slices(group: list[_Job]) -> Iterator[None]:
    """Run a group to its aim, pausing after each slice."""
    learners = [job.learner for job in group]
    advance = partial(_loops.advance, learners) if group[0].tasks else group[0].stepper.advance
    size = 1 if learners[0].rule >= Rule.DYNA_Q else FIRST_SLICE
    while not any(learner.finished for learner in learners):
        began, before = time.perf_counter(), learners[0].steps
        advance(size)
        taken, seconds = learners[0].steps - before, time.perf_counter() - began
        size = max(1, int(taken * min(16, SLICE_SECONDS / max(seconds, 1e-9))))
        yield
    if len(group) > 1:  # one lane ended its last episode before the others
        for job in group:
            yield from _slices([job])

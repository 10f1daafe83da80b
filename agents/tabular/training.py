"""Running agents: alone or many at once, in slices short enough for Ctrl-C and a progress bar."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from gymloom.agents.tabular.kernel import _loops
from gymloom.agents.tabular.kernel._stepping import Stepper
from gymloom.core.checks import LARGEST_COUNT, count, n_workers
from gymloom.core.progress import progress
from gymloom.envs.finite.trust import step_limit

if TYPE_CHECKING:
    from gymloom.agents.tabular.agent import TabularAgent

AgentT = TypeVar("AgentT", bound="TabularAgent")

SLICE_SECONDS = 0.02
FIRST_SLICE = 256
_claiming = threading.Lock()


def learn_all(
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
        jobs = [_Job(agent, n_steps, n_episodes) for agent in agents]
        description = type(agents[0]).__name__ if len(agents) == 1 else f"{len(agents)} agents"
        with progress(description, 1, show=progress_bar) as show:

            def report() -> None:
                if progress_bar:
                    show(sum(job.share_done() for job in jobs) / len(jobs))

            # The compiled agents together, and then each of the others from start to end.
            for batch in [[job for job in jobs if job.model], *([job] for job in jobs if not job.model)]:
                while batch:
                    for job in batch:
                        job.aim(every)
                    _run_groups(_groups(batch, n_jobs), n_jobs, report)
                    batch = [job for job in batch if job.goes_on(callback, every)]
            show(1)
    return agents


class _Job:
    """One agent's part in a call."""

    def __init__(self, agent: "TabularAgent", n_steps: int, n_episodes: int) -> None:
        self.agent, self.learner = agent, agent._learner
        self.model = model = agent._fused_model()
        self.first_step, self.n_steps = agent.num_timesteps, n_steps
        self.first_episode, self.n_episodes = agent.num_episodes, n_episodes
        self.limit = step_limit(agent.env) or LARGEST_COUNT // 2
        if (agent.env.observation_space, agent.env.action_space) != (agent._observations, agent._actions):
            raise ValueError("the agent's env no longer has the spaces that its table was made for")
        if model is None:
            self.learner.abandon_episode()
            overrides = agent._override("act"), agent._override("update")
            self.stepper = Stepper(
                self.learner, agent.env, agent._indexer, int(agent._actions.start), *overrides
            )
        elif agent.masked:
            if model.action_mask is None:
                raise ValueError("masked=True needs info['action_mask'], which this environment doesn't give")
            self.learner.tables["legal"][:] = model.action_mask

    def aim(self, every: int) -> None:
        stop_step = min(self.first_step + self.n_steps, self.learner.steps + every)
        self.learner.aim(stop_step, self.first_episode + self.n_episodes)
        if self.model is not None:
            self.learner.attach(self.model.sampler, self.limit)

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
def _claimed(agents: list[AgentT]) -> Iterator[None]:
    for agent in agents:
        if not hasattr(agent, "_learner"):
            raise TypeError(
                f"{type(agent).__name__} is not a TabularAgent, or didn't call super().__init__(env)"
            )
    if len(set(map(id, agents))) < len(agents):
        raise ValueError("the same agent is in the list twice")
    with _claiming:
        if any(agent._learning_thread is not None for agent in agents):
            raise RuntimeError("this agent is already learning")
        for agent in agents:
            agent._learning_thread = threading.get_ident()
    try:
        yield
    finally:
        for agent in agents:
            agent._learning_thread = None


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

    from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

    stop = threading.Event()
    waiting = list(reversed(groups))

    def work() -> None:
        while True:
            with _claiming:
                if not waiting:
                    return
                group = waiting.pop()
            for _ in _slices(group):
                if stop.is_set():
                    return

    with ThreadPoolExecutor(n_jobs) as pool:
        try:
            pending = {pool.submit(work) for _ in range(min(n_jobs, len(groups)))}
            while pending:
                done, pending = wait(pending, 0.1, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                report()
        finally:
            stop.set()


def _slices(group: list[_Job]) -> Iterator[None]:
    """Run a group to its aim, pausing after each slice."""
    learners = [job.learner for job in group]
    advance = partial(_loops.advance, learners) if group[0].model else group[0].stepper.advance
    size = FIRST_SLICE
    while not any(learner.finished for learner in learners):
        began, before = time.perf_counter(), learners[0].steps
        advance(size)
        taken, seconds = learners[0].steps - before, time.perf_counter() - began
        size = max(1, int(taken * min(16, SLICE_SECONDS / max(seconds, 1e-9))))
        yield
    if len(group) > 1:  # one lane ended its last episode before the others
        for job in group:
            yield from _slices([job])

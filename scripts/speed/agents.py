"""The tabular agents against Numba loops that do the same work."""

from collections.abc import Iterator
from functools import partial

import gymnasium as gym
import numba_agents
import numpy as np
from timing import Row, geometric_mean, peak_megabytes, race, rate

import gymloom  # noqa: F401
from gymloom.agents import AGENTS, QLearning, evaluate, learn_all, make_agent
from gymloom.envs import FiniteMDP

TASKS = {name: gym.make(name) for name in ["FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1"]}
FEWER_STEPS = {"dyna-q": 500_000, "prioritized-sweeping": 200_000, "posterior-sampling": 10_000}


def versus(name: str, peer: object, env: gym.Env, steps: int) -> tuple[float, float, str]:
    """Our seconds, the peer's, and the exact values of the two greedy policies."""
    task, tables = numba_agents.dense_task(FiniteMDP.from_env(env)), {}
    peer(*task, 10, 0)
    ours, theirs = race(
        lambda: tables.update(ours=make_agent(name, env, 0).learn(steps)._learner.tables["q"]),
        lambda: tables.update(theirs=peer(*task, steps, 0)),
    )
    values = [evaluate(env, table.argmax(axis=1)).start_value for table in tables.values()]
    return ours, theirs, "policy values {:.3g} and {:.3g}".format(*values)


def q_learning() -> Iterator[Row]:
    steps, ratios = 10_000_000, []
    for name, env in TASKS.items():
        ours, theirs, quality = versus("q-learning", numba_agents.q_learning, env, steps)
        ratios.append(theirs / ours)
        yield Row(f"Q-learning, {name} ({quality})", rate(steps, ours), rate(steps, theirs), ratios[-1])
    yield Row("Q-learning, geometric mean", "", "", geometric_mean(ratios), 1.3)

    rng = np.random.default_rng(0)
    for work, n_states, n_actions in [
        ("4M states, far beyond the cache", 4_000_000, 4),
        ("50 actions", 500, 50),
    ]:
        n = n_states * n_actions
        outcomes = np.ones(n), rng.integers(n_states, size=n), rng.random(n) - 1, rng.random(n) < 0.01
        mdp = FiniteMDP(np.ones((n_states, n_actions), int), *outcomes, start=0)
        task, env = numba_agents.dense_task(mdp), gym.make("gymloom/FiniteMDP-v0", mdp=mdp)
        ours, theirs = race(
            lambda env=env: QLearning(env, seed=0).learn(steps),
            partial(numba_agents.q_learning, *task, steps, 0),
            tries=2,
        )
        yield Row(f"Q-learning, {work}", rate(steps, ours), rate(steps, theirs), theirs / ours)


def many_runs() -> Iterator[Row]:
    steps, seeds, ratios = 1_000_000, range(64), []
    for name, env in TASKS.items():
        task = numba_agents.dense_task(FiniteMDP.from_env(env))
        one, two, theirs = race(
            *(
                lambda n=n, env=env: learn_all([QLearning(env, seed=s) for s in seeds], steps, n_jobs=n)
                for n in (1, 2)
            ),
            lambda task=task: [numba_agents.q_learning(*task, steps, seed) for seed in seeds],
        )
        ratios.append((theirs / one, one / two))
        yield Row(
            f"64 agents through `learn_all`, {name}",
            rate(64 * steps, one),
            rate(64 * steps, theirs),
            theirs / one,
        )
    yield Row("64 agents, geometric mean", "", "", geometric_mean(r for r, _ in ratios), 2.5)
    yield Row("64 agents, two cores against one", "", "", geometric_mean(r for _, r in ratios), 1.8)


def through_step() -> Iterator[Row]:
    steps = 200_000
    for name in ["gymloom/GridWorld-v0", "FrozenLake-v1", "Blackjack-v1"]:
        env, taken = gym.Wrapper(gym.make(name)), []

        # The same actions from the same seed, so that the environment does the same work with no agent.
        class Recorder(gym.Wrapper):
            def reset(self, *, seed=None, options=None, taken=taken):
                taken += [] if seed is None else [seed]
                return self.env.reset(seed=seed)

            def step(self, action, taken=taken):
                taken.append(action)
                return self.env.step(action)

        def replay(env=env, taken=taken):
            env.reset(seed=taken[0])
            for action in taken[1:]:
                _, _, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    env.reset()

        QLearning(Recorder(env), seed=0).learn(steps // (10 if "Black" in name else 1))
        n = len(taken) - 1
        ours, bare = race(lambda env=env, n=n: QLearning(env, seed=0).learn(n), replay, tries=7)
        extra = f"{(ours - bare) / n * 1e6:+.2f} µs a step"
        yield Row(
            f"Q-learning through `step()`, {name} (target: under +1 µs)",
            f"{rate(n, ours)}, {extra}",
            rate(n, bare),
        )


def other_agents() -> Iterator[Row]:
    for name in [name for name, entry in AGENTS.items() if entry.family == "tabular"][1:]:
        peer, steps = numba_agents.loop_of(name), FEWER_STEPS.get(name, 2_000_000)
        ours, theirs, quality = zip(*(versus(name, peer, env, steps) for env in TASKS.values()), strict=True)
        ours, theirs = geometric_mean(ours), geometric_mean(theirs)
        yield Row(
            f"`{name}`, three tasks (Taxi's {quality[1]})",
            rate(steps, ours),
            rate(steps, theirs),
            theirs / ours,
            1,
        )


def rows() -> Iterator[Row]:
    yield from q_learning()
    yield from many_runs()
    yield from through_step()
    yield from other_agents()
    program = "import gymnasium as g, gymloom.agents as a; a.QLearning(g.make('FrozenLake-v1')).learn({})"
    long, short = (peak_megabytes(program.format(steps)) for steps in (10**9, 10**6))
    yield Row("Peak memory of 10⁹ steps, beside 10⁶", f"{long:.1f} MB", f"{short:.1f} MB")

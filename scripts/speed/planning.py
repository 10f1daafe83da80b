"""`solve` against QuantEcon's modified policy iteration, on open maps with 10% walls and slip 0.2."""

import inspect
from collections.abc import Iterator

import gymnasium as gym
import numpy as np
from scipy import sparse
from timing import Row, duration, peak_megabytes, race

import gymloom  # noqa: F401
from gymloom.agents import solve
from gymloom.envs import FiniteMDP


def open_map(side: int) -> gym.Env:
    cells = np.where(np.random.default_rng(side).random((side, side)) < 0.1, "#", ".")
    cells[:3, :3] = cells[-3:, -3:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return gym.make("gymloom/GridWorld-v0", layout=["".join(row) for row in cells.tolist()], slip=0.2)


def quantecon_model(mdp: FiniteMDP) -> object:
    from quantecon.markov import DiscreteDP

    # One more state, with one action, stands for the episode's end.
    reached = np.append(np.where(mdp.terminated, mdp.n_states, mdp.next_states), mdp.n_states)
    offsets = np.append(mdp.offsets, len(reached))
    transitions = sparse.csr_matrix((np.append(mdp.probabilities, 1), reached.astype(np.int32), offsets))
    transitions.sum_duplicates()
    rewards = np.append(np.add.reduceat(mdp.probabilities * mdp.rewards, mdp.offsets[:-1]), 0)
    return DiscreteDP(rewards, transitions, 0.99, *np.divmod(np.arange(len(rewards)), mdp.n_actions))


def at_size(side: int) -> Iterator[Row]:
    env, found = open_map(side), {}
    model, cells = quantecon_model(env.unwrapped.mdp), f"{side}×{side}"
    ours, theirs = race(
        lambda: found.update(ours=solve(env, 0.99).values),
        lambda: found.update(theirs=model.solve("mpi", epsilon=1e-6, max_iter=100_000).v),
        tries=2 if side > 500 else 5,
    )
    assert np.abs(found["ours"] - found["theirs"][:-1]).max() < 2e-6
    yield Row(
        f"`solve` to 1e-6, {cells}, γ 0.99", duration(ours), f"QuantEcon {duration(theirs)}", theirs / ours, 3
    )
    undiscounted, by_policy = race(lambda: solve(env, 1), lambda: solve(env, 0.99, method="policy"), tries=1)
    yield Row("The same at γ 1; and by policy iteration", f"{duration(undiscounted)}; {duration(by_policy)}")


def rows() -> Iterator[Row]:
    for side in (100, 316, 1000):
        yield from at_size(side)
    imports = "import gymnasium as gym, numpy as np, gymloom.agents"
    for gamma in (0.99, 1):
        peak = peak_megabytes(
            f"{imports}\n{inspect.getsource(open_map)}\ngymloom.agents.solve(open_map(1000), {gamma})"
        )
        yield Row(
            f"Peak memory to build and solve 1000×1000 at γ {gamma} (target: under 1 GB)", f"{peak:.0f} MB"
        )

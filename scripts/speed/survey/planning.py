"""`solve` and `evaluate`, on a map and on a model with no geometry."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from planning import quantecon_model
from quantecon.markov import backward_induction
from scipy.sparse import eye_array
from scipy.sparse.linalg import bicgstab
from survey.inputs import cave_env, tangle
from survey.table import Case, Job

from gymloom.agents import evaluate, solve
from gymloom.envs import FiniteMDP

Models = Callable[[int], FiniteMDP]
SIZES = (200, 20_000), "states"
HORIZON = 200


def solving(models: Models, size: int, **options: object) -> Job:
    mdp = models(size)
    return lambda: float(solve(mdp, 0.99, **options).start_value)


def in_quantecon(models: Models, size: int) -> Job:
    model = quantecon_model(models(size))
    return lambda: float(model.solve("mpi", epsilon=1e-6, max_iter=100_000).v[0])


def backwards(models: Models, size: int) -> Job:
    model = quantecon_model(models(size))
    return lambda: float(backward_induction(model, HORIZON)[0][0, 0])


def evaluating(models: Models, size: int) -> Job:
    mdp = models(size)
    policy = solve(mdp, 0.99).policy
    return lambda: float(evaluate(mdp, policy, 0.99).start_value)


def in_scipy(models: Models, size: int) -> Job:
    model = quantecon_model(mdp := models(size))
    chosen = np.arange(mdp.n_states) * mdp.n_actions + solve(mdp, 0.99).policy
    identity = eye_array(model.num_states)
    pairs = np.append(chosen, len(model.R) - 1)
    return lambda: float(bicgstab(identity - 0.99 * model.Q[pairs], model.R[pairs], rtol=0, atol=1e-8)[0][0])


def cases() -> Iterator[Case]:
    for name, models in {"a map": lambda n: cave_env(n).unwrapped.mdp, "a random model": tangle}.items():
        yield Case(
            f"`solve`, {name}", *SIZES, partial(solving, models), "QuantEcon", partial(in_quantecon, models)
        )
        ours = partial(solving, models, horizon=HORIZON)
        yield Case(f"`solve(horizon=200)`, {name}", *SIZES, ours, "QuantEcon", partial(backwards, models))
        yield Case(
            f"`evaluate`, {name}",
            *SIZES,
            partial(evaluating, models),
            "SciPy's BiCGSTAB",
            partial(in_scipy, models),
        )

"""Value iteration and policy iteration, each run until the Bellman residual is small."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
lazy from scipy.sparse import linalg

from gymloom.agents.planning._bellman import search_back
from gymloom.agents.planning._sweeps import Sweeper
from gymloom.agents.planning.choices import Choices

EPSILON = np.finfo(np.float64).eps
# Below this many states a linear solve is cheap, so slow sweeps soon give way to policy iteration.
FEW_STATES = 2000
# In a model with no more layers than this, errors fade only by the discount, which BiCGSTAB outruns.
FEW_LAYERS = 24
MAX_IMPROVEMENTS = 10_000
OVERFLOW = "the values overflow floating point; scale the rewards down"
TOO_LONG = "some episodes last too long for floating point"


class UnboundedError(ValueError):
    """With γ = 1, some episodes never end and their rewards add up without limit."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the values are unbounded at gamma=1: {cause}; use a gamma below 1, or horizon=")


class Iteration:
    """The state of solving one set of choices. At γ = 1, every state must have a sure way to the end."""

    def __init__(
        self, choices: Choices, gamma: float, values: np.ndarray | None = None, ceiling: float = np.inf
    ) -> None:
        """Policy iteration gives up on values that pass `ceiling`."""
        self.choices, self.gamma, self.ceiling = choices, gamma, ceiling
        self._largest_reward = max(choices.rewards.max(), -choices.rewards.min())
        if not self._largest_reward < 1e300:
            raise ValueError(OVERFLOW)
        order, self.depth = search_back(choices, _near_best_rewards(choices))
        layers = np.flatnonzero(np.diff(self.depth[order], prepend=-1))
        self._layers = np.unique([*layers, len(order), choices.n_states]).astype(np.int32)
        self._order = np.concatenate([order, np.flatnonzero(self.depth < 0).astype(np.int32)])
        self.is_well_mixed = len(layers) <= FEW_LAYERS and len(order) > 0.9 * choices.n_states
        self._fan = int(np.diff(choices.indptr).max())
        if values is None:
            # Start low, so that good news travels outwards with the sweep.
            steps = 2.0 * (np.where(self.depth < 0, len(layers), self.depth) + 1)
            values = min(typical(choices.rewards, choices.ends), 0) * (
                np.minimum(steps, 1 / (1 - gamma)) if gamma < 1 else steps
            )
        self.values, self.policy = values, choices.first[:-1]
        self.residual = self.rounding = np.inf
        self._underflowed = False

    @cached_property
    def sweeper(self) -> Sweeper:
        return Sweeper(self.choices, self.gamma, self._order, self._layers)

    def value_iteration(self, target: float, passes: int | None = None) -> bool:
        """Sweep until the residual is within `target`. Returns False if that is taking too long."""
        # Far from a goal, values differ by much less than any tolerance. A policy arrives only if those
        # are right in proportion to their size.
        relative = max(0.01 * (1 - self.gamma), 16 * EPSILON) if self.gamma < 1 else 1e300
        patience = 4 if self.choices.n_states < FEW_STATES else 1 if self.is_well_mixed else 40
        for _ in range(passes or patience):
            values = self.sweeper.sweep(self.values, target / 4, relative / 4)
            change = self._adopt(values)
            self._underflowed |= self.sweeper.underflowed
            if self._within(target) and (
                self.gamma == 1 or (change <= relative * np.abs(values) + 1e-270).all()
            ):
                return True
        return self._within(target)

    def policy_iteration(self, target: float, record: Callable[[np.ndarray], None] | None = None) -> None:
        """Evaluate a policy, switch where another choice is clearly better, and repeat."""
        choices = self.choices
        # Without a discount, only a policy that ends its episodes can be evaluated.
        if self.gamma == 1:
            policy = np.where(
                _ends(choices, self.policy), self.policy, choices.heading_for(choices.ending_states())
            )
        else:
            policy = (
                choices.heading_for(np.flatnonzero(self.depth == 0))
                if self.residual == np.inf
                else self.policy
            )
        for _ in range(MAX_IMPROVEMENTS):
            self._adopt(_evaluate(choices.only(policy), self.gamma, self.values, target / 4))
            if np.abs(self.values).max() > self.ceiling:
                raise UnboundedError(TOO_LONG)
            if record is not None:
                record(self.values)
            q = choices.action_values(self.values, self.gamma)
            better = q[self.policy] - q[policy] > max(target / 2, self.rounding)
            if not better.any():
                return
            policy = np.where(better, self.policy, policy)
            if self.gamma == 1 and not _ends(choices, policy).all():
                raise UnboundedError("an agent can collect reward for ever")

    def drop_sweeper(self) -> None:
        """Free its copy of the model; it is made again if it is needed."""
        vars(self).pop("sweeper", None)

    def hides_rewards(self) -> bool:
        """Whether the discount has shrunk some state's prospects below what floating point can hold."""
        return self.gamma < 1 and self._underflowed and bool((self.values[self.depth > 0] == 0).any())

    def rounding_at(self, values: np.ndarray) -> float:
        """How far floating point can put a backup of these values off."""
        return (self._fan + 3) * EPSILON * (np.abs(values).max() + self._largest_reward + 1e-200)

    def _adopt(self, values: np.ndarray) -> np.ndarray:
        backed_up, self.policy = self.choices.backup(values, self.gamma)
        change = np.abs(backed_up - values)
        self.values = values
        self.rounding = self.rounding_at(values)
        self.residual = change.max() + self.rounding
        return change

    def _within(self, target: float) -> bool:
        return self.residual <= max(target, 2 * self.rounding)


def typical(rewards: np.ndarray, ends: np.ndarray) -> float:
    """The reward of an ordinary step: the median of an even sample, less the sure endings, such as a maze's walls."""
    stride = len(rewards) // 5003 + 1
    sample = rewards[::stride][ends[::stride] < 1 - 1e-9]
    return float(np.sort(sample)[len(sample) // 2]) if len(sample) else 0.0


def _near_best_rewards(choices: Choices) -> np.ndarray:
    """The states from which good news spreads: those by the better endings, or else by the better rewards."""
    rows = np.flatnonzero((choices.ends > 0) & (choices.rewards != 0))
    if len(rows):
        ends = choices.ends[rows]
        gains = (choices.rewards[rows] - typical(choices.rewards, choices.ends) * (1 - ends)) / ends
    else:
        rows, gains = np.arange(len(choices.rewards)), choices.rewards
    best = rows[gains >= gains.max() - 0.25 * (gains.max() - gains.min()) - 1e-9]
    return choices.states_with(best)


def _ends(choices: Choices, policy: np.ndarray) -> np.ndarray:
    """The states from which the policy's episodes can end."""
    followed = choices.only(policy)
    return followed.steps_to(followed.ending_states()) >= 0


def _evaluate(followed: Choices, gamma: float, values: np.ndarray, target: float) -> np.ndarray:
    """Solve V = r + γ P V by the first method that converges; each suits what the last one doesn't."""
    system = sparse.eye_array(followed.n_states, format="csr") - gamma * followed.matrix
    if followed.n_states < FEW_STATES:
        return _solve_directly(system, followed.rewards)
    sweeps = Iteration(followed, gamma, values)
    if not sweeps.is_well_mixed and sweeps.value_iteration(target, passes=3):  # paths that lead somewhere
        return sweeps.values
    with np.errstate(all="ignore"):  # well-mixed models, which would fill a factorisation
        values, _ = linalg.bicgstab(system, followed.rewards, sweeps.values, rtol=0, atol=target, maxiter=400)
        residual = np.abs(system @ values - followed.rewards).max()
    if np.isfinite(residual) and residual <= max(target, 4 * sweeps.rounding_at(values)):
        return values
    return _interruptibly(partial(_solve_directly, system, followed.rewards))


def _solve_directly(system: Any, rewards: np.ndarray) -> np.ndarray:
    try:
        factors = linalg.splu(system.tocsc())
    except RuntimeError as error:
        if "singular" in str(error):
            raise UnboundedError(TOO_LONG) from error
        raise MemoryError(f"there is no room to factorise a model of {len(rewards):,} states") from error
    values = factors.solve(rewards)
    return values + factors.solve(rewards - system @ values)


def _interruptibly(work: Callable[[], np.ndarray]) -> np.ndarray:
    """SuperLU is deaf to Ctrl-C, so it runs in a thread that can be left to finish unheard.

    Not a daemon: at exit Python would free SuperLU's memory under it.
    """
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(work).result()
    finally:
        pool.shutdown(wait=False)

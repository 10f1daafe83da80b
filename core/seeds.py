"""The one reading of a seed, whether it is called `seed` or, on an estimator, `random_state`."""

import secrets

import numpy as np

from gymloom.core.checks import count

type Seed = int | np.random.Generator | np.random.RandomState | None


def resolve_seed(seed: object, name: str = "seed") -> int:
    """A whole number below 2⁶⁴: the one given, one drawn from a NumPy generator, or a fresh one for None."""
    if seed is None:
        return secrets.randbits(32)
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        return int.from_bytes(seed.bytes(4), "little")
    return count(name, seed, 0, 2**64 - 1)

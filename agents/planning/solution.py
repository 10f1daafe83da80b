"""What `solve` and `evaluate` return."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Evaluation:
    """`values` has one entry a state, and none is further than `error_bound` from the truth.

    `start_value` is their mean over the start distribution.
    """

    start_value: float
    error_bound: float
    values: np.ndarray = field(repr=False)


@dataclass(frozen=True)
class Solution(Evaluation):
    """The optimal values, with `q_table`, `(S, A)`, and `policy`, an optimal action for each state.

    With a horizon, `policy` is `(H, S)`, a row for each step, and the values are those of the first step.
    `trace` has a row of values for each sweep, if it was asked for.
    """

    q_table: np.ndarray = field(repr=False)
    policy: np.ndarray = field(repr=False)
    trace: np.ndarray | None = field(default=None, repr=False)

"""The arrays that each rule needs. The record types mirror the structs of run.pxd."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from gymloom.core.memory import require_memory

CURVE_POINTS = 4096
MAX_MODEL_ENTRIES = 2**31 - 1
MEMORY_COUNTERS = ["n_held", "n_seen", "n_known", "n_queued", "sample_age"]

GREEDY = np.dtype([("value", "f8"), ("ties", "u8")])
HELD = np.dtype([("pair", "i8"), ("step_size", "f8"), ("weight", "f8"), ("reward", "f8")])
SEEN = np.dtype(
    [(name, "i4") for name in ("pair", "next_state", "next_of_pair", "next_into_state")]
    + [(name, "f8") for name in ("count", "reward", "reward_variance", "sampled_chance")]
)
PAIR_MODEL = np.dtype(
    [
        *[
            ("first_seen", "i4"),
            ("place_in_queue", "i4"),
            ("count", "f8"),
            ("last_tried", "i8"),
            ("priority", "f8"),
        ],
        *[("streak_state", "i8"), ("streak_length", "f8"), ("streak_chance", "f8")],
    ]
)
IMAGINED = np.dtype([("reward", "f8"), ("chance", "f8"), ("next_state", "i8"), ("count", "f8")])


class Rule(IntEnum):
    """In the order of run.pxd."""

    PYTHON_RULE = 0
    Q_LEARNING = 1
    SARSA = 2
    EXPECTED_SARSA = 3
    DOUBLE_Q = 4
    N_STEP_SARSA = 5
    MONTE_CARLO = 6
    SARSA_LAMBDA = 7
    Q_LAMBDA = 8
    DYNA_Q = 9
    PRIORITIZED_SWEEPING = 10
    POSTERIOR_SAMPLING = 11


def allocate(rule: Rule, n_states: int, n_actions: int, masked: bool) -> dict[str, np.ndarray]:
    """Zeroed tables, or a MemoryError that names their size."""
    shape, n_pairs = (n_states, n_actions), n_states * n_actions
    plans: dict[str, tuple[tuple[int, ...], np.dtype]] = {
        "q": (shape, np.dtype("f8")),
        "visits": (shape, np.dtype("f8")),
        "greedy": ((1 + n_states,), GREEDY),
        "curve": ((CURVE_POINTS, 2), np.dtype("f8")),
    }
    if masked:
        plans["legal"] = shape, np.dtype("?")
    if rule == Rule.DOUBLE_Q:
        plans["twins"] = (2, *shape), np.dtype("f8")
    if Rule.N_STEP_SARSA <= rule <= Rule.Q_LAMBDA:
        plans["held"] = (1,), HELD
    if rule == Rule.MONTE_CARLO:
        plans["is_held"] = shape, np.dtype("?")
    if rule >= Rule.DYNA_Q:
        plans["seen"] = (n_pairs + 1,), SEEN
        plans["pairs"] = (n_pairs,), PAIR_MODEL
        plans["first_into"] = plans["known"] = (n_states,), np.dtype("i4")
    if rule == Rule.PRIORITIZED_SWEEPING:
        plans["queue"] = (n_pairs + 2,), np.dtype("i4")
    if rule == Rule.POSTERIOR_SAMPLING:
        plans["imagined"] = (n_pairs,), IMAGINED
        plans["sampled_values"] = (n_states,), np.dtype("f8")

    what = f"a table{' and model' if 'seen' in plans else ''} of {n_states:,} states × {n_actions:,} actions"
    require_memory(sum(math.prod(shape) * dtype.itemsize for shape, dtype in plans.values()), what)
    if "seen" in plans and n_pairs >= MAX_MODEL_ENTRIES:
        raise MemoryError(f"{what} is past the limit of {MAX_MODEL_ENTRIES:,} pairs for a learned model")
    tables = {name: _aligned_zeros(*plan) for name, plan in plans.items()}
    if masked:
        tables["legal"][:] = True
    return tables


def grown(table: np.ndarray, length: int) -> np.ndarray:
    if length > MAX_MODEL_ENTRIES:
        raise MemoryError(f"the agent's memory would pass the limit of {MAX_MODEL_ENTRIES:,} entries")
    require_memory(length * table.itemsize, f"an agent's memory of {length:,} entries")
    return copied(table, max(length, len(table)))


def copied(table: np.ndarray, length: int) -> np.ndarray:
    """A copy that the kernels can write to, padded with zeros to `length` rows."""
    copy = _aligned_zeros((length, *table.shape[1:]), table.dtype)
    copy[: len(table)] = table
    return copy


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """On cache lines of its own, so that rows load whole and two threads never share a line."""
    raw = np.zeros(math.prod(shape) * dtype.itemsize + 128, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)


def first_progress(seed: int) -> dict[str, Any]:
    """The Progress struct of an agent that has taken no step."""
    keys = np.random.SeedSequence(seed).generate_state(3, np.uint64).tolist()
    counters = ["steps", "episodes", "episode_start", "episode_return", "curve_shift", *MEMORY_COUNTERS]
    return {
        **dict.fromkeys(counters, 0),
        **dict(zip(["dice_key", "start_key", "rng"], keys, strict=True)),
        "state": -1,
        "action": -1,
    }

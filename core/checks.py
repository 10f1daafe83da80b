"""Checks of single arguments, so that every package words these errors alike."""

import difflib
import math
import os
from collections.abc import Collection
from numbers import Real

LARGEST_COUNT = 2**62


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float between `low` and `high`, both included."""
    if isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high:
        return float(value)
    if math.isfinite(high):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
    bound = f", at least {low:g}" if math.isfinite(low) else ""
    raise ValueError(f"{name} must be a finite number{bound}, not {value!r}")


def positive(name: str, value: object, high: float = math.inf) -> float:
    """Return `value` as a finite float above 0 and up to `high`."""
    if isinstance(value, Real) and math.isfinite(value) and 0 < float(value) <= high:
        return float(value)
    bound = f" and at most {high:g}" if math.isfinite(high) else ""
    raise ValueError(f"{name} must be a number above 0{bound}, not {value!r}")


def count(name: str, value: object, low: int = 0, high: int = LARGEST_COUNT) -> int:
    """Return `value` as an int between `low` and `high`. A whole float such as 1e6 counts."""
    if isinstance(value, Real) and math.isfinite(value) and value == (whole := int(value)):  # type: ignore[call-overload]
        if low <= whole <= high:
            return whole
        if whole > high:
            raise ValueError(f"{name} must be at most {high:,}, not {value!r}")
    raise ValueError(f"{name} must be a whole number, at least {low}, not {value!r}")


def one_of(name: str, value: object, options: Collection[str]) -> str:
    """Return `value` if it is among `options`; otherwise the error suggests the nearest."""
    if isinstance(value, str) and value in options:
        return value
    nearest = difflib.get_close_matches(str(value).lower(), options, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    raise ValueError(f"unknown {name} {value!r}{hint}; choose from: {', '.join(options)}")


def n_workers(n_jobs: object) -> int:
    """`n_jobs` as a number of workers; -1 stands for every core that this process may use."""
    if n_jobs != -1:
        return count("n_jobs", n_jobs, 1, 4096)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

"""The survey's one table: each feature on a small and a large input, and on ten times the large one."""

import ctypes
import gc
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from timing import duration, print_header, print_row, race, times

# A job may return a float, a score in which higher is better, to show that both sides did the work equally well.
Job = Callable[[], object]
SECONDS_A_FIGURE = 0.5
SCORE_SLACK = 0.05


def status_megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def added_megabytes(job: Job) -> float:
    """How far a job raises this process's resident memory, kernels' own allocations included."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the job would reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status_megabytes("VmRSS")
    job()
    return status_megabytes("VmHWM") - before


class Case(NamedTuple):
    """`ours` and `peer` take a size, prepare the input off the clock, and return the job to time."""

    name: str
    sizes: tuple[int, int]
    unit: str
    ours: Callable[[int], Job]
    peer_name: str
    peer: Callable[[int], Job]
    peak: Callable[[Job], float] = added_megabytes


def best_seconds(*jobs: Job) -> list[float]:
    first = race(*jobs, tries=1)
    tries = min(20, round(SECONDS_A_FIGURE / sum(first)) + (sum(first) < 3))
    return list(map(min, first, race(*jobs, tries=tries), strict=True))


def side_by_side(ours: Job, peer: Job) -> tuple[float, str]:
    scores = {}
    mine, theirs = best_seconds(lambda: scores.update(ours=ours()), lambda: scores.update(peer=peer()))
    cell = f"{duration(mine)}, {times(theirs / mine)}"
    if isinstance(goal := scores["peer"], float) and scores["ours"] < goal - SCORE_SLACK * max(1, abs(goal)):
        cell += f", but scores {scores['ours']:.3g} against {goal:.3g}"
    return mine, cell


def print_survey(cases: Iterable[Case]) -> None:
    print_header(
        "Feature", "Peer or baseline", "Sizes", "Small", "Large", "Peak, MB", "At 10× large: time, MB"
    )
    for case in cases:
        small, large = case.sizes
        case.ours(small)(), case.peer(small)()  # imports and compilation
        _, on_small = side_by_side(case.ours(small), case.peer(small))
        seconds, on_large = side_by_side(job := case.ours(large), case.peer(large))
        peak = case.peak(job)
        (longer,) = best_seconds(job := case.ours(10 * large))
        growth = f"{longer / seconds:.1f}×, {case.peak(job):,.0f}"
        sizes = f"{small:,}; {large:,} {case.unit}"
        print_row(case.name, case.peer_name, sizes, on_small, on_large, f"{peak:,.0f}", growth)

"""What every benchmark shares: a race between callables, and a row of the table."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Row(NamedTuple):
    """One line of the table. `ratio` is how many times better than the peer we are."""

    work: str
    ours: str
    peer: str = ""
    ratio: float | None = None
    target: float | None = None


def race(*runners: Callable[[], object], tries: int = 3) -> list[float]:
    """Each runner's best time in seconds. They take turns, so that noise falls on all alike."""
    best = [math.inf] * len(runners)
    for _ in range(tries):
        for lane, run in enumerate(runners):
            start = time.perf_counter()
            run()
            best[lane] = min(best[lane], time.perf_counter() - start)
    return best


def geometric_mean(ratios: Iterable[float]) -> float:
    logs = [math.log(ratio) for ratio in ratios]
    return math.exp(sum(logs) / len(logs))


def duration(seconds: float) -> str:
    for unit, size in [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def rate(count: float, seconds: float) -> str:
    for unit, size in [("G", 1e9), ("M", 1e6), ("k", 1e3)]:
        if count / seconds >= size:
            return f"{count / seconds / size:.3g}{unit}/s"
    return f"{count / seconds:.3g}/s"


def peak_megabytes(program: str) -> float:
    """The most memory that a fresh Python holds while it runs `program`."""
    # Linux's rusage carries the parent's peak over into a child, and its own VmHWM doesn't.
    report = "print(next(s for s in open('/proc/self/status') if s.startswith('VmHWM')).split()[1])"
    printed = subprocess.check_output([sys.executable, "-c", f"{program}\n{report}"], text=True)
    return int(printed.split()[-1]) * 1024 / 1e6


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 0}f}×"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*columns: str) -> None:
    print_row(*columns)
    print(f"|{'---|' * len(columns)}")


def print_targets(rows: Iterable[Row]) -> None:
    print_header("Work", "gymloom", "Peer", "Ratio", "Target")
    for work, ours, peer, ratio, target in rows:
        missed = ratio is not None and target is not None and ratio < target
        aim = "" if target is None else f"{target:.3g}×{', missed' * missed}"
        print_row(work, ours, peer, "" if ratio is None else times(ratio), aim)

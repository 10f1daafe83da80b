"""Refusing a job that cannot fit, before the system starts to swap or kills the process."""

from collections.abc import Iterator
from pathlib import Path

lazy import psutil

ALWAYS_FITS = 2**27
CONTROL_GROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def require_memory(n_bytes: float, what: str) -> None:
    """Raise MemoryError, naming `what` and its size, unless that much memory is free."""
    if n_bytes > ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise MemoryError(f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free")


def free_memory() -> int:
    """The bytes that this process may still take: the machine's, or fewer under `ulimit -v` or in a container."""
    room = [psutil.virtual_memory().available]
    if psutil.LINUX:
        process = psutil.Process()
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - process.memory_info().vms)
        room.extend(_room_in_control_groups())
    return max(0, min(room))


def _room_in_control_groups() -> Iterator[int]:
    """Docker and Slurm cap a job through its control group or one above it, which psutil doesn't see."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for own in (Path(line.removeprefix("0::/")) for line in lines if line.startswith("0::/")):
        for group in (CONTROL_GROUPS / path for path in (own, *own.parents)):
            cap = group / "memory.max"
            if cap.exists() and (size := cap.read_text().strip()) != "max":
                held = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                yield int(size) - int(held["anon"]) - int(held["shmem"])  # cached files give way

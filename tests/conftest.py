import os
import signal
import sys
from contextlib import contextmanager

import psutil
import pytest
from hypothesis import settings

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["SDL_AUDIODRIVER"] = "dummy"
# Test workers already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A shell's background job inherits SIGINT as ignored, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

linux_only = pytest.mark.skipif(not psutil.LINUX, reason="needs Linux's limits and signals")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"ctrl_c", "full_disk", "memory_cap"} & set(item.fixturenames):
            item.add_marker(linux_only)


@contextmanager
def limited(resource, size):
    process = psutil.Process()
    before = process.rlimit(resource)
    process.rlimit(resource, (size, before[1]))
    try:
        yield
    finally:
        process.rlimit(resource, before)


@pytest.fixture
def full_disk():
    """`with full_disk(room):` makes a write past `room` bytes of any file raise OSError."""
    return lambda room=100: limited(psutil.RLIMIT_FSIZE, room)


@pytest.fixture
def memory_cap():
    """`with memory_cap(room):` leaves the process `room` more bytes, as `ulimit -v` does."""
    return lambda room=10**9: limited(psutil.RLIMIT_AS, psutil.Process().memory_info().vms + int(room))


@pytest.fixture
def ctrl_c(monkeypatch):
    """`with ctrl_c():` presses Ctrl-C soon after, and expects the block to end with KeyboardInterrupt."""
    report = sys.unraisablehook

    def press_again(lost):
        """Python drops an interrupt that lands in a garbage collector's callback. One lost by our code is a fault."""
        if lost.exc_type is KeyboardInterrupt and "gymloom" not in f"{lost.object} {lost.err_msg}":
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        else:
            report(lost)

    monkeypatch.setattr(sys, "unraisablehook", press_again)

    @contextmanager
    def pressing(after=0.1):
        before = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                signal.setitimer(signal.ITIMER_REAL, after)
                yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)

    return pressing

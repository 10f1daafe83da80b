"""Calling a function in other processes, on this machine or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

lazy from distributed import Client, KilledWorker, as_completed, get_worker
lazy from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from gymloom.core.extras import require_extra

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
CONNECT_SECONDS = 10

# Each call's place among the calls, and what it returned: None if it killed its worker.
type Answers = Generator[tuple[int, Any]]

_idle: ContextVar[list[Any]] = ContextVar("idle workers")


@contextmanager
def workers_kept() -> Iterator[list[Any]]:
    """Idle workers live until the outermost of these blocks ends, so that each imports PyTorch only once."""
    if (outer := _idle.get(None)) is not None:
        yield outer
        return
    token = _idle.set(idle := list[Any]())
    try:
        yield idle
    finally:
        _idle.reset(token)
        for worker in idle:
            worker.shutdown(kill_workers=True)


def on_processes(
    function: Callable[..., Any],
    calls: Sequence[tuple[Any, ...]],
    n_jobs: int,
    meanwhile: Callable[[], object] = lambda: None,
) -> Answers:
    """Within `workers_kept`. Each worker is a pool of its own, so a call that kills one takes no other with it."""
    waiting, idle = deque(enumerate(calls)), _idle.get()
    busy: dict[Any, tuple[int, Any]] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < n_jobs:
                if not idle:
                    idle.append(
                        ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD)
                    )
                place, arguments = waiting.popleft()
                future = idle[-1].submit(function, *arguments)
                busy[future] = place, idle.pop()
            meanwhile()
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                place, worker = busy[future]
                killed = isinstance(future.exception(), BrokenProcessPool)
                if killed:
                    worker.shutdown()
                else:
                    idle.append(worker)
                del busy[future]
                yield place, None if killed else future.result()
    finally:
        for _, worker in busy.values():
            worker.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Ctrl-C is for the parent to handle, and a worker whose parent was killed must not train on for hours."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def on_cluster(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], address: str) -> Answers:
    """Dask hands a dead worker's call to another, and gives up on one that keeps killing them."""
    require_extra("cluster", "A scheduler")
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise OSError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from error
    with client:
        if not client.nthreads():
            warnings.warn(f"waiting for a worker; start one with `dask worker {address}`", stacklevel=2)
        places = {client.submit(function, *call, pure=False): place for place, call in enumerate(calls)}
        for future in as_completed(places, loop=client.loop):
            try:
                answer = future.result()
            except KilledWorker:
                answer = None
            except CancelledError as error:
                raise OSError(f"lost the Dask scheduler at {address}; run again to do the rest") from error
            place = places.pop(future)
            future.release()  # or Dask would run it again if its worker died
            yield place, answer


def leave_if_cancelled() -> None:
    """Dask can't stop a call that has begun, so a long one on its workers must ask now and then."""
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise CancelledError("the comparison was stopped")

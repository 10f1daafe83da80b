"""Spreading tasks over processes, on this machine or on a Dask cluster."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Any, NamedTuple

from gymloom.benchmark.runs import Pairing, Run
from gymloom.benchmark.shipping import Parcel, for_this_machine, run_parcel, run_pickled
from gymloom.core.extras import require_extra

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
CONNECT_SECONDS = 10


class Task(NamedTuple):
    pairing: Pairing
    seeds: list[int]
    batched: bool


Results = Iterator[tuple[Task, list[Run]]]


def _packed(tasks: list[Task], pack: Callable[[Pairing], Any]) -> dict[int, Any]:
    pairings = {id(task.pairing): task.pairing for task in tasks}
    return {key: pack(pairing) for key, pairing in pairings.items()}


def _killed(task: Task) -> list[Run]:
    return [Run(error="the run killed its worker process") for _ in task.seeds]


def _leave_with(parent: int) -> None:
    """A worker whose comparison was killed must not train on for hours."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def on_processes(tasks: list[Task], n_jobs: int) -> Results:
    """Each worker is a pool of its own, so that a run that kills one takes no other run with it."""
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    def new_worker() -> Any:
        return ProcessPoolExecutor(1, initializer=_leave_with, initargs=(os.getpid(),), env=ONE_THREAD)

    packed = _packed(tasks, for_this_machine)
    waiting, idle = deque(tasks), [new_worker() for _ in range(min(n_jobs, len(tasks)))]
    busy: dict[Any, tuple[Task, Any]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                task, worker = waiting.popleft(), idle.pop()
                busy[worker.submit(run_pickled, packed[id(task.pairing)], task.seeds, task.batched)] = (
                    task,
                    worker,
                )
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                task, worker = busy.pop(future)
                try:
                    runs = future.result()
                except BrokenProcessPool:
                    worker.shutdown()
                    runs, worker = _killed(task), new_worker()
                idle.append(worker)
                yield task, runs
    finally:
        for worker in [*idle, *(worker for _, worker in busy.values())]:
            worker.shutdown(kill_workers=True)


def on_cluster(tasks: list[Task], address: str) -> Results:
    """Dask hands a dead worker's task to another, and gives up on one that keeps killing them."""
    require_extra("cluster", "--scheduler")
    from distributed import Client, KilledWorker, as_completed

    packed = _packed(tasks, Parcel.of)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise OSError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from error
    with client:
        futures = {
            client.submit(run_parcel, packed[id(task.pairing)], task.seeds, task.batched, pure=False): task
            for task in tasks
        }
        for future in as_completed(futures, loop=client.loop):
            task = futures[future]
            try:
                runs = future.result()
            except KilledWorker:
                runs = _killed(task)
            future.release()  # or Dask would run it again if its worker died
            yield task, runs

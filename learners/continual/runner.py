"""A learner's way through a stream, with no agent."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from gymloom.core.checks import count
from gymloom.core.progress import progress
from gymloom.core.seeds import Seed, resolve_seed
from gymloom.data.streams.plan import is_task_list, task_stream
from gymloom.data.streams.task import Task
from gymloom.learners.continual.replay import ReplayMemory
from gymloom.learners.continual.trainee import Trainee, check_learner, enrol


def run_stream(
    learner: Any,
    tasks: Sequence[Any],
    *,
    epochs: int = 5,
    batch_size: int = 128,
    ewc: bool = True,
    memory: int = 0,
    seed: Seed = 0,
    copy: bool = True,
    progress_bar: bool = False,
) -> np.ndarray:
    """Train on each task in turn. Return R, where R[i, j] is the test accuracy on task j after task i.

    Args:
        learner: anything with `partial_fit` and `predict`. Wrap a PyTorch module in `StreamNetwork`.
        tasks: from `task_stream`, or a list of your own as it takes them.
        epochs: passes over each task. With 0, every row of R is the baseline of `continual_metrics`.
        batch_size: new rows in each call of `partial_fit`.
        ewc: consolidate after each task, if the learner can.
        memory: rows of earlier tasks kept for replay.
        seed: fixes the rows' order, and the learner's `random_state` if that is None.
        copy: False trains the learner in place.
        progress_bar: show a bar on standard error.
    """
    epochs, batch_size = count("epochs", epochs), count("batch_size", batch_size, 1)
    if not is_task_list(tasks):
        raise TypeError("tasks must be a list of tasks; task_stream(dataset) makes one out of a dataset")
    seed = resolve_seed(seed)
    tasks, rng = task_stream(tasks, seed=seed), np.random.default_rng(seed)
    trainee = enrol(deepcopy(check_learner(learner)) if copy else check_learner(learner), tasks, rng)
    past = new_memory(count("memory", memory), trainee, rng)
    matrix: list[list[float]] = []
    with progress("Tasks", len(tasks), show=progress_bar) as report:
        for task in tasks:
            for epoch in range(epochs):
                X, codes = trainee.encode(task.draw(task.n_train, rng, epoch / epochs, (epoch + 1) / epochs))
                for start in range(0, len(X), batch_size):
                    batch = X[start : start + batch_size], codes[start : start + batch_size]
                    trainee.train(*(past.mixed_with(*batch) if past else batch), ewc)
                report(len(matrix) + (epoch + 1) / epochs)
            if epochs and ewc and trainee.can_consolidate:
                trainee.consolidate(X, codes)
            if epochs and past is not None:
                past.add(X, codes)
            matrix.append(accuracy_on_tests(trainee, tasks))
    return np.array(matrix)


def accuracy_on_tests(trainee: Trainee, tasks: Sequence[Task]) -> list[float]:
    return [trainee.assess(*trainee.encode(task.test))[0] for task in tasks]


def new_memory(capacity: int, trainee: Trainee, rng: np.random.Generator) -> ReplayMemory | None:
    seed = int(rng.integers(2**63))
    if not capacity:
        return None
    return ReplayMemory(capacity, trainee.shape, len(trainee.classes), dtype=trainee.dtype, seed=seed)

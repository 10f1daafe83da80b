"""`task_stream`, and the plan behind it, which an environment keeps to make a new stream at each reset."""

from dataclasses import replace
from typing import Any

import numpy as np

from gymloom.core.checks import count, number, one_of
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed, resolve_seed
from gymloom.data.datasets import DATASETS, load_dataset
from gymloom.data.streams.kinds import STREAMS, Variants
from gymloom.data.streams.sources import is_dataset, largest_value, read_sources
from gymloom.data.streams.task import Parts, Task

SCENARIOS = ("task", "domain", "class")
MOST_TASKS = 1000
DEFAULT_TASKS = 4


def task_stream(
    dataset: Any = "digits",
    stream: str | None = None,
    n_tasks: int | None = None,
    scenario: str | None = None,
    *,
    test: Any = None,
    gradual: float = 0.0,
    scale: bool | None = None,
    seed: Seed = 0,
) -> list[Task]:
    """A list of tasks, each with `.train`, `.validation`, `.test` and `.classes`.

    Args:
        dataset: a bundled name, an (X, y) pair of arrays or CPU tensors, or a PyTorch Dataset of
            (input, label) examples, which is read once. A list of pairs or Datasets is taken as the tasks.
        stream: "permuted" (the default), "rotated", "split", "covariate", "prior" or "concept".
        n_tasks: 4 unless given; a split stream has one for every two classes, up to 5.
        scenario: for tasks with their own classes. "task": the task is given at test time. "domain": tasks
            share their outputs, numbered from 0. "class" (the default): all classes compete.
        test: an official test set, in the same form as `dataset`, or one for each of your tasks.
        gradual: the share of each task over which the previous one fades out; 0 changes abruptly.
        scale: bring images into [0, 1] and standardise tables. By default, only bundled data is scaled.
        seed: fixes the division of the rows, and the transforms.
    """
    plan = StreamPlan(dataset, stream, n_tasks, scenario, test, gradual, scale)
    return plan.tasks(np.random.default_rng(resolve_seed(seed)))


class StreamPlan:
    """The checked arguments of `task_stream`, from which `tasks` makes a stream for each generator."""

    def __init__(
        self,
        dataset: Any,
        stream: str | None,
        n_tasks: int | None,
        scenario: str | None,
        test: Any,
        gradual: float,
        scale: bool | None,
    ) -> None:
        self.scenario = None if scenario is None else one_of("scenario", scenario, SCENARIOS)
        self.fade = number("gradual", gradual, 0, 1)
        self.stream: str | None = None
        self.ready: list[Task] = []
        if is_task_list(dataset):
            if stream is not None or n_tasks not in (None, len(dataset)):
                raise ValueError("your list of tasks is the stream, so leave out stream= and n_tasks=")
            self.n_tasks = count("the number of tasks", len(dataset), 1, MOST_TASKS)
            if all(isinstance(task, Task) for task in dataset):
                self._keep(list(dataset), test)
                return
            pairs, names = list(dataset), [f"task {i}" for i in range(len(dataset))]
            tests = [None] * len(pairs) if test is None else test
            if not isinstance(tests, list | tuple) or len(tests) != len(pairs):
                raise ValueError(f"test must be a list with a test set for each of the {len(pairs)} tasks")
        else:
            self.stream = one_of("stream", "permuted" if stream is None else stream, STREAMS)
            if isinstance(dataset, str):
                if test is not None:
                    raise ValueError("test= goes with your own (X, y), not with a bundled dataset")
                dataset, scale = load_dataset(one_of("dataset", dataset, DATASETS)), scale is not False
            pairs, tests, names = [dataset], [test], ["the dataset"]
        self.sources = read_sources(pairs, list(tests), names, bool(scale))
        self.largest = max(
            largest_value(s.X) for source in self.sources for s in (source.rows, source.test) if s
        )
        classes = np.unique(np.concatenate([source.classes for source in self.sources]))
        if len(classes) < 2:
            raise ValueError(
                f"the data has a single class, {classes.tolist()[0]!r}, so there is nothing to learn"
            )
        if self.stream is not None:
            usual = min(5, max(2, len(classes) // 2)) if self.stream == "split" else DEFAULT_TASKS
            self.n_tasks = count("n_tasks", usual if n_tasks is None else n_tasks, 1, MOST_TASKS)
            per_task = 64 * self.sources[0].rows.X[0].size + 16 * len(self.sources[0].codes)
            require_memory(self.n_tasks * per_task, f"a stream of {self.n_tasks} tasks")

    def _keep(self, tasks: list[Task], test: Any) -> None:
        if self.scenario is not None or self.fade or test is not None:
            raise ValueError(
                "these tasks are already made; give scenario=, gradual= and test= to task_stream"
            )
        if len(shapes := {task.shape for task in tasks}) > 1:
            raise ValueError(
                f"every task needs the same width, and these have rows of shapes {sorted(shapes)}"
            )
        self.ready = tasks

    def tasks(self, rng: np.random.Generator) -> list[Task]:
        if self.ready:
            return list(self.ready)
        tasks = []
        if self.stream is None:
            classes = [source.classes for source in self.sources]
        elif self.stream == "split":
            classes = np.array_split(self.sources[0].classes, self.n_tasks)
        else:
            classes = [self.sources[0].classes] * self.n_tasks
        for i, (name, parts, transform) in enumerate(self._variants(rng)):
            for role, part in parts._asdict().items():
                if not len(part.rows):
                    raise ValueError(
                        f"task {i} is empty: it has no {role} rows. Give more rows or fewer tasks"
                    )
            tasks.append(Task(name, parts, classes[i], self.largest, transform))
        tasks = self._in_scenario(tasks)
        for i in range(1, len(tasks) if self.fade else 0):
            tasks[i] = replace(tasks[i], previous=replace(tasks[i - 1], previous=None), fade=self.fade)
        return tasks

    def _variants(self, rng: np.random.Generator) -> Variants:
        if self.stream is None:
            return ((f"task {i}", source.divided(rng), None) for i, source in enumerate(self.sources))
        return STREAMS[self.stream](self.sources[0].divided(rng), self.sources[0].classes, self.n_tasks, rng)

    def _in_scenario(self, tasks: list[Task]) -> list[Task]:
        if self.scenario is None:
            return tasks
        labels = np.concatenate([task.classes for task in tasks])
        if len(np.unique(labels)) < len(labels):
            if self.scenario != "domain":
                raise ValueError(
                    f"scenario={self.scenario!r} needs tasks with classes of their own, as in stream='split'"
                )
            return tasks
        if self.scenario == "class":
            return tasks
        if min(len(task.classes) for task in tasks) < 2:
            raise ValueError(
                f"scenario={self.scenario!r} needs two classes or more in each task, "
                f"and there are {len(labels)} for {len(tasks)} tasks"
            )
        return [replace(t, has_own_head=True) if self.scenario == "task" else _renumbered(t) for t in tasks]


def _renumbered(task: Task) -> Task:
    parts = Parts(*(part._replace(y=task.classes.searchsorted(part.y)) for part in task.parts))
    return replace(task, parts=parts, classes=np.arange(len(task.classes)))


def is_task_list(dataset: Any) -> bool:
    """Whether this is several tasks, and not one dataset to make tasks from."""
    return isinstance(dataset, list | tuple) and all(map(_is_task, dataset))


def _is_task(item: Any) -> bool:
    if isinstance(item, list | tuple) and len(item) == 2:
        return np.ndim(item[1]) > 0 and (isinstance(item, tuple) or np.ndim(item[0]) > 1)
    return isinstance(item, Task) or is_dataset(item)

"""One learner's way through one stream: what each action does, what it costs, and the accuracy that results."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from gymloom.data.streams.task import Task
from gymloom.learners.continual.runner import accuracy_on_tests, new_memory
from gymloom.learners.continual.trainee import Rows, enrol

ACTION_NAMES = ("idle", "train", "train_ewc", "replay", "consolidate")
IDLE, TRAIN, TRAIN_EWC, REPLAY, CONSOLIDATE = range(5)
MOST_COLUMNS = 200  # of the history that the view draws


class Rules(NamedTuple):
    learner: Any
    memory: int
    steps_per_task: int
    batch_size: int
    validation_size: int
    show_task: bool


class Episode:
    def __init__(self, tasks: list[Task], rules: Rules, rng: np.random.Generator) -> None:
        self.tasks, self.rules, self.rng = tasks, rules, rng
        self.trainee = enrol(deepcopy(rules.learner), tasks, rng)
        self.memory = new_memory(rules.memory, self.trainee, rng)
        work = self.trainee.work(rules.batch_size)
        self.work = (0.0, 1.0, work.penalised, 2.0, work.fisher)
        self.edges, self.length = self._edges(), rules.steps_per_task * len(tasks)
        self.step = self.task = self.steps_unconsolidated = 0
        self.has_penalty = getattr(self.trainee.learner, "n_consolidations_", 0) > 0
        self.baseline = accuracy_on_tests(self.trainee, tasks)
        self.matrix: list[list[float]] = []
        self._validation: list[Rows] = []
        self.accuracies: list[float] = []
        self._last_trained: Rows | None = None
        columns = min(self.length, MOST_COLUMNS)
        self.accuracy_history = np.full((columns, len(tasks)), np.nan, dtype=np.float32)
        self.action_history = np.full(columns, -1)
        self.batch_accuracy = self.accuracy_drop = 0.0
        self._next_batch()

    @property
    def ended(self) -> bool:
        return self.step == self.length

    @property
    def task_progress(self) -> float:
        return (self.step - self.edges[self.task]) / (self.edges[self.task + 1] - self.edges[self.task])

    def _edges(self) -> list[int]:
        """The step at which each task starts, and the end. Hidden changes move, or a clock would find them."""
        edges = np.arange(len(self.tasks) + 1) * self.rules.steps_per_task
        if not self.rules.show_task:
            reach = self.rules.steps_per_task // 3
            edges[1:-1] += self.rng.integers(-reach, reach + 1, len(edges) - 2)
        return edges.tolist()

    def _effective(self, action: int) -> int:
        """With no penalty yet or nothing in memory, training is plain; with nothing new, consolidating is idle."""
        if (action == TRAIN_EWC and not self.has_penalty) or (action == REPLAY and not self.memory):
            return TRAIN
        if action == CONSOLIDATE and not (self.trainee.can_consolidate and self.steps_unconsolidated):
            return IDLE
        return action

    def act(self, action: int) -> tuple[int, float]:
        """Treat the batch and move on. Return what was really done, and the mean validation accuracy."""
        action = self._effective(action)
        if action == CONSOLIDATE and self._last_trained:
            self.trainee.consolidate(*self._last_trained)
            self.has_penalty, self.steps_unconsolidated = True, 0
        elif action != IDLE:
            rows = self.memory.mixed_with(*self.batch) if self.memory and action == REPLAY else self.batch
            self.trainee.train(*rows, action == TRAIN_EWC)
            self._last_trained, self.accuracies = self.batch, []
            self.steps_unconsolidated += 1
        if self.memory is not None:
            self.memory.add(*self.batch)
        self.accuracies += [
            self.trainee.assess(*rows)[0] for rows in self._validation[len(self.accuracies) :]
        ]
        column = self.step * len(self.action_history) // self.length
        self.accuracy_history[column, : self.task + 1], self.action_history[column] = self.accuracies, action
        self.step += 1
        if self.step == self.edges[self.task + 1]:
            self.matrix.append(accuracy_on_tests(self.trainee, self.tasks))
            self.task = min(self.task + 1, len(self.tasks) - 1)
        if not self.ended:
            self._next_batch()
        return action, sum(self.accuracies) / len(self.accuracies)

    def _next_batch(self) -> None:
        task, start = self.tasks[self.task], self.task_progress
        if len(self._validation) == self.task:
            self._validation.append(
                self.trainee.encode(task.first_validation_rows(self.rules.validation_size))
            )
        stop = start + 1 / (self.edges[self.task + 1] - self.edges[self.task])
        self.batch = self.trainee.encode(task.draw(self.rules.batch_size, self.rng, start, stop))
        before = self.batch_accuracy
        self.batch_accuracy, self.batch_loss = self.trainee.assess(*self.batch, True)
        self.accuracy_drop = max(0.0, before - self.batch_accuracy)
        self.memory_accuracy = (
            self.trainee.assess(*self.memory.rows(self.rules.batch_size))[0] if self.memory else 1.0
        )

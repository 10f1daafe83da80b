"""Several tasks learned together: classes or numbers, each with as many labels as it has."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from gymloom.core.checks import number, one_of
from gymloom.learners.base import all_or_nothing, from_one_fit
from gymloom.learners.inputs import Matrix, encode, targets
from gymloom.learners.neural.base import NeuralLearner
from gymloom.learners.neural.losses import as_targets
from gymloom.learners.neural.modules import as_array, as_input, infer, placement
from gymloom.learners.neural.networks import body_or_default, widths
from gymloom.learners.neural.sharing import SharedPrivate, Sharing, Soft, Trunk

SHARINGS = ("hard", "soft", "hierarchical", "shared_private")
MOST_GUESSED_CLASSES = 20


def stack_tasks(tasks: Iterable[tuple[Any, Any]]) -> tuple[np.ndarray, np.ndarray]:
    """Turn an (X, y) a task into one X and a y with a column a task, which is None in other tasks' rows."""
    pairs = [(np.asarray(X), np.asarray(y)) for X, y in tasks]
    if len({X.shape[1:] for X, _ in pairs}) != 1 or any(y.shape != X.shape[:1] for X, y in pairs):
        shapes = [(X.shape, y.shape) for X, y in pairs]
        raise ValueError(f"every task needs the same inputs and one target a row; the shapes are {shapes}")
    owner = np.repeat(np.arange(len(pairs)), [len(y) for _, y in pairs])
    table = np.full((len(owner), len(pairs)), None)
    for task, (_, y) in enumerate(pairs):
        table[owner == task, task] = y
    return np.concatenate([X for X, _ in pairs]), table


def _columns(y: Any, n_rows: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each task, the rows that have a target, and those targets."""
    if y is None:
        raise ValueError("MultiTaskNetwork requires y to be passed, but the target y is None")
    table = np.asarray(pd.DataFrame(y) if isinstance(y, Mapping) else y, dtype=object)
    if table.ndim not in (1, 2) or len(table) != n_rows or not table.size:
        raise ValueError(f"y has shape {table.shape}; expected {n_rows} rows like X's, and a column a task")
    columns = table.reshape(n_rows, -1).T
    known = [np.flatnonzero(pd.notna(column)) for column in columns]
    return [(rows, np.array(column[rows].tolist())) for rows, column in zip(known, columns, strict=True)]


def _guess_kind(values: np.ndarray) -> str:
    if values.dtype.kind not in "fiu":
        return "classification"
    few = len(np.unique(values)) <= MOST_GUESSED_CLASSES
    return "classification" if few and np.array_equal(values, values.round()) else "regression"


@dataclass(eq=False, repr=False)
class MultiTaskNetwork(NeuralLearner):
    """A head for each column of y. NaN or None marks a row that has no target in a task.

    Each step takes a batch from every task, so a small task counts as much as a large one.

    Args:
        body: what is shared; dense layers of the sizes in `hidden` unless given.
        sharing: "hard", "soft", "hierarchical" or "shared_private".
        kinds: "classification" or "regression", for all tasks or for each. Unless given, text and up to 20
            different whole numbers are classes.
        layers: for "hierarchical", the name of the layer that each task reads. On the default body, earlier
            tasks read earlier layers.
        strength: the weight of the soft penalty, or of the shared-private adversary.

    Attributes:
        classes_: for each task, its classes, or None for a regression.
    """

    body: nn.Module | None = None
    _: KW_ONLY
    sharing: str = "hard"
    kinds: str | Sequence[str] | None = None
    layers: Sequence[str] | None = None
    hidden: Any = (64, 64)
    strength: float = 0.1

    _facts = ("classes_", "target_units_", "is_flat_")

    def _build(self, X: Tensor | None) -> Sharing:
        sharing, shape = one_of("sharing", self.sharing, SHARINGS), self.input_shape_
        body = body_or_default(self.body, shape, self.hidden, X)
        n_outputs = [1 if classes is None else len(classes) for classes in self.classes_]
        if self.layers is not None and sharing != "hierarchical":
            raise ValueError(f'layers is for sharing="hierarchical", not {sharing!r}')
        if sharing in ("soft", "shared_private"):
            return (Soft if sharing == "soft" else SharedPrivate)(body, shape, n_outputs)
        return Trunk(body, shape, n_outputs, self._layers(len(n_outputs)))

    def _layers(self, n_tasks: int) -> Sequence[str | None]:
        if self.sharing == "hard":
            return [None] * n_tasks
        if self.layers is None and self.body is None:
            depth = len(widths(self.hidden))
            return [f"hidden{depth - later * depth // n_tasks}" for later in reversed(range(n_tasks))]
        if self.layers is None or len(self.layers) != n_tasks:
            raise ValueError(f"layers must name a layer of the body for each of the {n_tasks} tasks")
        return self.layers

    def _encode(self, columns: list[np.ndarray]) -> list[np.ndarray]:
        """Each task's class codes or standardised values."""
        kinds = [self.kinds] * len(columns) if isinstance(self.kinds, str | None) else self.kinds
        if len(kinds) != len(columns):
            raise ValueError(f"kinds has {len(kinds)} entries, and y has {len(columns)} tasks")
        self.classes_: list[Any] = []
        self.target_units_: list[tuple[float, float]] = []
        encoded = []
        for task, (kind, values) in enumerate(zip(kinds, columns, strict=True)):
            if not len(values):
                raise ValueError(f"task {task} has no target in any row")
            if one_of("kind", kind or _guess_kind(values), ("classification", "regression")) == "regression":
                values = targets(self, values, len(values))
                classes, units = None, (values.mean(), values.std() or 1.0)
                values = (values - units[0]) / units[1]
            else:
                (classes, values), units = encode(values), (0.0, 1.0)
            self.classes_.append(classes)
            self.target_units_.append(units)
            encoded.append(values)
        return encoded

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Learn every task at once. y is a table with a column a task, or a dict of columns."""
        X, strength = self._rows(X, fitting=True), number("strength", self.strength, 0)
        known, values = zip(*_columns(y, len(X)), strict=True)
        encoded, rows = self._encode(list(values)), list(map(torch.from_numpy, known))
        self.is_flat_ = not isinstance(y, Mapping) and np.asarray(y, dtype=object).ndim == 1

        def loss(batch: list[Tensor], done: float) -> Tensor:
            found, penalty = network.step([X[own[at]] for own, at in zip(rows, batch, strict=True)], strength)
            losses = []
            for head, features, truth, at in zip(network.heads, found, truths, batch, strict=True):
                outputs, is_number = head(features), truth.is_floating_point()
                losses.append(
                    mse_loss(outputs[:, 0], truth[at]) if is_number else cross_entropy(outputs, truth[at])
                )
            return torch.stack(losses).mean() + (penalty if network.training else 0)

        with self._fitting(X) as network:
            X, dtype = as_input(network, X), placement(network)["dtype"]
            truths = [as_targets(values, X, dtype) for values in encoded]
            self._train_on_rows(network, [torch.arange(len(own)) for own in rows], loss)
        return self

    def _outputs(self, X: Matrix) -> list[Tensor]:
        X = self._rows(X, fitting=False)
        return [
            infer(self.network_, X, partial(self.network_, task=task)) for task in range(len(self.classes_))
        ]

    @from_one_fit
    def _predictions(self, X: Matrix) -> list[np.ndarray]:
        parts = zip(map(as_array, self._outputs(X)), self.classes_, self.target_units_, strict=True)
        return [
            outputs[:, 0] * np.float64(scale) + mean
            if classes is None
            else np.take(classes, outputs.argmax(1))
            for outputs, classes, (mean, scale) in parts
        ]

    def predict(self, X: Matrix) -> np.ndarray:
        """A column a task, of dtype object where text and numbers mix."""
        columns = self._predictions(X)
        if len({column.dtype.kind in "fiu" for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return columns[0] if self.is_flat_ else np.column_stack(columns)

    def class_probabilities(self, X: Matrix) -> list[np.ndarray | None]:
        """For each task, each row's probability of each class, or None for a regression."""
        pairs = zip(self._outputs(X), self.classes_, strict=True)
        return [None if classes is None else as_array(logits.softmax(dim=1)) for logits, classes in pairs]

    def task_scores(self, X: Matrix, y: Any) -> np.ndarray:
        """Each task's accuracy or R² on the rows that have its target; NaN for a task that has none."""
        predictions = self._predictions(X)
        columns = _columns(y, len(predictions[0]))
        if len(columns) != len(predictions):
            raise ValueError(f"y has {len(columns)} tasks, and fit saw {len(predictions)}")
        scores = np.full(len(columns), np.nan)
        for task, (rows, truth) in enumerate(columns):
            if len(rows):
                guess, is_number = predictions[task][rows], self.classes_[task] is None
                scores[task] = r2_score(truth, guess) if is_number else np.mean(truth == guess)
        return scores

    def score(self, X: Matrix, y: Any) -> float:
        """The mean of `task_scores`."""
        return float(np.nanmean(self.task_scores(X, y)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

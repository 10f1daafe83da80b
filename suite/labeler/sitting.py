"""One sitting: saved answers are replayed into an ActiveLearner, and new ones saved before it learns them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gymloom.data.table.features import TableEncoder
from gymloom.labeler.classes import Classes
from gymloom.labeler.journal import Answer, Journal
from gymloom.labeler.matching import is_as_asked, match_answers
from gymloom.labeler.output import Result
from gymloom.labeler.task import Task
from gymloom.learners.active.audit import Estimate
from gymloom.learners.active.learner import ActiveLearner

AUDIT_SHARE = 0.2
LATELY = 10  # labels


class Question(NamedTuple):
    item: int
    audit: bool


@dataclass(frozen=True)
class Status:
    """Counts are of the sheet's rows. `changed` predictions differ from those of `since` labels ago."""

    n_rows: int
    counts: Counter[str]
    skipped: int
    estimate: Estimate
    changed: int | None
    since: int


class Sitting:
    """The state of the labeling: which items have which label, and what the model makes of the rest."""

    def __init__(
        self,
        task: Task,
        journal: Journal,
        classes: Sequence[str] = (),
        *,
        audit: bool = True,
        ask_skipped: bool = False,
        seed: int = 0,
    ) -> None:
        self.task, self.journal = task, journal
        self.conflicts: list[tuple[Answer, int, str]] = []  # with the item and the label that stands
        self.vanished: list[Answer] = []
        self.altered: list[int] = []  # items that took an answer given for slightly different cells
        self.answered: dict[int, Answer] = {}  # by item, oldest first
        self._ask_again: list[Question] = []
        self._sizes = np.array([len(rows) for rows in task.rows])

        saved = [a for a in journal.answers(task.column) if a.label is not None or not ask_skipped]
        answers = match_answers(task, saved)
        in_sheet = sorted(set(filter(None, task.labels)))
        listed = classes or journal.classes(task.column)
        self.classes = Classes([*listed, *in_sheet, *filter(None, (answer.label for answer in answers))])
        self._n_first_classes = len(self.classes.names)
        spelling = {name: self.classes.add(name) for name in in_sheet}
        self._labels = {item: spelling[label] for item, label in enumerate(task.labels) if label}
        self._audited: set[int] = set()
        for answer, items in answers.items():
            self._place(answer, items)

        # Sparse, because a dense matrix would be standardised again and lose the encoder's column weights.
        matrix = sparse.csr_array(TableEncoder(task.kinds).fit_transform(task.frame))
        self._learner = ActiveLearner(matrix, audit=AUDIT_SHARE if audit else 0, random_state=seed)
        self._history: dict[int, np.ndarray] = {}  # predictions, by the number of labels behind them
        self._replay()

    def _place(self, answer: Answer, items: list[int]) -> None:
        """A label in the sheet outranks an answer, and a later answer an earlier one."""
        label = answer.label and self.classes.add(answer.label)
        blank = [item for item in items if not self.task.labels[item]]
        for item in blank:
            earlier = self.answered.pop(item, None)
            if label and earlier and self._labels.get(item, label) != label:
                self.conflicts.append((earlier, item, label))
            self.answered[item] = answer
            if label:
                self._labels[item] = label
        agreeing = [item for item in items if label and self._labels.get(item) == label]
        if label and not items:
            self.vanished.append(answer)
        elif label and not agreeing:
            self.conflicts.append((answer, items[0], self._labels[items[0]]))
        if (
            label
            and blank
            and not (answer.id or self.task.id)
            and not is_as_asked(self.task, answer, blank[0])
        ):
            self.altered.append(blank[0])
        if answer.audit:
            self._audited.update(agreeing)

    def _replay(self) -> None:
        recent = [item for item in self.answered if item in self._labels][-LATELY:]
        for items in (sorted(self._labels.keys() - recent), recent):
            for audit in (False, True):
                if part := [item for item in items if (item in self._audited) == audit]:
                    self._learner.teach(part, [self._labels[item] for item in part], audit=audit)
            if items:
                self._predict()
        self._learner.skip(list(self.answered))

    @property
    def n_open(self) -> int:
        return len(self.task.rows) - len(self._labels.keys() | self.answered.keys())

    @property
    def has_results(self) -> bool:
        """Whether a labelled copy would say more than the input."""
        is_unfinished = len(self._labels) < len(self.task.rows)
        return bool(self._labels) and (is_unfinished or bool(self.answered))

    def next_question(self) -> Question:
        if self._ask_again:
            return self._ask_again[-1]
        (item,) = self.suggest(1)
        return Question(item, self._learner.is_audit(item))

    def suggest(self, n: int) -> list[int]:
        return self._learner.query(n).tolist()

    def answer(self, question: Question, label: str | None) -> None:
        """Save a label, or with None a skip."""
        task, (item, audit) = self.task, question
        label = label and self.classes.add(label)
        self.journal.add_classes(task.column, self.classes.names)
        self.answered[item] = self.journal.add_answer(
            task.column,
            label,
            audit,
            row=task.row_number(item),
            id=task.id,
            cells=task.cells(item),
            sheet=task.table.grid.sheet,
        )
        if question in self._ask_again:
            self._ask_again.remove(question)
        if label is None:
            self._learner.skip([item])
        else:
            self._labels[item] = label
            self._learner.teach([item], [label], audit=audit)

    def undo(self) -> Answer | None:
        """Take back the latest answer, of an earlier sitting too, and ask its row next."""
        if not self.answered:
            return None
        answer = next(reversed(self.answered.values()))
        self.journal.add_undo(answer)
        items = [item for item, other in self.answered.items() if other is answer]
        for item in items:
            del self.answered[item]
            self._labels.pop(item, None)
        self._learner.forget(items)
        if (
            self.classes.names[self._n_first_classes :][-1:] == [answer.label]
            and answer.label not in self._labels.values()
        ):
            self.classes = Classes(self.classes.names[:-1])  # a mistyped class goes with its only answer
            self.journal.add_classes(self.task.column, self.classes.names)
        self._history = {n: codes for n, codes in self._history.items() if n < len(self._labels)}
        self._ask_again.append(Question(items[0], answer.audit))
        return answer

    def _predict(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Each item's class, as a position in `classes.names`, and its probability."""
        learner, names = self._learner, self.classes.names
        if learner.pool.n_classes < 2:
            return None
        proba = learner.predict_proba()
        best = proba.argmax(axis=1)
        codes = np.array([names.index(name) for name in learner.classes_], dtype=np.int16)[best]
        self._history[len(learner.labels)] = codes
        return codes, proba[np.arange(len(best)), best]

    def status(self) -> Status:
        counts: Counter[str] = Counter()
        for item, label in self._labels.items():
            counts[label] += len(self.task.rows[item])
        skipped = sum(len(self.task.rows[item]) for item in self.answered if item not in self._labels)
        changed, now = None, len(self._labels)
        predicted = self._predict()
        then = max((n for n in self._history if n <= now - LATELY), default=min(self._history, default=now))
        if predicted and then < now:
            changed = int(self._sizes[predicted[0] != self._history[then]].sum())
        self._history = {n: codes for n, codes in self._history.items() if n >= then - LATELY}
        return Status(
            len(self.task.table.rows), counts, skipped, self._learner.estimate(), changed, now - then
        )

    def results(self) -> list[Result]:
        """What the copy adds to each row of the table."""
        task, names, predicted = self.task, self.classes.names, self._predict()
        results = [Result()] * len(task.table.rows)
        for item, rows in enumerate(task.rows):
            added = None if task.labels[item] else self._labels.get(item)
            guess = names[predicted[0][item]] if predicted else None
            confidence = round(float(predicted[1][item]), 3) if predicted else None
            for row in rows:
                results[row] = Result(added, guess, confidence)
        return results

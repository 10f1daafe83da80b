"""The query, teach and refit loop."""

import math
import threading
from collections.abc import Hashable
from typing import Any

import numpy as np

from gymloom.core.checks import count, number
from gymloom.core.seeds import Seed, resolve_seed
from gymloom.learners.active.audit import Estimate, audits_due, estimate_accuracy
from gymloom.learners.active.encoding import Matrix, Table, as_table, fit_encoder
from gymloom.learners.active.labels import check_labels, in_order
from gymloom.learners.active.model import Model
from gymloom.learners.active.policy import as_strategy
from gymloom.learners.active.pool import Pool
from gymloom.learners.active.strategies import Strategy

ROUND = 64  # rows that a strategy picks at once, which bounds its memory


class ActiveLearner:
    """Ask for the labels that teach a classifier most.

    Alternate `query` and `teach`, and `predict` at any time. Rows are positions in X. Threads may share one:
    its methods take turns.

    Args:
        X: the pool, as an array, a sparse matrix, a DataFrame or a list of texts.
        learner: any classifier (by default, logistic regression), which is copied. A pipeline receives
            X as it is; any other learner receives it encoded and standardised.
        strategy: a name, a function `(pool, n)`, or a policy trained in gymloom/Labeling-v0.
        audit: the share of questions that are drawn at random and held out for `estimate`.
        random_state: fixes the questions, and seeds a learner that has no seed.
    """

    def __init__(
        self,
        X: Any,
        learner: Any = None,
        strategy: Any = "auto",
        audit: float = 0.0,
        random_state: Seed = None,
    ) -> None:
        self.audit = number("audit", audit, 0, 1)
        self._strategy = as_strategy(strategy)
        self._lock = threading.RLock()
        rng = np.random.default_rng(resolve_seed(random_state, "random_state"))
        table = as_table(X)
        self._encoder, matrix = fit_encoder(table)
        n = table.shape[0]
        # Set aside before any choice: drawn later, audit rows would lack the hard ones already taken.
        self._reserve = rng.permutation(n)[: math.ceil(self.audit * n)] if audit else np.empty(0, np.intp)
        self.pool = Pool(table, matrix, Model(learner, rng), rng)
        self._is_reserved = np.zeros(n, dtype=bool)
        self._is_reserved[self._reserve] = True
        self.pool.open[self._reserve] = False
        self._is_audit = np.zeros(n, dtype=bool)
        self._is_settled = np.zeros(n, dtype=bool)
        self._labels: dict[int, Hashable] = {}
        self._code_of: dict[Hashable, int] = {}
        self._classes = np.empty(0)
        self._columns: list[int] = []

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @property
    def labels(self) -> dict[int, Hashable]:
        """Each labelled row's label, audit rows included."""
        return dict(self._labels)

    @property
    def classes_(self) -> np.ndarray:
        """The classes met so far, in the order of `predict_proba`'s columns."""
        return self._classes

    def query(self, n: int = 1, strategy: Any = None) -> np.ndarray:
        """The next n rows to label; fewer when the pool runs out. `strategy` holds for this call alone."""
        if type(n) is not int or n < 0:
            n = count("n", n)
        choose = self._strategy if strategy is None else as_strategy(strategy)
        with self._lock:
            if self.audit:
                return self._choose_with_audits(choose, n)
            rows = self._choose(choose, n)
            self._is_audit[rows] = False
            return rows

    def _choose_with_audits(self, choose: Strategy, n: int) -> np.ndarray:
        n = min(n, len(self._is_settled) - int(np.count_nonzero(self._is_settled)))
        reserve = self._reserve[~self._is_settled[self._reserve]]
        audits = np.array(audits_due(self.audit, len(self._labels), n), dtype=bool)
        audits &= audits.cumsum() <= len(reserve)
        n_audits = int(audits.sum())
        chosen = self._choose(choose, n - n_audits)
        rows = np.empty(n, dtype=np.intp)
        rows[audits] = reserve[:n_audits]
        rows[~audits] = np.concatenate([chosen, reserve[n_audits : n - len(chosen)]])
        self._is_audit[rows] = audits
        return rows

    def _choose(self, strategy: Strategy, n: int) -> np.ndarray:
        pool = self.pool
        n = min(n, int(np.count_nonzero(pool.open)))
        return strategy(pool, n) if 0 < n <= ROUND else pool.in_rounds(strategy, n, ROUND)

    def teach(self, rows: Any, labels: Any, audit: bool | None = None) -> None:
        """Give rows their labels, or correct them. Rows are held out if `audit`; by default, as asked."""
        rows, labels = self._check_rows(rows), check_labels(labels)
        if len(rows) != len(labels):
            raise ValueError(
                f"teach needs one label for each row; got {len(rows)} rows and {len(labels)} labels"
            )
        if audit not in (None, True, False):
            raise TypeError(f"audit must be True, False or None, for all the rows; got {audit!r}")
        with self._lock:
            try:
                self._record(rows, labels, audit)
            except BaseException:  # Ctrl-C: keep the rows reached, with books that agree
                self._recode()
                raise

    def _record(self, rows: list[int], labels: list[Hashable], audit: bool | None) -> None:
        pool, classes_stay = self.pool, True
        for row, label in zip(rows, labels, strict=True):
            if audit is not None:
                self._is_audit[row] = audit
            if row in self._labels or label not in self._code_of:
                classes_stay = False
            elif not self._is_audit[row]:
                pool.codes[row] = self._code_of[label]
            self._labels[row], self._is_settled[row], pool.open[row] = label, True, False
        if not classes_stay:
            self._recode()
        elif not self.audit or not self._is_audit[rows].all():
            pool.relabelled(pool.n_classes)

    def skip(self, rows: Any) -> None:
        """Never ask for these rows again. A label that one already has is kept."""
        rows = self._check_rows(rows)
        with self._lock:
            self._is_settled[rows], self.pool.open[rows] = True, False

    def forget(self, rows: Any) -> None:
        """Take back these rows' labels or skips, so that they can be asked again."""
        rows = self._check_rows(rows)
        with self._lock:
            try:
                for row in rows:
                    self._labels.pop(row, None)
                self._is_settled[rows], self.pool.open[rows] = False, ~self._is_reserved[rows]
                self._recode()
            except BaseException:
                self._recode()
                raise

    def is_audit(self, row: int) -> bool:
        """Whether the row was asked, or taught, as one to hold out."""
        (row,) = self._check_rows(row)
        return bool(self._is_audit[row])

    def _recode(self) -> None:
        training = {row: label for row, label in self._labels.items() if not self._is_audit[row]}
        classes = in_order(set(self._labels.values()))
        trained = set(training.values())
        self._columns = [column for column, label in enumerate(classes) if label in trained]
        self._code_of = {classes[column]: code for code, column in enumerate(self._columns)}
        same_type = len({type(label) for label in classes}) == 1
        self._classes = np.array(classes, dtype=None if same_type else object)
        if self._classes.tolist() != classes:  # NumPy's strings drop a trailing NUL
            self._classes = np.array(classes, dtype=object)
        self.pool.codes[:] = -1
        self.pool.codes[list(training)] = [self._code_of[label] for label in training.values()]
        self.pool.relabelled(len(trained))

    def predict_proba(self, X: Any = None) -> np.ndarray:
        """Each row's probability of each of `classes_`. Without X, of the pool's rows."""
        with self._lock:
            if not self._labels:
                raise ValueError("there is nothing to predict from yet: teach at least one label first")
            known = self.pool.proba if X is None else self.pool.proba_of(*self.encode(X))
            if not self._columns:
                return np.full((len(known), len(self._classes)), 1 / len(self._classes))
            proba = np.zeros((len(known), len(self._classes)))
            proba[:, self._columns] = known
            return proba

    def predict(self, X: Any = None) -> np.ndarray:
        """The model's class for each row of X or, without X, of the pool, labelled rows included."""
        with self._lock:
            return self._classes[self.predict_proba(X).argmax(axis=1)]

    def encode(self, X: Any) -> tuple[Table, Matrix]:
        """New rows as a pipeline reads them and as other learners do, for `pool.proba_of`."""
        table = as_table(X)
        return table, self._encoder.encode(table)

    def estimate(self) -> Estimate:
        """The accuracy on new rows like the pool's, with a 95% interval, from the audit rows."""
        with self._lock:
            rows = [row for row in self._labels if self._is_audit[row]]
            if not rows or not self._columns:
                # With nothing to train on, any prediction would come from the audit's own labels.
                return estimate_accuracy(0, 0)
            codes = [self._code_of.get(self._labels[row], -1) for row in rows]
            return estimate_accuracy(int((self.pool.proba[rows].argmax(axis=1) == codes).sum()), len(rows))

    def _check_rows(self, rows: Any) -> list[int]:
        array = np.asarray(rows)
        if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError(f"rows must be whole numbers, positions in the pool; got {rows!r}")
        positions, n = array.reshape(-1).tolist(), len(self._is_audit)
        for row in positions:
            if not 0 <= row < n:
                raise ValueError(f"row {row} is outside the pool, whose rows are 0 to {n - 1}")
        return positions

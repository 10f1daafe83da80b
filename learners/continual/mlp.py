"""A small network for task streams."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from gymloom.core.checks import count, number, positive
from gymloom.core.memory import require_memory
from gymloom.learners.base import Predictor
from gymloom.learners.continual._network import MOST_LAYERS, Network
from gymloom.learners.continual.ewc import FISHER, WEIGHTS, add_penalty, fisher_diagonal, layers
from gymloom.learners.continual.replay import ReplayMemory
from gymloom.learners.inputs import MAX_ITERATIONS, Matrix, Seed, column, encode, features, seed_of

LARGEST_INPUT = 1e12
MOST_UNITS = 10**6


class ContinualMLP(Predictor):
    """A ReLU network trained by Adam, with two guards against forgetting: EWC and replay.

    Args:
        max_iter: the passes that `fit` makes. `partial_fit` makes one.
        ewc_lambda: λ in the penalty (λ/2) Σ F (θ - θ*)², which applies once `consolidate` has been called.
        ewc_decay: None keeps a penalty for each consolidation. A number from 0 to 1 keeps one running
            penalty, on the newest weights, and multiplies the older Fisher information by it.
        memory: rows kept for replay. Each `partial_fit` trains on as many old rows as new ones.
    """

    _learned = "_network"

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (64,),
        *,
        learning_rate_init: float = 0.003,
        batch_size: int = 16,
        max_iter: int = 30,
        ewc_lambda: float = 10.0,
        ewc_decay: float | None = None,
        memory: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.learning_rate_init = learning_rate_init
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.ewc_lambda = ewc_lambda
        self.ewc_decay = ewc_decay
        self.memory = memory
        self.random_state = random_state

    def fit(self, X: Matrix, y: Any) -> Self:
        """Start afresh, and learn these rows as the first task."""
        passes, settings = count("max_iter", self.max_iter, 1, MAX_ITERATIONS), self._settings(ewc=False)
        X = single_precision(features(self, X, fitting=True))
        classes, codes = encode(column(self, y, len(X)))
        self._start(X.shape[1], classes)
        for _ in range(passes):
            self._network.train(X, codes, *settings)
        if self.memory_ is not None:
            self.memory_.add(X, codes)
        self.n_iter_ = passes
        return self

    def partial_fit(
        self, X: Matrix, y: Any, classes: Any = None, *, heads: Any = None, ewc: bool = True
    ) -> Self:
        """One pass over these rows, in random order.

        The first call needs `classes`: every label that will ever come. `heads`, also read then, names a head
        for each of them, and only classes of one head compete in training. `ewc=False` suspends the penalty.
        """
        first = not hasattr(self, "_network")
        X = single_precision(features(self, X, fitting=True)) if first else self._rows(X)
        y = column(self, y, len(X))
        if first:
            if classes is None:
                raise ValueError("the first partial_fit needs classes=, every label that will ever come")
            known, places = encode(np.asarray(classes).ravel())
            codes = codes_in(known, y)
            if heads is not None and np.shape(heads) != places.shape:
                raise ValueError(f"heads must name a head for each of the {len(places)} classes")
            numbered = None if heads is None else encode(np.asarray(heads))[1][places.argsort()]
            self._start(X.shape[1], known, numbered)
        else:
            codes = codes_in(self.classes_, y)
        self._train(X, codes, ewc)
        return self

    def consolidate(self, X: Matrix, y: Any = None) -> Self:
        """Protect what the network now does on these rows. `y` is needed only to pick among several heads."""
        X = single_precision(features(self, X, fitting=False))
        if y is None and self._network.heads.any():
            raise ValueError("this network has several heads, so consolidate needs y to tell each row's")
        self._consolidate(X, None if y is None else codes_in(self.classes_, column(self, y, len(X))))
        return self

    @property
    def coefs_(self) -> list[np.ndarray]:
        return [layer[:-1] for layer in self._layers(WEIGHTS)]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        return [layer[-1] for layer in self._layers(WEIGHTS)]

    @property
    def fisher_(self) -> list[np.ndarray]:
        """The penalty's Fisher diagonal: a matrix a layer, shaped as `coefs_` with a last row for the biases."""
        return self._layers(FISHER)

    def _rows(self, X: Matrix) -> np.ndarray:
        """Small batches come by the thousand, so clean single-precision rows skip the way through double."""
        plain = type(X) is np.ndarray and X.dtype == np.float32 and X.shape[1:] == (self.n_features_in_,)
        if plain and not hasattr(self, "feature_names_in_") and 0 < float(np.vdot(X, X)) < LARGEST_INPUT**2:
            return np.ascontiguousarray(X)
        return single_precision(features(self, X, fitting=False))

    def _layers(self, row: int) -> list[np.ndarray]:
        return layers(self._network.state[row], self._network.sizes)

    def _settings(self, ewc: bool) -> tuple[int, float, float]:
        batch_size, rate, strength = _checked(self.batch_size, self.learning_rate_init, self.ewc_lambda)
        return batch_size, rate, strength if ewc else 0.0

    def _start(self, width: int, classes: np.ndarray, heads: np.ndarray | None = None) -> None:
        hidden = np.ravel(self.hidden_layer_sizes).tolist()
        count("the number of hidden layers", len(hidden), 0, MOST_LAYERS - 1)
        sizes = (width, *(count("a hidden layer's size", n, 1, MOST_UNITS) for n in hidden), len(classes))
        require_memory(48 * sum((a + 1) * b for a, b in pairwise(sizes)), f"a network of sizes {sizes}")
        seed, capacity = seed_of(self.random_state), count("memory", self.memory)
        network = Network(sizes, np.zeros(len(classes)) if heads is None else heads, seed)
        rng = np.random.default_rng(seed)
        for layer in layers(network.state[WEIGHTS], sizes):
            # Glorot's uniform weights, and biases of 0.
            layer[:-1] = np.sqrt(6 / (sum(layer.shape) - 1)) * rng.uniform(-1, 1, layer[:-1].shape)
        self.memory_ = ReplayMemory(capacity, width, len(classes), seed ^ 1) if capacity else None
        self.classes_, self.n_features_in_, self.n_consolidations_ = classes, width, 0
        self._network = network

    def _train(self, X: np.ndarray, codes: np.ndarray, ewc: bool) -> None:
        settings = self._settings(ewc and self.n_consolidations_ > 0)
        rows, labels = (X, codes) if self.memory_ is None else self.memory_.mixed_with(X, codes)
        self._network.train(rows, labels, *settings)
        if self.memory_ is not None:
            self.memory_.add(X, codes)

    def _consolidate(self, X: np.ndarray, codes: np.ndarray | None) -> None:
        decay = None if self.ewc_decay is None else number("ewc_decay", self.ewc_decay, 0, 1)
        add_penalty(self._network, fisher_diagonal(self._network, X, codes), decay)
        self.n_consolidations_ += 1

    def _predict_proba(self, X: Matrix) -> np.ndarray:
        return self._network.probabilities(single_precision(X))


@lru_cache(maxsize=64)
def _checked(batch_size: object, rate: object, strength: object) -> tuple[int, float, float]:
    return (
        count("batch_size", batch_size, 1),
        positive("learning_rate_init", rate, 10),
        min(number("ewc_lambda", strength, 0), 1e30),
    )


def single_precision(X: np.ndarray) -> np.ndarray:
    if not float(np.vdot(X, X)) < LARGEST_INPUT**2:
        raise ValueError(f"X is too large for single precision (norm above {LARGEST_INPUT:g}); rescale it")
    return np.ascontiguousarray(X, dtype=np.float32)


def codes_in(classes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each label's position among the sorted `classes`."""
    codes = classes.searchsorted(y)
    if np.count_nonzero(unknown := classes.take(codes, mode="clip") != y):
        raise ValueError(
            f"the label {y[unknown].tolist()[0]!r} is not among the learner's classes, {classes}"
        )
    return codes

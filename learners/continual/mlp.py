"""A small network for task streams."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from gymloom.core.checks import count, number, positive
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed
from gymloom.learners.base import Predictor, all_or_nothing
from gymloom.learners.continual._network import MOST_LAYERS, Network
from gymloom.learners.continual.ewc import FISHER, WEIGHTS, add_penalty, fisher_diagonal, layers
from gymloom.learners.continual.incremental import IncrementalLearner
from gymloom.learners.continual.replay import ReplayMemory
from gymloom.learners.inputs import MAX_ITERATIONS, Matrix, column, encode, features, seed_of

LARGEST_INPUT = 1e12
MOST_UNITS = 10**6


class ContinualMLP(Predictor, IncrementalLearner):
    """A ReLU network trained by Adam, with two guards against forgetting: EWC and replay.

    It is a scikit-learn classifier for flat, scaled rows, and computes in single precision.

    Args:
        hidden_layer_sizes: the units in each hidden layer.
        learning_rate_init: Adam's step size.
        batch_size: the rows in an update.
        max_iter: the passes that `fit` makes. `partial_fit` makes one.
        ewc_lambda: λ in the penalty (λ/2) Σ F (θ - θ*)², which applies once `consolidate` has been called.
        ewc_decay: None keeps a penalty for each consolidation. A number from 0 to 1 keeps one running
            penalty, on the newest weights, and multiplies the older Fisher information by it.
        memory: rows kept for replay. Each `partial_fit` trains on as many old rows as new ones.

    Attributes:
        memory_: the `ReplayMemory`, or None.
        n_consolidations_: the calls of `consolidate` so far.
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

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Start afresh, and learn these rows as the first task."""
        passes, settings = count("max_iter", self.max_iter, 1, MAX_ITERATIONS), self._settings(ewc=False)
        X = self._rows(X, fitting=True)
        classes, codes = encode(column(self, y, len(X)))
        self._start(X.shape[1:], classes, np.zeros(len(classes)))
        for _ in range(passes):
            self._network.train(X, codes, *settings)
        if self.memory_ is not None:
            self.memory_.add(X, codes)
        self.n_iter_ = passes
        return self

    @property
    def coefs_(self) -> tuple[np.ndarray, ...]:
        """Each layer's weights, a row an input. They are views: write into them to change the network."""
        return tuple(layer[:-1] for layer in self._layers(WEIGHTS))

    @property
    def intercepts_(self) -> tuple[np.ndarray, ...]:
        """Each layer's biases, as views too."""
        return tuple(layer[-1] for layer in self._layers(WEIGHTS))

    @property
    def fisher_(self) -> tuple[np.ndarray, ...]:
        """The penalty's Fisher diagonal: a matrix a layer, shaped as `coefs_` with a last row for the biases."""
        return tuple(self._layers(FISHER))

    @property
    def heads_(self) -> np.ndarray:  # type: ignore[override]
        """The number of each class's head."""
        return self._network.heads

    def _rows(self, X: Matrix, *, fitting: bool) -> np.ndarray:
        """Small batches come by the thousand, so clean single-precision rows skip the way through double."""
        if not fitting and type(X) is np.ndarray and X.dtype == np.float32 and self.__sklearn_is_fitted__():
            fits = X.shape[1:] == (self.n_features_in_,) and not hasattr(self, "feature_names_in_")
            if fits and 0 < float(np.vdot(X, X)) < LARGEST_INPUT**2:
                return np.ascontiguousarray(X)
        return single_precision(features(self, X, fitting=fitting))

    def _layers(self, row: int) -> list[np.ndarray]:
        return layers(self._network.state[row], self._network.sizes)

    def _settings(self, ewc: bool) -> tuple[int, float, float]:
        batch_size, rate, strength = _checked(self.batch_size, self.learning_rate_init, self.ewc_lambda)
        return batch_size, rate, strength if ewc else 0.0

    def _start(self, shape: tuple[int, ...], classes: np.ndarray, heads: np.ndarray) -> None:
        (width,), hidden = shape, np.ravel(self.hidden_layer_sizes).tolist()
        count("the number of hidden layers", len(hidden), 0, MOST_LAYERS - 1)
        sizes = (width, *(count("a hidden layer's size", n, 1, MOST_UNITS) for n in hidden), len(classes))
        require_memory(48 * sum((a + 1) * b for a, b in pairwise(sizes)), f"a network of sizes {sizes}")
        seed, capacity = seed_of(self.random_state), count("memory", self.memory)
        network = Network(sizes, heads, seed)
        rng = np.random.default_rng(seed)
        for layer in layers(network.state[WEIGHTS], sizes):
            # Glorot's uniform weights, and biases of 0.
            layer[:-1] = np.sqrt(6 / (sum(layer.shape) - 1)) * rng.uniform(-1, 1, layer[:-1].shape)
        self.memory_ = ReplayMemory(capacity, width, len(classes), seed=seed ^ 1) if capacity else None
        self.classes_, self.n_features_in_, self.n_consolidations_ = classes, width, 0
        self._network = network

    def _train(self, X: np.ndarray, codes: np.ndarray, ewc: bool) -> None:
        settings = self._settings(ewc and self.n_consolidations_ > 0)
        with self._network.lock:
            rows, labels = (X, codes) if self.memory_ is None else self.memory_.mixed_with(X, codes)
            self._network.train(rows, labels, *settings)
            if self.memory_ is not None:
                self.memory_.add(X, codes)

    def _consolidate(self, X: np.ndarray, codes: np.ndarray | None) -> None:
        decay = None if self.ewc_decay is None else number("ewc_decay", self.ewc_decay, 0, 1)
        with self._network.lock:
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

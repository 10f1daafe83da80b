"""What the neural estimators share: checking rows, fitting, saving and loading."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gymloom.core.checks import count
from gymloom.core.files import StrPath
from gymloom.learners.base import Learner, from_one_fit
from gymloom.learners.inputs import Matrix, is_plain, seed_of
from gymloom.learners.neural.modules import TORCH_LOCK, as_array, as_input, as_tensor, infer, main_output
from gymloom.learners.neural.training import Settings, batches, hold_out, seeded, train, usable_device
from gymloom.learners.neural.weights import read_weights, restore, write_weights

FACTS = ("history_", "input_shape_", "n_features_in_", "feature_names_in_")

# The loss of one batch of rows from each group, given the share of training done.
BatchLoss = Callable[[list[Tensor], float], Tensor]


class NeuralLearner(Settings, Learner):
    """A subclass is a dataclass of its own arguments, with `_build` and `fit`.

    Attributes:
        network_: the trained copy, in evaluation mode. A module that you passed never changes.
        history_: each epoch's "loss" and, with `patience`, its "validation_loss".
    """

    _learned = "network_"
    _facts: ClassVar[tuple[str, ...]] = ()  # fitted attributes, other than weights, that are saved

    network_: Any
    history_: dict[str, list[float]]
    input_shape_: list[int]

    def _build(self, X: Tensor | None) -> Any:
        """The untrained network, from the arguments and the facts. X is None when weights will be loaded."""
        raise NotImplementedError

    def _rows(self, X: Matrix, *, fitting: bool) -> Tensor:
        """Check a table, or an array of images or sequences."""
        X = as_array(X) if isinstance(X, Tensor) else X
        if not fitting and not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if fitting or not (is_plain(self, X) and X.shape[1] == self.n_features_in_ and np.isfinite(X).all()):
            X = validate_data(self, X, reset=fitting, allow_nd=True)
        if fitting:
            self.input_shape_ = list(X.shape[1:])
        elif list(X.shape[1:]) != self.input_shape_:
            raise ValueError(f"X's rows have shape {X.shape[1:]}; fit saw {tuple(self.input_shape_)}")
        return as_tensor(X)

    @contextmanager
    def _fitting(self, X: Tensor | None) -> Iterator[Any]:
        """Yield a new network under this estimator's seed, and keep it if nothing goes wrong."""
        device = usable_device(self.device)
        with seeded(seed_of(self.random_state), device):
            network = self._build(X).to(device)
            yield network
        self.network_ = network.eval()

    def _train_on_rows(self, network: nn.Module, groups: list[Tensor], loss: BatchLoss) -> None:
        size = count("batch_size", self.batch_size, 1)
        kept, held = (groups, groups) if self.patience is None else hold_out(groups, self.validation_fraction)
        size = min(size, max(map(len, groups)))

        def losses(done: float) -> Iterator[Tensor]:
            return (loss(batch, done) for batch in batches(kept if network.training else held, size))

        self.history_ = train(network, losses, self)

    def _state(self) -> dict[str, Tensor]:
        """The tensors that are saved."""
        return self.network_.state_dict()

    def _restore(self, state: dict[str, Tensor], path: StrPath) -> None:
        restore(self.network_, state, path)

    def save(self, path: StrPath) -> None:
        """Save the arguments and the weights, without pickle. Modules and functions are code, and stay out."""
        check_is_fitted(self)
        arguments = self.get_params(deep=False)
        del arguments["device"]
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            arguments["random_state"] = None
        code = [name for name, value in arguments.items() if callable(value)]
        facts = {name: vars(self)[name] for name in (*FACTS, *self._facts) if name in vars(self)}
        header = {
            "neural": type(self).__name__,
            "arguments": {name: value for name, value in arguments.items() if name not in code},
            "code": code,
            "facts": facts,
            "arrays": {name: fact.dtype.str for name, fact in facts.items() if isinstance(fact, np.ndarray)},
        }
        with TORCH_LOCK:
            write_weights(path, json.loads(json.dumps(header, default=_plain)), self._state())

    @classmethod
    def load(cls, path: StrPath, **arguments: Any) -> Self:
        """Load what `save` saved. Pass your own modules again, with any weights, and a `device` if you like."""
        header, weights = read_weights(path, cls.__name__)
        try:
            if missing := [name for name in header["code"] if name not in arguments]:
                raise TypeError(f"it holds weights and no code; pass {missing[0]}= to load, as it was built")
            model, facts = cls(**{**header["arguments"], **arguments}), dict(header["facts"])
            facts.update({name: np.array(facts[name], dtype) for name, dtype in header["arrays"].items()})
            for name in (*(name for name in FACTS if name in facts), *cls._facts):
                setattr(model, name, facts[name])
            with model._fitting(None):
                pass
            model._restore(weights, path)
        except (AttributeError, LookupError, RuntimeError, TypeError) as error:
            raise ValueError(f"{path} is damaged, or doesn't fit these arguments: {error}") from error
        return model


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else list(value)


class NeuralClassifier(ClassifierMixin, NeuralLearner):
    """A classifier whose network gives logits."""

    _facts: ClassVar[tuple[str, ...]] = ("classes_",)
    classes_: np.ndarray

    def _fit_classes(self, network: nn.Module, X: Tensor, codes: np.ndarray) -> None:
        X = as_input(network, X)
        targets = torch.as_tensor(codes, device=X.device)

        def loss(batch: list[Tensor], done: float) -> Tensor:
            return cross_entropy(main_output(network(X[batch[0]])), targets[batch[0]])

        self._train_on_rows(network, [torch.arange(len(X))], loss)

    def predict_proba(self, X: Matrix) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes_`."""
        X = self._rows(X, fitting=False)
        return as_array(torch.softmax(infer(self.network_, X), dim=1))

    @from_one_fit
    def predict(self, X: Matrix) -> np.ndarray:
        """Each row's most probable class."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


class HeadedClassifier(NeuralClassifier):
    """A classifier whose network is a body and a head."""

    @property
    def body_(self) -> nn.Module:
        """The trained body, to transfer to another task."""
        check_is_fitted(self)
        return self.network_.body

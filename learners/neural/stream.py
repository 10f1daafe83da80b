"""A module as the learner of a task stream."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gymloom.core.checks import count, number, one_of, positive
from gymloom.learners.inputs import Matrix, column, encode
from gymloom.learners.neural.base import NeuralClassifier
from gymloom.learners.neural.ewc import EWC
from gymloom.learners.neural.likelihoods import check_outputs
from gymloom.learners.neural.modules import (
    as_input,
    main_output,
    own_copy,
    placement,
    probe,
    trainable,
)
from gymloom.learners.neural.networks import dense, widths
from gymloom.learners.neural.training import adam, descend, seed_from, seeded


@dataclass(eq=False, repr=False)
class StreamNetwork(NeuralClassifier):
    """A classifier that learns batch by batch, from the weights that its module comes with.

    Args:
        module: gives a logit a class; dense layers of the sizes in `hidden` unless given.
        optimizer: "adam", or "sgd", which is what MAML prepares a module for. It is `partial_fit`'s.
        steps: the gradient steps that `partial_fit` takes on each batch.
        strength: EWC's λ.
    """

    module: nn.Module | None = None
    _: KW_ONLY
    hidden: Any = (64,)
    optimizer: str = "adam"
    steps: int = 1
    strength: float = 100.0

    def _build(self, X: Tensor | None) -> nn.Module:
        n_classes = len(self.classes_)
        if self.module is None:
            sizes = (int(np.prod(self.input_shape_)), *widths(self.hidden), n_classes)
            return nn.Sequential(nn.Flatten(), *dense(*sizes))
        network = own_copy("module", self.module)
        outputs = probe(network, self.input_shape_)
        if outputs.shape[1:] != (n_classes,):
            raise ValueError(
                f"the module gives rows of shape {tuple(outputs.shape[1:])} for {n_classes} classes"
            )
        check_outputs(outputs, "logits")
        return network

    def _start(self, X: Tensor, classes: np.ndarray) -> None:
        self.classes_, self.history_ = classes, {"loss": [], "validation_loss": []}
        with self._fitting(X):
            pass

    def _continuing(self) -> tuple[torch.optim.Optimizer, EWC]:
        """The optimizer and the EWC of the present network, made on first use."""
        if not hasattr(self, "ewc_") or self.ewc_.module is not self.network_:
            if one_of("optimizer", self.optimizer, ("adam", "sgd")) == "adam":
                self.optimizer_ = adam(self.network_, self)
            else:
                rate, decay = (
                    positive("learning_rate", self.learning_rate),
                    number("weight_decay", self.weight_decay, 0),
                )
                self.optimizer_ = torch.optim.SGD(trainable(self.network_).values(), rate, weight_decay=decay)
            self.ewc_: EWC = EWC(self.network_, self.strength)
        return self.optimizer_, self.ewc_

    def fit(self, X: Matrix, y: Any) -> Self:
        """Start again, and train for `max_epochs`."""
        X = self._rows(X, fitting=True)
        self.classes_, codes = encode(column(self, y, len(X)))
        with self._fitting(X) as network:
            self._fit_classes(network, X, codes)
        return self

    def partial_fit(self, X: Matrix, y: Any, classes: Any = None, ewc: bool = False) -> Self:
        """Learn from one batch, under the EWC penalty if `ewc`. The first call names all the `classes`."""
        is_first = not self.__sklearn_is_fitted__()
        if is_first and classes is None:
            raise ValueError("the first call of partial_fit needs classes=, every class that may come")
        X = self._rows(X, fitting=is_first)
        known, y = self.classes_ if classes is None else np.unique(classes), column(self, y, len(X))
        if not is_first and not np.array_equal(known, self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as on the first call, {self.classes_!r}")
        if not np.isin(y, known).all():
            raise ValueError(
                f"y has labels that are not among the classes: {np.setdiff1d(encode(y)[0], known)}"
            )
        if is_first:
            self._start(X, known)
        (optimizer, memory), network, losses = self._continuing(), self.network_, self.history_["loss"]
        X = as_input(network, X)
        targets = torch.as_tensor(np.searchsorted(known, y), device=X.device)
        seed = (seed_from(self.random_state) + len(losses) + 1) % 2**63
        with seeded(seed, placement(network)["device"]), torch.enable_grad():
            network.train(len(X) > 1)  # batch normalisation can't train on one row
            for _ in range(count("steps", self.steps, 1)):
                loss = cross_entropy(main_output(network(X)), targets)
                value = descend(optimizer, loss + memory.penalty() if ewc else loss, self.max_grad_norm)
        network.eval()
        losses.append(value)
        return self

    def consolidate(self, X: Matrix) -> Self:
        """Protect what the network now does on X, in later calls of `partial_fit` with `ewc=True`."""
        X = self._rows(X, fitting=False)
        self._continuing()[1].consolidate(X)
        return self

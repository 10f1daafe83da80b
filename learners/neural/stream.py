"""A module as the learner of a task stream."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils import Tags
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gymloom.core.checks import count, number, one_of, positive
from gymloom.core.files import StrPath
from gymloom.learners.base import all_or_nothing
from gymloom.learners.continual.incremental import IncrementalLearner
from gymloom.learners.inputs import Matrix, column, encode, seed_of
from gymloom.learners.neural.base import NeuralClassifier
from gymloom.learners.neural.ewc import EWC
from gymloom.learners.neural.fisher import fisher_diagonal
from gymloom.learners.neural.likelihoods import check_outputs
from gymloom.learners.neural.modules import (
    TORCH_LOCK,
    as_input,
    main_output,
    own_copy,
    placement,
    probe,
    trainable,
)
from gymloom.learners.neural.networks import dense, widths
from gymloom.learners.neural.training import adam, batches, descend, seeded
from gymloom.learners.neural.weights import restore

ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


@dataclass(eq=False, repr=False)
class StreamNetwork(NeuralClassifier, IncrementalLearner):
    """A classifier that learns batch by batch, from the weights that its module comes with.

    It is how a PyTorch module goes into `run_stream` and `gymloom/TaskStream-v0`, which hand it rows in their
    own shape. `save` keeps the optimizer and the penalty too, so a loaded one carries on where it stopped.

    Args:
        module: gives a logit for each class, in sorted order; dense layers of the sizes in `hidden` unless given.
        optimizer: "adam", or "sgd", which is what MAML prepares a module for. It is `partial_fit`'s.
        passes: how often `partial_fit` goes over the rows that it is given.
        ewc_lambda: λ in EWC's penalty, which applies once `consolidate` has been called.
        n_draws: as in `fisher_diagonal`. With many classes, a small number makes `consolidate` much faster.
    """

    module: nn.Module | None = None
    _: KW_ONLY
    hidden: Any = (64,)
    optimizer: str = "adam"
    passes: int = 1
    ewc_lambda: float = 100.0
    n_draws: int | None = None

    _facts = ("classes_", "heads_", "n_consolidations_")

    def _build(self, X: Tensor | None) -> nn.Module:
        n_classes = len(self.classes_)
        if self.module is None:
            sizes = (math.prod(self.input_shape_), *widths(self.hidden), n_classes)
            return nn.Sequential(nn.Flatten(), *dense(*sizes))
        network = own_copy("module", self.module)
        outputs = probe(network, self.input_shape_)
        if outputs.shape[1:] != (n_classes,):
            raise ValueError(
                f"the module gives rows of shape {tuple(outputs.shape[1:])} for {n_classes} classes"
            )
        check_outputs(outputs, "logits")
        return network

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Start again, and train for `max_epochs`."""
        X = self._rows(X, fitting=True)
        self.classes_, codes = encode(column(self, y, len(X)))
        self.heads_, self.n_consolidations_ = np.zeros(len(self.classes_), dtype=np.intp), 0
        with self._fitting(X) as network:
            self._fit_classes(network, X, codes)
        return self

    def predict_proba(self, X: Matrix) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes_`."""
        with TORCH_LOCK:  # `partial_fit` changes the network's mode in place
            return super().predict_proba(X)

    def _start(self, shape: tuple[int, ...], classes: np.ndarray, heads: np.ndarray) -> None:
        self.input_shape_, self.n_features_in_ = list(shape), shape[0]
        self.classes_, self.heads_, self.n_consolidations_ = classes, heads, 0
        self.history_ = {"loss": [], "validation_loss": []}
        with self._fitting(None):
            pass

    def _continuing(self) -> tuple[torch.optim.Optimizer, EWC]:
        """The optimizer and the EWC of the present network, made on first use, with the present settings."""
        if not hasattr(self, "ewc_") or self.ewc_.module is not self.network_:
            is_adam = one_of("optimizer", self.optimizer, ("adam", "sgd")) == "adam"
            weights = trainable(self.network_).values()
            self.optimizer_ = adam(self.network_, self) if is_adam else torch.optim.SGD(weights)
            self.ewc_: EWC = EWC(self.network_)
        self.optimizer_.param_groups[0].update(
            lr=positive("learning_rate", self.learning_rate),
            weight_decay=number("weight_decay", self.weight_decay, 0),
        )
        self.ewc_.ewc_lambda = number("ewc_lambda", self.ewc_lambda, 0)
        return self.optimizer_, self.ewc_

    def _train(self, X: Tensor, codes: np.ndarray, ewc: bool) -> None:
        size, passes = count("batch_size", self.batch_size, 1), count("passes", self.passes, 1)
        network, history = self.network_, self.history_["loss"]
        X, seed = as_input(network, X), (seed_of(self.random_state) + len(history) + 1) % 2**64
        targets, heads = (torch.tensor(values, device=X.device) for values in (codes, self.heads_))

        def loss(rows: Tensor) -> Tensor:
            logits = main_output(network(X[rows]))
            if self.heads_.any():
                logits = logits.masked_fill(heads != heads[targets[rows], None], -math.inf)
            plain = cross_entropy(logits, targets[rows])
            return plain + memory.penalty() if ewc and memory.fisher else plain

        with seeded(seed, placement(network)["device"]), torch.enable_grad():
            optimizer, memory = self._continuing()
            try:
                network.train(min(size, len(X)) > 1)  # batch normalisation can't train on one row
                for _ in range(passes):
                    steps = batches([torch.arange(len(X))], size)
                    values = [descend(optimizer, loss(rows), self.max_grad_norm) for (rows,) in steps]
            finally:
                network.eval()
        history.append(sum(values) / len(values))

    def _consolidate(self, X: Tensor, codes: np.ndarray | None) -> None:
        """Each row's Fisher information is over the classes of its own head."""
        owners = np.zeros(len(X), dtype=np.intp) if codes is None else self.heads_[codes]
        total: dict[str, Tensor] = {}
        with TORCH_LOCK:
            for head in np.unique(owners):
                rows, rivals = X[torch.from_numpy(owners == head)], np.flatnonzero(self.heads_ == head)
                for name, values in self._fisher(rows, rivals.tolist()).items():
                    total[name] = len(rows) / len(X) * values + total.get(name, 0)
            self._continuing()[1]._protect(total)
            self.n_consolidations_ += 1

    def _fisher(self, X: Tensor, rivals: list[int]) -> dict[str, Tensor]:
        if len(rivals) == 1:  # a lone class is certain, whatever the weights
            return {}
        return fisher_diagonal(
            self.network_,
            X,
            forward=lambda rows: main_output(self.network_(rows))[:, rivals],
            n_draws=self.n_draws,
            seed=self.n_consolidations_,
        )

    def _state(self) -> dict[str, Tensor]:
        optimizer, memory = self._continuing()
        state = {
            f"{kind}:{name}": values
            for name, weight in trainable(self.network_).items()
            for kind, values in optimizer.state.get(weight, {}).items()
        }
        return {**state, **{f"ewc:{name}": v for name, v in memory.state_dict().items()}, **super()._state()}

    def _restore(self, state: dict[str, Tensor], path: StrPath) -> None:
        optimizer, memory = self._continuing()
        penalty = {key.removeprefix("ewc:"): state.pop(key) for key in list(state) if key.startswith("ewc:")}
        restore(memory, penalty, path)
        for name, weight in trainable(self.network_).items():
            if f"step:{name}" in state:
                # Copied into arrays of the right form, because the fused optimizer checks none of it.
                blanks = torch.zeros((), device=weight.device), *(torch.zeros_like(weight) for _ in range(2))
                pairs = zip(ADAM_STATE, blanks, strict=True)
                optimizer.state[weight] = {kind: to.copy_(state.pop(f"{kind}:{name}")) for kind, to in pairs}
        super()._restore(state, path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

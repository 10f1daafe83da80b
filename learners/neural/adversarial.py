"""Domain adaptation: features that tell the classes apart, and not the domains (Ganin et al. 2016)."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gymloom.core.checks import number
from gymloom.learners.base import all_or_nothing
from gymloom.learners.inputs import Matrix
from gymloom.learners.neural.base import HeadedClassifier
from gymloom.learners.neural.modules import as_input, placement
from gymloom.learners.neural.networks import Headed, adversary, body_or_default, confusion_loss
from gymloom.learners.unlabelled import UNLABELLED, partial_labels


@dataclass(eq=False, repr=False)
class DANNClassifier(HeadedClassifier):
    """Train on the source's labels, against an adversary that tells source from target by the features.

    The target's rows come in X with y = -1. With none, this is a plain classifier.

    Args:
        body: gives the features; dense layers of the sizes in `hidden` unless given.
        layer: the name of the layer to read them from; the body's own output unless given.
        strength: the adversary's weight, which rises from 0 as training goes on. 0 is source only.
    """

    body: nn.Module | None = None
    _: KW_ONLY
    layer: str | None = None
    hidden: Any = (32,)
    strength: float = 1.0
    max_epochs: int = 300
    batch_size: int = 64
    learning_rate: float = 0.01

    def _build(self, X: Tensor | None) -> Headed:
        body = body_or_default(self.body, self.input_shape_, self.hidden, X)
        network = Headed(body, self.input_shape_, len(self.classes_), self.layer)
        network.adversary = adversary(network.head.in_features, 2).to(**placement(network))
        return network

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Learn from the source's rows and the target's together; y is -1 for the target's."""
        X, strength = self._rows(X, fitting=True), number("strength", self.strength, 0)
        self.classes_, codes = partial_labels(self, y, len(X))
        masks = (codes != UNLABELLED, codes == UNLABELLED)
        domains = [torch.from_numpy(np.flatnonzero(mask)) for mask in masks if mask.any()]

        def loss(batch: list[Tensor], done: float) -> Tensor:
            # One pass for both, or batch normalisation would hide the shift until it is time to predict.
            found = network.features(X[torch.cat(batch)]).split([len(rows) for rows in batch])
            source_loss = cross_entropy(network.head(found[0]), targets[batch[0]])
            if len(batch) == 1 or not network.training:
                return source_loss
            return source_loss + confusion_loss(network.adversary, found, strength * math.tanh(5 * done))

        with self._fitting(X) as network:
            X = as_input(network, X)
            targets = torch.as_tensor(codes, device=X.device)
            self._train_on_rows(network, domains, loss)
        return self

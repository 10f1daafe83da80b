"""Transfer: a pretrained body under a new head."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from torch import Tensor, nn

from gymloom.core.checks import one_of, positive
from gymloom.learners.base import all_or_nothing
from gymloom.learners.inputs import Matrix, column, encode
from gymloom.learners.neural.base import HeadedClassifier
from gymloom.learners.neural.modules import infer
from gymloom.learners.neural.networks import Headed, body_or_default


@dataclass(eq=False, repr=False)
class TransferClassifier(HeadedClassifier):
    """A linear head on a copy of `body`.

    Args:
        body: any module, such as an Autoencoder's `encoder_` or another classifier's `body_`. Without one,
            new dense layers of the sizes in `hidden` are trained from scratch.
        train: "head" freezes the body, "all" fine-tunes it, and a list names its layers or parameters to
            train. What is frozen stays bit for bit the same, running statistics included.
        layer: the name of the layer whose output the head reads; the body's own output unless given.
        body_rate: the body's learning rate over the head's, so that a new head doesn't wreck it.
    """

    body: nn.Module | None = None
    _: KW_ONLY
    train: str | Sequence[str] = "head"
    layer: str | None = None
    body_rate: float = 0.1
    hidden: Any = (64, 64)
    learning_rate: float = 0.01

    def _rate_factor(self, parameter: str) -> float:
        is_pretrained = self.body is not None and parameter.startswith("body.")
        return positive("body_rate", self.body_rate) if is_pretrained else 1.0

    def _build(self, X: Tensor | None) -> Headed:
        body = body_or_default(self.body, self.input_shape_, self.hidden, X)
        network = Headed(body, self.input_shape_, len(self.classes_), self.layer)
        names = [self.train] if isinstance(self.train, str) else list(self.train)
        if self.train == "all" or self.body is None:
            names = [""]
        elif self.train == "head":
            names = []
        else:
            known = [name for name, _ in (*body.named_modules(), *body.named_parameters()) if name]
            for name in names:
                one_of("part to train", name, ["head", "all", *known] if self.train is name else known)
        network.train_only(names)
        return network

    @all_or_nothing
    def fit(self, X: Matrix, y: Any) -> Self:
        """Put a new head on a copy of the body, and train the parts that `train` names."""
        X = self._rows(X, fitting=True)
        self.classes_, codes = encode(column(self, y, len(X)))
        with self._fitting(X) as network:
            if any(weight.requires_grad for weight in network.body.parameters()):
                self._fit_classes(network, X, codes)
            else:  # frozen features need computing only once
                self._fit_classes(network.head, infer(network, X, network.features), codes)
        return self

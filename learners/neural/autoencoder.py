"""Self-supervision by reconstruction: the input is its own target."""

from dataclasses import KW_ONLY, dataclass
from math import prod
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from gymloom.core.checks import count, one_of, positive
from gymloom.learners.base import all_or_nothing
from gymloom.learners.inputs import Matrix
from gymloom.learners.neural.base import NeuralLearner
from gymloom.learners.neural.modules import as_array, as_input, infer, main_output, own_copy, placement, probe
from gymloom.learners.neural.networks import Standardize, default_body, dense, features, widths


class Reconstructor(nn.Module):
    """Decodes flat codes. The default decoder works in standardised units, and a user's in X's own."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module | None, shape: list[int], hidden: list[int]):
        super().__init__()
        self.encoder, self.units, self.shape = encoder, Standardize(shape), shape
        self.code_shape = probe(encoder, shape).shape[1:]
        self.is_default = decoder is None
        self.decoder = dense(prod(self.code_shape), *hidden, prod(shape)) if decoder is None else decoder
        self.to(**placement(encoder))
        probe(self, [prod(self.code_shape)], self.decode)

    def decode(self, codes: Tensor) -> Tensor:
        if self.is_default:
            return self.units.undo(self.decoder(codes).view(-1, *self.shape))
        X = main_output(self.decoder(codes.reshape(-1, *self.code_shape)))
        if X[0].numel() != prod(self.shape):
            raise ValueError(f"the decoder gives rows of shape {tuple(X.shape[1:])}, not {tuple(self.shape)}")
        return X.reshape(-1, *self.shape)

    def encode(self, X: Tensor) -> Tensor:
        return features(self.encoder, X)

    def squared_errors(self, seen: Tensor, X: Tensor) -> Tensor:
        return ((self.decode(self.encode(seen)) - X) / self.units.scale).square()


@dataclass(eq=False, repr=False)
class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeuralLearner):
    """Learn a code from which the input can be rebuilt.

    Args:
        encoder, decoder: your own modules. Each is dense layers of the sizes in `hidden` unless given.
        n_components: the size of the default encoder's code.
        kind: "plain"; "denoising" adds Gaussian noise of `corruption` deviations; "masked" hides that share
            of the inputs, and is scored on the hidden ones alone.
    """

    encoder: nn.Module | None = None
    decoder: nn.Module | None = None
    _: KW_ONLY
    n_components: int = 32
    hidden: Any = (128,)
    kind: str = "plain"
    corruption: float = 0.5
    batch_size: int = 64
    learning_rate: float = 0.01

    def _build(self, X: Tensor | None) -> Reconstructor:
        hidden, shape = widths(self.hidden), self.input_shape_
        if self.encoder is None:
            encoder: nn.Module = default_body(shape, hidden, X)
            code = dense([prod(shape), *hidden][-1], count("n_components", self.n_components, 1))
            encoder.add_module("code", code[0])
        else:
            encoder = own_copy("encoder", self.encoder)
        decoder = None if self.decoder is None else own_copy("decoder", self.decoder)
        network = Reconstructor(encoder, decoder, shape, hidden[::-1])
        if X is not None:
            network.units.calibrate(X)
        return network

    @all_or_nothing
    def fit(self, X: Matrix, y: Any = None) -> Self:
        """Learn to rebuild the rows of X. y is ignored."""
        kind = one_of("kind", self.kind, ("plain", "denoising", "masked"))
        corruption = positive("corruption", self.corruption, 1 if kind == "masked" else 100)
        X = self._rows(X, fitting=True)

        def loss(batch: list[Tensor], done: float) -> Tensor:
            clean = X[batch[0]]
            if kind == "masked":
                hidden = torch.rand_like(clean) < corruption
                errors = network.squared_errors(network.units.mean.where(hidden, clean), clean)
                return (errors * hidden).mean() / corruption
            noise = corruption * network.units.scale * torch.randn_like(clean) if kind == "denoising" else 0
            return network.squared_errors(clean + noise, clean).mean()

        with self._fitting(X) as network:
            X = as_input(network, X)
            self._train_on_rows(network, [torch.arange(len(X))], loss)
        return self

    def transform(self, X: Matrix) -> np.ndarray:
        """Each row's code, flattened."""
        X = self._rows(X, fitting=False)
        return as_array(infer(self.network_, X, self.network_.encode))

    def inverse_transform(self, X: Matrix) -> np.ndarray:
        """The inputs that these codes stand for."""
        check_is_fitted(self)
        codes = check_array(X)
        if codes.shape[1] != self._n_features_out:
            raise ValueError(f"a code has {self._n_features_out} numbers, not {codes.shape[1]}")
        return as_array(infer(self.network_, codes, self.network_.decode))

    def score(self, X: Matrix, y: Any = None) -> float:
        """The mean squared error of rebuilding X, in standardised units and negated: higher is better."""
        X = self._rows(X, fitting=False)
        return -infer(self.network_, X, lambda rows: self.network_.squared_errors(rows, rows)).mean().item()

    @property
    def encoder_(self) -> nn.Module:
        """The trained encoder, which takes X as it is, to be a body for TransferClassifier."""
        check_is_fitted(self)
        return self.network_.encoder

    @property
    def _n_features_out(self) -> int:
        return prod(self.network_.code_shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

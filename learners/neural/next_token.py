"""Self-supervision by prediction: each token is the target of those before it."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gymloom.core.checks import count, number
from gymloom.core.memory import require_memory
from gymloom.core.seeds import Seed
from gymloom.learners.base import all_or_nothing
from gymloom.learners.inputs import seed_of
from gymloom.learners.neural.base import NeuralLearner
from gymloom.learners.neural.modules import apply, as_array, evaluating, main_output, own_copy, placement

PADDING = -100  # the target that cross_entropy ignores


class TokenLSTM(nn.Module):
    def __init__(self, n_tokens: int, size: int) -> None:
        super().__init__()
        require_memory(32 * size * (n_tokens + 4 * size), f"a network for {n_tokens:,} different tokens")
        self.embedding = nn.Embedding(n_tokens, (size + 1) // 2)
        self.lstm = nn.LSTM((size + 1) // 2, size, batch_first=True)
        self.readout = nn.Linear(size, n_tokens)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.readout(self.lstm(self.embedding(tokens))[0])


def _sequences(X: Any) -> list[Sequence[Any]]:
    """One text or one flat array is a single sequence; anything else is a collection of them."""
    items = [X] if isinstance(X, str) else X.tolist() if hasattr(X, "tolist") else list(X)
    items = [item.tolist() if hasattr(item, "tolist") else item for item in items]
    return items if all(isinstance(item, Sequence) for item in items) else [items]


@dataclass(eq=False, repr=False)
class NextTokenModel(NeuralLearner):
    """Maximise `Σ log p(x_t | x_<t)` over a text, a list of texts, or lists of words or whole numbers.

    Args:
        module: from token numbers, (rows, length), to the logits of the next ones, (rows, length, tokens).
            An LSTM of `hidden_size` units unless given.
        vocabulary: the tokens, in the order of their numbers. Unless given, whole numbers stand for
            themselves, and other tokens are those of the training data, sorted.
        context: sequences are cut into windows of this length, and nothing is remembered between windows.
    """

    module: nn.Module | None = None
    _: KW_ONLY
    vocabulary: Sequence[Any] | None = None
    context: int = 64
    hidden_size: int = 128
    max_epochs: int = 10
    batch_size: int = 16
    learning_rate: float = 0.01
    max_grad_norm: float | None = 1.0

    _facts = ("vocabulary_", "is_text_")

    def _build(self, X: Tensor | None) -> nn.Module:
        n_tokens = len(self.vocabulary_)
        if self.module is None:
            return TokenLSTM(n_tokens, count("hidden_size", self.hidden_size, 1))
        network = own_copy("module", self.module)
        # Two windows that differ in the last token alone.
        probe = torch.zeros(2, count("context", self.context, 1), dtype=torch.long)
        probe[1, -1] = n_tokens - 1
        with evaluating(network), torch.no_grad():
            logits = apply(network, probe)
        if logits.shape[:-1] != probe.shape or logits.shape[-1] < n_tokens:
            raise ValueError(
                f"the module gives shape {tuple(logits.shape)}; expected {(*probe.shape, n_tokens)}"
            )
        if not torch.allclose(logits[0, :-1], logits[1, :-1], atol=1e-5):
            raise ValueError("the module's outputs depend on later tokens; give it a causal mask")
        return network

    def _numbers(self, sequences: list[Sequence[Any]]) -> list[Tensor]:
        numbers = {token: at for at, token in enumerate(self.vocabulary_)}
        try:
            return [
                torch.tensor([numbers[token] for token in tokens], dtype=torch.long) for tokens in sequences
            ]
        except KeyError as error:
            raise ValueError(f"the token {error} is not in the vocabulary; fit with vocabulary=") from None

    def _windows(self, sequences: list[Sequence[Any]]) -> Tensor:
        """Rows of up to context + 1 tokens, in which each token but a sequence's first is a target once."""
        size, numbered = count("context", self.context, 1), self._numbers(sequences)
        windows = [
            tokens[at : at + size + 1] for tokens in numbered for at in range(0, len(tokens) - 1, size)
        ]
        if not windows:
            raise ValueError("no sequence has two tokens, so there is nothing to predict")
        return nn.utils.rnn.pad_sequence(windows, batch_first=True, padding_value=PADDING)

    def _logits(self, network: nn.Module, tokens: Tensor) -> Tensor:
        tokens = tokens.clamp(min=0).to(placement(network)["device"])
        return main_output(network(tokens))[..., : len(self.vocabulary_)]

    def _loss(self, network: nn.Module, windows: Tensor, reduction: str = "mean") -> Tensor:
        logits = self._logits(network, windows[:, :-1])
        return cross_entropy(
            logits.flatten(0, 1), windows[:, 1:].flatten().to(logits.device), reduction=reduction
        )

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one sequence or a list of them. y is ignored."""
        sequences = _sequences(X)
        self.is_text_ = all(isinstance(tokens, str) for tokens in sequences)
        self.vocabulary_ = (
            _vocabulary(sequences) if self.vocabulary is None else [*dict.fromkeys(self.vocabulary)]
        )
        windows = self._windows(sequences)
        with self._fitting(None) as network:
            rows = [torch.arange(len(windows))]
            self._train_on_rows(network, rows, lambda batch, done: self._loss(network, windows[batch[0]]))
        return self

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-probability of a token, leaving out each sequence's first."""
        check_is_fitted(self)
        windows, size = self._windows(_sequences(X)), count("batch_size", self.batch_size, 1)
        with torch.no_grad():
            total = sum(self._loss(self.network_, part, "sum").item() for part in windows.split(size))
        return -total / int((windows[:, 1:] != PADDING).sum())

    def perplexity(self, X: Any) -> float:
        """Among how many equally likely tokens the model is, in effect, guessing."""
        return math.exp(-self.score(X))

    def _prompt(self, prompt: Sequence[Any]) -> Tensor:
        check_is_fitted(self)
        if not len(prompt):
            raise ValueError("a prompt needs at least one token")
        return self._numbers(_sequences([prompt]))[0]

    def _next_logits(self, tokens: Tensor) -> Tensor:
        with torch.no_grad():
            return self._logits(self.network_, tokens[None, -self.context :])[0, -1].cpu().double()

    def next_probabilities(self, prompt: Sequence[Any]) -> np.ndarray:
        """The probability that each token of `vocabulary_` follows the prompt."""
        return as_array(self._next_logits(self._prompt(prompt)).softmax(dim=0))

    def sample(
        self,
        prompt: Sequence[Any],
        n_tokens: int = 100,
        *,
        temperature: float = 1.0,
        random_state: Seed = None,
    ) -> Any:
        """What might follow the prompt: a text or a list. A temperature of 0 takes the likeliest token."""
        start, heat = self._prompt(prompt), number("temperature", temperature, 0)
        generator = torch.Generator().manual_seed(seed_of(random_state))
        tokens = torch.cat([start, start.new_zeros(count("n_tokens", n_tokens, 0, 10**8))])
        for at in range(len(start), len(tokens)):
            logits = self._next_logits(tokens[:at])
            weights = ((logits - logits.max()) / max(heat, 1e-30)).exp()
            tokens[at] = torch.multinomial(weights, 1, generator=generator)
        drawn = [self.vocabulary_[at] for at in tokens[len(start) :].tolist()]
        return "".join(drawn) if self.is_text_ else drawn


def _vocabulary(sequences: list[Sequence[Any]]) -> list[Any]:
    seen = set(chain.from_iterable(sequences))
    if all(isinstance(token, str) for token in seen):
        return sorted(seen)
    largest = max(count("a token that is not text", token, 0, 10**7) for token in seen)
    return list(range(largest + 1))

"""An optimizer that is itself learned: `θ += g(∇L; φ)`."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from gymloom.core.checks import count, positive
from gymloom.learners.base import all_or_nothing
from gymloom.learners.neural.base import NeuralLearner
from gymloom.learners.neural.modules import placement
from gymloom.learners.neural.problems import Problems
from gymloom.learners.neural.training import train

Memory = tuple[Tensor, Tensor] | None


class CoordinateLSTM(nn.Module):
    """One LSTM shared by all coordinates, each of which has its own memory."""

    magnifications: Tensor

    def __init__(self, hidden_size: int, step_scale: float) -> None:
        super().__init__()
        # Gradients span many orders of magnitude, so each is seen through three lenses.
        self.register_buffer("magnifications", torch.tensor([1.0, 30.0, 1000.0]))
        self.cell, self.step_scale = nn.LSTMCell(3, hidden_size), step_scale
        self.readout = nn.Linear(hidden_size, 1, bias=False)
        with torch.no_grad():
            self.cell.bias_hh[hidden_size : 2 * hidden_size] += 2  # forget gates start open, like momentum

    def forward(self, gradient: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        seen = gradient.reshape(-1, 1).to(self.magnifications) * self.magnifications
        hidden, cell = self.cell(seen.asinh() / self.magnifications.mul(4).asinh(), memory)
        return (self.step_scale * self.readout(hidden)).view(gradient.shape).to(gradient), (hidden, cell)


@dataclass(eq=False, repr=False, kw_only=True)
class UpdateRule(NeuralLearner):
    """Learns the g of a LearnedOptimizer. `batch_size` counts problems.

    Args:
        horizon: the steps taken on each problem. Expect nothing of the rule far beyond them.
        unroll: the steps that each update of the rule differentiates through.
        step_scale: the rough size of a step before training; about 0.01 suits a network's weights.
    """

    hidden_size: int = 20
    horizon: int = 100
    unroll: int = 20
    step_scale: float = 0.1
    max_epochs: int = 300
    learning_rate: float = 0.01
    max_grad_norm: float | None = 1.0

    def _build(self, X: Tensor | None) -> nn.Module:
        size = count("hidden_size", self.hidden_size, 1, 4096)
        return CoordinateLSTM(size, positive("step_scale", self.step_scale))

    @all_or_nothing
    def fit(self, problems: Problems) -> Self:
        """Each epoch runs one batch of problems to the horizon, and lowers the losses along the way."""
        if not callable(problems):
            raise TypeError(f"fit takes a family such as quadratic_problems(), not {type(problems).__name__}")
        with self._fitting(None) as network:
            self.history_ = train(network, lambda done: self._stretches(network, problems), self)
        return self

    def _stretches(self, network: nn.Module, problems: Problems) -> Iterator[Tensor]:
        horizon, unroll = count("horizon", self.horizon, 1), count("unroll", self.unroll, 1)
        θ, loss_at = problems(count("batch_size", self.batch_size, 1), placement(network)["device"])
        memory = None
        for start in range(0, horizon, unroll):
            θ, losses = θ.detach().requires_grad_(), []
            with torch.enable_grad():
                loss = loss_at(θ)
                if loss.shape != θ.shape[:1]:
                    raise ValueError(
                        f"expected a loss for each of {len(θ)} problems, not {tuple(loss.shape)}"
                    )
                for _ in range(min(unroll, horizon - start)):
                    (gradient,) = torch.autograd.grad(loss.sum(), θ, retain_graph=True)
                    step, memory = network(gradient, memory)
                    θ = θ + step
                    losses.append(loss := loss_at(θ))
            # asinh, so that one runaway problem can't drown the rest.
            yield torch.stack(losses).asinh().mean()
            memory = memory and (memory[0].detach(), memory[1].detach())


class LearnedOptimizer(torch.optim.Optimizer):
    """A torch.optim.Optimizer that steps by a trained UpdateRule. `lr` multiplies the rule's steps."""

    def __init__(self, params: Any, rule: UpdateRule, lr: float = 1.0) -> None:
        if not isinstance(rule, UpdateRule):
            raise TypeError(f"rule must be a fitted UpdateRule, not {type(rule).__name__}")
        check_is_fitted(rule)
        super().__init__(params, {"lr": positive("lr", lr)})
        self.network = copy.deepcopy(rule.network_)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "network": self.network}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume from `state_dict()`. The rule's memory keeps its own precision, whatever the parameters' is."""
        with torch.optim.preserve_state_dtype_on_load():
            super().load_state_dict(state_dict)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move each parameter that has a gradient. Return the loss, if a `closure` computes one."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    state, network = self.state[weight], self.network.to(weight.device)
                    memory = tuple(part.to(network.magnifications) for part in state.values()) or None
                    step, (state["hidden"], state["cell"]) = network(weight.grad.to_dense(), memory)
                    weight.add_(step, alpha=group["lr"])
        return loss

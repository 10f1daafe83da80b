"""Families of problems to train an optimizer on."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gymloom.core.checks import count
from gymloom.learners.neural.batched import Copies
from gymloom.learners.neural.losses import Loss, as_targets, loss_of_each
from gymloom.learners.neural.modules import as_input, infer, own_copy, placement, trainable

# From a number n and a device to n starting points, (n, d), and a function from n points to their n losses.
# A family draws from PyTorch's generator, which is seeded while an optimizer trains.
Problems = Callable[[int, torch.device], tuple[Tensor, Callable[[Tensor], Tensor]]]


def quadratic_problems(dimensions: int = 10) -> Problems:
    """`|W θ − y|²` from θ = 0, with every entry of W and y drawn from a standard normal."""
    d = count("dimensions", dimensions, 1)

    def draw(n: int, device: torch.device) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        W, y = torch.randn(n, d, d, device=device), torch.randn(n, d, device=device)
        return torch.zeros_like(y), lambda θ: ((W * θ[:, None]).sum(dim=2) - y).square().sum(dim=1)

    return draw


def network_problems(
    module: nn.Module, X: Any, y: Any, *, batch_size: int = 32, loss: Loss | None = None
) -> Problems:
    """Training a freshly initialised copy of `module` on random batches of (X, y)."""
    network, size = own_copy("module", module).train(), count("batch_size", batch_size, 1)
    X = as_input(network, X)
    y = as_targets(y, X, placement(network)["dtype"])
    if len(X) != len(y) or not len(X):
        raise ValueError(f"X has {len(X)} rows and y has {len(y)}; expected one target a row")
    infer(network, X[:2])
    copies, shapes = Copies(network), {name: weight.shape for name, weight in trainable(network).items()}

    def fresh_weights() -> Tensor:
        for part in network.modules():
            if hasattr(part, "reset_parameters") and all(p.requires_grad for p in part.parameters()):
                part.reset_parameters()  # type: ignore[operator]
        return nn.utils.parameters_to_vector(trainable(network).values()).detach()

    def draw(n: int, device: torch.device) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        network.to(device)

        def losses(θ: Tensor) -> Tensor:
            parts = θ.split([shape.numel() for shape in shapes.values()], dim=1)
            weights = {name: part.reshape(n, *shapes[name]) for name, part in zip(shapes, parts, strict=True)}
            rows = torch.randint(len(X), (n, size))
            return loss_of_each(copies.run(weights, X[rows].to(device)), y[rows].to(device), loss)

        return torch.stack([fresh_weights() for _ in range(n)]), losses

    return draw

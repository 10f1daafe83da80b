"""The one training loop, with its seeding and its batches."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from gymloom.core.checks import count, number, positive
from gymloom.core.progress import progress
from gymloom.core.seeds import Seed
from gymloom.learners.neural.modules import TORCH_LOCK, evaluating, placement, trainable

BLOW_UP = 1e4  # an epoch's loss this many times the first step's has diverged


@dataclass(eq=False, repr=False, kw_only=True)
class Settings:
    """How a network is trained: by AdamW, at a rate that falls to 0 along half a cosine.

    Args:
        max_epochs: the passes over the rows.
        batch_size: the rows in an update.
        learning_rate: AdamW's step size at the start.
        weight_decay: AdamW's.
        patience: stop after this many epochs with no lower held-out loss, and keep the best epoch's weights.
        validation_fraction: the share of the rows held out, when `patience` is set.
        max_grad_norm: longer gradients are shortened to it.
        device: where the network is trained and kept, such as "cuda".
        progress_bar: show a bar on standard error.
        random_state: fixes the first weights, the batches and dropout.
    """

    max_epochs: int = 100
    batch_size: int = 32
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    max_grad_norm: float | None = None
    patience: int | None = None
    validation_fraction: float = 0.1
    device: str | torch.device = "cpu"
    progress_bar: bool = False
    random_state: Seed = None

    def _rate_factor(self, parameter: str) -> float:
        """What a parameter's learning rate is multiplied by."""
        return 1.0


def usable_device(device: str | torch.device) -> torch.device:
    try:
        (sample := torch.zeros(1, device=device)).cpu()
        return sample.device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"device {device!r} can't be used here: {reason}") from error


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch's generators, which initial weights and dropout draw from, and put them back afterwards."""
    accelerators = [] if device.type == "cpu" else [device]
    with TORCH_LOCK, torch.random.fork_rng(accelerators, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if accelerators:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


def numpy_generator() -> np.random.Generator:
    """A NumPy generator that follows from PyTorch's."""
    return np.random.default_rng(int(torch.randint(2**62, ())))


def batches(groups: list[Tensor], size: int) -> Iterator[list[Tensor]]:
    """One pass over the largest group of rows; each step takes a batch from every group.

    A group that runs out starts again, so that no batch is a lone row, which batch normalisation refuses.
    """
    shuffled = [rows[torch.randperm(len(rows))] for rows in groups]
    for start in range(0, max(map(len, groups)), size):
        places = torch.arange(start, start + size)
        yield [rows if len(rows) <= size else rows[places % len(rows)] for rows in shuffled]


def hold_out(groups: list[Tensor], fraction: float) -> tuple[list[Tensor], list[Tensor]]:
    """Split each group at random into rows to train on and rows to stop by."""
    fraction = positive("validation_fraction", fraction, 0.9)
    if min(map(len, groups)) < 2:
        raise ValueError("early stopping needs at least 2 rows, to hold one out; set patience=None")
    shuffled = [rows[torch.randperm(len(rows))] for rows in groups]
    parts = [rows.tensor_split([max(1, int(fraction * len(rows)))]) for rows in shuffled]
    return [kept for _, kept in parts], [held for held, _ in parts]


def adam(network: nn.Module, settings: Settings) -> torch.optim.Optimizer:
    rate, groups = positive("learning_rate", settings.learning_rate), defaultdict(list)
    for name, weight in trainable(network).items():
        groups[rate * settings._rate_factor(name)].append(weight)
    return torch.optim.AdamW(
        [{"params": weights, "lr": lr, "initial_lr": lr} for lr, weights in groups.items()],
        weight_decay=number("weight_decay", settings.weight_decay, 0),
        fused=placement(network)["device"].type in ("cpu", "cuda"),
    )


def descend(optimizer: torch.optim.Optimizer, loss: Tensor, max_grad_norm: float | None) -> float:
    """Take one step, and return the loss. A loss that isn't finite leaves the weights as they were."""
    if not math.isfinite(value := loss.item()):
        raise _diverged(f"reached {value}")
    try:
        loss.backward()
        if max_grad_norm is not None:
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            nn.utils.clip_grad_norm_(weights, positive("max_grad_norm", max_grad_norm))
        optimizer.step()
    finally:  # or after Ctrl-C the next step would add to this one's gradients
        optimizer.zero_grad()
    return value


def _diverged(how: str) -> ValueError:
    return ValueError(f"training diverged: the loss {how}; lower the learning rate, or scale the inputs")


def train(
    network: nn.Module, losses: Callable[[float], Iterable[Tensor]], settings: Settings
) -> dict[str, list[float]]:
    """Minimise what `losses(share of training done)` yields in each epoch, and return each epoch's means.

    While the network is in evaluation mode, `losses` yields held-out losses.
    """
    epochs = count("max_epochs", settings.max_epochs)
    patience = None if settings.patience is None else count("patience", settings.patience, 1)
    optimizer, limit = adam(network, settings), math.inf
    history: dict[str, list[float]] = {"loss": [], "validation_loss": []}
    best_epoch, best_weights = 0, None
    network.train()
    with progress(type(settings).__name__, epochs, show=settings.progress_bar) as report, torch.enable_grad():
        for epoch in range(epochs):
            done = epoch / epochs
            for group in optimizer.param_groups:
                group["lr"] = group["initial_lr"] * (1 + math.cos(math.pi * done)) / 2
            values = [descend(optimizer, loss, settings.max_grad_norm) for loss in losses(done)]
            limit = BLOW_UP * max(abs(values[0]), 1) if epoch == 0 else limit
            history["loss"].append(fmean(values))
            if history["loss"][-1] > limit:
                raise _diverged(f"grew to {history['loss'][-1]:.3g}")
            report(epoch + 1)
            if patience is None:
                continue
            held_out = history["validation_loss"]
            held_out.append(_held_out_loss(network, losses))
            if epoch == 0 or held_out[-1] < held_out[best_epoch]:
                best_epoch, best_weights = epoch, copy.deepcopy(network.state_dict())
            elif epoch - best_epoch >= patience:
                break
    if best_weights is not None:
        network.load_state_dict(best_weights)
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise _diverged("left weights that are not finite")
    network.eval()
    return history


def _held_out_loss(network: nn.Module, losses: Callable[[float], Iterable[Tensor]]) -> float:
    # The same noise and the same tasks each time, so that epochs compare.
    with evaluating(network), torch.no_grad(), seeded(0, placement(network)["device"]):
        return fmean(loss.item() for loss in losses(1.0))

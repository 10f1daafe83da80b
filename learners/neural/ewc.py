"""Elastic weight consolidation (Kirkpatrick et al. 2017), for your own training loop."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from gymloom.core.checks import number, one_of
from gymloom.learners.neural.fisher import fisher_diagonal
from gymloom.learners.neural.likelihoods import FACTORS
from gymloom.learners.neural.modules import placement, require_module


class EWC:
    """Holds a module near its earlier tasks' weights: add `penalty()` to each step's loss.

    The penalty is `Σ_tasks Σ_i (λ/2) F_ii (θ_i − θ*_i)²`, with λ the `ewc_lambda`. A sum of parabolas is a
    parabola, so only one is kept, and neither time nor memory grows with the tasks. Parameters added since,
    and the new rows or columns of a layer that has grown, go unpenalised.

    Args:
        module: the network that you train. It is watched, not copied.
        ewc_lambda: λ. A larger one forgets less, and learns less.
        output: what the module gives, as in `fisher_diagonal`.

    Attributes:
        fisher: by parameter name, the tasks' summed Fisher information.
        anchor: by parameter name, the penalty's lowest point.
    """

    def __init__(self, module: nn.Module, ewc_lambda: float = 100.0, *, output: str = "logits") -> None:
        self.module, self.ewc_lambda = require_module("module", module), number("ewc_lambda", ewc_lambda, 0)
        self.output = one_of("output", output, FACTORS)
        self.fisher: dict[str, Tensor] = {}
        self.anchor: dict[str, Tensor] = {}
        self._floor = 0.0  # the sum at its lowest point

    def consolidate(self, data: Any, **options: Any) -> None:
        """Protect what the module now does on `data`. The options are `fisher_diagonal`'s, such as `forward`."""
        self._protect(fisher_diagonal(self.module, data, **{"output": self.output, **options}))

    def _protect(self, found: dict[str, Tensor]) -> None:
        fishers, anchors, floor = dict(self.fisher), dict(self.anchor), self._floor
        for name, fisher in found.items():
            anchor = self.module.get_parameter(name).detach().clone()
            if name in self.fisher:
                old, old_anchor = self.fisher[name].to(fisher), self.anchor[name].to(anchor)
                part = _old_part(name, anchor, old)
                fisher[part] += old
                share, gap = (old / fisher[part]).nan_to_num(0), old_anchor - anchor[part]
                floor += (old * (1 - share) * gap.square()).sum().item()
                anchor[part] += share * gap
            fishers[name], anchors[name] = fisher, anchor
        self.fisher, self.anchor, self._floor = fishers, anchors, floor

    def penalty(self) -> Tensor:
        """The term to add to a loss; zero until something is consolidated."""
        total = torch.tensor(self._floor, **placement(self.module))
        for name, weight in self.module.named_parameters():
            if name in self.fisher:
                fisher, anchor = self.fisher[name].to(weight), self.anchor[name].to(weight)
                gap = (
                    weight if weight.shape == anchor.shape else weight[_old_part(name, weight, anchor)]
                ) - anchor
                total = total + (fisher * gap.square()).sum()
        return self.ewc_lambda / 2 * total

    def state_dict(self) -> dict[str, Tensor]:
        """The penalty as named tensors, for `save_weights` or `torch.save`."""
        return {
            **{f"fisher.{name}": values for name, values in self.fisher.items()},
            **{f"anchor.{name}": values for name, values in self.anchor.items()},
            "ewc_lambda": torch.tensor(self.ewc_lambda, dtype=torch.float64),
            "floor": torch.tensor(self._floor, dtype=torch.float64),
        }

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Take the penalty that `state_dict` gave, for a module with the same parameters."""
        device = placement(self.module)["device"]
        fisher, anchor = (
            {
                key.removeprefix(prefix): value.to(device, copy=True)
                for key, value in state.items()
                if key.startswith(prefix)
            }
            for prefix in ("fisher.", "anchor.")
        )
        shapes = [{name: values.shape for name, values in part.items()} for part in (fisher, anchor)]
        if not {"ewc_lambda", "floor"} <= state.keys() or shapes[0] != shapes[1]:
            raise ValueError("this is not the state of an EWC")
        weights = dict(self.module.named_parameters())
        for name, values in anchor.items():
            _old_part(name, weights[one_of("parameter", name, weights)], values)
        self.ewc_lambda, self._floor = state["ewc_lambda"].item(), state["floor"].item()
        self.fisher, self.anchor = fisher, anchor


def _old_part(name: str, weight: Tensor, old: Tensor) -> tuple[slice, ...]:
    """Where a parameter that may have grown keeps its old entries."""
    if weight.ndim != old.ndim or any(now < then for now, then in zip(weight.shape, old.shape, strict=True)):
        raise ValueError(
            f"{name} has shape {tuple(weight.shape)}, and was consolidated as {tuple(old.shape)}"
        )
    return tuple(map(slice, old.shape))

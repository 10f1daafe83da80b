"""Model-agnostic meta-learning: a starting point from which a few gradient steps fit a new task."""

import copy
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from math import prod
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from gymloom.core.checks import count
from gymloom.data.meta_tasks import TaskBatch
from gymloom.learners.base import all_or_nothing
from gymloom.learners.neural.adaptation import InnerLoop
from gymloom.learners.neural.base import NeuralLearner
from gymloom.learners.neural.losses import Loss
from gymloom.learners.neural.modules import TORCH_LOCK, as_array, as_tensor, evaluating, own_copy, probe
from gymloom.learners.neural.networks import dense, widths
from gymloom.learners.neural.training import numpy_generator, train


@contextmanager
def _adapting(module: nn.Module) -> Iterator[None]:
    """No dropout, and batch normalisation by each task's own rows, as in meta-training."""
    with evaluating(module):
        for part in module.modules():
            part.training = isinstance(part, _BatchNorm)
        yield


@dataclass(eq=False, repr=False)
class MAML(NeuralLearner):
    """Meta-train a starting point on a family of tasks. `batch_size` counts tasks.

    Args:
        module: the network to meta-train; dense layers of the sizes in `hidden` unless given.
        inner_learning_rate, inner_steps: the plain gradient steps that adapt it. With none it is joint training.
        first_order: don't differentiate through those steps.
        loss: a function of outputs and targets. Without one, float targets get the mean squared error and
            whole ones the cross-entropy.
    """

    module: nn.Module | None = None
    _: KW_ONLY
    hidden: Any = (40, 40)
    inner_learning_rate: float = 0.01
    inner_steps: int = 1
    first_order: bool = False
    loss: Loss | None = None
    steps_per_epoch: int = 100
    batch_size: int = 25
    learning_rate: float = 0.01
    max_grad_norm: float | None = 10.0

    _facts = ("n_outputs_",)

    def _build(self, X: Tensor | None) -> nn.Module:
        if self.module is None:
            network: nn.Module = dense(prod(self.input_shape_), *widths(self.hidden), self.n_outputs_)
            network = network if len(self.input_shape_) == 1 else nn.Sequential(nn.Flatten(), network)
        else:
            network = own_copy("module", self.module)
        probe(network, self.input_shape_)
        return network

    @all_or_nothing
    def fit(self, tasks: Any) -> Self:
        """`tasks.sample(n_tasks, generator)` gives a TaskBatch, as the samplers of gymloom.data do."""
        if not hasattr(tasks, "sample"):
            raise TypeError(
                f"fit takes a sampler such as gymloom.data.SineTasks(), not {type(tasks).__name__}"
            )
        size, steps = (
            count("batch_size", self.batch_size, 1),
            count("steps_per_epoch", self.steps_per_epoch, 1),
        )
        X, y, *_ = map(as_tensor, tasks.sample(size, np.random.default_rng(0)))
        self.input_shape_ = list(X.shape[2:])
        self.n_outputs_: int = prod(y.shape[2:]) if y.is_floating_point() else int(y.max()) + 1

        def losses(done: float) -> Iterator[Tensor]:
            rng, inner = numpy_generator(), self._inner_loop(network)
            for _ in range(steps):
                if network.training:
                    yield inner.meta_loss(tasks.sample(size, rng), first_order=self.first_order)
                else:
                    yield torch.tensor(self._query_losses(network, tasks.sample(size, rng), None)[-1].mean())

        with self._fitting(None) as network:
            self.history_ = train(network, losses, self)
        return self

    def adapt(self, X: Any, y: Any, steps: int | None = None) -> nn.Module:
        """A copy of the network after `steps` on one task's examples, in evaluation mode."""
        check_is_fitted(self)
        with TORCH_LOCK:
            network = copy.deepcopy(self.network_)
        inner = self._inner_loop(network)
        support = inner.examples(as_tensor(X)[None], as_tensor(y)[None])
        with _adapting(network), torch.no_grad():
            for name, weight in deque(inner.descent(support, steps), maxlen=1)[0].items():
                network.get_parameter(name).copy_(weight[0])
            for part in network.modules():
                if isinstance(part, _BatchNorm):
                    part.reset_running_stats()
                    part.momentum = None
            network(support.X[0])  # the running statistics become this task's
        return network

    def query_losses(self, tasks: TaskBatch, steps: int | None = None) -> np.ndarray:
        """Each task's query loss after 0, 1, ... `steps` steps on its support: shape (steps + 1, tasks)."""
        check_is_fitted(self)
        with TORCH_LOCK:
            return self._query_losses(self.network_, tasks, steps)

    def _query_losses(self, network: nn.Module, tasks: TaskBatch, steps: int | None) -> np.ndarray:
        inner = self._inner_loop(network)
        support, query = inner.split(tasks)
        with _adapting(network), torch.no_grad():
            return as_array(torch.stack([inner.losses(θ, query) for θ in inner.descent(support, steps)]))

    def _inner_loop(self, network: nn.Module) -> InnerLoop:
        return InnerLoop(network, self.inner_learning_rate, self.inner_steps, self.loss)

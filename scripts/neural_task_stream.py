"""A MAML start as the learner of TaskStream-v0: two pairs of digits that it never saw, 20 rows of each pair."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from neural_gains import Scores, over_seeds, report
from torch import nn

import gymloom  # noqa: F401
from gymloom.data import FewShotTasks, load_dataset
from gymloom.learners.neural import MAML, StreamNetwork, TransferClassifier

RATES = (0.03, 0.1, 0.3, 1.0)


def accuracies(start: nn.Module, rate: float, dataset: Any, seed: int) -> list[float]:
    """Test accuracy on each task just after its two batches, and on both at the end."""
    learner = StreamNetwork(start, optimizer="sgd", learning_rate=rate)
    settings = {"stream": "split", "scenario": "domain", "steps_per_task": 2, "batch_size": 10}
    env = gym.make("gymloom/TaskStream-v0", dataset=dataset, learner=learner, **settings)
    env.reset(seed=seed)
    train, terminated = env.get_wrapper_attr("action_names").index("train"), False
    while not terminated:
        _, _, terminated, _, info = env.step(train)
    return [info["accuracy_matrix"].diagonal().mean(), info["metrics"]["accuracy"]]


def trial(seed: int, epochs: int = 5) -> Scores:
    X, y = load_dataset("digits")
    X, old = (X - X.mean(axis=0)) / 16, np.isin(y, np.random.default_rng(seed).permutation(10)[:6])
    torch.manual_seed(seed)
    scratch = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
    source = TransferClassifier(
        scratch[:2], train="all", body_rate=1, max_epochs=2 * epochs, random_state=seed
    )
    maml = MAML(scratch, inner_learning_rate=0.3, max_epochs=epochs, learning_rate=3e-3, random_state=seed)
    starts = {
        "scratch": scratch,
        "pretrained": nn.Sequential(source.fit(X[old], y[old]).body_, scratch[2]),
        "MAML": maml.fit(FewShotTasks(X[old], y[old], ways=2, shots=5)).network_,
    }
    new = X[~old], y[~old]
    return {name: [accuracies(start, rate, new, seed) for rate in RATES] for name, start in starts.items()}


if __name__ == "__main__":
    torch.set_num_threads(1)
    # Each start is reported at the rate that suits it best over all the seeds.
    scores = {
        name: runs[:, runs[..., 0].mean(axis=0).argmax()] for name, runs in over_seeds(trial, 20).items()
    }
    for column, title in enumerate(["accuracy on the task just learned", "accuracy at the end"]):
        report(title, {name: runs[:, column] for name, runs in scores.items()})

"""A pretrained encoder as the features of Labeling-v0: does it get more from 50 labels than pixels do?"""

import gymnasium as gym
import numpy as np
import torch
from neural_gains import Scores, over_seeds, report

import gymloom  # noqa: F401
from gymloom.data import load_dataset
from gymloom.learners import PCA
from gymloom.learners.neural import Autoencoder


def mean_accuracy(X: np.ndarray, y: np.ndarray, seed: int) -> float:
    """Mean test accuracy over the learning curve, with rows chosen by margin."""
    env = gym.make("gymloom/Labeling-v0", dataset=(X, y), budget=50, strategies=["margin"])
    env.reset(seed=seed)
    terminated = False
    while not terminated:
        _, _, terminated, _, info = env.step(0)
    return info["score"]


def trial(seed: int, epochs: int = 100) -> Scores:
    X, y = load_dataset("digits")
    # The encoder sees no label, and none of the environment's rows.
    earlier, rows = np.split(np.random.default_rng(seed).permutation(len(y)), [900])
    encoder = Autoencoder(kind="masked", max_epochs=epochs, random_state=seed).fit(X[earlier])
    features = {
        "pixels": X[rows],
        "encoder": encoder.transform(X[rows]),
        "PCA": PCA(16).fit(X[earlier]).transform(X[rows]),
    }
    return {name: mean_accuracy(values, y[rows], seed) for name, values in features.items()}


if __name__ == "__main__":
    torch.set_num_threads(1)
    report("mean test accuracy", over_seeds(trial, 20))

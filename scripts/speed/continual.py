"""The stream's network against NumPy and PyTorch, and TaskStream against itself with scikit-learn's network."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from sklearn.neural_network import MLPClassifier
from timing import Row, duration, peak_megabytes, race, rate

import gymloom  # noqa: F401
from gymloom.data import task_stream
from gymloom.envs.stream.env import DEFAULT_RATE
from gymloom.learners import ContinualMLP

BATCH, RATE, PASSES, EPISODES = 16, 0.003, 20, 10


class NumpyNetwork:
    """The same network and the same Adam, in single precision, with one vector for all the parameters."""

    def __init__(self, sizes: tuple[int, int, int]) -> None:
        shapes = [shape for a, b in pairwise(sizes) for shape in ((a, b), (b,))]
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self.weights, self.gradient, self.mean, self.square, self.spare = np.zeros((5, ends[-1]), np.float32)
        self.layers, self.slopes = (
            [part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), shapes, strict=True)]
            for vector in (self.weights, self.gradient)
        )
        rng = np.random.default_rng(0)
        for matrix in self.layers[::2]:
            matrix[:] = np.sqrt(6 / sum(matrix.shape)) * rng.uniform(-1, 1, matrix.shape)
        self.updates, self.rows = 0, np.arange(BATCH)

    def forward(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = np.maximum(X @ self.layers[0] + self.layers[1], 0)
        return hidden, hidden @ self.layers[2] + self.layers[3]

    def step(self, X: np.ndarray, y: np.ndarray) -> None:
        hidden, scores = self.forward(X)
        errors = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[self.rows, y] -= 1
        errors /= BATCH
        inner = (errors @ self.layers[2].T) * (hidden > 0)
        np.dot(X.T, inner, out=self.slopes[0])
        inner.sum(axis=0, out=self.slopes[1])
        np.dot(hidden.T, errors, out=self.slopes[2])
        errors.sum(axis=0, out=self.slopes[3])
        self.updates += 1
        self.mean *= 0.9
        self.mean += np.multiply(self.gradient, 0.1, out=self.spare)
        self.square *= 0.999
        self.square += 0.001 * np.square(self.gradient, out=self.spare)
        np.sqrt(self.square, out=self.spare)
        self.spare += 1e-8
        np.divide(self.mean, self.spare, out=self.spare)
        self.spare *= RATE * (1 - 0.999**self.updates) ** 0.5 / (1 - 0.9**self.updates)
        self.weights -= self.spare


def training_rows() -> Iterator[Row]:
    task = task_stream("digits", n_tasks=1)[0]
    X, y = (values[: task.n_train // BATCH * BATCH] for values in task.train)
    batches = [
        (X[start : start + BATCH], y[start : start + BATCH]) for start in range(0, len(X), BATCH)
    ] * PASSES
    models: dict[str, Any] = {}

    def in_numpy() -> None:
        models["peer"] = network = NumpyNetwork((64, 64, 10))
        for batch in batches:
            network.step(*batch)

    def by_passes() -> None:
        models["passes"] = ContinualMLP(max_iter=PASSES, random_state=0).fit(X, y)

    def by_calls() -> None:
        models["calls"] = model = ContinualMLP(random_state=0)
        for batch in batches:
            model.partial_fit(*batch, task.classes)

    peer, passes, calls = race(in_numpy, by_passes, by_calls, tries=5)
    reference = np.mean(models["peer"].forward(task.test.X)[1].argmax(axis=1) == task.test.y)
    assert all(models[way].score(*task.test) > reference - 0.02 for way in ("passes", "calls"))
    for work, seconds in [("many a call", passes), ("a partial_fit each", calls)]:
        ours, theirs = rate(len(batches), seconds), f"NumPy {rate(len(batches), peer)}"
        yield Row(f"Training steps, 64-64-10, batch 16, {work}", ours, theirs, peer / seconds, 2)


def fisher_rows() -> Iterator[Row]:
    """One peer sums over all ten labels, as we do. The other draws one label a row, and so only estimates."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    X, y = rng.random((1000, 784), dtype=np.float32), rng.integers(10, size=1000)
    model = ContinualMLP((400, 400), ewc_decay=0, random_state=0).partial_fit(X[:16], y[:16], range(10))
    weights = [torch.tensor(w, requires_grad=True) for w in (*model.coefs_, *model.intercepts_)]
    first_layer = {}

    def in_torch(exact: bool) -> None:
        totals = [torch.zeros_like(w) for w in weights]
        for row in torch.from_numpy(X):
            for layer in range(3):
                row = (row.relu() if layer else row) @ weights[layer] + weights[layer + 3]
            log_p = row.log_softmax(0)
            p = log_p.detach().exp()
            for label, share in enumerate(p.tolist()) if exact else [(torch.multinomial(p, 1).item(), 1)]:
                slopes = torch.autograd.grad(log_p[label], weights, retain_graph=exact)
                for total, slope in zip(totals, slopes, strict=True):
                    total.addcmul_(slope, slope, value=share / len(X))
        first_layer[exact] = totals[0].numpy()

    ours, exact, drawn = race(lambda: model.consolidate(X), lambda: in_torch(True), lambda: in_torch(False))
    assert np.allclose(
        model.fisher_[0][:-1], first_layer[True], rtol=0.02, atol=1e-3 * first_layer[True].max()
    )
    work = "Fisher diagonal, 784-400-400-10, 1,000 rows"
    yield Row(work, duration(ours), f"PyTorch loop {duration(exact)}", exact / ours, 30)
    yield Row(work, duration(ours), f"its estimate from one label a row {duration(drawn)}", drawn / ours)


def stream_row(action: str) -> Row:
    theirs = MLPClassifier((64,), alpha=0, batch_size=BATCH, learning_rate_init=DEFAULT_RATE)
    envs = [gym.make("gymloom/TaskStream-v0", learner=learner) for learner in (None, theirs)]
    index, accuracy = envs[0].unwrapped.action_names.index(action), np.zeros((2, EPISODES))

    def play(lane: int) -> None:
        for seed in range(EPISODES):
            _, info = envs[lane].reset(seed=seed)
            while "metrics" not in info:
                info = envs[lane].step(index)[-1]
            accuracy[lane, seed] = info["metrics"]["accuracy"]

    ours, peer = race(lambda: play(0), lambda: play(1))
    assert accuracy[0].mean() > accuracy[1].mean() - 0.04, accuracy.mean(axis=1)
    steps = EPISODES * envs[0].unwrapped.episode.length
    return Row(
        f"TaskStream steps, {action}, resets included",
        rate(steps, ours),
        f"with MLPClassifier {rate(steps, peer)}",
        peer / ours,
        10,
    )


def memory_row() -> Row:
    program = """
import gymnasium as gym, gymloom
env = gym.make("gymloom/TaskStream-v0", steps_per_task={})
env.reset(seed=0)
env.action_space.seed(0)
while not env.step(env.action_space.sample())[2]:
    pass
"""
    short, long = (peak_megabytes(program.format(steps)) for steps in (250, 2500))
    return Row("TaskStream's peak memory, 10,000 steps", f"{long:.1f} MB", f"1,000 steps: {short:.1f} MB")


def rows() -> Iterator[Row]:
    yield from training_rows()
    yield from fisher_rows()
    yield stream_row("train")
    yield stream_row("replay")
    yield memory_row()

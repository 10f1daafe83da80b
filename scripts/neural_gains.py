"""What each neural method gains over its plain baseline, on paired seeds, and the pictures of docs/neural.md."""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise, product
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy import stats

from gymloom.data import SineTasks, load_dataset
from gymloom.learners import LogisticRegression, neural

# By method, with the baseline first: a score, or a curve of scores.
Scores = dict[str, Any]

COLOURS = ["#888888", "#0072b2", "#d55e00", "#009e73", "#cc79a7"]


def pretraining(seed: int, epochs: int = 100) -> Scores:
    """Digits: 1,200 rows without labels, 3 labels a class, and 597 rows to test on."""
    X, y = load_dataset("digits")
    pool, test = np.split(np.random.default_rng(seed).permutation(len(y)), [1200])
    few = np.concatenate([pool[y[pool] == digit][:3] for digit in range(10)])

    def fine_tuned(kind: str, epochs: int) -> float:
        encoder = neural.Autoencoder(kind=kind, max_epochs=epochs, random_state=seed).fit(X[pool]).encoder_
        model = neural.TransferClassifier(encoder, train="all", layer="hidden1", random_state=seed)
        return model.fit(X[few], y[few]).score(X[test], y[test])

    return {
        "scratch": fine_tuned("plain", 0),
        **{kind: fine_tuned(kind, epochs) for kind in ("plain", "denoising", "masked")},
        "logistic": LogisticRegression().fit(X[few] / 16, y[few]).score(X[test] / 16, y[test]),
    }


def sharing(seed: int, epochs: int = 200) -> Scores:
    """Six tasks of 30 to 120 rows, half of them regressions, which all depend on 2 directions among 20."""
    rng = np.random.default_rng(seed)
    directions, mixtures = rng.normal(size=(20, 2)) / 20**0.5, rng.normal(size=(6, 2))

    def draw(task: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        X = rng.normal(size=(n_rows, 20))
        y = np.tanh(2 * X @ directions) @ mixtures[task]
        return X, y if task % 2 else y > 0

    train = [draw(task, n_rows) for task, n_rows in enumerate((30, 30, 60, 60, 120, 120))]
    test = [draw(task, 500) for task in range(6)]

    def score(tasks: range, **settings: Any) -> float:
        model = neural.MultiTaskNetwork(max_epochs=epochs, batch_size=128, random_state=seed, **settings)
        model.fit(*neural.stack_tasks(train[task] for task in tasks))
        return model.score(*neural.stack_tasks(test[task] for task in tasks))

    return {
        "separate": np.mean([score(range(task, task + 1)) for task in range(6)]),
        **{way: score(range(6), sharing=way) for way in ("hard", "soft", "hierarchical", "shared_private")},
    }


def domains(seed: int, epochs: int = 300) -> Scores:
    """Two moons: 300 labelled rows, then 300 unlabelled and 300 test rows that are turned by 35°."""
    X, y = load_dataset("moons", seed, n_rows=900)
    centre, cos, sin = X.mean(axis=0), np.cos(np.radians(35)), np.sin(np.radians(35))
    X[300:] = (X[300:] - centre) @ [[cos, sin], [-sin, cos]] + centre
    known, model = np.where(np.arange(600) < 300, y[:600], -1), neural.DANNClassifier(max_epochs=epochs)
    return {
        name: model.set_params(random_state=seed).fit(X[:n], known[:n]).score(X[600:], y[600:])
        for name, n in [("source only", 300), ("DANN", 600)]
    }


def tokens(seed: int, epochs: int = 10, n_characters: int = 100_000) -> Scores:
    """Characters of Python's built-in help, in blocks of 500, of which a tenth are held out."""
    text = " ".join(" ".join(topics.values()).split())[:n_characters]
    blocks = np.random.default_rng(seed).permutation([text[at : at + 500] for at in range(0, len(text), 500)])
    test, train = np.split(blocks, [len(blocks) // 10])
    alphabet = sorted(set(text))
    pairs = Counter(pair for block in train for pair in pairwise(block))
    firsts = Counter(first for first, _ in pairs.elements())

    def bigram(added: float) -> float:
        held_out = (pair for block in test for pair in pairwise(block))
        chances = [(pairs[a, b] + added) / (firsts[a] + added * len(alphabet)) for a, b in held_out]
        return 1 / stats.gmean(chances)

    model = neural.NextTokenModel(vocabulary=alphabet, max_epochs=epochs, random_state=seed).fit(train)
    return {"bigram": min(map(bigram, (0.003, 0.01, 0.03, 0.1, 0.3, 1))), "LSTM": model.perplexity(test)}


def sines(seed: int, epochs: int = 100) -> Scores:
    """Query error on 1,000 new waves after 0 to 10 steps on 5 examples. Joint training gets its best rate."""
    new = SineTasks(5, 50).sample(1000, seed)
    trained = partial(neural.MAML, max_epochs=epochs, random_state=seed)
    joint = trained(inner_steps=0).fit(SineTasks())
    curves = [
        joint.set_params(inner_learning_rate=rate).query_losses(new, 10).mean(axis=1)
        for rate in (0.003, 0.01, 0.03, 0.1)
    ]
    return {
        "joint": np.min(curves, axis=0),
        "MAML": trained().fit(SineTasks()).query_losses(new, 10).mean(axis=1),
        "first order": trained(first_order=True).fit(SineTasks()).query_losses(new, 10).mean(axis=1),
    }


def descent_curve(make_optimizer: Callable[..., Any], seed: int) -> np.ndarray:
    """The mean loss of 500 random quadratics after 0 to 100 steps."""
    torch.manual_seed(1000 + seed)
    θ, losses = neural.quadratic_problems()(500, torch.device("cpu"))
    optimizer, curve = make_optimizer([θ.requires_grad_()]), []
    for _ in range(101):
        optimizer.zero_grad()
        (loss := losses(θ)).sum().backward()
        optimizer.step()
        curve.append(loss.mean().item())
    return np.array(curve)


@cache
def tuned_adam() -> Callable[..., Any]:
    grid = product((0.03, 0.1, 0.2, 0.3, 0.5, 1, 2), (0.8, 0.9, 0.95))
    candidates = [partial(torch.optim.Adam, lr=rate, betas=(beta, 0.999)) for rate, beta in grid]
    return min(candidates, key=lambda make: descent_curve(make, -1)[-1])


def quadratics(seed: int, epochs: int = 300) -> Scores:
    rule = neural.UpdateRule(max_epochs=epochs, random_state=seed).fit(neural.quadratic_problems())
    learned = partial(neural.LearnedOptimizer, rule=rule)
    return {"tuned Adam": descent_curve(tuned_adam(), seed), "learned": descent_curve(learned, seed)}


class Study(NamedTuple):
    trial: Callable[[int], Scores]
    n_seeds: int
    measure: str
    steps: tuple[int, ...] = ()  # the points of a curve that are reported


STUDIES = {
    "pretraining": Study(pretraining, 20, "accuracy"),
    "sharing": Study(sharing, 10, "mean of accuracy and R²"),
    "domains": Study(domains, 20, "target accuracy"),
    "tokens": Study(tokens, 5, "perplexity"),
    "sines": Study(sines, 5, "mean squared error", (1, 5, 10)),
    "quadratics": Study(quadratics, 5, "loss", (100,)),
}


def over_seeds(trial: Callable[[int], Scores], n_seeds: int) -> dict[str, np.ndarray]:
    runs = [trial(seed) for seed in range(n_seeds)]
    return {method: np.array([run[method] for run in runs]) for method in runs[0]}


def report(title: str, scores: dict[str, np.ndarray]) -> None:
    """Print each method's mean, and its paired difference from the first with a 95% t interval."""
    (name, baseline), *others = scores.items()
    print(f"{title}, {len(baseline)} seeds\n  {name:16} {baseline.mean():.3f}")
    for name, values in others:
        low, high = stats.ttest_rel(values, baseline).confidence_interval()
        gain = (values - baseline).mean()
        print(f"  {name:16} {values.mean():.3f}  {gain:+.3f} [{low:+.3f}, {high:+.3f}]", flush=True)


def draw(results: dict[str, dict[str, np.ndarray]]) -> Figure:
    """Each seed is a thin line."""
    figure = Figure(figsize=(12, 3.2 * -(-len(results) // 3)), layout="constrained")
    for place, (name, scores) in enumerate(results.items(), 1):
        axis = figure.add_subplot(-(-len(results) // 3), 3, place, title=name, ylabel=STUDIES[name].measure)
        if STUDIES[name].steps:
            for (method, curves), colour in zip(scores.items(), COLOURS, strict=False):
                axis.plot(curves.T, color=colour, linewidth=0.5, alpha=0.4)
                axis.plot(curves.mean(axis=0), color=colour, linewidth=2, label=method)
            axis.set(xlabel="steps", yscale="log")
            axis.legend(frameon=False)
        else:
            table, labels = np.array(list(scores.values())), [name.replace("_", "-\n") for name in scores]
            axis.plot(labels, table, color="#cccccc", linewidth=0.6)
            axis.scatter(labels, table.mean(axis=1), s=60, c=COLOURS[: len(table)], zorder=3)
            axis.margins(x=0.12)
            axis.tick_params(labelsize=9)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--picture", type=Path, default=Path(__file__).parents[1] / "docs/images/neural-gains.png"
    )
    picture, results = parser.parse_args().picture, {}
    torch.set_num_threads(1)
    for name, study in STUDIES.items():
        results[name] = scores = over_seeds(study.trial, study.n_seeds)
        for step in study.steps:
            report(f"{name}: {study.measure} at step {step}", {k: v[:, step] for k, v in scores.items()})
        if not study.steps:
            report(f"{name}: {study.measure}", scores)
    draw(results).savefig(picture, dpi=80)


if __name__ == "__main__":
    main()

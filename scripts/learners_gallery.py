"""Draw the pictures of docs/learners.md: `python scripts/learners_gallery.py [FOLDER]`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from sklearn.model_selection import ShuffleSplit, learning_curve, train_test_split

from gymloom import learners
from gymloom.data import load_dataset, load_shift

COLOURS = np.array(["#0072b2", "#d55e00", "#009e73", "#cccccc"])  # a label of -1 picks the grey


def panels(n: int, title: str, *, axes_shown: bool = False) -> tuple[Figure, Any]:
    figure = Figure(figsize=(10, 3.3 if n < 4 else 2.9), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots(1, n, subplot_kw={} if axes_shown else {"xticks": [], "yticks": []})
    return figure, axes


def scatter(axis: Axes, X: np.ndarray, labels: np.ndarray, title: str, size: Any = 7) -> None:
    axis.scatter(*X.T, c=COLOURS[labels], s=size, linewidths=0)
    axis.set_title(title, fontsize=10)


def boundary(axis: Axes, model: Any, *, dashed: bool = False) -> None:
    """The line where a two-class model is undecided; unless it is dashed, also tint its two sides."""
    x, y = np.meshgrid(np.linspace(*axis.get_xlim(), 120), np.linspace(*axis.get_ylim(), 120))
    share = model.predict_proba(np.column_stack([x.ravel(), y.ravel()]))[:, 1].reshape(x.shape)
    axis.contour(
        x, y, share, [0.5], colors="black", linewidths=1.4, linestyles="dashed" if dashed else "solid"
    )
    if not dashed:
        axis.contourf(x, y, share, [0, 0.5, 1], cmap=ListedColormap(COLOURS[:2]), alpha=0.1)


def epochs() -> Figure:
    X, y = load_dataset("blobs")
    X, y = X[y < 2], y[y < 2]
    figure, axes = panels(4, "Gradient descent turns the boundary")
    for axis, n in zip(axes, (0, 3, 10, 200), strict=True):
        model = learners.LogisticRegression(solver="gd", max_iter=n).fit(
            X, y, coef_init=[-0.6, 1], intercept_init=1
        )
        scatter(axis, X, y, f"epoch {n}: loss {model.loss_curve_[-1]:.2f}")
        boundary(axis, model)
    return figure


def lloyd() -> Figure:
    X = load_dataset("blobs")[0]
    figure, axes = panels(4, "Lloyd's steps from a poor start")
    for axis, n in zip(axes, (0, 1, 2, 100), strict=True):
        model = learners.KMeans(3, init=[(-4, -3), (-2.5, -3), (-4, -1)], max_iter=n).fit(X)
        scatter(axis, X, model.labels_, f"step {model.n_iter_}: inertia {model.inertia_:,.0f}")
        axis.scatter(*model.cluster_centers_.T, c="black", marker="X", s=90, edgecolors="white")
    return figure


def propagation() -> Figure:
    X, y = load_dataset("moons")
    given = np.concatenate([np.flatnonzero(y == label)[:2] for label in (0, 1)])
    model = learners.NeighborPropagation().fit(X, np.where(np.isin(np.arange(len(y)), given), y, -1))
    figure, axes = panels(4, "Four labels spread along the neighbour graph")
    for axis, n in zip(axes, (0, 4, 12, model.n_iter_), strict=True):
        labels = np.where(model.labeled_iter_ <= n, model.transduction_, -1)
        scatter(axis, X, labels, f"round {n}: {np.sum(labels >= 0)} labelled")
        axis.scatter(*X[given].T, c=COLOURS[y[given]], s=70, edgecolors="black")
    return figure


def curves() -> Figure:
    figure, (left, middle, right) = panels(3, "More rows, and more members", axes_shown=True)
    X, y = load_dataset("digits")
    for colour, model in zip(COLOURS, (learners.LogisticRegression(), learners.GaussianNB()), strict=False):
        splits = ShuffleSplit(10, test_size=0.3, random_state=0)
        sizes, _, scores = learning_curve(model, X, y, train_sizes=np.geomspace(0.02, 1, 9), cv=splits)
        left.semilogx(sizes, scores.mean(axis=1), color=colour, label=type(model).__name__)
    left.set(title="Learning curve, digits", xlabel="training rows", ylabel="held-out accuracy")

    X_train, X_test, y_train, y_test = train_test_split(*load_dataset("diabetes"), random_state=0)
    trees = learners.BaggingRegressor(n_estimators=60, random_state=0).fit(X_train, y_train).estimators_
    parts = np.array([learners.error_decomposition(trees[:m], X_test, y_test) for m in range(1, 61)])
    for colour, errors, label in zip(COLOURS, parts.T, ("mean member", "ensemble"), strict=False):
        middle.plot(range(1, 61), errors, color=colour, label=label)
    middle.set(title="Bagged trees, diabetes", xlabel="members", ylabel="held-out squared error", ylim=0)

    X, y = load_dataset("two_views", n_rows=3000)
    boosted = learners.AdaBoostClassifier(n_estimators=100, random_state=0).fit(X[:500], y[:500])
    for colour, rows, label in zip(
        COLOURS, (slice(500), slice(500, None)), ("training", "held-out"), strict=False
    ):
        errors = [np.mean(predicted != y[rows]) for predicted in boosted.staged_predict(X[rows])]
        right.plot(range(1, len(errors) + 1), errors, color=colour, label=label)
    right.set(title="Boosted stumps, two views", xlabel="members", ylabel="error rate")
    for axis in left, middle, right:
        axis.legend(frameon=False)
    return figure


def shifts() -> Figure:
    figure, axes = panels(
        3, "Target rows over the source (grey): dashed is the plain model, solid the remedy"
    )
    remedies = {"covariate": "importance weights", "prior": "EM on the shares", "concept": "30 new labels"}
    for axis, (kind, remedy) in zip(axes, remedies.items(), strict=True):
        shift = load_shift(kind)
        plain, target = (
            learners.LogisticRegression().fit(*shift[:2]),
            (shift.X_target[30:], shift.y_target[30:]),
        )
        adapted: Any
        if kind == "concept":
            adapted = learners.LogisticRegression(solver="gd", learning_rate=1, max_iter=200)
            adapted.fit(
                shift.X_target[:30],
                shift.y_target[:30],
                coef_init=plain.coef_,
                intercept_init=plain.intercept_,
            )
        else:
            adapted = learners.ImportanceWeighted() if kind == "covariate" else learners.PriorShift()
            adapted.fit(*shift.unlabelled_target())
        axis.scatter(*shift.X_source.T, c=COLOURS[-1], s=7, linewidths=0)
        scatter(
            axis,
            *target,
            f"{kind} shift, {remedy}\naccuracy {plain.score(*target):.0%} → {adapted.score(*target):.0%}",
        )
        boundary(axis, plain, dashed=True)
        boundary(axis, adapted)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for draw in epochs, lloyd, propagation, curves, shifts:
        path = folder / f"learners-{draw.__name__}.png"
        draw().savefig(path, dpi=80)
        print(path)


if __name__ == "__main__":
    main()

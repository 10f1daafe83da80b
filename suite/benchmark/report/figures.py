"""The report's figures. An agent has the same colour, dashes and marker in all of them."""

import io
import textwrap
from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullLocator

from gymloom.benchmark.comparison import Comparison
from gymloom.benchmark.scoring import average
from gymloom.benchmark.statistics import mean_reach, performance_profile

# Okabe and Ito's colours, which colour-blind readers tell apart; markers and dashes do the rest.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444"]
MARKERS = "osD^vP*X<>hp8"
DASHES = ["-", "--", ":", "-."]
WIDTH = 4.6

STYLE: Any = {
    "font.size": 9.5,
    "text.parse_math": False,  # a label is text, dollar signs and all
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.grid": True,
    "grid.color": "#ececec",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gymloom",
    "pdf.fonttype": 42,
}


def encode(figure: Figure, form: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=form, metadata={"Date" if form == "svg" else "CreationDate": None})
    return buffer.getvalue()


def styled() -> Any:
    return mpl.rc_context(STYLE)


def _short(label: str, width: int = 64) -> str:
    return label if len(label) <= width else f"{label[: width // 2 - 1]}…{label[-width // 2 :]}"


def _look(result: Comparison, agent: str) -> dict[str, Any]:
    i = result.agents.index(agent)
    return {
        "color": COLOURS[i % len(COLOURS)],
        "marker": MARKERS[i % len(MARKERS)],
        "linestyle": DASHES[i // len(COLOURS) % len(DASHES)],
        "markersize": 4.5,
        "linewidth": 1.5,
    }


def _axes(height: float, left: float = 0.72, bottom: float = 0.5) -> Any:
    """Margins are given in inches: a layout engine would draw each figure twice."""
    figure = Figure((WIDTH, height))
    return figure.add_axes(
        (left / WIDTH, bottom / height, 1 - (left + 0.3) / WIDTH, 1 - (bottom + 0.12) / height)
    )


def _lines_axes(labels: list[str]) -> tuple[Any, int]:
    longest = max((len(_short(label)) for label in labels), default=0)
    columns = 1 if longest > 30 else 2 if longest > 14 else 3
    legend = 0.19 * -(-(len(labels) + 1) // columns) + 0.1
    return _axes(2.75 + legend, bottom=0.5 + legend), columns


def _round_ticks() -> MaxNLocator:
    return MaxNLocator(6, steps=[1, 2, 5, 10])


def _with_legend(axes: Any, lines: dict[str, Any], columns: int) -> Figure:
    axes.yaxis.set_major_locator(_round_ticks())
    labels = [_short(label) for label in lines]
    axes.figure.legend(
        lines.values(),
        labels,
        loc="lower center",
        ncols=columns,
        fontsize=8.5,
        columnspacing=1.2,
        labelspacing=0.4,
    )
    return axes.figure


def _interval(samples: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean's interval, as far as any run reached."""
    centre, reach = samples.mean(axis=0), mean_reach(samples)
    return tuple(np.clip(edge, samples.min(), samples.max()) for edge in (centre - reach, centre + reach))


def _shade(look: dict[str, Any], crowd: int) -> dict[str, Any]:
    return {"color": look["color"], "alpha": min(0.18, 0.6 / crowd), "linewidth": 0}


def _band(axes: Any, x: Iterable[float], samples: np.ndarray, look: dict[str, Any], crowd: int) -> Any:
    axes.fill_between(x, *_interval(samples), **_shade(look, crowd))
    return axes.plot(x, samples.mean(axis=0), markevery=(samples.shape[1] - 1) // 5 or 1, **look)[0]


def learning_curves(result: Comparison, env: str, against: str) -> Figure | None:
    runs = {agent: runs for agent in result.agents if (runs := result.finished(env, agent))}
    if all(len(own[0].curve) == 1 for own in runs.values()):
        return None
    axes, columns = _lines_axes(list(runs))
    return _with_legend(axes, draw_curves(axes, result, env, against), columns)


def draw_curves(axes: Any, result: Comparison, env: str, against: str) -> dict[str, Any]:
    """Scores against "steps" or "seconds"; the lines by label. An agent with no curve is a level line."""
    curves = {agent: [run.curve for run in result.finished(env, agent)] for agent in result.agents}
    curves, lines = {agent: runs for agent, runs in curves.items() if runs}, {}
    for agent, runs in curves.items():
        shortest, look = min(map(len, runs)), _look(result, agent)
        points = np.array([[*run[: shortest - 1], run[-1]] for run in runs])
        x, scores = points[..., 0 if against == "steps" else 1].mean(axis=0), points[..., 2]
        if shortest == 1:
            if len(runs) > 1:
                axes.axhspan(*_interval(scores[:, 0]), **_shade(look, len(curves)))
            lines[agent] = axes.axhline(scores.mean(), **{**look, "linewidth": 1.1})
        else:
            shown = slice(None) if against == "steps" else x > 0
            lines[agent] = _band(axes, x[shown], scores[:, shown], look, len(curves))
    if (optimal := result.envs[env]["optimal"]) is not None:
        lines[result.envs[env]["optimal_name"]] = axes.axhline(
            optimal, color="black", linewidth=1, linestyle=(0, (5, 3)), zorder=1
        )
    if against == "steps":
        axes.xaxis.set_major_locator(_round_ticks())
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    else:
        _logarithmic_seconds(axes)
    axes.set(
        xlabel=f"training {'steps' if against == 'steps' else 'time'}", ylabel=result.envs[env]["score_name"]
    )
    return lines


def _logarithmic_seconds(axes: Any) -> None:
    axes.set_xscale("log")
    low, high = np.log10(axes.get_xlim())
    axes.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
    axes.xaxis.set_major_formatter(FuncFormatter(EngFormatter("s")))
    axes.xaxis.set_minor_locator(NullLocator())


def episode_curves(result: Comparison, env: str) -> Figure | None:
    """The curve that the environment reports from inside an episode, such as accuracy against labels."""
    curves = {
        a: [r.details["curve"] for r in result.finished(env, a) if "curve" in r.details]
        for a in result.agents
    }
    curves = {agent: runs for agent, runs in curves.items() if runs}
    if not curves:
        return None
    (axes, columns), lines = _lines_axes(list(curves)), {}
    for agent, runs in curves.items():
        first = runs[0]
        samples = np.array([run["y"] for run in runs if len(run["y"]) == len(first["y"])])
        lines[agent] = _band(axes, first["x"], samples, _look(result, agent), len(curves))
    axes.set(xlabel=first["x_label"], ylabel=first["y_label"])
    return _with_legend(axes, lines, columns)


def accuracy_matrix(result: Comparison, env: str, agent: str) -> Figure | None:
    matrices = [
        run.details["accuracy_matrix"]
        for run in result.finished(env, agent)
        if "accuracy_matrix" in run.details
    ]
    if not matrices:
        return None
    everyone = [
        run.details.get("accuracy_matrix", []) for a in result.agents for run in result.finished(env, a)
    ]
    cells = np.concatenate([np.ravel(matrix) for matrix in everyone])
    matrix, figure = np.array(average(matrices)), Figure((2.6, 2.5))
    axes = figure.add_axes((0.19, 0.18, 0.77, 0.78))
    low, high = np.nanmin(cells), np.nanmax(cells)
    axes.pcolormesh(
        *(np.arange(n + 1) + 0.5 for n in matrix.shape[::-1]), matrix, cmap="cividis", vmin=low, vmax=high
    )
    for (row, column), value in np.ndenumerate(matrix if matrix.shape[1] <= 6 else np.empty((0, 0))):
        colour = "white" if value < (low + high) / 2 else "black"
        text = "" if np.isnan(value) else f"{value:.{2 if max(-low, high) < 10 else 0}f}"
        axes.text(column + 1, row + 1, text, ha="center", va="center", color=colour, fontsize=8.5)
    axes.set(xlabel="scored on task", ylabel="after task", ylim=axes.get_ylim()[::-1])
    axes.grid(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def _rows_axes(result: Comparison, agents: list[str], x_label: str) -> Any:
    labels = [textwrap.fill(_short(agent), 26) for agent in agents]
    widest, tallest = (
        max(len(line) for label in labels for line in label.splitlines()),
        max(len(label.splitlines()) for label in labels),
    )
    axes = _axes(0.7 + (0.12 + 0.13 * tallest) * len(agents), left=0.3 + 0.075 * widest)
    axes.set_yticks(range(len(agents)), labels)
    axes.set(ylim=(len(agents) - 0.5, -0.5), xlabel=x_label)
    return axes


def intervals(result: Comparison, rows: pd.DataFrame, x_label: str) -> Figure:
    """`rows` has an agent, a value, and its low and high."""
    axes = _rows_axes(result, rows["agent"].tolist(), x_label)
    for y, (agent, value, low, high) in enumerate(
        rows[["agent", "value", "low", "high"]].itertuples(index=False)
    ):
        look = _look(result, agent)
        if np.isfinite(high - low):
            axes.plot([low, high], [y, y], color=look["color"], linewidth=6, alpha=0.4, solid_capstyle="butt")
        axes.plot(value, y, **{**look, "markersize": 6})
    # On very few seeds an interval can be so wide that it would squeeze the rest into a point.
    left, right = axes.get_xlim()
    axes.set_xlim(max(left, rows["value"].min() - 1), min(right, rows["value"].max() + 1))
    axes.xaxis.set_major_locator(_round_ticks())
    return axes.figure


def profiles(result: Comparison) -> Figure:
    scores = result.normalised()
    everything = np.concatenate([table.ravel() for table in scores.values()])
    thresholds = np.linspace(max(-0.5, min(0, everything.min())) - 0.02, max(1, everything.max()) + 0.02, 101)
    (axes, columns), lines = _lines_axes(list(scores)), {}
    for agent, table in scores.items():
        look = {**_look(result, agent), "markevery": (2 * result.agents.index(agent) % 20, 20)}
        lines[agent] = axes.plot(
            thresholds, performance_profile(table, thresholds), drawstyle="steps-post", **look
        )[0]
    axes.set(xlabel="normalised score τ", ylabel="share of runs above τ")
    return _with_legend(axes, lines, columns)


def cost(result: Comparison) -> Figure | None:
    learners = [
        (env, agent)
        for env, agent in result.runs
        if any(len(r.curve) > 1 for r in result.finished(env, agent))
    ]
    seconds = result.scores.set_index(["env", "agent"]).loc[lambda rows: rows.index.isin(learners), "seconds"]
    means = seconds.groupby("agent").mean().sort_values()
    if means.empty:
        return None
    axes = _rows_axes(result, means.index.tolist(), "training time of a run")
    for y, (agent, value) in enumerate(means.items()):
        axes.plot(value, y, **{**_look(result, str(agent)), "markersize": 6})
    _logarithmic_seconds(axes)
    return axes.figure

"""Putting the figures and tables together, and writing them out."""

import base64
import io
import re
import warnings
from contextlib import ExitStack
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from filelock import FileLock
from matplotlib.figure import Figure
from PIL import Image

from gymloom.benchmark.comparison import AGGREGATES, Comparison
from gymloom.benchmark.report import figures, tables
from gymloom.benchmark.scoring import average
from gymloom.benchmark.statistics import probability_of_improvement
from gymloom.benchmark.verdict import OVERALL
from gymloom.core.files import atomic_write
from gymloom.envs.grid.board import Board
lazy from gymloom.envs.grid.view import BoardView

POLICY_PIXELS = 240


def write_report(result: Comparison, folder: Path, export: bool) -> Path:
    exported: dict[str, bytes] = {}

    def embed(name: str, figure: Figure | None) -> str | None:
        if figure is None:
            return None
        if export:
            stem = re.sub(r"[^A-Za-z0-9.=]+", "-", name)[:120]
            exported[f"figures/{stem}.pdf"] = figures.encode(figure, "pdf")
        return _data_uri("image/svg+xml", figures.encode(figure, "svg"))

    table = tables.readable(result)
    # The browser draws the text, so a glyph that Matplotlib's font lacks is no loss.
    with figures.styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        overview = _overview(result, embed)
        envs = [_environment(result, env, number, embed) for number, env in enumerate(result.envs, 1)]
    source = (resources.files(__package__) / "report.html").read_text()
    page = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
    verdicts, failures = result.verdicts(), result.scores.dropna(subset="error")
    html = page.render(
        result=result,
        manifest=result.manifest,
        headline=next(iter(verdicts.values()), "No run finished.")
        if OVERALL in verdicts or len(verdicts) < 2
        else None,
        verdicts=verdicts,
        tables=dict(list(table.groupby("environment"))),
        envs=envs,
        failures=failures.groupby(["env", "agent", "error"], sort=False)["seed"].agg(list).items(),
        figure=tables.figure,
        **overview,
    )
    if export:
        exported["table.md"] = tables.as_markdown(table).encode()
        exported["table.tex"] = tables.as_latex(table).encode()

    folder.mkdir(parents=True, exist_ok=True)
    # The page and the scores are of one comparison, though another process writes too or the disk fills up.
    with FileLock(folder / ".report.lock"), ExitStack() as together:
        for name, text in [("report.html", html), ("scores.csv", tables.as_csv(result))]:
            file = together.enter_context(atomic_write(folder / name))
            file.write(text.encode())
            file.flush()
        for name, content in exported.items():
            with atomic_write(folder / name) as file:
                file.write(content)
    return folder / "report.html"


def _overview(result: Comparison, embed: Any) -> dict[str, Any]:
    scores = result.normalised()
    if not scores:
        return {"aggregates": [], "cost": embed("cost", figures.cost(result))}
    aggregates = result.aggregates()
    ranked = (
        aggregates[aggregates["statistic"] == "IQM"].sort_values("value", ascending=False)["agent"].tolist()
    )
    names = list(AGGREGATES) if len(result.envs) > 1 else ["IQM"]
    by_statistic = aggregates.set_index(["statistic", "agent"])
    return {
        "aggregates": [
            (
                name,
                embed(
                    name,
                    figures.intervals(
                        result,
                        by_statistic.loc[name].loc[ranked].reset_index(),
                        f"{name} of normalised scores",
                    ),
                ),
            )
            for name in names
        ],
        "profiles": embed("profiles", figures.profiles(result)),
        "cost": embed("cost", figures.cost(result)),
        "improvement": [
            (a, [None if a == b else probability_of_improvement(scores[a], scores[b]) for b in ranked])
            for a in ranked
        ],
    }


def _environment(result: Comparison, env: str, number: int, embed: Any) -> dict[str, Any]:
    name, agents = f"{number}-{env}", [agent for agent in result.agents if result.finished(env, agent)]
    plots = {
        "within an episode": embed(f"{name}-episode", figures.episode_curves(result, env)),
        "against steps": embed(f"{name}-steps", figures.learning_curves(result, env, "steps")),
        "against training time": embed(f"{name}-seconds", figures.learning_curves(result, env, "seconds")),
    }
    matrices = {
        agent: embed(f"{name}-matrix-{i}-{agent}", figures.accuracy_matrix(result, env, agent))
        for i, agent in enumerate(agents, 1)
    }
    metrics = {
        agent: average([run.details.get("metrics", {}) for run in result.finished(env, agent)])
        for agent in agents
    }
    return {
        **result.envs[env],
        "plots": {title: plot for title, plot in plots.items() if plot},
        "matrices": {agent: plot for agent, plot in matrices.items() if plot},
        "metrics": {agent: values for agent, values in metrics.items() if values},
        "policies": _policy_pictures(result, env, agents),
    }


def _policy_pictures(result: Comparison, env: str, agents: list[str]) -> dict[str, str]:
    """The optimal policy, and that of each agent's median run."""
    if "board" not in result.envs[env]:
        return {}
    cells, headings, wind = result.envs[env]["board"]
    view = BoardView(Board(np.array(cells, np.uint8), headings, wind), 2 * POLICY_PIXELS)
    policies = {"optimal policy": result.envs[env]["policy"]}
    for agent in agents:
        runs = sorted(result.finished(env, agent), key=lambda run: run.curve[-1][2])
        policies[agent] = runs[len(runs) // 2].details.get("policy")
    return {
        label: _png(view.picture(policy=np.array(policy))) for label, policy in policies.items() if policy
    }


def _png(frame: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(frame).quantize(48, Image.Quantize.FASTOCTREE).save(buffer, "png", compress_level=3)
    return _data_uri("image/png", buffer.getvalue())


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"

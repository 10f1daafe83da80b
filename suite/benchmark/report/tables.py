"""The results as text, for the page, the terminal, a spreadsheet and a paper. A label stays text in each."""

import math
import re

import pandas as pd

from gymloom.benchmark.comparison import Comparison
from gymloom.core.text import inert, one_line

LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "µ": r"$\mu$"},
}


def figure(value: float | None) -> str:
    """Three decimals, or fewer as the number grows; a tiny one keeps two digits rather than turn into 0."""
    if value is None or not math.isfinite(value):
        return "–"
    size = abs(value)
    if 1e-12 < size < 0.005:
        return f"{value:.2g}"
    return f"{value:z,.{0 if size >= 1000 else 1 if size >= 100 else 2 if size >= 10 else 3}f}"


def duration(seconds: float) -> str:
    for unit, size in [("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds / size < 999.5 else f"1000 {unit}"
    return "–"


def readable(result: Comparison) -> pd.DataFrame:
    """The summary as text, each environment's best agent first."""
    summary = result.summary()
    order = {env: place for place, env in enumerate(result.envs)}
    summary = summary.assign(place=summary["env"].map(order)).sort_values(
        ["place", "score"], ascending=[True, False]
    )
    rows = [
        (
            row.env,
            row.agent,
            figure(row.score),
            "–" if math.isnan(row.low) else f"{figure(row.low)} to {figure(row.high)}",
            figure(row.optimal),
            str(row.seeds),
            f"{row.steps:,.0f}" if row.seeds else "–",
            duration(row.seconds) if row.seconds > 1e-5 else "–",
            row.method,
        )
        for row in summary.itertuples()
    ]
    columns = [
        "environment",
        "agent",
        "score",
        "95% interval",
        "optimal",
        "seeds",
        "steps",
        "time",
        "scored by",
    ]
    return pd.DataFrame(rows, columns=columns)


def as_csv(result: Comparison) -> str:
    return result.scores.map(lambda cell: inert(cell) if isinstance(cell, str) else cell).to_csv(index=False)


def as_markdown(table: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        return (
            "| "
            + " | ".join(re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(cell)) for cell in cells)
            + " |\n"
        )

    return line(list(table)) + "|---" * table.shape[1] + "|\n" + "".join(map(line, table.to_numpy().tolist()))


def as_latex(table: pd.DataFrame) -> str:
    """Needs the booktabs package."""

    def line(cells: list[str]) -> str:
        return " & ".join(one_line(cell).translate(str.maketrans(LATEX)) for cell in cells) + " \\\\\n"

    body = "".join(map(line, table.to_numpy().tolist()))
    rules = f"\\toprule\n{line(list(table))}\\midrule\n{body}\\bottomrule\n"
    return f"\\begin{{tabular}}{{llrrrrrrl}}\n{rules}\\end{{tabular}}\n"

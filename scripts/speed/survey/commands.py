"""Each command in a fresh process, beside a Python that only imports the libraries that the command needs."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import pandas as pd
from label_command import write_tickets
from survey.inputs import cave
from survey.table import Case, Job
from timing import peak_megabytes

PROGRAM = """
import sys
from gymloom.cli import main
{preamble}
sys.argv = ["gymloom", *{line!r}.split()]
try:
    main()
except SystemExit as end:
    assert not end.code
"""
# Twenty moves and then q, waiting in the window's queue.
KEYS = """
import pygame
pygame.display.init()
for key in [pygame.K_RIGHT, pygame.K_DOWN] * 10 + [pygame.K_q]:
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
"""
AGENTS = "--agent q-learning --agent sarsa --agent random"


def command(line: str, preamble: str = "") -> Job:
    """`OUT` stands for a new folder, so that no run reuses another's results. The job returns its peak memory."""
    return lambda: peak_megabytes(
        PROGRAM.format(line=line.replace("OUT", tempfile.mkdtemp(dir=".")), preamble=preamble)
    )


def layout(n_cells: int) -> str:
    Path(name := f"cave{n_cells}.txt").write_text("\n".join(cave(n_cells)))
    return name


def report(seeds: int) -> Job:
    command(f"compare {layout(200)} {AGENTS} --seeds {seeds} --out stored{seeds}")()
    return command(f"report stored{seeds}")


def label(suffix: str, n_rows: int) -> Job:
    path = Path(f"tickets{n_rows}.csv")
    write_tickets(path, n_rows)
    if suffix == ".xlsx":
        pd.read_csv(path).to_excel(path.with_suffix(suffix), index=False)
    return command(f"label {path.with_suffix(suffix)} --column topic --suggest 5")


def cases() -> Iterator[Case]:
    cells, seeds, rows = ((200, 20_000), "cells"), ((5, 100), "seeds"), ((500, 20_000), "rows")
    frames, charts, tables = (
        "pygame",
        "pandas, scipy.stats, matplotlib.figure",
        "pandas, sklearn.linear_model",
    )
    commands: dict[str, tuple[tuple, Callable[[int], Job], str]] = {
        "--help": (((1, 1), "call"), lambda n: command("--help"), "typer"),
        "list": (((1, 1), "call"), lambda n: command("list"), "typer"),
        "train": (
            cells,
            lambda n: command(f"train {layout(n)} --env slip=0.15 --steps {200 * n} --out OUT/a.npz"),
            "typer",
        ),
        "solve": (cells, lambda n: command(f"solve {layout(n)} --env slip=0.15"), "typer"),
        "watch --gif": (cells, lambda n: command(f"watch {layout(n)} --gif OUT/a.gif"), frames),
        "play": (cells, lambda n: command(f"play {layout(n)}", KEYS), frames),
        "compare": (
            seeds,
            lambda n: command(f"compare {layout(200)} {AGENTS} --seeds {n} --jobs 1 --out OUT"),
            charts,
        ),
        "report": (seeds, report, charts),
        "tune": (
            ((3, 20), "trials"),
            lambda n: command(f"tune {layout(200)} --trials {n} --jobs 1 --out OUT"),
            f"{charts}, optuna",
        ),
        "label CSV": (rows, partial(label, ".csv"), tables),
        "label XLSX": (rows, partial(label, ".xlsx"), tables),
    }
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, (sizes, ours, libraries) in commands.items():
            start = partial(subprocess.check_output, [sys.executable, "-c", f"import gymnasium, {libraries}"])
            yield Case(
                f"`gymloom {name}`",
                *sizes,
                ours,
                "its libraries' imports",
                lambda n, start=start: start,
                lambda job: job(),
            )

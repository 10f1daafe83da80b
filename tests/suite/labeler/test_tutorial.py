"""The commands of docs/tutorials/tickets.md, answered by someone who knows each ticket's team."""

import re
import shlex
import sys
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

from .desk import app, asked

PAGE = (Path(__file__).parents[3] / "docs/tutorials/tickets.md").read_text()
FIRST_ROW = 4


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def test_the_tutorials_commands_route_the_tickets(monkeypatch):
    exec(blocks("python")[0], sample := {})
    teams = sample["teams"]

    def answer(prompt):
        print(prompt, end="", flush=True)
        return teams[asked(sys.stdout.buffer.getvalue().decode())[-1] - FIRST_ROW]

    monkeypatch.setattr("builtins.input", answer)
    commands = [shlex.split(block.removeprefix("gymloom label")) for block in blocks("sh")]
    output = "".join(CliRunner().invoke(app, words, catch_exceptions=False).output for words in commands)
    assert " ".join(blocks("text")[0].split()) in " ".join(output.split())
    assert "Labelled 123 of 2,000 rows" in output
    for copy in (
        pd.read_excel("tickets.team.labelled.xlsx", header=2),
        pd.read_csv("routed.csv", skiprows=2),
    ):
        assert copy["Team"].count() == 123
        assert (copy["Team_predicted"] == teams).mean() > 0.85

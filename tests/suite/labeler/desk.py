"""A table of tickets, and `gymloom label` on it as seen from the outside."""

import csv
import random
import re
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from gymloom.cli.label import label
from gymloom.data.table.reader import Table
from gymloom.labeler.journal import Journal
from gymloom.labeler.sitting import Sitting
from gymloom.labeler.task import Task

WORDS = {"Billing": ["refund", "invoice", "退款"], "Login": ["password", "locked", "登录"]}
HEADER = ["id", "opened", "amount", "body", "topic"]
COPY, ANSWERS = Path("t.topic.labelled.csv"), Path("t.csv.answers.jsonl")
COMMAND = [
    sys.executable,
    "-m",
    "gymloom",
    "label",
    "t.csv",
    "--column",
    "topic",
    "--classes",
    "Billing,Login",
]
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and terminals")

app = typer.Typer()
app.command()(label)


def tickets(n=60, labelled=0):
    rng, rows = random.Random(0), []
    for row in range(n):
        topic = list(WORDS)[row % 2]
        body = f"Hello, {' '.join(rng.choices(WORDS[topic], k=2))} about order {rng.randrange(10**6)}"
        opened = f"2024-03-{row % 28 + 1:02}"
        rows.append([f"{row + 1:05}", opened, f"{rng.randrange(900)}.50", body, topic * (row < labelled)])
    return rows


def save(rows, header=HEADER, path="t.csv", **dialect):
    with Path(path).open("w", newline="") as file:
        csv.writer(file, **dialect).writerows([header, *rows])


def read(path=COPY, **dialect):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, **dialect))


def run(replies="", *options, file="t.csv", classes="Billing,Login"):
    arguments = [file, "--column", "topic", "--classes", classes, *options]
    lines = "".join(f"{reply}\n" for reply in replies.split())
    return CliRunner().invoke(app, arguments, input=lines, catch_exceptions=False).output


def asked(output):
    return [int(number) for number in re.findall(r"^Row (\d+)", output, re.MULTILINE)]


def labels_by_id():
    header, *rows = read()
    return {int(row[header.index("id")]): label for row in rows if (label := row[header.index("topic")])}


def sit(path="t.csv"):
    return Sitting(Task(Table(path), "topic"), opened_journal(f"{path}.answers.jsonl"))


def opened_journal(path=ANSWERS):
    journal = Journal(Path(path))
    journal.load()
    return journal

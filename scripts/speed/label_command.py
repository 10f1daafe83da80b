"""`gymloom label` on support tickets: the wait for the first question, and for each one after it."""

import csv
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import Row, duration

TOPICS = ["billing", "login", "shipping", "bug", "feature"]
N_QUESTIONS = 200
N_WORDS, WORDS_A_TICKET, WORDS_A_TOPIC = 30_000, 40, 15
LONGEST_WAIT = 0.5
LEAST_ACCURACY = 0.6


def write_tickets(path: Path, n: int) -> np.ndarray:
    """Words follow Zipf's law, and three in each ticket belong to its topic. Returns the topics."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (N_WORDS, 6))
    vocabulary = np.array(["".join(word) for word in letters], dtype=object)
    frequency = 1 / np.arange(1, N_WORDS + 1)
    words = rng.choice(N_WORDS, (n, WORDS_A_TICKET), p=frequency / frequency.sum())
    topics = rng.integers(len(TOPICS), size=n)
    words[:, :3] = 1000 + WORDS_A_TOPIC * topics[:, None] + rng.integers(WORDS_A_TOPIC, size=(n, 3))
    columns = {
        "ticket_id": [f"T{row:06}" for row in range(n)],
        "created": np.datetime64("2024-01-01T00:00") + rng.integers(500_000, size=n),
        "channel": rng.choice(["email", "chat", "phone"], n),
        "amount": rng.lognormal(4, 1, n).round(2),
        "body": [" ".join(ticket) for ticket in vocabulary[words]],
    }
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return topics


def waits(path: Path, topics: np.ndarray) -> list[float]:
    """Seconds from the start to the first row, then from each true answer to the next row."""
    command = [
        sys.executable,
        "-m",
        "gymloom",
        "label",
        path,
        "--column",
        "topic",
        "--classes",
        ",".join(TOPICS),
    ]
    seconds, start = [], time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            if row := re.match(r"Row (\d+)", line):
                seconds.append(time.perf_counter() - start)
                reply = TOPICS[topics[int(row[1]) - 2]] if len(seconds) <= N_QUESTIONS else "q"
                start = time.perf_counter()
                print(reply, file=process.stdin, flush=True)
    if process.returncode:
        raise RuntimeError(f"gymloom label ended with status {process.returncode}")
    return seconds


def accuracy(copy: Path, topics: np.ndarray) -> float:
    with copy.open(newline="") as file:
        return float(
            np.mean([TOPICS.index(row["topic_predicted"]) for row in csv.DictReader(file)] == topics)
        )


def rows() -> Iterator[Row]:
    for n in (20_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "tickets.csv")
            topics = write_tickets(path, n)
            first, *later = waits(path, topics)
            reached = accuracy(path.with_name("tickets.topic.labelled.csv"), topics)
        if reached < LEAST_ACCURACY:
            raise RuntimeError(f"{N_QUESTIONS} labels reached an accuracy of only {reached:.0%}")
        work = f"`gymloom label`, {n:,} rows with text"
        yield Row(f"{work}: first question", duration(first))
        yield Row(f"{work}: next question, median of {N_QUESTIONS}", duration(statistics.median(later)))
        yield Row(f"{work}: slowest", duration(max(later)), "half a second", LONGEST_WAIT / max(later), 1)

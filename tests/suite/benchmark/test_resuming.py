import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest

from gymloom.agents import QLearning
from gymloom.benchmark import compare, load_comparison
from gymloom.benchmark.fingerprint import fingerprint
from gymloom.envs import FiniteMDP

QUICK = {"steps": 300, "n_jobs": 1, "report": False}
AGENT = """
import os, time
from gymloom.agents import QLearning

class Slow(QLearning):
    def learn(self, steps):
        with open(os.environ["STARTED"], "a") as log:
            print(self.seed, os.getpid(), file=log)
        time.sleep(0.2)
        return super().learn(steps)
"""


def gymloom(*arguments, folder):
    command = [sys.executable, "-m", "gymloom", *arguments]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def started(folder):
    log = folder / "started"
    return [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []


def finished_seeds(folder):
    return load_comparison(folder / "out").scores.dropna(subset="score")["seed"].tolist()


def wait_for(condition):
    for _ in range(12_000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def unbroken(seeds):
    return compare("FrozenLake-v1", "q-learning", steps=3000, seeds=seeds).scores["score"].tolist()


def test_only_what_is_missing_is_run(tmp_path):
    def run(agents, seeds, **options):
        return compare("FrozenLake-v1", agents, seeds=seeds, out=tmp_path, **{**QUICK, **options})

    first = run(["sarsa"], 2)
    assert (first.reused, run(["sarsa"], 2).reused, run(["sarsa", "q-learning"], 3).reused) == (0, 2, 2)
    assert run(["sarsa", "q-learning"], 3, rerun=["sarsa"]).reused == 3
    assert run([("sarsa", {"epsilon": 0.3})], 2).reused == run(["sarsa"], 2, steps=301).reused == 0
    assert load_comparison(tmp_path, 1).scores.equals(first.scores)


def test_an_edit_to_code_or_to_a_layout_redoes_its_runs(tmp_path):
    code, layout = tmp_path / "mine.py", tmp_path / "map.txt"
    code.write_text("from gymloom.agents import QLearning\nclass Mine(QLearning):\n    pass\n")
    layout.write_text("S.G")

    def reused():
        return compare(str(layout), [f"{code}:Mine", "sarsa"], seeds=2, out=tmp_path / "out", **QUICK).reused

    assert (reused(), reused()) == (0, 4)
    code.write_text(code.read_text().replace("pass", "def act(self, state): return 0"))
    assert reused() == 2
    layout.write_text("S..G")
    assert reused() == 0


RATE = 0.1


def test_a_fingerprint_follows_closures_globals_arrays_and_files(tmp_path, monkeypatch):
    def closing_over(epsilon):
        return lambda env, seed: QLearning(env, epsilon=epsilon, learning_rate=RATE, seed=seed)

    def model(reward):
        return FiniteMDP.from_arrays(np.ones((1, 1, 1)), [[reward]])

    assert fingerprint(closing_over(0.1)) == fingerprint(closing_over(0.1)) != fingerprint(closing_over(0.2))
    assert fingerprint(model(1)) == fingerprint(model(1)) != fingerprint(model(2))
    (tmp_path / "table.csv").write_text("a")
    before = fingerprint(closing_over(0.1)), fingerprint(str(tmp_path / "table.csv"))
    monkeypatch.setitem(globals(), "RATE", 0.2)
    (tmp_path / "table.csv").write_text("b")
    assert not {None, fingerprint(closing_over(0.1)), fingerprint(str(tmp_path / "table.csv"))} & set(before)


def test_what_has_no_source_is_run_again(tmp_path):
    notebook = {"__name__": "cell", "QLearning": QLearning}
    exec("def make(env, seed): return QLearning(env, seed=seed)", notebook)
    assert [compare("FrozenLake-v1", notebook["make"], out=tmp_path, **QUICK).reused for _ in range(2)] == [
        0,
        0,
    ]


def test_a_newer_or_foreign_store_is_refused(tmp_path):
    compare("FrozenLake-v1", "random", out=tmp_path, **QUICK)
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match="format version 99"):
        load_comparison(tmp_path)
    (tmp_path / "runs.sqlite").write_text("something else entirely" * 20)
    with pytest.raises(ValueError, match=r"runs\.sqlite is damaged"):
        load_comparison(tmp_path)


@pytest.fixture
def slow_job(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(AGENT)
    monkeypatch.setenv("STARTED", str(tmp_path / "started"))
    return [
        "compare",
        "FrozenLake-v1",
        "--agent",
        "mine.py:Slow",
        "--steps",
        "3000",
        "--seeds",
        "8",
        "--out",
        "out",
    ]


def test_a_killed_comparison_resumes_to_the_same_scores(tmp_path, slow_job):
    with gymloom(*slow_job, "--jobs", "2", folder=tmp_path) as victim:
        wait_for(lambda: len(started(tmp_path)) >= 5)
        victim.kill()
    finished = finished_seeds(tmp_path)
    assert len(finished) >= 3
    assert gymloom(*slow_job, "--jobs", "1", folder=tmp_path).wait() == 0
    assert load_comparison(tmp_path / "out").scores["score"].tolist() == unbroken(8)
    assert sorted(seed for seed, _ in started(tmp_path) if seed in finished) == finished


def test_two_comparisons_share_a_folder(tmp_path, slow_job):
    both = [gymloom(*slow_job, "--jobs", "1", folder=tmp_path) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert [load_comparison(tmp_path / "out", n).scores["score"].tolist() for n in (1, 2)] == [
        unbroken(8)
    ] * 2


def test_a_cluster_that_loses_a_worker_gives_the_local_scores(tmp_path, slow_job):
    pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, elsewhere = f"tcp://127.0.0.1:{port}", tmp_path / "elsewhere"
    elsewhere.mkdir()
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [
        ["scheduler", "--port", str(port)],
        *[["worker", address, "--nthreads", "1", "--no-nanny"]] * 2,
    ]
    with ExitStack() as stack:
        for command in commands:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *command, *local], cwd=elsewhere, stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)
        client = stack.enter_context(gymloom(*slow_job, "--scheduler", address, folder=tmp_path))
        stack.callback(client.kill)
        wait_for(lambda: len(started(tmp_path)) >= 3)
        wait_for(lambda: finished_seeds(tmp_path))
        finished = finished_seeds(tmp_path)
        os.kill(dict(started(tmp_path))[finished[0]], signal.SIGKILL)
        assert client.wait(120) == 0
    assert load_comparison(tmp_path / "out").scores["score"].tolist() == unbroken(8)
    assert sorted(seed for seed, _ in started(tmp_path) if seed in finished) == finished


LAZY_AGENT = """
lazy import lazy_helper

class Mine:
    def __init__(self, env, seed): pass
    def learn(self, steps): pass
    def predict(self, observation, deterministic=True): return lazy_helper.ACTION
"""


def test_a_lazy_import_reaches_the_workers_and_an_edit_behind_it_redoes_the_runs(tmp_path):
    (tmp_path / "mine.py").write_text(LAZY_AGENT)
    (tmp_path / "map.txt").write_text("S.G")
    call = (
        "compare('map.txt', 'mine.py:Mine', steps=1, seeds=2, horizon=5, n_jobs=2, out='out', report=False)"
    )
    program = f"from gymloom.benchmark import compare; r = {call}; print(r.reused, r.scores['score'][0] > 0)"

    def run(action):
        (tmp_path / "lazy_helper.py").write_text(f"ACTION = {action}")
        return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, text=True).strip()

    assert [run(1), run(1), run(3)] == ["0 True", "2 True", "0 False"]

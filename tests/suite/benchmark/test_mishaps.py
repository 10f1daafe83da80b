"""Ctrl-C, a full disk, damaged stores and jobs that are too large."""

import itertools
import os
import signal
import sqlite3
import time
from contextlib import closing

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gymloom.agents import QLearning
from gymloom.benchmark import compare, load_comparison, tune
from gymloom.benchmark.runs import Run
from gymloom.benchmark.store import open_store

LAKE = "FrozenLake-v1"
QUICK = {"steps": 2000, "points": 2, "n_jobs": 1, "report": False}


class Interrupting(QLearning):
    """The run with seed 2 presses Ctrl-C in the process that PRESS names, and then goes on without end."""

    def learn(self, steps):
        if self.seed % 10 == 2 and "PRESS" in os.environ:
            with open(os.environ["WORKER"], "w") as log:  # noqa: PTH123
                print(os.getpid(), file=log)
            os.kill(int(os.environ["PRESS"]), signal.SIGALRM)
            time.sleep(600)
        return super().learn(steps)


@pytest.fixture
def pressed(ctrl_c, tmp_path, monkeypatch):
    monkeypatch.setenv("PRESS", str(os.getpid()))
    monkeypatch.setenv("WORKER", str(tmp_path / "worker"))
    return ctrl_c(after=100)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_keeps_finished_runs_and_leaves_no_worker(n_jobs, pressed, ctrl_c, tmp_path, monkeypatch):
    job = {**QUICK, "seeds": 4, "out": tmp_path / "out"}
    with pressed:
        compare(LAKE, Interrupting, **job | {"n_jobs": n_jobs})
    worker = int((tmp_path / "worker").read_text())
    assert worker == os.getpid() if n_jobs == 1 else not psutil.pid_exists(worker)
    kept = load_comparison(tmp_path / "out").scores["score"].count()
    monkeypatch.delenv("PRESS")
    resumed = compare(LAKE, Interrupting, **job)
    assert resumed.reused == kept >= 1
    assert resumed.scores["score"].equals(compare(LAKE, "q-learning", seeds=4, **QUICK).scores["score"])


def test_a_stopped_search_goes_on_to_the_same_winner(tmp_path):
    pytest.importorskip("optuna")

    def search(out, stop_at=None):
        def space(trial):
            if trial.number == stop_at:
                raise KeyboardInterrupt
            return {"epsilon": trial.suggest_float("epsilon", 0, 1)}

        return tune(LAKE, "sarsa", spaces={"sarsa": space}, trials=5, seeds=2, out=out, **QUICK)

    with pytest.raises(KeyboardInterrupt):
        search(tmp_path, stop_at=2)
    assert search(tmp_path).trials.equals(search(None).trials)
    with closing(sqlite3.connect(tmp_path / "search/runs.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM runs").fetchone() == (5 * 3,)


def test_a_cluster_drops_a_run_whose_comparison_was_stopped(ctrl_c, tmp_path):
    distributed = pytest.importorskip("distributed")
    parent, ended = os.getpid(), tmp_path / "ended"

    class Endless:
        def __init__(self, env, seed):
            self.env = env

        def learn(self, steps):
            os.kill(parent, signal.SIGALRM)
            try:
                for _ in itertools.takewhile(lambda _: not ended.exists(), itertools.count()):
                    self.env.step(0)
            finally:
                ended.touch()

        def predict(self, observation, deterministic=True):
            return 0

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        try:
            with ctrl_c(after=100):
                compare(LAKE, Endless, steps=10**12, seeds=1, scheduler=cluster.scheduler_address)
            assert any(time.sleep(0.01) or ended.exists() for _ in range(6000))
        finally:
            ended.touch()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    result = compare(LAKE, ["sarsa", "random"], seeds=3, out=folder, **QUICK)
    return (folder / "runs.sqlite").read_bytes(), result, tmp_path_factory.mktemp("damaged")


def test_a_full_disk_keeps_the_store_and_the_last_report(full_disk, tmp_path):
    first = compare(LAKE, "sarsa", seeds=2, out=tmp_path, **QUICK | {"report": True})
    report = {name: (tmp_path / name).read_bytes() for name in ("report.html", "scores.csv")}
    with full_disk((tmp_path / "runs.sqlite").stat().st_size), pytest.raises(OSError, match=r"runs\.sqlite"):
        compare(LAKE, "sarsa", seeds=200, out=tmp_path, **QUICK)
    assert load_comparison(tmp_path, 1).scores.equals(first.scores)

    second = compare(LAKE, "sarsa", seeds=3, out=tmp_path, **QUICK)
    assert second.reused == 2
    with full_disk(5000), pytest.raises(OSError, match="too large"):  # room for the scores, but not the page
        second.save(tmp_path)
    assert report == {name: (tmp_path / name).read_bytes() for name in report}
    assert not list(tmp_path.glob("*.part"))


@given(st.integers(0, 2**16), st.integers(0, 7), st.booleans())
def test_a_damaged_store_is_refused_or_gives_no_wrong_score(stored, nth, bit, cut):
    content, whole, folder = bytearray(stored[0]), stored[1], stored[2]
    used = [place for place, byte in enumerate(content) if byte]
    place = used[nth % len(used)]
    content[place] ^= 1 << bit
    (folder / "runs.sqlite").write_bytes(content[:place] if cut else content)
    try:
        scores = load_comparison(folder).scores.dropna(subset="score").drop(columns="error")
    except (ValueError, OSError) as error:
        refusal = str(error)
    else:
        refusal = None
        assert scores.equals(whole.scores.loc[scores.index, scores.columns]) or scores.empty
    assert refusal is None or str(folder) in refusal or "there is no comparison" in refusal


def test_another_programs_database_is_left_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as db:
        db.execute("CREATE TABLE runs (name)")
    before = (tmp_path / "runs.sqlite").read_bytes()
    with pytest.raises(ValueError, match="not a store that gymloom wrote"):
        compare(LAKE, "sarsa", out=tmp_path, **QUICK)
    assert (tmp_path / "runs.sqlite").read_bytes() == before


finite = st.floats(allow_nan=False, allow_infinity=False)
curves = st.lists(st.tuples(st.integers(0, 2**62), finite, finite).map(list), max_size=3)
runs = st.builds(
    Run, curves, st.dictionaries(st.text(), st.text() | finite, max_size=2), st.none() | st.text()
)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2), runs)))
def test_the_store_returns_the_newest_run_of_each_seed_bit_for_bit(added):
    with open_store(None) as store:
        for key, seed, run in added:
            store.add_runs(key, [(seed, run)])
        assert store.runs("a") == {seed: run for key, seed, run in added if key == "a"}


@pytest.mark.parametrize("seeds", [10**12, range(10**12), 10**6], ids=str)
def test_too_many_runs_are_refused(seeds, memory_cap):
    with memory_cap(), pytest.raises(ValueError, match="1,000,000"):
        compare(LAKE, ["sarsa", "random"], seeds=seeds)

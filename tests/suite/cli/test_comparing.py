import sys
import warnings

import pytest

from gymloom import cli
from gymloom.benchmark import load_comparison

EXPERIMENT = """
steps = 100
seeds = 2
out = "results"
envs = ["FrozenLake-v1"]
agents = [{ name = "sarsa", settings = { gamma = 0.9 } }]
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "e.toml").write_text(EXPERIMENT)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["gymloom", *line.split()])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare --steps many", "--steps"),
        ("compare --sede 3", "--seed"),
        ("compare e.toml --set gamma=0.5", "sarsa(gamma=0.9)"),
        ("compare --agent json:Nothing", "json defines no Nothing"),
        ("contrast", "contrast"),
    ],
)
def test_a_slip_gets_one_line(run, line, cause):
    status, message = run(line)
    assert (status, message.count("\n")) == (2, 1)
    assert cause in message


def test_tune_keeps_to_an_experiment(run):
    pytest.importorskip("optuna")
    assert run("tune e.toml --trials 2")[0] == 0
    result = load_comparison("results")
    assert (result.agents, len(result.scores)) == (["sarsa(gamma=0.9)", "sarsa(gamma=0.9) tuned"], 4)


def test_ctrl_c_says_where_the_runs_are(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gymloom.benchmark.comparing.run_safely", interrupt)
    status, message = run("compare e.toml")
    assert status == 130
    assert "Finished runs are kept in results" in message

import sys
import warnings

import numpy as np
import pytest
from PIL import Image

from gymloom import cli
from gymloom.agents import Linear, QLearning
from gymloom.core import extras
from gymloom.envs import FiniteMDP, FiniteMDPEnv
from gymloom.envs.window import Window
from gymloom.viewer.playing import play
from gymloom.viewer.scene import Scene

GRID = "gymloom/GridWorld-v0"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["gymloom", *line.split()])
        with (
            warnings.catch_warnings(action="default", category=UserWarning),
            pytest.raises(SystemExit) as ending,
        ):
            cli.main()
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed.err if status == 2 else printed.out

    return run


@pytest.fixture
def keys(monkeypatch):
    """Press one of these keys at each frame, and keep the frames."""
    presses, frames = [], []

    def show(self, frame, fps):
        frames.append(frame)
        return [presses.pop(0) if presses else "q"]

    monkeypatch.setattr(Window, "show", show)
    return presses, frames


def test_list(run):
    assert all(name in run("list") for name in (GRID, "posterior-sampling", "toy-text"))


def test_train_and_watch_a_layout_file(run, tmp_path):
    (tmp_path / "map.txt").write_bytes(b"\xef\xbb\xbf\r\n  S..\r\n  ..G\r\n\r\n")
    said = run("train map.txt --steps 1e4 --out a.npz --set epsilon=Linear(1,0.1,500) --env goal_reward=5")
    assert "scores 3 (exact); the optimal policy scores 3" in said
    assert QLearning.load("a.npz").epsilon == Linear(1, 0.1, 500)
    assert "a.npz exists" in run("train map.txt --out a.npz", 2)

    run("watch map.txt --model a.npz --gif a.gif --env goal_reward=5")
    with Image.open("a.gif") as gif:
        assert gif.n_frames == 4
    (tmp_path / "other.txt").write_text("S#.\n..G")
    assert "another map" in run("watch other.txt --model a.npz --gif b.gif", 2)


@pytest.mark.parametrize("env", [GRID, "Taxi-v4", "gymloom/RiverSwim-v0"])
def test_a_gif_of_learning(run, env):
    run(f"watch {env} --steps 8 --gif a.gif --env max_episode_steps=3")
    with Image.open("a.gif") as gif:
        assert gif.n_frames > 5


def test_a_long_episode_does_not_crowd_the_learning_out_of_a_gif(run, monkeypatch):
    notes, frame = [], Scene.frame
    monkeypatch.setattr(Scene, "frame", lambda *parts: notes.append(parts[3]) or frame(*parts))
    run(f"watch {GRID} --steps 8 --gif a.gif --env max_steps=5000 --env slip=0")
    assert notes.count("learning") == 8
    assert 150 < notes.count("greedy policy") <= 161


def test_pause_holds_the_picture_and_right_takes_one_step(run, keys):
    presses, frames = keys
    presses += ["space", "", "", "right", "", "space", "up"]
    run(f"watch {GRID}")
    changed = [not np.array_equal(a, b) for a, b in zip(frames, frames[1:], strict=False)]  # noqa: RUF007
    assert changed == [True, False, False, True, False, True, True]


@pytest.mark.parametrize(
    "env", [f"{GRID} --env layout=S.G", "FrozenLake-v1 --env desc=['SFG'] --env is_slippery=false"]
)
def test_arrows_play(run, keys, env):
    presses, frames = keys
    presses += ["right", "right", "right", "r"]
    run(f"play {env}")
    boards = [frame[30:-30].tobytes() for frame in frames]
    assert [boards.index(board) for board in boards] == [0, 1, 2, 2, 0]


def test_solve(run):
    said = run("solve gymloom/FourByThree-v0 --gamma 1 --image a.png")
    assert "0.745308" in said
    assert "> > > G\n^ # ^ X\n^ < < <" in said


def test_compare_without_the_deep_extra_says_how_to_add_it(run, monkeypatch, tmp_path):
    monkeypatch.setitem(extras.MODULES, "deep", ("not_installed",))
    said = run("compare --steps 500 --seeds 2 --set epsilon=0.3")
    assert "q-learning(epsilon=0.3)" in said
    assert '".[deep]"' in run("compare --steps 500 --seeds 2")
    (tmp_path / "runs/compare/report.html").unlink()
    run("report runs/compare --export")
    assert {"report.html", "table.tex"} <= {path.name for path in (tmp_path / "runs/compare").iterdir()}


def test_tune(run):
    pytest.importorskip("optuna")
    assert "q-learning tuned" in run("tune FrozenLake-v1 --trials 3 --steps 500 --seeds 2")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train Nothing-v0", "Nothing"),
        ("train missing.txt", "missing.txt: No such file"),
        (f"train {GRID} --agent qlearning --out a.npz", "did you mean 'q-learning'"),
        (f"train {GRID} --set gamma=2 --out a.npz", "gamma must be"),
        (f"train {GRID} --set gamma", "KEY=VALUE"),
        (f"train {GRID} --env slipp=0.1", "slipp"),
        (f"train {GRID} --agent nowhere.py:Mine", "nowhere.py"),
        ("solve Blackjack-v1", "no trusted model"),
        (f"watch {GRID} --model nothing.npz", "nothing.npz"),
        (f"compare {GRID} --agent sarsa --set epsilom=0.1", "did you mean 'epsilon'"),
        (f"compare {GRID} --agent sarsa --seeds 0", "seeds must be"),
        ("report nowhere", "holds no comparison"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(run, tmp_path, line, cause):
    message = run(line, 2)
    assert cause in message
    assert message.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_mistake_in_a_users_agent_names_its_line(run, tmp_path):
    rule = "def update(self, *step): return self.learning_rate * 2"
    (tmp_path / "mine.py").write_text(
        f"from gymloom.agents import TabularAgent\nclass Mine(TabularAgent):\n {rule}"
    )
    assert run(f"train {GRID} --agent mine.py:Mine", 2).endswith("(mine.py, line 3)\n")


def test_agents_side_by_side_each_show_what_they_show_alone(run, keys):
    presses, frames = keys
    shown = []
    for agents in ["sarsa", "dyna-q --set bonus=0.1", "sarsa --agent dyna-q --set bonus=0.1"]:
        presses += [""] * 12
        run(f"watch {GRID} --agent {agents}")
        shown.append(np.array(frames))
        frames.clear()
    left, right, both = shown
    assert np.array_equal(both[:, 30:-30], np.concatenate([left, right], axis=2)[:, :-30])


def test_a_gif_side_by_side_and_a_mistake_in_one_panel(run, tmp_path):
    run(f"watch {GRID} --agent sarsa --agent random --steps 5 --gif a.gif --env max_steps=3")
    with Image.open("a.gif") as gif:
        assert (gif.n_frames, gif.width > 1000) == (9, True)
    (tmp_path / "mine.py").write_text(
        "from gymloom.agents import TabularAgent\nclass Mine(TabularAgent): ..."
    )
    assert "must write update" in run(f"watch {GRID} --agent sarsa --agent mine.py:Mine --gif b.gif", 2)


def test_past_ten_actions_a_number_is_typed_and_entered(keys):
    env = FiniteMDPEnv(FiniteMDP.from_arrays(np.ones((1, 25, 1)), [np.arange(25)]))
    presses, scene = keys[0], Scene(env)
    presses += ["return", "1", "7", "return", "return", "2", "9", "return", "2", "backspace", "0", "return"]
    play(scene, Window(""), 0)
    assert (scene.length, scene.total) == (4, 17 + 17 + 2 + 0)


def test_solve_says_when_the_goal_is_walled_off(run):
    assert "no way to a goal" in run(f"solve {GRID} --env layout=S#G")
    assert "no way" not in run(f"solve {GRID}")


@pytest.mark.parametrize(
    "options", ["train --out a.npz", "solve --image a.png", "watch --steps 2 --gif a.gif"]
)
def test_a_full_disk_is_one_line_and_no_file(run, full_disk, tmp_path, options):
    with full_disk(1000):
        message = run(f"{options} {GRID} --env max_steps=2", 2)
    assert "too large" in message
    assert not list(tmp_path.iterdir())

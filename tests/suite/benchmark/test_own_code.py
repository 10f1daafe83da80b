"""A researcher's own environments and agents."""

import copy
import importlib
import subprocess
import sys
import weakref
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from gymloom.agents import QLearning
from gymloom.benchmark import compare, read_experiment
from gymloom.envs import FiniteMDP

QUICK = {"steps": 8, "seeds": 2, "episodes": 2, "points": 2, "n_jobs": 1, "report": False}
SOURCE = """
import gymnasium as gym

class Pay(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    initial_state_distrib = [1]

    def __init__(self, pay=1):
        self.P = {0: {action: [(1, 0, pay * action, False)] for action in (0, 1)}}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.P[0][action][0][2], False, False, {}
"""


class Second:
    """Always takes action 1."""

    def __init__(self, env, seed):
        self.env = env

    def learn(self, steps):
        for _ in range(steps):
            self.env.step(1)

    def predict(self, observation, deterministic=True):
        return 1


@pytest.fixture
def pay(tmp_path, monkeypatch):
    """The module `pay`, which holds SOURCE."""
    (tmp_path / "pay.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield importlib.import_module("pay")
    del sys.modules["pay"]
    gym.registry.pop("Pay-v0", None)


def test_a_class_a_file_a_module_and_a_model_are_the_same_environment(pay):
    limit = {"max_episode_steps": 3}
    model = FiniteMDP.from_env(gym.wrappers.TimeLimit(pay.Pay(), 3))
    result = compare(
        [(pay.Pay, limit), (f"{pay.__file__}:Pay", limit), ("pay:Pay", limit), model],
        "q-learning",
        **QUICK | {"steps": 200},
    )
    assert result.summary()["score"].tolist() == [3] * 4
    assert result.summary()["optimal"].isna().tolist() == [True, True, True, False]
    assert sum("FiniteMDP.from_env" in note for note in result.notes()) == 3


def test_the_seed_is_not_mistaken_for_a_setting():
    with pytest.raises(ValueError, match=r"factory\(env, seed\)"):
        compare("FrozenLake-v1", lambda env, epsilon=0.1: QLearning(env, epsilon=epsilon), **QUICK)
    factories = [
        lambda e, s: QLearning(e, seed=s),
        lambda env, seed, /: QLearning(env, seed=seed),
        lambda env, gamma=0.99, seed=None: QLearning(env, gamma=gamma, seed=seed),
        lambda env, **settings: QLearning(env, **settings),
        "q-learning",
    ]
    scores = compare("FrozenLake-v1", factories, **QUICK | {"steps": 3000}).scores
    assert scores.groupby("seed")["score"].nunique().tolist() == [1, 1]
    assert scores["score"].nunique() == 2


def test_a_predict_that_can_not_be_called_is_refused_before_training():
    class Terse(Second):
        def predict(self, observation):
            return 1

    with pytest.raises(ValueError, match="deterministic=True"):
        compare("FrozenLake-v1", Terse, **QUICK)


def test_a_failure_names_the_users_line():
    class Singular(Second):
        def learn(self, steps):
            np.linalg.inv(np.zeros((2, 2)))

    line = Singular.learn.__code__.co_firstlineno + 1
    error = compare("FrozenLake-v1", Singular, **QUICK).scores["error"][0]
    assert error == f"LinAlgError: Singular matrix (test_own_code.py, line {line})"


def test_a_planners_copies_add_no_points_and_too_many_steps_are_pointed_out(pay):
    class Planner(Second):
        def learn(self, steps):
            for _ in range(2 * steps):
                copy.deepcopy(self.env).step(0)
                self.env.step(1)

    result = compare(pay.Pay, Planner, horizon=2, **QUICK)
    assert result.curves["steps"].tolist() == [4, 16] * 2
    assert "Planner took up to 16 steps, where each agent was given 8." in result.notes()


def test_a_finished_runs_agent_is_let_go(pay):
    agents, others = weakref.WeakSet(), []

    def make(env, seed):
        others.append(len(agents))
        agents.add(agent := Second(env, seed))
        return agent

    compare(pay.Pay, make, horizon=2, **QUICK | {"seeds": 5})
    assert others == [0] * 6


def test_a_table_is_scored_through_the_wrappers_that_its_factory_added():
    def mirrored(env, seed):
        env = gym.wrappers.TransformObservation(env, lambda state: 2 - state, env.observation_space)
        return QLearning(
            gym.wrappers.TransformAction(env, lambda action: 3 - action, env.action_space), seed=seed
        )

    corridor = "gymloom/GridWorld-v0", {"layout": ["S.G"]}
    assert compare([corridor], mirrored, **QUICK | {"steps": 500}).scores["score"].tolist() == [9, 9]


def test_a_wrapper_that_can_not_be_scored_through_is_refused():
    class Clocked(gym.ObservationWrapper):
        clock = 0

        def step(self, action):
            self.clock += 1
            return super().step(action)

        def observation(self, observation):
            return self.clock % 16

    result = compare("FrozenLake-v1", lambda env, seed: QLearning(Clocked(env), seed=seed), **QUICK)
    assert "Clocked follows the episode" in result.scores["error"][0]


def test_an_id_that_a_script_registered_reaches_the_workers(tmp_path):
    script = f"""{SOURCE}
from gymloom.benchmark import compare
gym.register("Pay-v0", "__main__:Pay", max_episode_steps=3)
envs = ["Pay-v0", lambda: gym.make("Pay-v0")]
print(compare(envs, "q-learning", steps=200, seeds=1, n_jobs=2).scores["score"].tolist())
"""
    (tmp_path / "script.py").write_text(script)
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "[3.0, 3.0]\n"


def test_an_edit_to_an_environment_that_a_factory_makes_by_id_redoes_its_runs(pay, tmp_path):
    gym.register("Pay-v0", "pay:Pay", max_episode_steps=3)
    version = 0

    def run():
        result = compare(lambda: gym.make(f"Pay-v{version}"), Second, out=tmp_path / "out", **QUICK)
        return result.reused, result.scores["score"][0]

    assert (run(), run()) == ((0, 3), (2, 3))
    (tmp_path / "pay.py").write_text(SOURCE.replace("pay=1", "pay=10"))
    importlib.reload(pay)
    assert run() == (0, 30)


@cache
def read_once(name):
    return int(np.loadtxt(name))


@pytest.mark.parametrize("read", [read_once.__wrapped__, read_once], ids=["each run", "first run"])
def test_an_edit_to_a_file_with_a_computed_name_redoes_the_runs(read, pay, tmp_path):
    folder = str(tmp_path)

    class Reader(Second):
        def learn(self, steps):
            np.savetxt(f"{folder}/log.txt", [steps])
            np.loadtxt(f"{folder}/log.txt")
            self.action = read(f"{folder}/action.txt")

        def predict(self, observation, deterministic=True):
            return self.action

    def run():
        read_once.cache_clear()
        result = compare(pay.Pay, [Reader, "sarsa"], horizon=3, out=tmp_path / "out", **QUICK)
        return result.reused, result.scores["score"].tolist()[:2]

    (tmp_path / "action.txt").write_text("1")
    assert (run(), run()) == ((0, [3, 3]), (4, [3, 3]))
    (tmp_path / "action.txt").write_text("0\n")
    assert run() == (2, [0, 0])


def test_the_plot_shows_the_mean_and_its_t_interval():
    result = compare("FrozenLake-v1", "sarsa", steps=2000, seeds=30, points=2)
    ax = result.plot(ax=Figure().add_subplot())
    last = result.scores["score"]
    assert ax.lines[0].get_xydata()[-1] == pytest.approx([2000, last.mean()])
    corners = ax.collections[0].get_paths()[0].vertices
    band = np.unique(corners[corners[:, 0] == 2000, 1])
    assert band == pytest.approx(stats.ttest_1samp(last, 0).confidence_interval())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["sarsa", "optimal policy"]


def test_an_experiment_finds_a_layout_argument_beside_it(tmp_path):
    (tmp_path / "map.txt").write_text("S.G")
    (tmp_path / "e.toml").write_text(
        'envs = [{ id = "gymloom/GridWorld-v0", arguments = { layout = "map.txt" } }]'
    )
    result = compare(**read_experiment(tmp_path / "e.toml"), agents="random", **QUICK)
    assert result.envs["gymloom/GridWorld-v0(layout=map.txt)"]["optimal"] == 9


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('name = "sarsa"\nsteps = 5', "above the first"),
        ('name = "sarsa"\nepsilon = 0.1', "under settings"),
        ('name = "mine.py"', r"mine\.py:Name"),
        ('name = "sarsa"\n' + "".join(f"grid.k{i} = [1, 2]\n" for i in range(60)), "the limit is 10,000"),
    ],
)
def test_a_slip_in_an_experiment_is_named(entry, message, tmp_path):
    (tmp_path / "e.toml").write_text(f'envs = ["FrozenLake-v1"]\n[[agents]]\n{entry}')
    with pytest.raises(ValueError, match=message):
        read_experiment(tmp_path / "e.toml")

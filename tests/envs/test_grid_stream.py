import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from gymloom.agents import AGENTS, DynaQ, QLearning, evaluate, learn_all, make_agent, solve
from gymloom.benchmark import compare
from gymloom.envs import GridStreamEnv, GridWorldEnv

STREAM = "gymloom/GridStream-v0"
TABULAR = [name for name, entry in AGENTS.items() if entry.family == "tabular"]


def score(task, policy):
    return evaluate(task, policy, 1, horizon=task.max_steps).start_value


@pytest.mark.parametrize("arguments", [{}, {"show_task": True, "slip": 0.1}, {"stream": "blocking"}], ids=str)
def test_passes_the_checkers(arguments, monkeypatch):
    env = gym.make(STREAM, **arguments)
    monkeypatch.setitem(env.metadata, "render_fps", 1000)
    check_env(env)
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(env)


def test_the_task_changes_at_a_reset_and_only_a_seed_rewinds():
    env = GridStreamEnv([["SG."], [".SG"]], steps_per_task=3, show_task=True, render_mode="ansi")
    assert env.reset(seed=0) == (0, {"task": 0})
    assert [env.step(0)[0] for _ in range(4)] == [0] * 4
    assert env.step(1)[:3] == (1, 10, True)
    assert copy.deepcopy(env).reset() == env.reset() == (4, {"task": 1})
    assert env.render() == ".@G\n"
    assert [env.step(0)[0] for _ in range(9)] + [env.reset()[0]] == [4] * 10
    assert env.reset(seed=0) == (0, {"task": 0})


@pytest.mark.parametrize("stream", ["goals", "walls", "actions", "mixed"])
def test_each_task_is_new_and_solvable(stream):
    tasks = GridStreamEnv(stream, 8, layout_seed=3).tasks
    assert all(solve(task, 1).start_value > -36 for task in tasks)
    assert all(tasks[i].to_table() != tasks[i + 1].to_table() for i in range(7))


def test_permuted_actions_only_rename_the_moves():
    env = GridStreamEnv("actions", 2, slip=0.2)
    env.reset(options={"steps": 5000})
    plain = solve(GridWorldEnv(slip=0.2)).q_table
    assert solve(env.tasks[1]).q_table == pytest.approx(plain[:, env.headings], abs=1e-5)


@pytest.mark.parametrize("name", ["q-learning", "sarsa", "dyna-q"])
@pytest.mark.parametrize("show_task", [False, True])
def test_the_compiled_loop_follows_the_stream_as_step_does(name, show_task, tmp_path):
    env = gym.make(STREAM, steps_per_task=700, show_task=show_task)
    stepped = make_agent(name, gym.Wrapper(env), 0).learn(3000)
    together = learn_all([make_agent(name, env, seed) for seed in range(4)], 3000)
    make_agent(name, env, 0).learn(700).learn(701).save(tmp_path / "a.npz")
    resumed = type(stepped).load(tmp_path / "a.npz", env).learn(1599, callback=id, callback_every=99)
    assert together[0].compiled
    assert np.array_equal(together[0].q_table, stepped.q_table)
    assert np.array_equal(resumed.q_table, stepped.q_table)


def test_a_second_call_through_step_does_not_rewind():
    env = gym.Wrapper(gym.make(STREAM, steps_per_task=300))
    QLearning(env).learn(400).learn(1)
    assert env.unwrapped.task == 1


@pytest.mark.parametrize("name", [name for name in TABULAR if name != "monte-carlo"])
def test_the_defaults_keep_adapting(name):
    env = gym.make(STREAM, steps_per_task=50_000)
    agents = [make_agent(name, env, seed) for seed in range(8)]
    returns = [score(task, agent.policy) for task in env.tasks for agent in learn_all(agents, 50_000)]
    assert np.mean(np.greater(returns, -30)) >= 0.75  # a policy that never arrives scores -108


@pytest.mark.parametrize(("stream", "steps"), [("blocking", 3000), ("shortcut", 6000)])
def test_dyna_q_plus_beats_dyna_q(stream, steps):
    env, episodes = gym.make(STREAM, stream=stream), []
    for bonus in (0, 1e-3):
        agents = [
            DynaQ(env, bonus=bonus, planning_steps=50, learning_rate=1, epsilon=0.1, gamma=0.95, seed=s)
            for s in range(30)
        ]
        episodes.append([agent.num_episodes for agent in learn_all(agents, steps)])
    gains = np.subtract(episodes[1], episodes[0])
    assert gains.mean() > 3 * gains.std() / np.sqrt(30)


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["exact", "played"])
def test_a_comparison_has_the_matrix_and_the_metrics(wrap, tmp_path):
    def make():
        return wrap(gym.make(STREAM, stream=[["G.S.."], ["..S.G"]], steps_per_task=2000, max_steps=20))

    result = compare(make, "q-learning", steps=4000, seeds=1, points=3, episodes=5, n_jobs=1, out=tmp_path)
    details = result.finished("make", "q-learning")[0].details
    assert details["accuracy_matrix"] == [[9, -20], [-20, 9]]
    assert (details["metrics"]["forgetting"], result.scores["score"][0]) == (29, -5.5)
    assert "backward transfer" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GridStreamEnv([["SG"], ["S.G"]]), "one shape"),
        (lambda: GridStreamEnv([]), "number of layouts"),
        (lambda: GridStreamEnv("blocking", 4), "has 2 tasks"),
        (lambda: GridStreamEnv("goal"), "did you mean 'goals'"),
        (lambda: GridStreamEnv("walls", layout=["S..G"]), "needs some"),
        (lambda: GridStreamEnv(layout=["S#.G"]), "reach a goal"),
        (lambda: solve(GridStreamEnv()), "env.unwrapped.tasks"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

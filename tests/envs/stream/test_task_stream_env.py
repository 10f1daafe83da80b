import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import SGDClassifier

from gymloom.agents import make_agent
from gymloom.data import STREAMS, load_dataset, task_stream
from gymloom.learners import ContinualMLP, continual_metrics

IDLE, TRAIN, TRAIN_EWC, REPLAY, CONSOLIDATE = range(5)
X, Y = load_dataset("digits")
MIXED = np.random.default_rng(0).integers(5, size=40).tolist()


def make(**arguments):
    return gym.make("gymloom/TaskStream-v0", **arguments)


def play(env, actions, seed=0):
    env.reset(seed=seed)
    return [env.step(action) for action in actions]


def follow(env, name, seed=0):
    agent, (observation, info), steps = make_agent(name, env), env.reset(seed=seed), []
    while "metrics" not in info:
        steps.append(env.step(agent.predict(observation, deterministic=True)[0]))
        observation, *_, info = steps[-1]
    return steps


@pytest.mark.parametrize(
    "arguments",
    [{}, {"observation": "discrete", "show_task": False}, {"learner": SGDClassifier(), "memory": 0}],
)
def test_both_libraries_checkers_pass(arguments):
    check_env(make(**arguments).unwrapped)
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(make(**arguments))


@settings(max_examples=25)
@given(st.sampled_from(list(STREAMS)), st.booleans(), st.lists(st.integers(0, 4), min_size=9, max_size=9))
def test_a_seeded_reset_replays_the_episode(stream, show_task, actions):
    env = make(stream=stream, n_tasks=3, steps_per_task=3, batch_size=20, show_task=show_task, gradual=0.5)
    first, other, again = (play(env, actions, seed) for seed in (1, 2, 1))
    assert data_equivalence(first, again, exact=True)
    assert not data_equivalence(first, other)
    assert all(step[0] in env.observation_space for step in first)
    assert [step[2] for step in first] == [False] * 8 + [True]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_from_mid_episode(duplicate):
    env = make(stream="rotated")
    play(env, MIXED[:15])
    twin = duplicate(env)
    assert data_equivalence(*([one.step(action) for action in MIXED[15:]] for one in (env, twin)), exact=True)


def test_the_reward_and_the_matrix_are_the_learners_own_scores():
    tasks = task_stream()
    env, expected = make(dataset=tasks, validation_size=1000), []
    env.reset(seed=0)
    learner = env.unwrapped.learner
    baseline = [learner.score(*task.test) for task in tasks]
    for step, action in enumerate(MIXED):
        _, reward, _, _, info = env.step(action)
        seen = np.mean([learner.score(*task.validation) for task in tasks[: step // 10 + 1]])
        assert reward == pytest.approx(seen - env.unwrapped.costs[info["action"]])
        if step % 10 == 9:
            expected.append([learner.score(*task.test) for task in tasks])
    np.testing.assert_allclose(info["accuracy_matrix"], expected)
    assert info["metrics"] == pytest.approx(continual_metrics(expected, baseline))


def test_neither_reward_nor_observation_sees_test_data():
    true, spoilt = (
        play(make(dataset=(X[:1000], Y[:1000]), test=test), MIXED)
        for test in [(X[1000:], Y[1000:]), (9 * X[1500:], 9 - Y[1500:])]
    )
    assert data_equivalence([step[:2] for step in true], [step[:2] for step in spoilt], exact=True)
    assert true[-1][4]["metrics"]["accuracy"] > spoilt[-1][4]["metrics"]["accuracy"] + 0.2


def test_costs_are_the_counted_arithmetic_of_what_is_really_done():
    env = make(cost=1)
    infos = [
        step[4] for step in play(env, [CONSOLIDATE, TRAIN_EWC, CONSOLIDATE, CONSOLIDATE, TRAIN_EWC, REPLAY])
    ]
    assert [info["action"] for info in infos] == [
        "idle",
        "train",
        "consolidate",
        "idle",
        "train_ewc",
        "replay",
    ]
    # 4,160 + 650 parameters, 128 rows, 8 updates, 10 classes.
    training = 256 * (2 * 4810 + 650) + 15 * 8 * 4810
    fisher = 256 * (2 * 4810 + 10 * 650)
    expected = [0, 1, fisher / training, 0, 1 + 6 * 8 * 4810 / training, 2]
    assert [info["cost"] for info in infos] == pytest.approx(expected)


def test_hidden_changes_move_and_show_only_as_drift():
    env, starts = make(show_task=False), set()
    for seed in range(10):
        steps = play(env, [TRAIN] * 40, seed)
        observations, edges = np.array([step[0] for step in steps]), env.unwrapped.episode.edges[1:-1]
        assert (np.flatnonzero(observations[:, 0]) + 1).tolist() == edges
        assert not observations[:, 8:].any()
        assert "task" not in steps[0][4]
        starts.add(tuple(edges))
    assert len(starts) > 5


class Recorder:
    """The least that a learner with EWC needs."""

    def __init__(self):
        self.calls = []

    def partial_fit(self, X, y, classes, ewc):
        self.calls.append((X.shape, ewc, set(y)))

    def consolidate(self, X):
        self.calls.append(X.shape)

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


def test_a_foreign_learner_is_driven_through_its_public_methods():
    given = Recorder()
    env = make(dataset=(X.reshape(-1, 8, 8), Y), stream="split", learner=given, steps_per_task=2)
    play(env, [TRAIN, CONSOLIDATE, TRAIN_EWC, REPLAY, CONSOLIDATE])
    batch = (128, 8, 8)
    expected = [
        (batch, False, {0, 1}),
        batch,
        (batch, True, {2, 3}),
        ((256, 8, 8), False, {0, 1, 2, 3}),
        batch,
    ]
    assert env.unwrapped.learner.calls == expected
    assert given.calls == []


def test_actions_that_a_learner_lacks_are_masked_and_fall_back():
    env = make(learner=SGDClassifier(), memory=0)
    infos = [step[4] for step in play(env, [TRAIN_EWC, REPLAY, CONSOLIDATE])]
    assert [info["action"] for info in infos] == ["train", "train", "idle"]
    assert infos[0]["action_mask"].tolist() == env.unwrapped.action_masks().tolist() == [1, 1, 0, 0, 0]
    for rule, message in [("always-replay", "memory above 0"), ("boundary-ewc", "consolidate")]:
        with pytest.raises(ValueError, match=message):
            make_agent(rule, env)
    with pytest.raises(ValueError, match="TaskStream"):
        make_agent("always-train", gym.make("gymloom/GridWorld-v0"))


def test_each_reset_starts_from_the_pretrained_weights_which_never_change():
    learner = ContinualMLP(max_iter=3, random_state=0).fit(X / 16, Y)
    before, env = pickle.dumps(learner), make(learner=learner)
    for seed in range(2):
        assert play(env, [IDLE, *MIXED[1:]], seed)[0][1] > 0.85
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize("observation", ["box", "discrete"])
def test_the_rules_act_as_named_and_both_guards_beat_plain_training(observation):
    env = make(observation=observation)
    plain, replay, ewc = (
        [follow(env, name, seed) for seed in range(8)]
        for name in ("always-train", "always-replay", "boundary-ewc")
    )
    assert [step[4]["action"] for step in ewc[0]] == ["train"] * 10 + (
        ["consolidate"] + ["train_ewc"] * 9
    ) * 3
    assert {step[4]["action"] for step in replay[0][1:]} == {"replay"}
    forgetting = [
        np.mean([run[-1][4]["metrics"]["forgetting"] for run in runs]) for runs in (plain, replay, ewc)
    ]
    assert max(forgetting[1:]) < forgetting[0] - 0.1


def test_the_state_does_not_grow_over_a_stream_ten_times_as_long():
    sizes = []
    for steps_per_task in (50, 500):
        env = make(dataset="iris", steps_per_task=steps_per_task, batch_size=16)
        play(env, MIXED * (steps_per_task // 10))
        sizes.append(len(pickle.dumps(env)))
    assert sizes[1] < sizes[0] + 100


def test_ctrl_c_in_a_step_asks_for_a_reset_and_keeps_the_learner(ctrl_c):
    env = make(learner=ContinualMLP((500, 500), batch_size=1), batch_size=5000, n_tasks=1)
    first = env.reset(seed=0)
    with ctrl_c():
        env.step(TRAIN)
    with pytest.raises(gym.error.ResetNeeded, match="never finished"):
        env.step(IDLE)
    assert env.unwrapped.learner.predict(X).shape == Y.shape
    assert data_equivalence(env.reset(seed=0), first, exact=True)
    assert env.step(IDLE)[4]["action"] == "idle"


@pytest.mark.parametrize("dataset", ["digits", "moons", "wine", (X[:, :48].reshape(-1, 4, 4, 3), Y)])
def test_the_view_shows_the_batch_and_then_the_progress(dataset):
    env = make(dataset=dataset, render_mode="rgb_array")
    env.reset(seed=0)
    start = env.render()
    play(env, MIXED)
    assert start[80:456, 16:304].std() > 10
    assert (env.render() != start)[:, 416:].any(axis=2).sum() > 3000


def test_mistakes_are_named():
    env = make(n_tasks=1, steps_per_task=1)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset()
    with pytest.raises(ValueError, match="from 0 to 4"):
        env.step(5)
    assert env.step(1)[4]["metrics"]["forgetting"] is None
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    for arguments, message in [
        ({"stream": "split", "n_tasks": 11}, "more tasks than classes"),
        ({"learner": ContinualMLP(memory=5)}, "to the environment"),
        ({"cost": -1}, "cost"),
    ]:
        with pytest.raises(ValueError, match=message):
            make(**arguments)
    with pytest.raises(MemoryError, match="a batch of"):
        make(batch_size=10**12)

import copy

import gymnasium as gym
import numpy as np
import pytest

from gymloom.agents import QLearning, make_agent
from gymloom.agents.labeling import FixedStrategy
from gymloom.data import load_dataset
from gymloom.learners import ActiveLearner
from gymloom.learners.active.policy import PolicyStrategy

X, y = load_dataset("wine")


def make(dataset="wine", **settings):
    return gym.make("gymloom/Labeling-v0", dataset=dataset, budget=20, **settings)


def mean_score(env, agent):
    scores = []
    for seed in range(30):
        observation, info = env.reset(seed=seed)
        while "score" not in info:
            observation, *_, info = env.step(agent.predict(observation, deterministic=True)[0])
        scores.append(info["score"])
    return np.mean(scores)


@pytest.mark.parametrize("observation", ["box", "discrete"])
def test_a_fixed_strategy_answers_one_observation_or_a_batch(observation):
    env = make(strategies=["random", "margin"], observation=observation)
    agent, seen = FixedStrategy(env, "margin").learn(100), env.reset(seed=0)[0]
    assert agent.predict(seen)[0].tolist() == 1
    assert agent.predict(np.array([seen] * 3))[0].tolist() == [1, 1, 1]


def test_a_fixed_strategy_needs_strategy_actions():
    for env in (gym.make("FrozenLake-v1"), make(actions="rows")):
        with pytest.raises(ValueError, match="needs gymloom/Labeling-v0"):
            FixedStrategy(env, "margin")


def q_learning(env):
    return QLearning(env, gamma=0, seed=0).learn(300)


def ppo(env):
    return pytest.importorskip("stable_baselines3").PPO("MlpPolicy", env, seed=0, device="cpu")


def our_ppo(env):
    pytest.importorskip("stable_baselines3")
    return make_agent("ppo", env, seed=0)


@pytest.mark.parametrize(
    ("build", "settings"),
    [
        (q_learning, {"observation": "discrete"}),
        (ppo, {}),
        (ppo, {"actions": "rows"}),
        (our_ppo, {"actions": "rows"}),
        (our_ppo, {"observation": "discrete", "strategies": ["random", "cluster"]}),
    ],
)
def test_a_policy_asks_an_active_learner_what_it_would_in_the_environment(build, settings):
    env = make(**settings)
    policy = build(env)
    env.reset(seed=0)
    labeler = copy.deepcopy(env.episode.labeler)
    # Look again, so that both draw their first candidates from the same state.
    observation, _ = env._look(env.episode)
    for _ in range(20):
        rows = labeler.query(strategy=policy)
        labeler.teach(rows, env.episode.answers[rows])
        observation, *_, info = env.step(policy.predict(observation, deterministic=True)[0])
        assert info["rows"] == env.episode.pool_rows[rows].tolist()
    assert len(set(ActiveLearner(X, strategy=policy).query(70))) == 70


def test_a_policy_from_other_spaces_is_refused_or_told_its_strategies():
    with pytest.raises(ValueError, match="not those of gymloom/Labeling-v0"):
        ActiveLearner(X, strategy=QLearning(gym.make("FrozenLake-v1")))
    env = make(strategies=["random", "coverage"])
    agent = FixedStrategy(env, "coverage")
    with pytest.raises(ValueError, match="2 actions for 11 strategies"):
        ActiveLearner(X, strategy=agent)
    told = ActiveLearner(X, strategy=PolicyStrategy(agent, env.strategies))
    assert told.query(3).tolist() == ActiveLearner(X, strategy="coverage").query(3).tolist()


def test_q_learning_trained_on_two_tables_beats_random_on_a_third():
    settings = {"observation": "discrete", "strategies": ["random", "farthest", "margin", "auto"]}
    agent = QLearning(make(["iris", "wine"], **settings), gamma=0, seed=0).learn(10_000)
    other = make("digits", pool_size=300, **settings)
    assert mean_score(other, agent) > mean_score(other, FixedStrategy(other, "random"))

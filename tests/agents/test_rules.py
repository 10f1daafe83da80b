"""Each update rule on literal numbers."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import gymloom  # noqa: F401
from gymloom import agents
from gymloom.envs import FiniteMDP

TABLE = [[1.0, 2.0], [4.0, 8.0], [0.0, 6.0], [0.0, 0.0], [0.0, 0.0]]


def make(kind, **settings):
    agent = kind(gym.make("gymloom/FiniteMDP-v0"), gamma=0.5, seed=0, **settings)
    agent.q_table = TABLE
    return agent


def test_the_reference_case():
    env = gym.make("gymloom/GridWorld-v0", max_steps=10**6)
    agent = agents.QLearning(env, learning_rate=0.5, gamma=0.95, epsilon=0.2, seed=0)
    assert agent.learn(1).q_table[0].min() == -0.5
    assert agent.learn(episodes=1).q_table[29, 2] == 5
    assert agent.learn(100_000).q_table[0].max() == pytest.approx(-1.0925177, abs=1e-7)
    assert agents.evaluate(env, agent.policy, 1, horizon=10).start_value == 1


@pytest.mark.parametrize(
    ("kind", "settings", "future"),
    [
        (agents.QLearning, {}, 8),
        (agents.Sarsa, {}, 4),
        (agents.ExpectedSarsa, {"epsilon": 0.2}, 0.1 * 4 + 0.9 * 8),
        (agents.ExpectedSarsa, {"temperature": 4 / np.log(3)}, 0.25 * 4 + 0.75 * 8),
        (agents.DynaQ, {"planning_steps": 0}, 8),
    ],
)
def test_one_step(kind, settings, future):
    agent = make(kind, learning_rate=0.25, **settings)
    agent.update(0, 0, 3, 1, False, next_action=0)
    agent.update(0, 1, 3, 1, True)
    assert agent.q_table[0] == pytest.approx([1 + 0.25 * (3 + 0.5 * future - 1), 2 + 0.25 * (3 - 2)])


def test_double_q_names_with_one_table_and_values_with_the_other():
    outcomes = set()
    for seed in range(30):
        agent = agents.DoubleQLearning(
            gym.make("gymloom/FiniteMDP-v0"), gamma=0.5, learning_rate=0.5, seed=seed
        )
        agent._learner.tables["twins"][:, 1] = [[10, 2], [4, 8]]
        agent.update(0, 0, 1, 1, False)
        outcomes.add((*agent.q_tables[:, 0, 0], agent.q_table[0, 0]))
    assert outcomes == {(0.5 * (1 + 0.5 * 4), 0, 0.75), (0, 0.5 * (1 + 0.5 * 2), 0.5)}


def test_n_step_sarsa():
    agent = make(agents.NStepSarsa, n_steps=2, learning_rate=1)
    agent.update(0, 0, 1, 1, False, 0)
    assert agent.q_table.tolist() == TABLE
    agent.update(1, 0, 2, 2, False, 1)
    agent.update(2, 1, 4, 3, True)
    assert agent.q_table[[0, 1, 2], [0, 0, 1]].tolist() == [1 + 0.5 * 2 + 0.25 * 6, 2 + 0.5 * 4, 4]


def test_monte_carlo_averages_first_visits():
    agent = make(agents.MonteCarlo, learning_rate=agents.Visits(0))
    for step in [(0, 0, 1, 1, False), (1, 0, 2, 0, False), (0, 0, 4, 2, False), (2, 1, 8, 3, True)]:
        agent.update(*step)
    assert agent.q_table[[0, 1, 2], [0, 0, 1]].tolist() == [1 + 1 + 1 + 1, 2 + 2 + 2, 8]
    agent.update(0, 0, 10, 3, True)
    assert agent.q_table[0, 0] == (4 + 10) / 2


def test_sarsa_lambda():
    agent = make(agents.SarsaLambda, trace_decay=0.5, learning_rate=0.5)
    agent.update(0, 0, 1, 1, False, 0)  # δ = 1 + 2 - 1
    agent.update(1, 0, 5, 2, False, 1)  # δ = 5 + 3 - 4
    assert agent.q_table[:2, 0].tolist() == [1 + 0.5 * 2 + 0.5 * 0.25 * 4, 4 + 0.5 * 4]
    agent.update(0, 0, 0.5, 3, True)  # δ = -2, and the visit replaces the old trace
    assert agent.q_table[:2, 0].tolist() == [2.5 - 1, 6 - 0.25]


@pytest.mark.parametrize(("second_action", "passed_back"), [(1, 0.5 * 0.25 * (9 + 3 - 8)), (0, 0)])
def test_q_lambda_cuts_its_traces_at_an_exploratory_action(second_action, passed_back):
    agent = make(agents.QLambda, trace_decay=0.5, learning_rate=0.5)
    agent.update(0, 0, 1, 1, False)  # δ = 1 + 4 - 1
    agent.update(1, second_action, 9, 2, False)
    assert agent.q_table[0, 0] == 3 + passed_back


def test_only_live_traces_are_kept():
    agent = agents.SarsaLambda(gym.make("gymloom/Maze-v0", size=99), trace_decay=0.5, gamma=1, seed=0)
    assert 0 < agent.learn(5000)._learner.progress["n_held"] <= 13  # 0.5 ** 14 < 0.0001


def test_dyna_replays_and_its_bonus_grows_with_neglect():
    agent = make(agents.DynaQ, planning_steps=2, learning_rate=0.5)
    agent.update(0, 0, 5, 1, False)
    assert agent.q_table[0, 0] == 9 - 8 * 0.5**3

    ends = FiniteMDP.from_table([[[(1, 0, 0, True)]] * 2])

    class Stubborn(agents.DynaQ):
        def act(self, state):
            return 0

    plus = Stubborn(
        gym.make("gymloom/FiniteMDP-v0", mdp=ends), planning_steps=60, bonus=0.1, learning_rate=1, gamma=0
    )
    assert plus.learn(101).q_table.tolist() == [[0, 0.1 * np.sqrt(100)]]


def test_prioritized_sweeping_backs_up_expectations_to_predecessors():
    agent = agents.PrioritizedSweeping(gym.make("gymloom/FiniteMDP-v0"), gamma=0.5, planning_steps=5)
    for step in [(0, 1, 0, 1, False), (1, 1, 0, 2, False), (1, 1, 0, 3, False), (2, 0, 8, 4, True)]:
        agent.update(*step)
    assert agent.q_table[[0, 1, 2], [1, 1, 0]].tolist() == [1, 2, 8]


@pytest.mark.parametrize(("window", "chances"), [(None, [0.75, 0.25]), (2, [0.5, 0.5]), (1, [1])])
def test_the_model_counts_outcomes_within_its_window(window, chances):
    agent = make(agents.DynaQ, model_window=window)
    for reward, next_state in [(2, 1), (2, 1), (2, 1), (7, 2)]:
        agent.update(0, 0, reward, next_state, False)
    outcomes = agent.model.to_table()[0][0]
    assert [p for p, *_ in outcomes] == chances
    assert outcomes[-1][1:] == (2, 7, False)


def test_posterior_draws_are_dirichlet():
    env, draws = gym.make("gymloom/FiniteMDP-v0"), []
    for seed in range(1500):
        agent = agents.PosteriorSampling(env, gamma=0, prior_strength=0.5, reward_scale=1e-9, seed=seed)
        for reward, next_state in [(1, 1), (1, 1), (1, 1), (0, 2)]:
            agent.update(0, 0, reward, next_state, True)
        draws.append(agent._learner.tables["q"][0, 0])
    assert stats.kstest(draws, stats.beta(3, 1.5).cdf).pvalue > 1e-5
    assert agent.q_table[0, 0] == pytest.approx(0.75)


@pytest.mark.parametrize("kind", [agents.DynaQ, agents.PrioritizedSweeping, agents.PosteriorSampling])
def test_models_are_right_for_a_stochastic_task(kind):
    gamble = FiniteMDP.from_table(
        [[[(0.2, 0, 10, True), (0.8, 0, -1, True)], [(0.5, 0, 1, False), (0.5, 0, 0, True)]]]
    )
    agent = kind(gym.make("gymloom/FiniteMDP-v0", mdp=gamble), epsilon=0.5, gamma=0.9, seed=0).learn(200_000)
    np.testing.assert_allclose(agent.q_table, agents.solve(gamble, 0.9).q_table, atol=0.25)


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["compiled", "stepped"])
@pytest.mark.parametrize(
    "kind", [agents.QLearning, agents.Sarsa, agents.NStepSarsa, agents.MonteCarlo, agents.QLambda]
)
@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 2)])
def test_truncation_bootstraps_and_termination_does_not(wrap, kind, terminated, value):
    env = gym.make(
        "gymloom/FiniteMDP-v0", mdp=FiniteMDP.from_table([[[(1, 0, 1, terminated)]]]), max_episode_steps=1
    )
    assert kind(wrap(env), gamma=0.5, learning_rate=0.5).learn(300).q_table[0, 0] == pytest.approx(value)


@pytest.mark.parametrize(
    ("row", "settings", "chances"),
    [
        ([0, 1, 0, 0], {"epsilon": 0.2}, [0.05, 0.85, 0.05, 0.05]),
        ([1, 0, 1, 1, 0, 0], {"epsilon": 0.06}, np.array([1, 0, 1, 1, 0, 0]) * 0.94 / 3 + 0.01),
        ([1] * 7 + [0], {"epsilon": 0.4}, [0.6 / 7 + 0.05] * 7 + [0.05]),
        (np.log([1, 2, 5]) * 3, {"temperature": 3}, [1 / 8, 2 / 8, 5 / 8]),
    ],
)
def test_actions_are_chosen_with_the_right_chances(row, settings, chances):
    bandit = FiniteMDP.from_table([[[(1, 0, reward, True)] for reward in row]])
    agent = agents.QLearning(gym.make("gymloom/FiniteMDP-v0", mdp=bandit), seed=0, **settings)
    agent.q_table = [row]
    learned = agent.learn(2_000_000).visits[0]
    for counts in (learned, np.bincount(agent.predict(np.zeros(20_000, int))[0])):
        assert stats.chisquare(counts, np.multiply(chances, counts.sum())).pvalue > 1e-6

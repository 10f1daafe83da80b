import copy
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import gymloom  # noqa: F401
from gymloom.agents import solve
from gymloom.envs import FiniteMDP, FiniteVectorEnv, step_limit
from gymloom.envs.finite.trust import trusted_model

STAY = np.eye(2)[:, None, :]


@given(st.integers(0, 10**6), st.integers(2, 7), st.integers(1, 4), st.booleans())
def test_arrays_round_trip(seed, n_states, n_actions, as_sparse):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.ones(n_states), (n_states, n_actions))
    rewards = rng.normal(size=transitions.shape)
    mdp = FiniteMDP.from_arrays(transitions, rewards, start=0, terminal=[n_states - 1])
    back = FiniteMDP.from_arrays(*mdp.to_arrays(sparse=as_sparse)).to_arrays()
    np.testing.assert_allclose(back.transitions[:-1], transitions[:-1])
    np.testing.assert_allclose(back.rewards[:-1], rewards[:-1])
    assert (back.start.argmax(), back.terminal.tolist()) == (0, [n_states - 1])


@pytest.mark.parametrize(
    "env_id", ["Taxi-v4", "CliffWalkingSlippery-v1", "FrozenLake-v1", "gymloom/Cliff-v0"]
)
def test_arrays_keep_the_value_of_the_toy_text_tasks(env_id):
    mdp = FiniteMDP.from_env(gym.make(env_id))
    assert solve(FiniteMDP.from_arrays(*mdp.to_arrays())).start_value == pytest.approx(solve(mdp).start_value)


@pytest.mark.parametrize("chances", [[0.3, 0.7], [0.2, 0, 0.5, 0.3], [0.05, 0.1, 0.15, 0.2, 0.25, 0.25]])
def test_steps_and_starts_follow_their_probabilities(chances):
    n = len(chances)
    table = [
        [[(p, 0, reward, False) for reward, p in enumerate(chances)]]
    ] * n  # one next state, many rewards
    env = gym.make("gymloom/FiniteMDP-v0", mdp=FiniteMDP.from_table(table, start=chances))
    env.reset(seed=0)
    envs = FiniteVectorEnv(env, 20_000)
    samples = [[env.step(0)[1] for _ in range(20_000)], [env.reset()[0] for _ in range(20_000)]]
    samples += [envs.reset(seed=0)[0].tolist(), envs.step(np.zeros(20_000, int))[1].tolist()]
    possible = np.flatnonzero(chances)
    for counts in map(Counter, samples):
        assert set(counts) == set(possible)
        assert (
            stats.chisquare([counts[i] for i in possible], 20_000 * np.take(chances, possible)).pvalue > 1e-6
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((STAY * 0.9, np.zeros((2, 1))), "state 0, action 0 sum to 0.9"),
        ((STAY * [1, 0], np.zeros((2, 1))), "state 1, action 0 sum to 0"),
        (([[[2, -1]], [[0, 1]]], np.zeros((2, 1))), "probability -1"),
        ((STAY * [1, np.nan], np.zeros((2, 1))), "probability nan"),
        ((STAY, [[0], [np.nan]]), "state 1, action 0 has the reward nan"),
        ((STAY, np.zeros(3)), "rewards must have the shape"),
        ((np.eye(2), np.zeros(2)), r"\(S, A, S\)"),
        (([sparse.eye(2), sparse.eye(3)], np.zeros(2)), r"one \(S, S\) matrix"),
        ((STAY, np.zeros((2, 1)), 2), "start must be at most 1"),
        ((STAY, np.zeros((2, 1)), [0.5, 0.6]), "sum to 1"),
        ((STAY, np.zeros((2, 1)), 0, [5]), "terminal must list"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        FiniteMDP.from_arrays(*arguments)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[[(1, 7, 0, False)]]], "next state 7"),
        ([[[(1, 0.5, 0, False)]]], "whole number"),
        ([[[(1, 0, 0)]]], "each outcome must be"),
        ([[[(1, 0, 0, False)]] * 2, [[(1, 0, 0, False)]]], "state 1, action 1"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        FiniteMDP.from_table(table)


def test_a_model_is_immutable_and_owns_its_arrays():
    rewards = np.ones((2, 1))
    mdp = FiniteMDP.from_arrays(STAY, rewards)
    rewards[:] = 5
    assert mdp.rewards.tolist() == [1, 1]
    assert copy.deepcopy(mdp) is mdp
    with pytest.raises(AttributeError, match="immutable"):
        mdp.n_states = 9
    with pytest.raises(ValueError, match="read-only"):
        mdp.next_states[0] = 9


def test_from_env_keeps_limit_start_and_repeated_next_states():
    taxi = FiniteMDP.from_env(gym.make("Taxi-v4"))
    assert (taxi.max_steps, np.count_nonzero(taxi.start)) == (200, 300)
    slippery = gym.make("CliffWalkingSlippery-v1")
    assert {r for _, s, r, _ in FiniteMDP.from_env(slippery).to_table()[36][0] if s == 36} == {-1, -100}


class Own(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2, start=5), gym.spaces.Discrete(1, start=-1)

    def __init__(self):
        self.P = {5: {-1: [(1.0, 6, 3.0, True)]}, 6: {-1: [(1.0, 6, 0.0, True)]}}


def test_a_users_table_needs_their_word_and_a_start():
    with pytest.raises(ValueError, match="from_env"):
        solve(Own())
    with pytest.raises(ValueError, match="start="):
        FiniteMDP.from_env(Own())
    assert solve(FiniteMDP.from_env(Own(), start=5)).start_value == 3


def test_only_known_classes_under_known_wrappers_are_trusted():
    class Lake(type(gym.make("FrozenLake-v1").unwrapped)):
        pass

    class Limit(gym.wrappers.TimeLimit):
        pass

    patched = gym.make("gymloom/GridWorld-v0")
    patched.step = lambda action: None
    wrapped = gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), abs)
    fickle = gym.make("Taxi-v4", fickle_passenger=True)
    for env in [Lake(), Limit(gym.make("FrozenLake-v1"), 5), patched, wrapped, fickle]:
        assert trusted_model(env) is None
    for env, cause in [(wrapped, "TransformReward"), (fickle, "fickle")]:
        with pytest.raises(ValueError, match=cause):
            FiniteMDP.from_env(env)


def test_an_edit_to_p_is_noticed():
    env = gym.make("FrozenLake-v1")
    assert solve(env).start_value < 1
    env.unwrapped.P[0][0][:] = [(1.0, 15, 7.0, True)]
    assert solve(env).start_value == pytest.approx(7)


@pytest.mark.parametrize(("own", "outer"), [(5, 9), (9, 5), (5, None)])
def test_the_limit_is_the_smaller_of_the_two(own, outer):
    env = gym.make("gymloom/GridWorld-v0", max_steps=own, max_episode_steps=outer)
    env.reset()
    assert [env.step(0)[3] for _ in range(5)] == [False] * 4 + [True]
    assert step_limit(env) == 5


def test_masks_are_in_info_and_a_masked_action_still_steps():
    mdp = FiniteMDP.from_arrays(np.ones((1, 2, 1)), [[1, 2]], action_mask=[[True, False]])
    env = gym.make("gymloom/FiniteMDP-v0", mdp=mdp)
    assert env.reset()[1]["action_mask"].tolist() == env.action_masks().tolist() == [1, 0]
    assert env.step(1)[1] == 2
    assert FiniteVectorEnv(env, 2).reset()[1]["action_mask"].tolist() == [[1, 0]] * 2


@pytest.mark.parametrize("actions", [[0, 4], [0, -1], [0], [0.5, 1]])
def test_a_vector_refuses_bad_actions_before_any_copy_moves(actions):
    envs = gym.make_vec("gymloom/GridWorld-v0", 2)
    envs.reset()
    with pytest.raises(ValueError, match="action"):
        envs.step(actions)
    assert envs.step([1, 2])[0].tolist() == [1, 6]

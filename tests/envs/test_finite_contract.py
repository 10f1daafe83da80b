"""What every registered finite environment must do."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

from gymloom.registration import ENVIRONMENTS

CASES = [(entry.id, {}) for entry in ENVIRONMENTS if entry.finite]
CASES += [("gymloom/GridWorld-v0", {"slip": 0.3, "observation": "coordinates"})]
pytestmark = pytest.mark.parametrize(("env_id", "arguments"), CASES)


def walk(env, n=40):
    steps = []
    for i in range(n):
        observation, *rest = env.step(i * 7 // 3 % env.action_space.n)
        steps.append((np.asarray(observation).tolist(), *rest))
    return steps


def test_passes_gymnasiums_checker(env_id, arguments, monkeypatch):
    env = gym.make(env_id, **arguments)
    monkeypatch.setitem(env.metadata, "render_fps", 1000)
    check_env(env.unwrapped)


def test_passes_stable_baselines_checker(env_id, arguments):
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(gym.make(env_id, **arguments))


def test_spec_survives_json(env_id, arguments):
    spec = EnvSpec.from_json(gym.make(env_id, **arguments).spec.to_json())
    assert gym.make(spec).observation_space == gym.make(env_id, **arguments).observation_space


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_mid_episode(env_id, arguments, clone):
    env = gym.make(env_id, render_mode="rgb_array", **arguments)
    env.reset(seed=1)
    walk(env, 3)
    frame, twin = env.render(), clone(env)
    assert np.array_equal(twin.render(), frame)
    assert walk(twin) == walk(env)


def test_a_seeded_reset_rewinds_and_types_are_pythons(env_id, arguments):
    env = gym.make(env_id, **arguments)
    env.reset(seed=5)
    first = walk(env)
    env.reset(seed=5)
    assert walk(env) == first
    assert [type(part) for part in first[0][1:]] == [float, bool, bool, dict]
    assert first[0][-1] is not first[1][-1]


@pytest.mark.parametrize("action", [-1, 99, 2**70, 1.5, "up", None])
def test_a_bad_action_is_refused(env_id, arguments, action):
    env = gym.make(env_id, **arguments)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset()
    with pytest.raises(ValueError, match="is not a whole number from 0 to"):
        env.step(action)


def test_the_vector_form_steps_by_the_model(env_id, arguments):
    envs = gym.make_vec(env_id, 50, max_episode_steps=7, **arguments)
    single = gym.make(env_id, **arguments).unwrapped
    assert type(envs).__name__ == "FiniteVectorEnv"

    def states(observations):
        assert observations in envs.observation_space
        return observations if observations.ndim == 1 else observations @ [single.shape[1], 1]

    now, ended, elapsed = states(envs.reset(seed=0)[0]), np.zeros(50, bool), np.zeros(50)
    for actions in np.random.default_rng(0).integers(single.action_space.n, size=(30, 50)):
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        after, elapsed = states(observations), np.where(ended, 0, elapsed + 1)
        for i in range(50):
            starts = [(s, 0, False) for s in np.flatnonzero(single.mdp.start)]
            possible = starts if ended[i] else [outcome[1:] for outcome in single.P[now[i]][actions[i]]]
            assert (after[i], rewards[i], terminated[i]) in possible
        assert np.array_equal(truncated, elapsed == 7)
        now, ended = after, terminated | truncated

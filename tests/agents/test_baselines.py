import random
import tempfile
import weakref
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import gymloom  # noqa: F401
from gymloom import agents
from gymloom.agents import QLearning, evaluate, load_agent, make_agent

sb3 = pytest.importorskip("stable_baselines3")
torch = pytest.importorskip("torch")

NAMES = ["ppo", "dqn", "a2c", "maskable-ppo"]


@pytest.mark.parametrize("name", NAMES[:3])
def test_the_shipped_settings_solve_the_gridworld(name):
    env = gym.make("gymloom/GridWorld-v0")
    returns = []

    def score(agent):
        returns.append(evaluate(env, agent.policy, 1, horizon=20).start_value)

    # A network's greedy policy flickers, so no one moment is a fair test.
    make_agent(name, env, 0).learn(20_000, callback=score, callback_every=1000)
    assert np.median(returns[-7:]) >= -1  # the best way, or the one other


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_fixes_the_run_and_leaves_the_global_generators_alone(name, tmp_path):
    env = gym.make("FrozenLake-v1")
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002
    first = make_agent(name, env, 3).learn(700)
    second = make_agent(name, env, 3).learn(700, callback=lambda agent: agent.predict(0), callback_every=50)
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())  # noqa: NPY002

    second.save(tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz", env)
    assert np.array_equal(
        first.model.policy.parameters_to_vector(), loaded.model.policy.parameters_to_vector()
    )
    assert loaded.num_timesteps == first.num_timesteps >= 700
    assert type(loaded.predict(0)[0]) is np.int64  # a 0-d array would be no key for FrozenLake's P


def test_a_tuple_of_observations_is_flattened():
    agent = make_agent("ppo", gym.make("Blackjack-v1"), 0).learn(10)
    assert agent.predict((20, 5, 0))[0] in (0, 1)
    assert agent.num_timesteps == agent.settings["n_steps"]


def test_maskable_ppo_keeps_to_taxis_mask():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("Taxi-v4"))
    make_agent("maskable-ppo", env, 0).learn(600)
    assert min(env.return_queue) >= -200  # an illegal pickup would cost 10


def test_a_misspelt_setting_is_refused():
    with pytest.raises(ValueError, match="did you mean 'learning_rate'"):
        make_agent("dqn", gym.make("FrozenLake-v1"), learning_rat=1)


def test_evaluate_policy_takes_a_tabular_agent_and_the_native_vector():
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecMonitor

    env = gym.make("gymloom/GridWorld-v0")
    envs = VecMonitor(agents.FiniteVecEnv(env, 4))
    assert evaluate_policy(QLearning(env, seed=0).learn(20_000), envs, 8) == (1, 0)
    assert sb3.PPO("MlpPolicy", envs, n_steps=16, seed=0, device="cpu").learn(64).num_timesteps == 64


def test_the_native_vector_resets_in_the_same_step_as_sb3s_own_does():
    def make():
        return gym.make("gymloom/GridWorld-v0", layout=["S.G"], max_steps=3)

    ours, theirs = agents.FiniteVecEnv(make(), 3), sb3.common.vec_env.DummyVecEnv([make] * 3)
    assert np.array_equal(ours.reset(), theirs.reset())
    for actions in np.random.default_rng(0).choice([1, 3], (30, 3)):
        (*arrays, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        assert np.array_equal(arrays, expected)
        assert infos == [info if "terminal_observation" in info else {} for info in expected_infos]


def test_baselines_in_two_threads_learn_what_they_would_alone_and_leave_no_folder(tmp_path, monkeypatch):
    def weights(seed):
        agent = make_agent("a2c", gym.make("FrozenLake-v1"), seed).learn(100)
        return agent.model.policy.parameters_to_vector().tolist()

    seeds = [1, 2**40]
    alone = list(map(weights, seeds))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(weights, seeds)) == alone
    assert not list(tmp_path.iterdir())


def test_a_replay_buffer_goes_with_its_agent():
    buffer = weakref.ref(make_agent("dqn", gym.make("FrozenLake-v1"), 0).learn(10).model.replay_buffer)
    assert buffer() is None


def test_ctrl_c_leaves_a_baseline_usable(ctrl_c):
    agent, state = make_agent("a2c", gym.make("FrozenLake-v1"), 0), torch.get_rng_state()
    with ctrl_c():
        agent.learn(10**9)
    assert torch.equal(torch.get_rng_state(), state)
    before = agent.num_timesteps
    assert agent.learn(32).num_timesteps == before + 32

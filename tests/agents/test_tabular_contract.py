"""What every tabular agent in the registry must do."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import gymloom  # noqa: F401
from gymloom.agents import AGENTS, evaluate, learn_all, load_agent, make_agent, solve
from gymloom.envs import FiniteMDP

NAMES = [name for name, entry in AGENTS.items() if entry.family == "tabular"]
ONE_STEP = ["q-learning", "sarsa", "expected-sarsa", "double-q"]
pytestmark = pytest.mark.parametrize("name", NAMES)


def random_task(n_actions, fan, masked=False, n_states=9):
    rng = np.random.default_rng(n_actions * 10 + fan)
    table = [
        [
            [(1 / fan, rng.integers(n_states), rng.integers(-1, 2), rng.random() < 0.1) for _ in range(fan)]
            for _ in range(n_actions)
        ]
        for _ in range(n_states)
    ]
    mask = (rng.random((n_states, n_actions)) < 0.5) | (np.arange(n_actions) == 1) if masked else None
    return gym.make("gymloom/FiniteMDP-v0", mdp=FiniteMDP.from_table(table, max_steps=12, action_mask=mask))


def same(a, b):
    pairs = [(a.q_table, b.q_table), (a.visits, b.visits), (a.curve.returns, b.curve.returns)]
    return a.num_timesteps == b.num_timesteps and all(np.array_equal(*pair) for pair in pairs)


def test_learns_a_slippery_world_from_either_source(name):
    env = gym.make("gymloom/FourByThree-v0")
    for source, compiled in [(env, True), (gym.Wrapper(env), False)]:
        agent = make_agent(name, source, 0)
        assert agent.compiled is compiled
        assert evaluate(env, agent.learn(60_000).policy).start_value > solve(env).start_value - 0.1


@pytest.mark.parametrize("n_actions", [2, 4, 5, 6, 11])
@pytest.mark.parametrize("settings", [{}, {"temperature": 0.5}, {"masked": True}], ids=str)
def test_the_two_sources_agree_bit_for_bit_where_the_task_is_deterministic(name, n_actions, settings):
    env = random_task(n_actions, 1, masked=True)
    compiled, stepped = (
        make_agent(name, source, 3, **settings).learn(1500) for source in (env, gym.Wrapper(env))
    )
    assert same(compiled, stepped)


@pytest.mark.parametrize(("n_actions", "fan"), [(4, 3), (6, 2), (3, 5)])
def test_pauses_and_predictions_change_nothing(name, n_actions, fan):
    env = random_task(n_actions, fan)
    whole, parts = make_agent(name, env, 1).learn(2000), make_agent(name, env, 1)
    for steps in (0, 1, 5, 127, 867):
        parts.learn(steps).predict(0)
    parts = pickle.loads(pickle.dumps(copy.deepcopy(parts)))
    assert same(whole, parts.learn(1000, callback=lambda agent: agent.predict([0, 1]), callback_every=300))
    assert not same(whole, make_agent(name, env, 2).learn(2000))


@pytest.mark.parametrize("length", [{"steps": 700}, {"episodes": 40}], ids=str)
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_learn_all_gives_each_what_it_learns_alone(name, length, n_jobs):
    env = gym.make("gymloom/FourByThree-v0")
    sources = [env] * 9 + [random_task(6, 1)] * 4 + [gym.Wrapper(env)] * 2

    def agents():
        made = [
            make_agent(name, source, seed, epsilon=0.1 + seed / 50) for seed, source in enumerate(sources)
        ]
        made[2].learn(33)
        return made

    for together, alone in zip(learn_all(agents(), n_jobs=n_jobs, **length), agents(), strict=True):
        assert same(together, alone.learn(**length))


def test_save_and_load(name, tmp_path):
    env = random_task(4, 3, masked=True)
    agent = make_agent(name, env, 0, gamma=0.9, masked=True).learn(1003)
    agent.save(tmp_path / "agent.npz")
    loaded, bare = load_agent(tmp_path / "agent.npz", env), type(agent).load(tmp_path / "agent.npz")
    assert (type(loaded), repr(loaded)) == (type(agent), repr(agent))
    np.testing.assert_allclose(loaded.q_table, agent.q_table, atol=1e-9)
    assert np.array_equal(bare.predict(np.arange(9), deterministic=True)[0], agent.policy)
    if hasattr(agent, "model"):
        assert loaded.model.to_table() == agent.model.to_table()
    assert same(loaded.learn(500), agent.learn(500)) or name not in [*ONE_STEP, "dyna-q"]
    with pytest.raises(ValueError, match="without an environment"):
        bare.learn(1)


def test_masked_actions_are_never_taken(name):
    env = random_task(5, 3, masked=True)
    agent, mask = make_agent(name, env, 0, masked=True).learn(3000), env.mdp.action_mask
    assert agent.visits[~mask].sum() == 0
    assert mask[np.arange(9), agent.policy].all()
    assert agent.predict(0, action_masks=[0, 0, 0, 1, 0])[0] == 3


def test_overrides_are_called(name):
    calls = []

    class Spy(AGENTS[name].load()):
        def update(self, state, action, reward, next_state, terminated):
            calls.append(state)
            super().update(state, action, reward, next_state, terminated)

    class Stubborn(AGENTS[name].load()):
        def act(self, state):
            return 1

    env = random_task(4, 1)
    assert same(Spy(env, seed=0).learn(300), make_agent(name, env, 0).learn(300))
    assert len(calls) == 300
    assert np.flatnonzero(Stubborn(env).learn(300).visits.sum(axis=0)).tolist() == [1]


def test_a_table_too_large_is_refused_with_its_size(name):
    env = gym.Env()
    env.observation_space, env.action_space = gym.spaces.MultiDiscrete([1000] * 4), gym.spaces.Discrete(4)
    with pytest.raises(MemoryError, match=r"1,000,000,000,000 states × 4 actions needs [\d,.]+ GB"):
        make_agent(name, env)


def test_a_table_of_nan_crashes_nothing(name):
    agent = make_agent(name, random_task(4, 3), 0)
    agent._learner.tables["q"][:] = np.nan
    assert agent.learn(500).visits.sum() <= agent.num_timesteps == 500

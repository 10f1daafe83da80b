"""Damaged files, edited tables, threads and Ctrl-C: none may crash a kernel or spoil a result."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import gymnasium as gym
import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays as numpy_arrays

import gymloom  # noqa: F401
from gymloom.agents import (
    AGENTS,
    DynaQ,
    MonteCarlo,
    NStepSarsa,
    PosteriorSampling,
    QLearning,
    RandomAgent,
    TabularAgent,
    learn_all,
    load_agent,
    make_agent,
    track_gap,
)
from gymloom.core.archive import read_archive, write_archive

NAMES = [name for name, entry in AGENTS.items() if entry.family == "tabular"]
ENV = gym.make("gymloom/FourByThree-v0")
NUMBERS = [-(2**63), -13, -2, -1, 0, 1, 3, 4, 11, 12, 48, 2**31 - 1, 2**31, 2**59, 2**63 - 1]
ODD_VALUES = st.sampled_from([*NUMBERS, 2**64, 0.5, 1e308, np.nan, np.inf, None, True, "x", [], [0], {}])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    for name in NAMES:
        make_agent(name, ENV, 0).learn(300).save(folder / f"{name}.npz")
    return folder


def places(node):
    """Each (container, key) of a JSON document."""
    for key in sorted(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        if key != "arguments":
            yield from places(node[key])


def mutate(data, header, arrays):
    if data.draw(st.booleans()):
        found = list(places(header))
        node, key = found[data.draw(st.integers(0, len(found) - 1))]
        node[key] = copy.copy(data.draw(ODD_VALUES))
        return
    name = data.draw(st.sampled_from(sorted(arrays)))
    table = arrays.pop(name).copy()
    way = data.draw(st.sampled_from(["entry", "entry", "all", "short", "flat", "float32", "text", "gone"]))
    if way in ("entry", "all") and table.size and table.dtype.kind in "if":
        value = data.draw(st.sampled_from([*NUMBERS, np.nan, np.inf, -np.inf, 1e308]))
        place = slice(None) if way == "all" else data.draw(st.integers(0, table.size - 1))
        table.flat[place] = np.array(value).astype(table.dtype)
    if way != "gone":
        forms = {"short": table[1:], "flat": table.ravel()[:1], "text": np.full(table.shape, "x")}
        arrays[name] = table.astype(np.float32) if way == "float32" and table.dtype.kind in "if" else table
        arrays[name] = forms.get(way, arrays[name])


@given(st.sampled_from(NAMES), st.sampled_from([ENV, gym.Wrapper(ENV), None]), st.data())
@settings(max_examples=300)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_edited_file_is_refused_by_name_or_works(saved, name, env, data):
    header, arrays = read_archive(saved / f"{name}.npz")
    mutate(data, header, arrays)
    write_archive(saved / "edited.npz", header, arrays)
    try:
        agent, refusal = AGENTS[name].load().load(saved / "edited.npz", env), None
    except (ValueError, MemoryError) as error:
        agent, refusal = None, error
    if agent is None:
        assert "edited.npz" in str(refusal) or isinstance(refusal, MemoryError)
    elif env is not None:
        before = agent.num_timesteps
        assert agent.learn(20).num_timesteps == before + 20
        assert len(agent.curve) <= 4096


@given(st.sampled_from(NAMES), st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_damaged_byte_is_refused_or_changes_nothing(saved, name, share, flip):
    content = bytearray((saved / f"{name}.npz").read_bytes())
    place = int(share * len(content))
    content[place] ^= flip
    (saved / "damaged.npz").write_bytes(content if flip else content[:place])
    try:
        agent = load_agent(saved / "damaged.npz", ENV)
    except ValueError as error:
        assert "damaged.npz" in str(error)  # noqa: PT017
    else:
        assert np.array_equal(agent.q_table, load_agent(saved / f"{name}.npz", ENV).q_table)


@given(st.sampled_from(NAMES), numpy_arrays(np.float64, (12, 4)), st.sampled_from([None, 0.1]), st.booleans())
def test_any_numbers_in_the_table_give_actions_in_range(name, table, temperature, wrap):
    agent = make_agent(name, gym.Wrapper(ENV) if wrap else ENV, 0, temperature=temperature)
    agent._learner.tables["q"][:] = table
    assert agent.learn(300).num_timesteps == 300
    assert set(agent.predict(np.arange(12))[0]) <= {0, 1, 2, 3}


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.float32,
        lambda q: np.repeat(q, 2, axis=1)[:, ::2],
        lambda q: np.broadcast_to(q, q.shape),
    ],
)
def test_an_assigned_table_is_copied_whatever_its_form(form):
    table = np.arange(48.0).reshape(12, 4)
    agent, plain = QLearning(ENV, seed=0), QLearning(ENV, seed=0)
    agent.q_table, plain.q_table = form(table), table
    assert np.array_equal(agent.learn(500).q_table, plain.learn(500).q_table)
    assert table[0, 0] == 0
    masks = form(np.eye(4)[[2] * 12])
    assert agent.predict(np.arange(12), action_masks=masks)[0].tolist() == [2] * 12


def test_a_table_of_another_shape_never_reaches_the_kernel():
    agent = QLearning(ENV, seed=0)
    agent.q_table.resize((48, 1))
    assert copy.deepcopy(agent).learn(100).q_table.shape == (12, 4)

    class Narrow(QLearning):
        q_table = np.zeros((12, 1))

    with pytest.raises(ValueError, match="shape"):
        Narrow(ENV).predict(0)


def test_an_agent_mapped_read_only_from_a_file_learns_as_ever(tmp_path):
    """This is how joblib hands large arrays to its workers."""
    agent = DynaQ(ENV, seed=0).learn(100)
    joblib.dump(agent, tmp_path / "agent")
    mapped = joblib.load(tmp_path / "agent", mmap_mode="r")
    assert np.array_equal(mapped.learn(500).q_table, agent.learn(500).q_table)


def test_a_shallow_copy_learns_by_itself():
    agent = QLearning(ENV, seed=0)
    twin = copy.copy(agent)
    twin.epsilon = 1
    twin.learn(100)
    assert (agent.num_timesteps, agent.epsilon, agent.q_table.any(), twin.env) == (0, 0.2, False, ENV)


def test_an_environment_that_calls_update_cannot_overfill_the_agents_memory():
    class Teacher(gym.Wrapper):
        def step(self, action):
            if agent.num_timesteps == 300:
                for _ in range(3700):
                    agent.update(0, 0, 0.0, 0, False, 0)
            return self.env.step(action)

    agent = NStepSarsa(Teacher(gym.make("gymloom/RiverSwim-v0", max_steps=10**6)), n_steps=10**6, seed=0)
    learner = agent.learn(4700)._learner
    assert 8400 == learner.progress["n_held"] <= len(learner.tables["held"])


def test_other_threads_may_only_read_a_learning_agent(tmp_path):
    agent = DynaQ(ENV, seed=0)
    refused = [
        lambda: agent.learn(1),
        lambda: agent.update(0, 0, 1, 0, False),
        lambda: agent.act(0),
        lambda: agent.predict(0),
        lambda: agent.save(tmp_path / "agent.npz"),
        lambda: pickle.dumps(agent),
        lambda: setattr(agent, "epsilon", 1),
        lambda: setattr(agent, "q_table", 1),
    ]

    def meddle(agent):
        with ThreadPoolExecutor(1) as pool:
            assert {type(pool.submit(call).exception()) for call in refused} == {RuntimeError}
            assert pool.submit(agent.predict, 0, deterministic=True).result()[0] == agent.policy[0]

    agent.learn(200, callback=meddle, callback_every=100)
    assert agent.epsilon == 0.2
    assert np.array_equal(agent.q_table, DynaQ(ENV, seed=0).learn(200).q_table)


@pytest.mark.parametrize("kind", [QLearning, MonteCarlo, DynaQ])
def test_threads_that_race_to_teach_one_agent_take_turns(kind):
    agent, start = kind(ENV, seed=0), threading.Barrier(3)

    def teach(_):
        start.wait()
        calls = 0
        while calls < 10:
            with suppress(RuntimeError):
                agent.learn(3000)
                calls += 1

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(teach, range(3)))
    assert np.array_equal(agent.q_table, kind(ENV, seed=0).learn(90_000).q_table)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_agents_that_plan_at_length(ctrl_c, n_jobs):
    agents = [DynaQ(ENV, planning_steps=10**6, seed=seed) for seed in range(2)]
    with ctrl_c():
        learn_all(agents, 10**9, n_jobs=n_jobs)
    before = agents[0].num_timesteps
    assert agents[0].learn(1).num_timesteps == before + 1 < 256


def test_a_full_disk_leaves_the_earlier_file(full_disk, tmp_path):
    agent = QLearning(ENV, seed=0).learn(10)
    agent.save(tmp_path / "agent.npz")
    with full_disk(), pytest.raises(OSError, match="too large"):
        agent.learn(10).save(tmp_path / "agent.npz")
    assert [QLearning.load(path).num_timesteps for path in tmp_path.iterdir()] == [10]
    assert agent.learn(1).num_timesteps == 21


@pytest.mark.parametrize("space", [gym.spaces.MultiBinary(10**9), gym.spaces.Discrete(10**8)], ids=str)
def test_a_table_past_the_memory_cap_is_refused(memory_cap, space):
    env = gym.Env()
    env.observation_space, env.action_space = space, gym.spaces.Discrete(4)
    with memory_cap(), pytest.raises(MemoryError, match="table"):
        QLearning(env)


def test_a_students_class_may_share_a_name_with_ours(tmp_path):
    agent = type("Sarsa", (TabularAgent,), {"update": lambda self, *step: None})(ENV)
    agent.q_table = np.eye(4)[[3] * 12]
    agent.save(tmp_path / "agent.npz")
    assert load_agent(tmp_path / "agent.npz").policy.tolist() == [3] * 12


def test_a_posterior_draw_is_not_taken_for_a_policy(tmp_path):
    PosteriorSampling(ENV).learn(10).save(tmp_path / "agent.npz")
    with pytest.raises(ValueError, match="holds a PosteriorSampling"):
        TabularAgent.load(tmp_path / "agent.npz")


@pytest.mark.parametrize("kind", [QLearning, RandomAgent])
@pytest.mark.parametrize(
    "seed", [None, np.random.default_rng(0), np.int8(3)], ids=["none", "generator", "int8"]
)
def test_an_agents_seed_repeats_its_run(kind, seed):
    agent = kind(ENV, seed=seed)
    states = np.arange(120) % 12
    assert np.array_equal(agent.predict(states)[0], kind(ENV, seed=agent.seed).predict(states)[0])


def test_the_random_agent_applies_one_mask_to_a_whole_batch():
    assert RandomAgent(ENV).predict(np.arange(6), action_masks=[0, 0, 1, 0])[0].tolist() == [2] * 6


def test_the_undiscounted_gap_is_infinite_until_the_policy_arrives():
    _, gaps = track_gap(QLearning(gym.make("gymloom/GridWorld-v0"), gamma=1, seed=0), 10_000, points=2)
    assert (gaps[0], gaps[-1]) == (np.inf, pytest.approx(0, abs=1e-6))

import _thread
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import gymloom  # noqa: F401
from gymloom.agents import (
    Exponential,
    Linear,
    QLearning,
    Sarsa,
    TabularAgent,
    Visits,
    evaluate,
    learn_all,
    load_agent,
    solve,
    track_gap,
)
from gymloom.core.archive import read_archive, write_archive


@pytest.fixture
def grid():
    return gym.make("gymloom/GridWorld-v0")


class Mine(TabularAgent):
    def update(self, state, action, reward, next_state, terminated):
        target = reward + self.gamma * (0 if terminated else self.q_table[next_state].max())
        self.q_table[state, action] += self.step_size(state, action) * (target - self.q_table[state, action])


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1"])
def test_defaults_come_within_three_percent_in_every_seed(env_id):
    env = gym.make(env_id)
    best = solve(env).start_value
    for agent in learn_all([QLearning(env, seed=seed) for seed in range(10)], 2_000_000):
        assert agent.compiled
        assert best - evaluate(env, agent.policy).start_value <= 0.03 * abs(best)


def test_a_python_rule_learns_what_the_compiled_one_does(grid):
    assert np.array_equal(Mine(grid, seed=4).learn(5000).q_table, QLearning(grid, seed=4).learn(5000).q_table)


def test_the_sources_agree_on_a_stochastic_task():
    env = gym.make("FrozenLake-v1")
    for source in (env, gym.Wrapper(env)):
        agent = QLearning(source, gamma=0.9, epsilon=1, seed=0).learn(200_000)
        assert agent.q_table[[0, 4, 9, 13, 14]] == pytest.approx(
            solve(env, 0.9).q_table[[0, 4, 9, 13, 14]], abs=0.2
        )
        assert agent.num_timesteps / agent.num_episodes == pytest.approx(7.67, abs=0.2)


def test_the_compiled_path_leaves_the_environment_alone_but_watchers_see_every_step(grid):
    QLearning(grid).learn(100)
    assert grid.state is None
    recorded = gym.wrappers.RecordEpisodeStatistics(grid, buffer_length=1000)
    agent = QLearning(recorded).learn(episodes=20)
    assert agent.curve.returns.tolist() == list(recorded.return_queue)
    assert agent.curve.lengths.tolist() == list(recorded.length_queue)
    assert not QLearning(gym.make("gymloom/GridWorld-v0", render_mode="human")).compiled


def test_blackjack():
    env = gym.make("Blackjack-v1")
    agent = QLearning(env, seed=0).learn(30_000)
    assert [agent.predict(hand, deterministic=True)[0] for hand in [(20, 10, 0), (8, 10, 0)]] == [0, 1]
    assert np.array_equal(agent.q_table, QLearning(env, seed=0).learn(30_000).q_table)


def test_a_box_is_refused_with_a_recipe_that_works():
    env = gym.make("CartPole-v1")
    with pytest.raises(ValueError, match="DiscretizeObservation") as refusal:
        QLearning(env)
    high = np.array([2.4, 3, 0.21, 3], np.float32)
    scope = {"gym": gym, "env": env, "low": -high, "high": high}
    exec("\n".join(line.strip() for line in str(refusal.value).splitlines()[1:3]), scope)
    lengths = QLearning(scope["env"], seed=0).learn(30_000).curve.lengths
    assert lengths[-50:].mean() > 1.5 * lengths[:50].mean()


class Echo(gym.Env):
    """Pays for the one action that each observation stands for."""

    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, space):
        self.observation_space = space

    def answer(self, observation):
        return int(spaces.flatten(self.observation_space, observation).nonzero()[0].sum()) % 3 - 1

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        return self.shown, float(action == self.answer(self.shown)), True, False, {}


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(5, start=-2),
        spaces.MultiDiscrete([[2, 3], [1, 2]], start=[[0, 4], [-1, 0]]),
        spaces.MultiBinary(3),
        spaces.Tuple([spaces.Discrete(2), spaces.MultiDiscrete([2, 2])]),
        spaces.Dict(b=spaces.Discrete(3, start=1), a=spaces.Tuple([spaces.MultiBinary(2)])),
    ],
    ids=str,
)
def test_every_finite_space(space, tmp_path):
    env = Echo(space)
    QLearning(env, seed=0).learn(3000).save(tmp_path / "a.npz")
    agent = QLearning.load(tmp_path / "a.npz")
    for n in (1, 4):
        batched = gym.vector.utils.batch_space(space, n)
        batch = batched.sample()
        singles = list(gym.vector.utils.iterate(batched, batch))
        assert agent.predict(batch, deterministic=True)[0].tolist() == [env.answer(one) for one in singles]
        assert agent.predict(singles[0], deterministic=True)[0] == env.answer(singles[0])
    with pytest.raises(ValueError, match="is not in"):
        agent.predict(99)


def test_taxis_mask_shapes_the_target_on_both_sources():
    env = gym.make("Taxi-v4")
    best = solve(env, 0.5, masked=True).q_table
    legal = np.isfinite(best)
    for source in (env, gym.Wrapper(env)):
        agent = QLearning(source, masked=True, gamma=0.5, seed=0)
        agent.q_table = np.where(legal, best, 1000)  # a fixed point, unless a target looks past the mask
        assert agent.learn(5000).q_table[legal] == pytest.approx(best[legal], abs=1e-6)
        assert agent.visits[~legal].sum() == 0
    with pytest.raises(ValueError, match="action_mask"):
        QLearning(gym.make("FrozenLake-v1"), masked=True).learn(1)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [(Linear(1, 0.2, 400), [1, 0.6, 0.2, 0.2]), (Exponential(1, 0.04, 400), [1, 0.2, 0.04, 0.04])],
)
def test_schedules_run_over_the_agents_lifetime(grid, schedule, expected, tmp_path):
    agent = QLearning(grid, learning_rate=schedule, epsilon=schedule, seed=0)
    for rate in expected:
        assert agent.step_size(0, 0) == pytest.approx(rate)
        agent.learn(200).save(tmp_path / "a.npz")
        agent = QLearning.load(tmp_path / "a.npz", env=grid)
    whole = QLearning(gym.Wrapper(grid), learning_rate=schedule, epsilon=schedule, seed=0).learn(800)
    assert np.array_equal(agent.q_table, whole.q_table)


def test_the_default_step_size_and_epsilon_by_visits(grid):
    agent = QLearning(grid, epsilon=Visits(2), seed=0).learn(20_000)
    assert agent.step_size(0, 1) == 21 / (20 + agent.visits[0, 1])
    assert (
        agent.curve.returns[-100:].std()
        < 0.5 * QLearning(grid, seed=0).learn(20_000).curve.returns[-100:].std()
    )


def test_a_setting_changed_mid_run_takes_effect(grid):
    def calm(agent):
        agent.epsilon = 0

    agent = QLearning(grid, epsilon=1, seed=0).learn(21_000, callback=calm, callback_every=20_000)
    assert agent.curve.returns[-50:].tolist() == [1] * 50
    assert agent.learn(10**6, callback=lambda agent: False, callback_every=7).num_timesteps == 21_007


def test_optimism_explores_without_epsilon():
    env = gym.make("gymloom/DeepSea-v0", size=14)
    agent = QLearning(env, epsilon=0, initial_value=1, learning_rate=1, seed=0).learn(50_000)
    assert evaluate(env, agent.policy, 1).start_value == pytest.approx(0.99)


def test_the_curve_merges_neighbours_and_loses_nothing(grid):
    first = QLearning(grid, seed=0).learn(episodes=4096).curve
    agent = QLearning(grid, seed=0).learn(episodes=20_003)
    curve = agent.curve
    assert (first.episodes_per_point, curve.episodes_per_point, len(curve)) == (1, 8, 2501)
    assert curve.returns[:512].tolist() == first.returns.reshape(-1, 8).mean(axis=1).tolist()
    assert (curve.episodes[-1], curve.steps[-1]) == (20_003, agent.num_timesteps)


@pytest.mark.parametrize(("n_agents", "n_jobs", "wrap"), [(1, 1, False), (1, 1, True), (9, 2, False)])
def test_ctrl_c_stops_a_run_and_leaves_the_agent_usable(grid, n_agents, n_jobs, wrap):
    agents = [QLearning(gym.Wrapper(grid) if wrap else grid, seed=seed) for seed in range(n_agents)]

    def interrupt():
        while not any(agent.num_timesteps for agent in agents):
            pass
        _thread.interrupt_main()

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        learn_all(agents, 10**15, n_jobs=n_jobs)
    before = agents[-1].num_timesteps
    assert agents[-1].learn(10).num_timesteps == before + 10


def test_an_agent_learns_in_one_place_at_a_time(grid):
    agent = QLearning(grid)
    with pytest.raises(RuntimeError, match="already learning"):
        agent.learn(10, callback=lambda agent: agent.learn(1), callback_every=5)
    with pytest.raises(ValueError, match="twice"):
        learn_all([agent, agent], 1)


def test_progress_bar(grid, capsys):
    QLearning(grid).learn(1000, progress_bar=True)
    assert "100%" in capsys.readouterr().err


def test_the_gap_closes(grid):
    steps, gaps = track_gap(QLearning(grid, seed=0), 10_000, points=10)
    assert steps.tolist() == list(range(0, 10_001, 1000))
    assert (gaps[0], gaps[-1]) == pytest.approx((100.4869, 0), abs=1e-4)


@pytest.mark.parametrize(
    "setting",
    [
        {"gamma": 1.1},
        {"gamma": np.nan},
        {"epsilon": -0.1},
        {"learning_rate": 0},
        {"learning_rate": 2},
        {"epsilon": Linear(2, 0, 5)},
        {"temperature": 0},
        {"seed": -1},
        {"initial_value": np.inf},
        {"epsilon": lambda t: 0.1},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_a_bad_setting_is_named(grid, setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        QLearning(grid, **setting)


def test_misuse_is_explained(grid):
    class Hasty(TabularAgent):
        def update(self, state, action, reward, next_state, terminated):
            self.q_table[state, action] += self.learning_rate * reward

    class Wild(QLearning):
        def act(self, state):
            return 4

    for call, message in [
        (lambda: Hasty(grid).learn(1), "self.step_size"),
        (lambda: Wild(grid).learn(1), "act.. returned 4"),
        (lambda: TabularAgent(grid).learn(1), "must write update"),
        (lambda: QLearning(grid).update(36, 0, 0, 0, False), "state 36"),
        (lambda: QLearning(grid).learn(-1), "steps must be"),
        (lambda: setattr(QLearning(grid), "q_table", np.zeros((2, 2))), "shape"),
        (lambda: QLearning(gym.wrappers.TransformReward(grid, lambda r: np.nan)).learn(1), "reward nan"),
        (lambda: QLearning(gym.wrappers.TransformObservation(grid, lambda s: -1, None)).learn(1), "gave -1"),
    ]:
        with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
            call()


def test_a_users_agent_saves_with_its_own_attributes(grid, tmp_path):
    agent = Mine(grid, seed=0).learn(500)
    agent.bonus, agent.counts = 0.5, np.arange(3)
    agent.save(tmp_path / "mine.npz")
    loaded = Mine.load(tmp_path / "mine.npz", grid)
    assert (loaded.bonus, loaded.counts.tolist()) == (0.5, [0, 1, 2])
    assert np.array_equal(load_agent(tmp_path / "mine.npz").policy, agent.policy)


def test_a_file_that_does_not_fit_is_refused_by_name(grid, tmp_path):
    path = tmp_path / "agent.npz"
    QLearning(grid).learn(50).save(path)
    with pytest.raises(ValueError, match=r"agent\.npz was trained on gymloom/GridWorld-v0"):
        QLearning.load(path, gym.make("FrozenLake-v1"))
    with pytest.raises(ValueError, match="holds a QLearning, not a Sarsa"):
        Sarsa.load(path)
    header, arrays = read_archive(path)
    for field in ("state", "action", "episodes", "curve_shift", "episode_start"):
        write_archive(path, {**header, "progress": {**header["progress"], field: 10**9}}, arrays)
        with pytest.raises(ValueError, match=r"agent\.npz is damaged"):
            QLearning.load(path, grid)
    write_archive(path, header, {**arrays, "q": np.zeros(3)})
    with pytest.raises(ValueError, match=r"agent\.npz is damaged"):
        QLearning.load(path)

import threading
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import gymloom  # noqa: F401
from gymloom.agents import evaluate, solve
from gymloom.agents.planning.choices import Choices
from gymloom.agents.planning.iteration import _interruptibly
from gymloom.agents.planning.solve import exact_return
from gymloom.envs import FiniteMDP, GridWorldEnv, step_limit

METHODS = ["value", "policy"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("env_id", "value", "within_limit", "with_clock"),
    [
        ("FrozenLake-v1", 0.542026, 0.74016, 0.74419),
        ("FrozenLake8x8-v1", 0.414640, 0.86296, 0.91322),
        ("Taxi-v4", 6.327464, 7.93, 7.93),
        ("CliffWalking-v1", -12.247898, -13, -13),
    ],
)
def test_the_optimal_values_of_gymnasiums_tasks(env_id, value, within_limit, with_clock, method):
    env = gym.make(env_id)
    best, horizon = solve(env, 0.99, method=method), step_limit(env) or 1000
    clocked = solve(env, 1, horizon=horizon)
    assert best.start_value == pytest.approx(value, abs=2e-6)
    assert evaluate(env, best.policy, 1, horizon=horizon).start_value == pytest.approx(within_limit, abs=1e-5)
    assert clocked.start_value == pytest.approx(with_clock, abs=1e-5)
    assert evaluate(env, clocked.policy, 1, horizon=horizon).values == pytest.approx(clocked.values)


def test_the_random_policy_on_taxi():
    mdp, uniform = FiniteMDP.from_env(gym.make("Taxi-v4")), np.full((500, 6), 1 / 6)
    assert evaluate(mdp, uniform, 1, horizon=200).start_value == pytest.approx(-771, abs=0.5)
    assert exact_return(mdp, uniform, 200) == pytest.approx(
        evaluate(mdp, uniform, 1, horizon=200).start_value
    )


def random_arrays(seed, n_states, n_actions):
    """The last state is terminal."""
    rng = np.random.default_rng(seed)
    transitions = rng.random((n_states, n_actions, n_states)) * (
        rng.random((n_states, n_actions, n_states)) < 0.3
    )
    np.put_along_axis(transitions, rng.integers(n_states, size=(n_states, n_actions, 1)), 1, axis=2)
    return transitions / transitions.sum(axis=2, keepdims=True), rng


@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 0.5, 0.99, 0.9999]),
    st.sampled_from(METHODS),
    st.sampled_from([1e-1, 1e-6]),
)
@settings(max_examples=150)
def test_the_bound_holds_against_trying_every_policy(seed, gamma, method, tolerance):
    transitions, rng = random_arrays(seed, 5, 3)
    rewards = rng.normal(size=(5, 3)) / 100 if gamma > 0.999 else rng.normal(size=(5, 3))
    mdp, live = FiniteMDP.from_arrays(transitions, rewards, terminal=[4]), np.arange(4)

    def exact(policy):
        return np.linalg.solve(np.eye(4) - gamma * transitions[live, policy, :4], rewards[live, policy])

    truth = np.max([exact(list(policy)) for policy in product(range(3), repeat=4)], axis=0)
    best = solve(mdp, gamma, method=method, tolerance=tolerance)
    assert np.abs(best.values[:4] - truth).max() <= best.error_bound + 1e-9 <= tolerance + 1e-9
    assert evaluate(mdp, best.policy, gamma, tolerance=1e-6).values[:4] == pytest.approx(
        exact(best.policy[:4]), abs=2e-6
    )


@given(st.integers(0, 10**6), st.sampled_from(METHODS))
@settings(max_examples=200)
def test_gamma_one_agrees_with_a_long_horizon_despite_free_loops_and_traps(seed, method):
    transitions, rng = random_arrays(seed, 6, 2)
    transitions = transitions * (transitions > 0.15)
    transitions /= transitions.sum(axis=2, keepdims=True)
    rewards = np.repeat(-1.0 * (rng.random((6, 2, 1)) < 0.4), 6, axis=2)
    rewards[..., 5] = rng.integers(0, 5, size=(6, 2))
    mdp = FiniteMDP.from_arrays(transitions, rewards, start=5, terminal=[5])
    best, discounted = (
        solve(mdp, 1, method=method),
        solve(mdp, 1 - 1e-7, tolerance=10, method="policy").values,
    )
    finite = np.isfinite(best.values)
    assert (discounted[~finite] < -1e3).all()
    assert evaluate(mdp, best.policy, 1).values[finite] == pytest.approx(best.values[finite], abs=1e-5)
    assert evaluate(mdp, best.policy, 1, horizon=5000).values[finite] == pytest.approx(
        best.values[finite], abs=1e-3
    )
    assert (best.values[finite] >= discounted[finite] - 1e-2).all()


def winding(n_rows, **arguments):
    rows = ["." * 100 if r % 2 == 0 else ("#" * 99 + ".")[:: 1 if r % 4 == 1 else -1] for r in range(n_rows)]
    return GridWorldEnv(["S" + rows[0][1:], *rows[1:-1], rows[-1][:-1] + "G"], **arguments)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gamma", [0.8, 0.9, 0.99, 0.9999, 1])
@pytest.mark.parametrize("slip", [0, 0.2])
@pytest.mark.parametrize("step_reward", [-1, -0.04, 0])
def test_the_policy_arrives_from_two_thousand_steps_away(gamma, slip, step_reward, method):
    policy = solve(winding(41, slip=slip, step_reward=step_reward), gamma, method=method).policy
    arrival = winding(41, slip=slip, step_reward=0, goal_reward=1)
    assert exact_return(arrival.mdp, policy, arrival.max_steps) == pytest.approx(1)


def test_it_says_when_the_discount_hides_the_goal():
    with pytest.warns(RuntimeWarning, match="hides the goal"):
        solve(winding(41), 0.5)


def test_it_says_when_floating_point_cannot_reach_the_tolerance():
    with pytest.warns(RuntimeWarning, match="error bound of"):
        best = solve(gym.make("gymloom/RiverSwim-v0"), 0.999, tolerance=1e-15)
    assert 1e-15 < best.error_bound < 1e-6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "env",
    [
        GridWorldEnv(["S#G"]),
        GridWorldEnv(["S.G"], step_reward=1),
        GridWorldEnv(["S.."], step_reward=1),
        GridWorldEnv(["S." * 30 + "G"] * 60, step_reward=0.1),
    ],
)
def test_it_says_when_values_are_unbounded(env, method):
    with pytest.raises(ValueError, match="unbounded"):
        solve(env, 1, method=method)


def test_it_says_when_rewards_are_too_large_for_floating_point():
    with pytest.raises(ValueError, match="scale the rewards down"):
        solve(GridWorldEnv("GSX", goal_reward=1e308, pit_reward=-1e308))


def test_a_pocket_out_of_reach_is_minus_infinity_and_a_looping_policy_is_refused():
    env = GridWorldEnv(["S.G#."])
    assert solve(env, 1).values.tolist() == [9, 10, 0, 0, -np.inf]
    with pytest.raises(ValueError, match="unbounded"):
        evaluate(env, [3] * 5, 1)


@pytest.mark.parametrize("gamma", [0.99, 1])
@pytest.mark.parametrize("others", ["#", "#X"])
def test_both_methods_agree_on_a_larger_map(gamma, others):
    cells = np.random.default_rng(0).choice(list("." * 18 + others), (70, 70))
    cells[:2, :2], cells[-2:, -2:], cells[0, 0], cells[-1, -1] = ".", ".", "S", "G"
    env = GridWorldEnv(cells, slip=0.2)
    by_value, by_policy = (solve(env, gamma, method=method) for method in METHODS)
    np.testing.assert_allclose(by_value.values, by_policy.values, rtol=0, atol=2e-6)
    np.testing.assert_allclose(by_value.q_table.max(axis=1), by_value.values, rtol=0, atol=1e-6)
    np.testing.assert_allclose(
        evaluate(env, by_value.policy, gamma).values, by_value.values, rtol=0, atol=1e-4
    )


def test_a_large_well_mixed_model():
    rng, n = np.random.default_rng(0), 20_000
    moves = [
        sparse.csr_array((np.full(4 * n, 0.25), rng.integers(n, size=4 * n), np.arange(n + 1) * 4), (n, n))
        for _ in range(2)
    ]
    rewards = rng.random((n, 2))
    values = solve(FiniteMDP.from_arrays(moves, rewards), 0.999).values
    backed_up = np.max([rewards[:, a] + 0.999 * moves[a] @ values for a in range(2)], axis=0)
    assert np.abs(backed_up - values).max() < 1e-9


def test_trace_keeps_each_sweep_or_each_policy():
    env = GridWorldEnv(["S..G"])
    sweeps = solve(env, 0.5, trace=True).trace
    np.testing.assert_allclose(sweeps[:, :3], [[-1, -1, 10], [-1.5, 4, 10], [1, 4, 10]])
    policies = solve(gym.make("FrozenLake-v1"), method="policy", trace=True)
    assert (np.diff(policies.trace, axis=0) >= -1e-9).all()
    assert policies.trace[-1] == pytest.approx(policies.values)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0, 4], "actions must be"),
        ([0.5, 1], "actions must be"),
        ([0], "shape"),
        (np.ones((2, 4)), "sum to 1"),
    ],
)
def test_a_bad_policy_is_refused(policy, message):
    with pytest.raises(ValueError, match=message):
        evaluate(GridWorldEnv(["SG"]), policy)


@given(
    st.lists(st.text("....#SGXC", min_size=5, max_size=5), min_size=1, max_size=5),
    st.sampled_from([0, 0.2]),
    st.sampled_from([0, -1]),
    st.none() | st.lists(st.integers(-2, 2), min_size=5, max_size=5),
    st.sampled_from(METHODS),
)
def test_any_layout_agrees_with_plain_value_iteration(rows, slip, step_reward, wind, method):
    env = GridWorldEnv(["S....", *rows], slip=slip, step_reward=step_reward, wind=wind)
    transitions, rewards, _, terminal = env.mdp.to_arrays()
    expected_rewards, values = (transitions * rewards).sum(axis=2), np.zeros(len(transitions))
    for _ in range(250):
        values = (expected_rewards + 0.9 * transitions @ values).max(axis=1)
        values[terminal] = 0
    best = solve(env, 0.9, method=method)
    assert best.values == pytest.approx(values[: env.mdp.n_states], abs=2e-6)
    assert evaluate(env, best.policy, 0.9).values == pytest.approx(best.values, abs=1e-4)


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(1) or original(*arguments))
    return calls


def test_a_risk_at_the_end_of_a_long_chain_spreads_in_one_pass(monkeypatch):
    searches = calls_of(monkeypatch, Choices, "steps_to")
    chain = [[[(0.5, s + 1, -1, False), (0.5, s, -1, True)]] for s in range(1, 500)]
    mdp = FiniteMDP.from_table([[[(1, 0, 3, True)]], *chain, [[(1, 500, -1, False)]]])
    assert solve(mdp, 1).values.tolist() == [3] + [-np.inf] * 500
    assert len(searches) < 10


def test_a_maze_that_is_mostly_wall_takes_a_pass_or_two(monkeypatch):
    passes = calls_of(monkeypatch, Choices, "backup")
    assert solve(GridWorldEnv(["S" + "." * 998 + "G", "#" * 1000, "#" * 1000]), 1).start_value == -988
    assert len(passes) <= 4


def test_free_wandering_among_pits_ends_with_a_warning_about_the_bound(monkeypatch):
    """Some best policies last too long for floating point, so the values can't be vouched for."""
    passes = calls_of(monkeypatch, Choices, "backup")
    chance = np.random.default_rng(100).random((100, 100))
    cells = np.where(chance < 0.1, "#", np.where(chance > 0.9, "X", "."))
    cells[:3, :3], cells[-3:, -3:], cells[0, 0], cells[-1, -1] = ".", ".", "S", "G"
    with pytest.warns(RuntimeWarning, match="error bound"):
        solve(GridWorldEnv(cells, slip=0.2, step_reward=0), 1)
    assert len(passes) < 1000


@pytest.mark.parametrize(
    "call",
    [
        lambda env, uniform: solve(env, 1, horizon=1000),
        lambda env, uniform: solve(env, 1, trace=True),
        lambda env, uniform: evaluate(env, uniform, 1),
        lambda env, uniform: evaluate(env, uniform, 1, horizon=10**12),
        lambda env, uniform: exact_return(env.mdp, uniform, 10**12),
    ],
)
def test_ctrl_c_stops_planning(ctrl_c, call):
    env = GridWorldEnv(["S" + "." * 249, *["." * 250] * 248, "." * 249 + "G"], slip=0.2)
    with ctrl_c(0.05):
        call(env, np.full((250**2, 4), 0.25))


def test_ctrl_c_does_not_wait_for_a_factorisation(ctrl_c):
    unheard = threading.Event()
    with ctrl_c(0.01):
        _interruptibly(lambda: unheard.wait(10))
    unheard.set()

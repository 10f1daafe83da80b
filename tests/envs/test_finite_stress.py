"""Odd layouts and arrays, threads, Ctrl-C and memory caps, on the finite environments."""

from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gymloom  # noqa: F401
from gymloom.agents import solve
from gymloom.envs import FiniteMDP, FiniteVectorEnv, GridWorldEnv, draw

GRID = "gymloom/GridWorld-v0"


@given(st.text("S.#GXCf \t,;\r\n\ufeffé\0", max_size=30))
def test_any_text_is_a_working_layout_or_a_value_error(text):
    try:
        env = GridWorldEnv(text, render_mode="ansi")
    except ValueError as error:
        assert "layout" in str(error)  # noqa: PT017
    else:
        assert np.array_equal(GridWorldEnv(env.render()).cells, env.cells)
        assert env.cells.flat[env.reset(seed=0)[0]] == ord("S")


def test_a_file_name_is_not_taken_for_a_layout():
    with pytest.raises(ValueError, match=r"Path\('maze.txt'\)"):
        GridWorldEnv("maze.txt")


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.float32,
        lambda a: np.repeat(a, 2, -1)[..., ::2],
        lambda a: np.broadcast_to(a, a.shape),
    ],
)
def test_the_form_of_an_array_does_not_matter(form):
    rng = np.random.default_rng(0)
    arrays = rng.dirichlet(np.ones(5), (5, 3)), rng.random((5, 3)), rng.dirichlet(np.ones(5))
    expected = solve(FiniteMDP.from_arrays(*arrays), 0.9).start_value
    assert solve(FiniteMDP.from_arrays(*map(form, arrays)), 0.9).start_value == pytest.approx(
        expected, abs=1e-5
    )


def test_the_constructor_copies_what_its_caller_could_still_edit():
    next_states = np.array([[1], [0]], np.int32)
    mdp = FiniteMDP([[1], [1]], [1, 1], next_states.ravel(), [1, 1], [False, False], start=0)
    next_states[:] = 10**9
    assert solve(mdp, 0.5).values == pytest.approx([2, 2])


def test_threads_that_share_an_environment_lose_no_step():
    env = gym.make(GRID, layout="S....", slip=0.5)
    env.reset(seed=0)
    with ThreadPoolExecutor(2) as pool:
        walks = list(pool.map(lambda action: [env.step(action)[0] for _ in range(20_000)], [1, 3]))
    assert set(np.ravel(walks)) <= set(range(5))
    assert env.elapsed == 40_000


def test_threads_that_share_a_vector_stay_on_the_map():
    envs = gym.make_vec(GRID, 5000, slip=0.5, max_steps=2)
    envs.reset(seed=0)

    def walk(action):
        return [envs.step(np.full(5000, action))[0] if i % 9 else envs.reset()[0] for i in range(100)]

    with ThreadPoolExecutor(2) as pool:
        states = np.array(list(pool.map(walk, [1, 2])))
    assert set(np.flatnonzero(np.bincount(states.ravel()))) == {0, 1, 2, 6, 12}


def test_a_vector_keeps_its_model_and_leaves_the_given_environment_alone():
    env = gym.make(GRID, render_mode="ansi")
    env.reset()
    envs = FiniteVectorEnv(env, 3)
    envs.reset()
    envs.step([1, 1, 2])
    assert [text.index("@") for text in envs.render()] == [1, 1, 7]
    assert env.state == 0
    with pytest.raises(AttributeError):
        envs.mdp = GridWorldEnv("SG").mdp
    envs.num_envs = 1
    assert envs.reset()[0].tolist() == [0, 0, 0]


def test_ctrl_c_stops_the_building_of_a_maze(ctrl_c):
    gym.make("gymloom/Maze-v0")  # so that it isn't an import that is interrupted
    with ctrl_c(0.02):
        gym.make("gymloom/Maze-v0", size=1500)


@pytest.mark.parametrize(
    "build",
    [
        lambda: gym.make("gymloom/Maze-v0", size=5000),
        lambda: gym.make(GRID, layout=["S" + "." * 1999] * 1000, slip=0.1),
        lambda: gym.make(GRID, layout=["SC" * 100] * 100),
        lambda: gym.make("gymloom/DeepSea-v0", size=10**4),
        lambda: gym.make("gymloom/RiverSwim-v0", size=10**8),
        lambda: gym.make("gymloom/GridStream-v0", n_tasks=1000, show_task=True),
        lambda: gym.make_vec(GRID, 10**9),
        lambda: gym.make("gymloom/Maze-v0", size=101).mdp.to_arrays(),
        lambda: gym.make("gymloom/DeepSea-v0", size=1000).P,
        lambda: solve(gym.make(GRID), horizon=10**9),
    ],
)
def test_what_would_pass_the_memory_cap_is_refused_with_its_size(memory_cap, build):
    with memory_cap(5e8), pytest.raises(MemoryError, match=r"needs [\d,.]+ GB"):
        build()


def test_draw_takes_a_table_that_has_diverged():
    env = GridWorldEnv("S...G")
    picture = draw(env, values=[-1.7e308, np.nan, np.inf, 1.7e308, 0], size=100)
    assert np.array_equal(picture[:20], draw(env, values=[0, np.nan, np.nan, 1, 0], size=100)[:20])

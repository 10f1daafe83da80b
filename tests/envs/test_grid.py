import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import MAPS
from hypothesis import given
from hypothesis import strategies as st

import gymloom  # noqa: F401
from gymloom.agents import solve
from gymloom.envs import GridWorldEnv, draw, drawing
from gymloom.envs.grid.layout import parse_layout

CLEAN = ["S..#", ".X.G"]


def merged(outcomes):
    chances = {}
    for p, *rest in outcomes:
        chances[tuple(rest)] = chances.get(tuple(rest), 0) + p
    return {key: p for key, p in chances.items() if p}


@given(
    st.lists(st.text("...#SGXC", min_size=4, max_size=4), min_size=1, max_size=4),
    st.sampled_from([0, 0.3, 1]),
)
def test_dynamics_agree_with_a_plain_reading_of_the_rules(rows, slip):
    rows = ["S...", *rows]
    env, letters = GridWorldEnv(rows, slip=slip, pit_reward=-7), "".join(rows)
    starts = [s for s, letter in enumerate(letters) if letter == "S"]
    for state in (s for s, letter in enumerate(letters) if letter in "S."):
        for action in range(4):
            expected = []
            for turn, p in [(0, 1 - slip), (1, slip / 2), (3, slip / 2)]:
                row, column = np.add(
                    divmod(state, 4), [(-1, 0), (0, 1), (1, 0), (0, -1)][(action + turn) % 4]
                )
                free = 0 <= row < len(rows) and 0 <= column < 4 and rows[row][column] != "#"
                to = 4 * row + column if free else state
                reward = {"G": 10, "X": -7, "C": -100}.get(letters[to], -1)
                landings = starts if letters[to] == "C" else [to]
                expected += [(p / len(landings), s, reward, letters[to] in "GX") for s in landings]
            assert merged(env.P[state][action]) == pytest.approx(merged(expected))


def test_frozen_lakes_map_gives_frozen_lakes_values():
    ours = GridWorldEnv(MAPS["8x8"], slip=2 / 3, step_reward=0, goal_reward=1, pit_reward=0)
    np.testing.assert_allclose(solve(ours).values, solve(gym.make("FrozenLake8x8-v1")).values, atol=2e-6)


@pytest.mark.parametrize(
    ("name", "steps"), [("GridWorld", 10), ("Cliff", 13), ("Windy", 15), ("DynaMaze", 14), ("FourRooms", 20)]
)
def test_shortest_paths(name, steps):
    assert solve(
        gym.make(f"gymloom/{name}-v0", step_reward=-1, goal_reward=-1), 1
    ).start_value == pytest.approx(-steps)


def test_deep_sea_and_river_swim():
    assert solve(gym.make("gymloom/DeepSea-v0", size=7, layout_seed=3), 1).start_value == pytest.approx(0.99)
    assert solve(gym.make("gymloom/RiverSwim-v0")).policy.tolist() == [1] * 6


@given(st.integers(2, 24), st.integers(0, 99))
def test_every_cell_of_a_maze_reaches_the_goal_in_time(size, seed):
    env = gym.make("gymloom/Maze-v0", size=size, layout_seed=seed, goal_reward=-1)
    assert env.shape == (size, size)
    assert solve(env, 1).values.min() > -env.max_steps


@pytest.mark.parametrize(
    "text",
    [
        "S..#\r\n.X.G\r\n",
        "\ufeffS..#\n.X.G",
        "\n\n    S..#  \n\t.X.G\n\n",
        "s..#\n\n.x.g",
        "SFF#\nFHFG",
        "S . . #\n. X . G",
        "S;.;.;#\n.;X;.;G\n",
    ],
)
def test_a_layout_as_people_type_it(text, tmp_path):
    (tmp_path / "map.txt").write_bytes(text.encode())
    for layout in (text, text.splitlines(), tmp_path / "map.txt"):
        assert np.array_equal(parse_layout(layout), parse_layout(CLEAN))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layout": ["S..", ".G"]}, "ragged at row 2, column 3"),
        ({"layout": ["S..", ".?G"]}, r"'\?' at row 2, column 2"),
        ({"layout": ["S .#", "...G"]}, "' ' at row 1, column 2"),
        ({"layout": ["..G"]}, "no start"),
        ({"layout": "\n"}, "empty"),
        ({"layout": ["S" * 6000] * 6000}, "the limit is 25,000,000"),
        ({"slip": 1.5}, "slip must be a number from 0 to 1"),
        ({"step_reward": float("nan")}, "step_reward must be a finite"),
        ({"wind": [1]}, "each of the 6 columns"),
        ({"max_steps": 0}, "max_steps"),
        ({"observation": "coords"}, "did you mean 'coordinates'"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        GridWorldEnv(**arguments)


def test_text_and_frames_follow_the_agent():
    text, picture = (GridWorldEnv(CLEAN, render_mode=mode) for mode in ("ansi", "rgb_array"))
    for env in (text, picture):
        env.reset()
        env.step(1)
    assert text.render() == "S@.#\n.X.G\n"
    frame = picture.render()
    cell = frame.shape[1] // 4
    assert tuple(frame[cell // 2, cell + cell // 2]) == drawing.CORAL
    assert tuple(frame[cell // 2, 3 * cell + cell // 2]) == drawing.SLATE


def test_drawing_goes_on_after_someone_quits_pygame():
    env = gym.make("gymloom/GridWorld-v0")
    draw(env, np.arange(36))
    drawing.pygame.quit()
    drawing.pygame.init()
    assert draw(env, np.arange(36) + 0.123).any()


@pytest.mark.parametrize("size", [2, 5, 30, 200, 1100])
def test_draw_at_any_size(size):
    env = GridWorldEnv(["S" + "." * (size - 1), "." * (size - 1) + "G"])
    best = solve(env)
    picture = draw(env, values=best.q_table, policy=best.policy)
    assert picture.dtype == np.uint8
    assert 256 <= picture.shape[1] <= 1000
    assert not np.array_equal(picture, draw(env, values=-best.values, policy=best.policy))


def test_draw_refuses_what_does_not_fit():
    env = gym.make("FrozenLake-v1")
    with pytest.raises(ValueError, match=r"values must have the shape \(16,\)"):
        draw(env, values=[1, 2])
    with pytest.raises(ValueError, match="actions from 0 to 3"):
        draw(env, policy=[4] * 16)
    with pytest.raises(TypeError, match="not a gridworld"):
        draw(gym.make("CartPole-v1"))

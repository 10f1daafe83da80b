import copy

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gymloom import learners
from gymloom.data import load_dataset
from gymloom.envs.drawing import INK
from gymloom.learners.active.names import STRATEGY_NAMES

X, y = load_dataset("wine")
MODES = [{}, {"observation": "discrete"}, {"actions": "rows"}, {"batch_size": 4, "labels_per_class": 0}]


def make(dataset="wine", budget=22, **settings):
    return gym.make("gymloom/Labeling-v0", dataset=dataset, budget=budget, **settings)


def finish(env, action=None):
    """The steps to the episode's end, by default taking each action in turn."""
    steps = []
    while not steps or not steps[-1][2]:
        steps.append(env.step(len(steps) % env.action_space.n if action is None else action))
    return steps


def score(env, strategy, seed):
    env.reset(seed=seed)
    return finish(env, env.strategies.index(strategy))[-1][4]["score"]


def seen(steps):
    return [
        (np.asarray(observation).tolist(), reward, info["rows"]) for observation, reward, *_, info in steps
    ]


@pytest.mark.parametrize("mode", MODES)
def test_passes_gymnasiums_checker(mode):
    env = make(**mode)
    check_env(env, skip_render_check=bool(mode))
    env.reset(seed=0)
    assert all(step[0] in env.observation_space for step in finish(env))


@pytest.mark.parametrize("mode", [*MODES, {"learner": "SelfTrainingClassifier"}, {"dataset": "digits"}])
def test_permuting_the_unbought_labels_changes_no_observation_or_query(mode):
    if "learner" in mode:
        mode = {"learner": learners.SelfTrainingClassifier(learners.LogisticRegression())}
    env = make(**mode)
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    expected = finish(env)
    answers, truth, table = twin.episode.answers, twin.episode.answers.copy(), twin.episode.table
    rng = np.random.default_rng(0)
    for turn, step in enumerate(expected):
        # All but the labels bought by the end of this step, wherever the environment keeps them.
        hidden = twin.episode.labeler.pool.open & ~np.isin(twin.episode.pool_rows, step[4]["rows"])
        answers[:] = truth
        answers[hidden] = rng.permutation(truth[hidden])
        table.codes[twin.episode.pool_rows] = answers
        assert (answers != truth).any()
        assert seen([twin.step(turn % twin.action_space.n)]) == seen([step])


@pytest.mark.parametrize("mode", [*MODES, {"noise": 0.3}])
def test_test_rows_affect_neither_scaling_rewards_nor_choices(mode):
    env = make((X, y), **mode)
    start = env.reset(seed=0)[0]
    other_X, other_y = X.copy(), y.copy()
    other_X[env.episode.test_rows] *= 1000
    other_y[env.episode.test_rows] = -7
    other = make((other_X, other_y), **mode)
    np.testing.assert_array_equal(other.reset(seed=0)[0], start)
    steps, other_steps = finish(env), finish(other)
    assert seen(steps) == seen(other_steps)
    assert other_steps[-1][4]["score"] == 0 < steps[-1][4]["score"]


@pytest.mark.parametrize("batch_size", [1, 4])
def test_the_return_is_the_curves_mean_less_its_start(batch_size):
    env = make("digits", batch_size=batch_size)
    env.reset(seed=0)
    steps = finish(env)
    curve, accuracy = steps[-1][4]["curve"], env.episode.reward_accuracy
    assert curve["x"].tolist() == [*range(0, 22, batch_size), 22]
    per_label = np.diff(curve["x"])
    assert sum(step[1] for step in steps) == pytest.approx(
        np.repeat(accuracy[1:], per_label).mean() - accuracy[0]
    )
    assert steps[-1][4]["score"] == pytest.approx(np.repeat(curve["y"][1:], per_label).mean())


def test_the_accuracy_is_scikit_learns_on_the_rows_reported():
    env = make()
    env.reset(seed=0)
    episode = env.episode
    free = episode.pool_rows[episode.labeler.pool.trained].tolist()
    steps = finish(env)
    rows = free + [row for *_, info in steps for row in info["rows"]]
    assert len({*rows, *episode.reward_rows, *episode.test_rows}) == 25 + 2 * 36
    assert steps[-1][4]["n_labelled"] == 25
    scaled = StandardScaler().fit(X[episode.pool_rows]).transform(X)
    peer = LogisticRegression().fit(scaled[rows], y[rows])
    assert steps[-1][4]["test_accuracy"] == peer.score(scaled[episode.test_rows], y[episode.test_rows])


def test_a_noisy_oracle_errs_at_its_rate():
    env = make("digits", noise=0.3)
    env.reset(seed=0)
    wrong = env.episode.answers != env.episode.table.codes[env.episode.pool_rows]
    assert wrong.mean() == pytest.approx(0.3, abs=0.06)


def test_row_actions_label_the_candidate_and_mask_those_that_are_gone():
    env = make(actions="rows", pool_size=25, n_candidates=4)
    _, info = env.reset(seed=0)
    for left in range(22, 0, -1):
        assert info["action_mask"].tolist() == env.action_masks().tolist() == [i < left for i in range(4)]
        expected = info["candidates"][3 % min(left, 4)]
        *_, info = env.step(3)
        assert info["rows"] == [expected]


def test_draws_from_several_datasets_of_any_kind(tmp_path):
    path = tmp_path / "wine.csv"
    pd.DataFrame(X).add_prefix("x").assign(kind=np.array(["None", "-1", "c"])[y]).to_csv(path, index=False)
    texts = [f"a {word} on day {day}" for day in range(30) for word in ("refund", "parcel")]
    env = make(["iris", path, (texts, ["money", "post"] * 30)], target="kind")
    names = set()
    for seed in range(20):
        env.reset(seed=seed)
        names.add(env.episode.table.name)
        assert finish(env, env.strategies.index("auto"))[-1][4]["test_accuracy"] > 0.7
    assert names == {"iris", "wine.csv", "table 2"}


@pytest.mark.parametrize(
    "build",
    [
        lambda: learners.GaussianNB(),
        lambda: learners.DecisionTreeClassifier(),
        lambda: learners.RandomForestClassifier(n_estimators=20),
        lambda: learners.AdaBoostClassifier(n_estimators=10),
        lambda: learners.VotingClassifier(
            [("a", learners.GaussianNB()), ("b", learners.LogisticRegression())]
        ),
        lambda: learners.SelfTrainingClassifier(learners.LogisticRegression()),
        lambda: learners.NeighborPropagation(),
        lambda: make_pipeline(StandardScaler(), learners.PCA(2), LogisticRegression()),
    ],
)
def test_wraps_each_family_of_learners(build):
    env = make(learner=build(), budget=30)
    env.reset(seed=0)
    assert finish(env)[-1][4]["test_accuracy"] > 0.7


def test_a_semi_supervised_learner_uses_the_pool():
    def starting_accuracy(learner):
        env = make("moons", learner=learner, labels_per_class=2)
        return np.mean([env.reset(seed=seed)[1]["test_accuracy"] for seed in range(20)])

    assert starting_accuracy(learners.NeighborPropagation()) > starting_accuracy(None) + 0.05


@pytest.mark.parametrize(
    ("dataset", "random", "margin"), [("breast_cancer", 94.5, 96.4), ("digits", 79.8, 84.8)]
)
def test_reaches_the_reference_curves(dataset, random, margin):
    env = make(dataset, budget=100, observation="discrete")
    for strategy, expected in [("random", random), ("margin", margin)]:
        assert 100 * np.mean([score(env, strategy, seed) for seed in range(20)]) == pytest.approx(
            expected, abs=1.5
        )


def test_auto_is_ahead_of_margin_on_digits():
    env = make("digits", budget=50, pool_size=300, observation="discrete")
    assert np.mean([score(env, "auto", seed) - score(env, "margin", seed) for seed in range(20)]) > 0.007


def test_drawing_shows_the_labels_and_changes_nothing():
    watched, unwatched = make(render_mode="rgb_array"), make()
    watched.reset(seed=0)
    unwatched.reset(seed=0)
    before = watched.render()
    assert seen(finish(watched)) == seen(finish(unwatched))
    after = watched.render()
    assert after.shape == before.shape == (496, 880, 3)
    assert (after[48:452, :448] == INK).all(axis=2).sum() > (before[48:452, :448] == INK).all(axis=2).sum()


def test_draws_one_column_before_any_label():
    env = make((X[:, :1], y), labels_per_class=0, render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render().min() < 255


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": 500}, "budget of 500 and 3 starting labels exceed the 106 rows"),
        ({"pool_size": 178}, "too few for a pool of 178"),
        ({"dataset": (X, np.zeros(178))}, "a single class"),
        ({"dataset": (X, X[:, 0])}, "is its target a number"),
        ({"dataset": (X, y[:5])}, "178 rows and 5 labels"),
        ({"dataset": [X, y]}, r"an \(X, y\) tuple"),
        ({"dataset": []}, "empty list"),
        ({"dataset": "digit"}, "did you mean 'digits'"),
        ({"dataset": "table.csv"}, "give target="),
        ({"strategies": ["margn"]}, "did you mean 'margin'"),
        ({"actions": "rows", "batch_size": 2}, "batch_size=1"),
        ({"learner": "forest"}, "must be a classifier"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(**settings)


def test_steps_out_of_turn_are_refused():
    env = make()
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    for action in (-1, len(STRATEGY_NAMES)):
        with pytest.raises(ValueError, match="action must be from 0 to 10"):
            env.step(action)
    finish(env)
    with pytest.raises(gym.error.ResetNeeded, match="budget is spent"):
        env.step(0)
